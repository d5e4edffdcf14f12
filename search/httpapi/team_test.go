package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"
	"uuid"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/search/searchtest"
)

func namesOf(a answer) (names []string) {
	for _, item := range a.Items {
		names = append(names, item.LastName+" "+item.FirstName)
	}
	return names
}

func TestPagesInTheOrderOfNamesCarryTheTotal(t *testing.T) {
	want := []string{
		"Abel Zoe", "Елагин Яков", "Ёлкин Антон", "елкин Борис", "Ершов Олег", "Иванов Пётр", "Иванов Юрий", "Иванова Анна", "Ильин Глеб", "Йовович Ада", "Яшин Лев",
	}
	users := []events.User{searchtest.Person(theirs, "Жуков Чужой"), searchtest.Person(ours, "Жуков Blocked")}
	for _, name := range want {
		users = append(users, searchtest.Person(ours, name))
	}
	f := searchtest.New(t, users...)
	f.Exec(t, "UPDATE identity.users SET status = 'Blocked' WHERE first_name = 'Blocked'")
	s, token := serve(t, f.Searcher, httpapi.Config{}), sign(t, member(ours))

	var got []string
	for query := "Sort=Name&limit=3"; ; {
		a := s.get(t, token, ours.String(), query)
		if got = append(got, namesOf(a)...); a.NextCursor == nil {
			break
		}
		query = "Sort=Name&limit=3&cursor=" + *a.NextCursor
		if len(got) == 6 {
			assert.Equal(t, len(want), a.Total)
			f.Exec(t, "UPDATE identity.users SET status = 'Blocked' WHERE first_name = 'Пётр'")
		}
	}
	assert.Equal(t, want, got, "nobody is skipped when the last user of a page goes")
	assert.Equal(t, len(want)-1, s.get(t, token, ours.String(), "").Total)
	assert.Equal(t, 2, s.get(t, token, ours.String(), "limit=1&SearchTerm=елк").Total)
	assert.Equal(t, want[2:4], namesOf(s.get(t, token, ours.String(), "sort=name&"+term("елкин"))))
}

func TestFiltersTakeSeveralValues(t *testing.T) {
	var users []events.User
	for _, kind := range []string{"Agent", "Partner", "Manager"} {
		for _, status := range []string{events.StatusActive, events.StatusInvited} {
			u := searchtest.Person(ours, kind+" "+status)
			u.Type, u.Status = kind, status
			users = append(users, u)
		}
	}
	s := serve(t, searchtest.New(t, users...).Searcher, httpapi.Config{})
	a := s.get(t, sign(t, member(ours)), ours.String(), "type=agent&Type=Partner&status=Invited&status=Blocked&sort=name")
	assert.Equal(t, []string{"Agent Invited", "Partner Invited"}, namesOf(a))
}

func TestMatchedHasNoPlaceInAMaskedValue(t *testing.T) {
	s := serve(t, searchtest.New(t, searchtest.Person(ours, "😀Бек-Щукина Юлия _ +79161234567 yulia@example.com")).Searcher, httpapi.Config{})
	claims := member(ours)
	matched := func() string {
		a := s.get(t, sign(t, claims), ours.String(), term("щук Yulia 234 lia@ex"))
		require.Len(t, a.Items, 1)
		text, err := json.Marshal(a.Items[0].Matched)
		require.NoError(t, err)
		return string(text)
	}
	const want = `[{"field":"lastName","ranges":[{"start":6,"end":9}]},{"field":"firstName","ranges":[{"start":0,"end":4}]},{"field":"phoneNumber"%s},{"field":"email"%s}]`
	assert.JSONEq(t, fmt.Sprintf(want, "", ""), matched())
	claims["permissions"] = []string{httpapi.PermissionView, httpapi.PermissionManage}
	assert.JSONEq(t, fmt.Sprintf(want, `,"ranges":[{"start":6,"end":9}]`, `,"ranges":[{"start":2,"end":8}]`), matched())
}

func TestOnlyThePlatformSearchesEveryCompany(t *testing.T) {
	f := searchtest.New(t, searchtest.Person(ours, "Щукина Юлия _ +79161234567 y.s@example.com"),
		searchtest.Person(theirs, "Щукина Юлия _ +79031234567 y.s@example.org"), searchtest.Person(theirs, "Щукина Investor"), searchtest.Person(theirs, "Белов Олег"))
	f.Exec(t, "UPDATE identity.users SET company_id = NULL WHERE first_name = 'Investor'")
	s, claims := serve(t, f.Searcher, httpapi.Config{}), member(ours)
	assert.Equal(t, search.CodePlatformOnly, s.get(t, sign(t, claims), "", "").Error.Code)
	assert.Equal(t, http.StatusUnauthorized, s.get(t, "", "", "").status)
	assert.NotContains(t, s.get(t, sign(t, claims), ours.String(), "").body, "companyId")

	claims["access_scope"] = httpapi.ScopePlatform
	for _, text := range []string{"Щукина", "щук ю", "Shchukina", "Щкуина", "Щукина Юлия Петровна", "4567", "y.s@", "Юлия Щукина, хранитель фондов"} {
		a := s.get(t, sign(t, claims), "", term(text))
		require.Len(t, a.Items, 2, text)
		assert.ElementsMatch(t, []uuid.UUID{ours, theirs}, []uuid.UUID{a.Items[0].CompanyID, a.Items[1].CompanyID})
		assert.Equal(t, 2, a.Total)
		assert.Equal(t, "+7***4567", *a.Items[0].PhoneNumber)
	}
	assert.Equal(t, []string{"Белов Олег", "Щукина Юлия", "Щукина Юлия"}, namesOf(s.get(t, sign(t, claims), "", "sort=name")))
	delete(claims, "permissions")
	assert.Equal(t, search.CodeMissingPermission, s.get(t, sign(t, claims), "", "").Error.Code)
}

func TestTokensAsIssuersWriteThem(t *testing.T) {
	s := serve(t, twoCompanies(t).Searcher, httpapi.Config{
		Leeway: time.Minute, PermissionsClaim: "realm_access.roles", ScopeClaim: "https://id.example.com/scope", CompanyClaim: "org",
	})
	status := func(permissions any, notBefore, expires time.Duration) int {
		return s.get(t, sign(t, jwt.MapClaims{
			"nbf": time.Now().Add(notBefore).Unix(), "exp": time.Now().Add(expires).Unix(), "permissions": httpapi.PermissionView,
			"realm_access": map[string]any{"roles": permissions}, "https://id.example.com/scope": "organization", "org": ours.String(),
		}), ours.String(), "").status
	}
	assert.Equal(t, http.StatusOK, status(httpapi.PermissionView, 20*time.Second, time.Hour))
	assert.Equal(t, http.StatusOK, status("openid "+httpapi.PermissionView, -time.Hour, -20*time.Second))
	assert.Equal(t, http.StatusUnauthorized, status(httpapi.PermissionView, -time.Hour, -2*time.Minute))
	assert.Equal(t, http.StatusForbidden, status(httpapi.PermissionView+"er", 0, time.Hour))
	assert.Equal(t, http.StatusForbidden, status(7, 0, time.Hour))
}

func TestOnlyListedOriginsMayCallFromABrowser(t *testing.T) {
	const listed = "https://crm.example.com"
	allowed := func(s server, method, origin string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, s.URL+everyonePath, nil)
		require.NoError(t, err)
		request.Header = http.Header{"Origin": {origin}, "Access-Control-Request-Method": {"GET"}, "Access-Control-Request-Headers": {"authorization"}}
		response, err := s.Client().Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.Header.Get("Access-Control-Allow-Origin")
	}
	open, closed := serve(t, nil, httpapi.Config{Origins: []string{listed}}), serve(t, nil, httpapi.Config{})
	for _, method := range []string{http.MethodOptions, http.MethodGet} {
		assert.Equal(t, listed, allowed(open, method, listed))
		assert.Empty(t, allowed(open, method, listed+".example.org"))
		assert.Empty(t, allowed(closed, method, listed))
	}
}

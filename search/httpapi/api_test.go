package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/search/searchtest"
)

func TestMasksFollowThePermission(t *testing.T) {
	s := serve(t, twoCompanies(t).Searcher, httpapi.Config{})
	claims := member(ours)
	masked := s.get(t, sign(t, claims), ours.String(), term("Щукина"))
	require.Len(t, masked.Items, 1)
	assert.JSONEq(t, fmt.Sprintf(`{"nextCursor": null, "total": 1, "items": [{"userId": "%s", "score": 101.5,
		"firstName": "Юлия", "middleName": null, "lastName": "Щукина", "phoneNumber": "+7***4567", "email": "y***@example.com",
		"type": "Agent", "status": "Active", "stale": false, "guess": false,
		"matched": [{"field": "lastName", "ranges": [{"start": 0, "end": 6}]}]}]}`, masked.Items[0].UserID), masked.body)
	assert.Equal(t, "no-store", masked.header.Get("Cache-Control"))

	claims["permissions"] = []string{httpapi.PermissionView, httpapi.PermissionManage}
	open := s.get(t, sign(t, claims), strings.ToUpper(ours.String()), term("Щукина"))
	assert.Contains(t, open.body, `"phoneNumber":"+79161234567","email":"yulia@example.com"`)
}

func TestUserJustChangedInTheSourceIsStaleOrGone(t *testing.T) {
	f := twoCompanies(t)
	s := serve(t, f.Searcher, httpapi.Config{})
	ask := func() answer { return s.get(t, sign(t, member(ours)), ours.String(), term("Щукина")) }

	f.Exec(t, "UPDATE identity.users SET version = 2")
	assert.Contains(t, ask().body, `"stale":true`)
	f.Exec(t, "UPDATE identity.users SET status = 'Blocked'")
	assert.JSONEq(t, `{"items": [], "total": 0, "nextCursor": null}`, ask().body)
	f.Exec(t, "UPDATE identity.users SET status = 'Active', company_id = $1", theirs)
	assert.JSONEq(t, `{"items": [], "total": 0, "nextCursor": null}`, ask().body)

	assert.Empty(t, s.log.String())
	assert.NoError(t, testutil.GatherAndCompare(s.registry, strings.NewReader(`
# HELP usersync_api_stale_hits_total Results whose document was behind the identity database.
# TYPE usersync_api_stale_hits_total counter
usersync_api_stale_hits_total 1
# HELP usersync_api_requests_total Search requests answered, by HTTP status.
# TYPE usersync_api_requests_total counter
usersync_api_requests_total{code="200"} 3
usersync_api_requests_total{code="400"} 0
usersync_api_requests_total{code="401"} 0
usersync_api_requests_total{code="403"} 0
usersync_api_requests_total{code="429"} 0
usersync_api_requests_total{code="503"} 0
`), "usersync_api_stale_hits_total", "usersync_api_requests_total"))
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	f := twoCompanies(t)
	f.Add(t, searchtest.Person(ours, "Белов Олег"))
	s, token := serve(t, f.Searcher, httpapi.Config{}), sign(t, member(ours))
	first := s.get(t, token, ours.String(), "limit=1")
	require.NotNil(t, first.NextCursor)
	cursor := "cursor=" + *first.NextCursor
	second := s.get(t, token, ours.String(), cursor)
	require.Len(t, second.Items, 1)
	assert.NotEqual(t, first.Items[0].UserID, second.Items[0].UserID)

	for query, code := range map[string]string{
		term(strings.Repeat("я", 1001)): "search_term_too_long", term(strings.Repeat("я ", 121)): "too_many_words",
		"searchTerm=%ff": "invalid_search_term", "searchTerm=%zz": "invalid_query", "limit=1&LIMIT=2": "invalid_query", "q=Щукина": "invalid_query",
		"sort=age": "invalid_sort", strings.Repeat("type=a&", 21): "invalid_type", cursor + "&sort=name": "invalid_cursor",
		"limit=0": "invalid_limit", "limit=-1": "invalid_limit", "limit=101": "invalid_limit", "limit=ten": "invalid_limit",
		"status=Asleep": "invalid_status", "type=%00": "invalid_type",
		"cursor=!": "invalid_cursor", "cursor=AAAA": "invalid_cursor", cursor + "&" + term("Белов"): "invalid_cursor",
	} {
		a := s.get(t, token, ours.String(), query)
		assert.Equal(t, http.StatusBadRequest, a.status, query)
		assert.Equal(t, code, a.Error.Code, query)
	}
	for _, company := range []string{"acme", uuid.Nil().String()} {
		assert.Equal(t, "invalid_company_id", s.get(t, token, company, "").Error.Code)
	}
}

func TestFailuresAre503AndQuoteNothing(t *testing.T) {
	f := twoCompanies(t)
	faultyEngine := func(handler http.HandlerFunc) *search.Searcher {
		engine := httptest.NewServer(handler)
		t.Cleanup(engine.Close)
		transport, err := searchtest.Connect(engine.URL)
		require.NoError(t, err)
		return search.New(transport, f.Index.Name, searchtest.Source(f.Pool, searchtest.Table))
	}
	answering := func(status int, body string) *search.Searcher {
		return faultyEngine(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	// Reading this view fails with a message that quotes the surname.
	f.Exec(t, `CREATE VIEW broken AS SELECT id, company_id, first_name, middle_name, last_name, phone_number, email, type, status,
		updated_at, last_name::bigint AS version FROM identity.users`)

	const engine, database = search.CodeEngineUnavailable, search.CodeSourceUnavailable
	for cause, c := range map[string]struct {
		searcher *search.Searcher
		code     string
	}{
		"index_not_found_exception":         {search.New(f.Index.Transport, f.Index.Name+"absent", searchtest.Source(f.Pool, searchtest.Table)), engine},
		"400 Bad Request (parse_exception)": {answering(400, `{"error":{"type":"parse_exception","reason":"Щукина"}}`), engine},
		"answered 500":                      {answering(500, `{"error":{"type":"Щукина"}}`), engine},
		"unreadable":                        {answering(200, `Щукина`), engine},
		"ran out of time":                   {answering(200, `{"timed_out":true,"_shards":{"total":1,"successful":1},"hits":{"hits":[]}}`), engine},
		"1 of 2 shards":                     {answering(200, `{"_shards":{"total":2,"successful":1,"failed":1,"failures":["Щукина"]},"hits":{"hits":[]}}`), engine},
		"cannot be reached":                 {faultyEngine(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), engine},
		"did not answer in time": {faultyEngine(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}), engine},
		"SQLSTATE 42P01": {search.New(f.Index.Transport, f.Index.Name, searchtest.Source(f.Pool, "absent")), database},
		"SQLSTATE 22P02": {search.New(f.Index.Transport, f.Index.Name, searchtest.Source(f.Pool, "broken")), database},
	} {
		t.Run(cause, func(t *testing.T) {
			var cfg httpapi.Config
			if strings.HasSuffix(cause, "in time") {
				cfg.Timeout = 50 * time.Millisecond
			}
			s := serve(t, c.searcher, cfg)
			a := s.get(t, sign(t, member(ours)), ours.String(), term("Щукина"))
			assert.Equal(t, http.StatusServiceUnavailable, a.status)
			assert.Equal(t, c.code, a.Error.Code)
			assert.Contains(t, a.Error.Message, cause)
			assert.Contains(t, s.log.String(), cause)
			assert.NotRegexp(t, `(?i)щукина|%D0`, a.body+s.log.String())
		})
	}
}

// The answers are checked in every other test; this one checks the requests.
func TestOpenAPIFileStatesTheHandlersParametersAndLimits(t *testing.T) {
	s, token := serve(t, twoCompanies(t).Searcher, httpapi.Config{}), sign(t, member(ours))
	response, err := s.Client().Get(s.URL + "/openapi.yaml")
	require.NoError(t, err)
	served, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	spec, err := openapi3.NewLoader().LoadFromData(served)
	require.NoError(t, err)
	require.NoError(t, spec.Validate(t.Context()))
	assert.ElementsMatch(t, []string{usersPath, everyonePath, "/openapi.yaml"}, spec.Paths.InMatchingOrder())

	var documented []string
	for _, parameter := range spec.Paths.Value(usersPath).Get.Parameters {
		name, schema := parameter.Value.Name, parameter.Value.Schema.Value
		if parameter.Value.In != openapi3.ParameterInQuery {
			continue
		}
		documented = append(documented, name)
		if schema.Items != nil {
			schema = schema.Items.Value
		}
		expect := func(status int, value string) {
			assert.Equal(t, status, s.get(t, token, ours.String(), name+"="+value).status, "%s=%s", name, value)
		}
		expect(http.StatusBadRequest, "%ff")
		if schema.MaxLength != nil {
			expect(http.StatusOK, strings.Repeat("a", int(*schema.MaxLength)))
			expect(http.StatusBadRequest, strings.Repeat("a", int(*schema.MaxLength)+1))
		}
		if schema.Max != nil {
			expect(http.StatusOK, fmt.Sprint(*schema.Min))
			expect(http.StatusOK, fmt.Sprint(*schema.Max))
			expect(http.StatusBadRequest, fmt.Sprint(*schema.Max+1))
			assert.EqualValues(t, search.DefaultLimit, schema.Default)
		}
		for _, value := range schema.Enum {
			expect(http.StatusOK, fmt.Sprint(value))
		}
	}
	assert.Equal(t, []string{"searchTerm", "type", "status", "sort", "limit", "cursor"}, documented)
	assert.Contains(t, s.get(t, token, ours.String(), "colour=red").Error.Message, "colour is unknown: the parameters are "+strings.Join(documented, ", "))
	assert.Equal(t, spec.Paths.Value(usersPath).Get.Parameters[1:], spec.Paths.Value(everyonePath).Get.Parameters)
}

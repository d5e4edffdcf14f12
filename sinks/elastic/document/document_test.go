package document_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/searchtest"
	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func yulia() events.User {
	return events.User{
		ID: uuid.MustParse("5b1f0c9e-2d44-4c7a-8e21-9f6a7b3c4d50"), CompanyID: uuid.MustParse("c0a80101-0000-4000-8000-000000000001"),
		Version: 5, FirstName: "Юлия", MiddleName: "Фёдоровна", LastName: "Щукина", Phone: "+79161234567", Email: "Yulia@example.com",
		Type: "Agent", Status: events.StatusInvited, UpdatedAt: time.Date(2027, 1, 2, 13, 0, 0, 0, time.FixedZone("", 3*3600)),
	}
}

func newIndex(t *testing.T, users ...events.User) searchtest.Index {
	t.Helper()
	transport, err := searchtest.Connect(testenv.SearchURL(t))
	require.NoError(t, err)
	index := searchtest.Index{Transport: transport, Name: testenv.Name(t), Append: testenv.Profile().Append}
	require.NoError(t, index.Create(t.Context(), testenv.Profile().IndexBody(1)))
	require.NoError(t, index.Write(t.Context(), users))
	require.NoError(t, index.Refresh(t.Context()))
	return index
}

func sources(t *testing.T, index searchtest.Index, query string) (found []map[string]json.RawMessage) {
	t.Helper()
	answer, err := searchtest.Call[struct {
		Hits struct {
			Hits []struct {
				Source map[string]json.RawMessage `json:"_source"`
			}
		}
	}](t.Context(), index.Transport, esapi.SearchRequest{Index: []string{index.Name}, Body: strings.NewReader(`{"size":100,"query":` + query + `}`)})
	require.NoError(t, err)
	for _, hit := range answer.Hits.Hits {
		found = append(found, hit.Source)
	}
	return found
}

// An index keeps the keys that it was written with. If this test has to change,
// so does SchemaVersion.
func TestDocumentOfThisSchemaVersion(t *testing.T) {
	u := yulia()
	line := document.Full.Append([]byte("kept"), &u, time.Date(2027, 1, 2, 10, 0, 1, 5e8, time.UTC))
	hash := strings.TrimSuffix(document.KeyPrefix(u.CompanyID, document.Phone), "p")
	body, kept := strings.CutPrefix(strings.ReplaceAll(string(line), " "+hash, " #"), "kept")
	require.True(t, kept)
	assert.Equal(t, "jf6c", hash)
	assert.JSONEq(t, `{
		"UserId": "5b1f0c9e-2d44-4c7a-8e21-9f6a7b3c4d50", "CompanyId": "c0a80101-0000-4000-8000-000000000001",
		"FirstName": "Юлия", "MiddleName": "Фёдоровна", "LastName": "Щукина", "NameTranslit": " yuliya fedorovna shchukina",
		"PhoneDigits": "79161234567", "EmailPrefix": "Yulia",
		"Keys": " #wщукина #sSukina #wюлия #sYulia #wфедоровна #sfedorovna #n.Sukina/.Yulia/.fedorovna #p79161234567 #eyulia@example.com",
		"Type": "Agent", "Status": "Invited", "IsActive": true, "SchemaVersion": 1, "Version": 5,
		"UpdatedAt": "2027-01-02T10:00:00.000Z", "IndexedAt": "2027-01-02T10:00:01.500Z", "Checksum": "189a6615f5053990", "Digest": 1010145294851}`, body)
}

func TestUnknownValuesAreLeftOut(t *testing.T) {
	u := yulia()
	u.Phone, u.Email, u.MiddleName, u.UpdatedAt = "", "", "", time.Time{}
	line := string(document.Full.Append(nil, &u, time.Now()))
	for _, field := range []string{"PhoneDigits", "EmailPrefix", "MiddleName", "UpdatedAt"} {
		assert.NotContains(t, line, field)
	}
}

func TestSourceHoldsNothingPersonal(t *testing.T) {
	found := sources(t, newIndex(t, yulia()), `{"match_all":{}}`)
	require.Len(t, found, 1)
	assert.ElementsMatch(t,
		[]string{"UserId", "CompanyId", "Type", "Status", "IsActive", "SchemaVersion", "UpdatedAt", "IndexedAt", "Version", "Checksum"},
		slices.Collect(maps.Keys(found[0])))
}

func TestFilterFieldsAnswerPlainQueries(t *testing.T) {
	index := newIndex(t, yulia())
	for _, match := range [][2]string{{"UserId", yulia().ID.String()}, {"Status", "Invited"}, {"SchemaVersion", "1"}} {
		assert.Len(t, sources(t, index, fmt.Sprintf(`{"match":{%q:%q}}`, match[0], match[1])), 1, match)
	}
	assert.Len(t, sources(t, index, `{"range":{"UpdatedAt":{"gte":"2027-01-02","lt":"2027-01-02T10:00:01Z"}}}`), 1)
}

func TestEngineAcceptsOddInput(t *testing.T) {
	var users []events.User
	for _, text := range []string{
		"", " ", "ь", "-", `"\`, "a\nb\x00\x1f\u2028", "\xff\xed\xa0\x80", "\uffff\ufeff", "😀", "李明", "ﷺ", "İıẞ",
		strings.Repeat("щ", 128), strings.Repeat("ﷺ", 128), strings.Repeat("𐐀", 128), strings.Repeat("ch-", 42), strings.Repeat("x", 40_000),
	} {
		for _, at := range []time.Time{time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -7200)), time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC)} {
			users = append(users, events.User{
				ID: uuid.New(), CompanyID: uuid.New(), Version: 1<<63 - 1, UpdatedAt: at,
				FirstName: text, MiddleName: text, LastName: text, Phone: text, Email: text + "@" + text, Type: text, Status: text,
			})
		}
	}
	assert.Len(t, sources(t, newIndex(t, users...), `{"match_all":{}}`), len(users))
}

func TestAnyUserIsOneLineOfJSONWithKeysOfTheirCompany(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		u := yulia()
		u.FirstName, u.LastName, u.Email = text.Draw(t, "first"), text.Draw(t, "last"), text.Draw(t, "email")
		line := document.Full.Append(nil, &u, time.Now())
		require.True(t, utf8.Valid(line))
		require.NotContains(t, string(line), "\n")
		var doc struct{ Keys string }
		require.NoError(t, json.Unmarshal(line, &doc))
		hash := strings.TrimSuffix(document.KeyPrefix(u.CompanyID, document.Phone), "p")
		for key := range strings.FieldsSeq(doc.Keys) {
			require.True(t, strings.HasPrefix(key, hash), key)
		}
	})
}

func TestChecksumFollowsContentAndNotTimes(t *testing.T) {
	sum := func(change func(*events.User)) string {
		u := yulia()
		change(&u)
		return document.Checksum(&u)
	}
	seen := map[string]bool{}
	for i, change := range []func(*events.User){
		func(*events.User) {},
		func(u *events.User) { u.ID[0]++ },
		func(u *events.User) { u.CompanyID[0]++ },
		func(u *events.User) { u.FirstName = "юлия" },
		func(u *events.User) { u.FirstName, u.MiddleName = u.FirstName+u.MiddleName, "" },
		func(u *events.User) { u.LastName += "а" },
		func(u *events.User) { u.Phone = "" },
		func(u *events.User) { u.Email = "Yulia@example.org" },
		func(u *events.User) { u.Type = "Partner" },
		func(u *events.User) { u.Status = events.StatusActive },
	} {
		assert.False(t, seen[sum(change)], "change %d", i)
		seen[sum(change)] = true
	}
	assert.Equal(t, sum(func(*events.User) {}), sum(func(u *events.User) {
		u.UpdatedAt, u.Version, u.Type, u.Status = time.Now(), 9, "AGENT", "invited"
	}))
}

func TestEveryTextOfAUserIsInTheDocumentAndEveryFieldOfThatInTheMapping(t *testing.T) {
	var body struct {
		Mappings struct{ Properties map[string]json.RawMessage }
	}
	require.NoError(t, json.Unmarshal(document.Full.IndexBody(1), &body))
	for f := range events.TextFields {
		u := yulia()
		*u.Texts()[f] = "0123456789"
		line := document.Full.Append(nil, &u, time.Now())
		assert.Contains(t, string(line), `":"0123456789"`, "the document lacks %s", f)
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(line, &fields))
		for name := range fields {
			assert.NotNil(t, body.Mappings.Properties[name], "mapping.json lacks %s", name)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	u, now := yulia(), time.Now()
	var line []byte
	b.ReportAllocs()
	for b.Loop() {
		line = document.Full.Append(line[:0], &u, now)
	}
}

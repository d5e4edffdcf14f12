package secured

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

// awaitError waits until the log has gained the text since an earlier length.
func (w *watched) awaitError(since int, text string) {
	w.T.Helper()
	w.Await("the log mentions "+text, func() bool { return strings.Contains(w.replica.Logs()[since:], text) })
}

func trigger(body string) [2]string {
	return [2]string{
		`create function crm.spoil() returns trigger language plpgsql as $$ begin ` + body + `; return new; end $$;
		 create trigger spoil before update on crm.clients for each row execute function crm.spoil()`,
		"drop function crm.spoil cascade",
	}
}

func raising(code string) [2]string {
	return trigger(fmt.Sprintf(`raise exception '%%', new using errcode = '%s', detail = new::text, hint = new::text,
		table = new.first_name, column = new.last_name, constraint = new.phone_number`, code))
}

func TestPostgreSQLErrorsLeakNothing(t *testing.T) {
	w := watch(t)
	const clients = "alter table crm.clients "
	for _, c := range []struct {
		code string
		sql  [2]string // to spoil the schema, and to mend it
	}{
		{"23514", [2]string{clients + "add constraint spoil check (first_name = '') not valid", clients + "drop constraint spoil"}},
		{"23505", [2]string{
			"insert into crm.clients (tenant_id, first_name, last_name, phone_number) select gen_random_uuid(), first_name, '" + markedLast +
				" ' || identity_user_version, '+79160000000' from crm.clients; create unique index spoil on crm.clients (first_name, last_name)",
			"drop index crm.spoil",
		}},
		{"23502", [2]string{
			"truncate crm.client_search_documents; alter table crm.client_search_documents add spoil text not null",
			"alter table crm.client_search_documents drop spoil",
		}},
		{"22001", [2]string{clients + "alter first_name type varchar(3) using 'abc'", clients + "alter first_name type text"}},
		{"42804", [2]string{clients + "alter middle_name type integer using null", clients + "alter middle_name type text"}},
		{"22P02", [2]string{clients + "add constraint spoil check (last_name::integer > 0) not valid", clients + "drop constraint spoil"}},
		{"42601", [2]string{clients + "add constraint spoil check (to_tsquery('simple', last_name) is not null) not valid", clients + "drop constraint spoil"}},
		{"42703", trigger("execute 'select ' || new.first_name")},
		{"42P01", trigger("perform new.first_name::regclass")},
		{"3F000", trigger("perform new.first_name::regnamespace")},
		{"P0004", trigger("assert false, new::text")},
		{"P0001", raising("P0001")}, {"23514", raising("23514")}, {"23505", raising("23505")}, {"42501", raising("42501")},
		{"57014", raising("57014")}, {"53100", raising("53100")}, {"08006", raising("08006")},
	} {
		w.Exec(c.sql[0])
		since := len(w.replica.Logs())
		w.publishNext()
		w.awaitError(since, "PostgreSQL error "+c.code)
		w.checkPages()
		if c.code == "P0001" {
			assert.Contains(t, w.checkCommand("verify", "--repair", "--only", "crm"), c.code)
		}
		w.Exec(c.sql[1])
		w.publishNext()
		w.Await("the card is written again", func() bool { return w.Card(w.card).Version == w.user.Version })
	}
	assert.NotEmpty(t, w.DeadLetters(w.CRMGroup))
	w.checkEverything()
}

func TestAnIdentityTableOfTheWrongTypesLeaksNothing(t *testing.T) {
	w := watch(t)
	w.Exec("alter table identity.users rename to stored")
	for command, version := range map[string]string{"verify": "last_name", "rebuild": "last_name::bigint"} {
		w.Exec(`create view identity.users as select id, company_id, first_name, middle_name, last_name, phone_number, email, type, status, updated_at, ` +
			version + ` as version from identity.stored`)
		assert.Contains(t, w.checkCommand("doctor"), "PostgreSQL")
		assert.Contains(t, w.checkCommand(command), "PostgreSQL")
		assert.Equal(t, http.StatusServiceUnavailable, w.search("searchTerm="+markedFirst))
		w.Exec("drop view identity.users")
	}
	w.Exec("alter table identity.stored rename to users")
	w.checkEverything()
}

// search calls the API, and requires that a refusal holds no marker.
func (w *watched) search(query string) int {
	w.T.Helper()
	status, body := get(w.T, w.apiURL+"?"+query, bearer(searchToken(w.T, jwtSecret)))
	if status != http.StatusOK {
		w.assertClean("the search API's refusal", body)
	}
	return status
}

func TestEngineRefusalsLeakNothing(t *testing.T) {
	w := watch(t)
	const (
		refusal = `{"type":"%s","reason":%%[1]q,"caused_by":{"type":%%[1]q,"reason":%%[1]q}}`
		item    = `{"errors":true,"items":[{"index":{"status":%d,"error":` + refusal + `}}]}`
	)
	for _, c := range []struct {
		status       int
		body, logged string // the body quotes the request
	}{
		{200, fmt.Sprintf(item, 400, "document_parsing_exception"), "document_parsing_exception"},
		{200, fmt.Sprintf(item, 429, "es_rejected_execution_exception"), "answered 429"},
		{200, fmt.Sprintf(item, 400, strings.ToLower(markedFirst)), "answered 400"},
		{400, fmt.Sprintf(`{"error":`+refusal+`}`, "x_content_parse_exception"), "x_content_parse_exception"},
		{500, `{"error":%q}`, "answered 500"},
		{502, "<html><body>Bad gateway: %s</body></html>", "answered 502"},
		{200, "<html><body>Sign in to send %s</body></html>", "not the expected JSON"},
		{200, `{"items":%[1]q,"hits":%[1]q}`, "not the expected JSON"},
	} {
		w.gate.fault.Store(new(func(out http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, "/_bulk") && !r.URL.Query().Has("routing") {
				return false
			}
			request, _ := io.ReadAll(r.Body)
			out.WriteHeader(c.status)
			fmt.Fprintf(out, c.body, everyMarker+string(request))
			return true
		}))
		since := len(w.replica.Logs())
		w.publishNext()
		w.awaitError(since, c.logged)
		w.checkPages()
		assert.Equal(t, http.StatusServiceUnavailable, w.search("searchTerm="+markedFirst))
		w.checkCommand("search", "--company", w.user.Company, markedLast)
		w.checkCommand("verify", "--repair", "--only", "search")
		w.gate.fault.Store(nil)
		w.publishNext()
		w.Settle(w.SearchGroup)
	}
	assert.NotEmpty(t, w.DeadLetters(w.SearchGroup))
	w.checkEverything()
}

func TestSearchTermsLeakNothing(t *testing.T) {
	w := watch(t)
	for _, term := range []string{markedFirst, markedLast, markedEmail, w.user.Phone} {
		status, body := get(t, w.apiURL+"?searchTerm="+url.QueryEscape(term), bearer(searchToken(t, jwtSecret)))
		require.Equal(t, http.StatusOK, status)
		assert.NotEmpty(t, find(body, markers...), "%s finds the user", term)
	}
	all := url.QueryEscape(everyMarker)
	for _, query := range []string{
		"searchTerm=" + strings.Repeat(all, 20), "searchTerm=" + strings.Repeat(markedFirst+"+", 12), "searchTerm=%zz" + all, "searchTerm=%ff%00" + all,
		"searchTerm=" + all + "&searchTerm=" + all, "searchTerm=" + all + ";x", "type=" + all, "status=" + all, "limit=" + all, "cursor=" + all, all + "=1",
	} {
		w.search(query)
	}
	for target, token := range map[string]string{
		strings.Replace(w.apiURL, w.user.Company, markedFirst, 1): searchToken(t, jwtSecret),
		w.apiURL + "/" + markedFirst:                              searchToken(t, jwtSecret),
		w.apiURL + "?searchTerm=" + all:                           markedFirst + "." + markedEmail + ".x",
	} {
		status, body := get(t, target, bearer(token))
		assert.GreaterOrEqual(t, status, http.StatusBadRequest)
		w.assertClean("the search API's refusal", body)
	}
	assert.Contains(t, w.checkCommand("search", "--company", rig.NewID(), markedLast), "Nobody found")
	w.checkEverything()
}

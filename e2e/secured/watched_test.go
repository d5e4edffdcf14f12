package secured

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

const (
	markedFirst  = "Zyxquorrabel"
	markedMiddle = "Фырчалкиновна"
	markedLast   = "Жмыхозаврова"
	markedEmail  = "qwibblenorf@example.com"
	// markedPhone lacks its last digit, so that ten users can have one each.
	markedPhone = "+7916734058"
)

// markers are the parts of those that no mask shows, and the surname's stem in Latin letters.
var markers = []string{"yxquorrabel", "ырчалкинов", "мыхозавров", "ozavrova", "wibblenorf", "916734058"}

func markedUser(company string, n int) rig.User {
	u := rig.NewUser(company)
	u.First, u.Middle, u.Last, u.Email, u.Phone = markedFirst, markedMiddle, markedLast, markedEmail, fmt.Sprint(markedPhone, n)
	return u
}

// watched is a replica at its most talkative, with one marked user, and all that it has shown so far.
type watched struct {
	*rig.Rig
	replica *rig.Replica
	gate    *gate
	apiURL  string
	user    rig.User
	card    string

	mu    sync.Mutex
	spans []byte
}

func watch(t *testing.T) *watched {
	t.Helper()
	t.Parallel()
	w := &watched{Rig: rig.New(t), gate: startGate(t), user: markedUser(rig.NewID(), 0)}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // protobuf keeps strings as they are
		w.mu.Lock()
		defer w.mu.Unlock()
		w.spans = append(w.spans, body...)
	}))
	t.Cleanup(collector.Close)
	api := freeAddr(t)
	w.Env = merged(w.Env, w.gate.with(rig.Env{
		"ES_API_KEY": engineKey, "LOG_LEVEL": "debug", "API_JWT_SECRET": jwtSecret, "API_ADDR": api, "ADMIN_TOKEN": adminToken,
		"VERIFY_GRACE": "0s", "VERIFY_WAIT": "500ms",
		"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL, "OTEL_EXPORTER_OTLP_COMPRESSION": "none", "OTEL_BSP_SCHEDULE_DELAY": "100",
	}))
	w.replica, w.apiURL = w.Start(), "http://"+api+"/v1/companies/"+w.user.Company+"/users"
	w.card = w.AddCard(rig.NewID(), w.user.ID, rig.NewPhone())
	w.Publish(w.user)
	w.Settle()
	w.RequireDoc(w.user)
	return w
}

// publishNext publishes the marked user's next version, which changes both projections.
func (w *watched) publishNext() {
	w.user = w.user.Renamed(fmt.Sprint(markedLast, " ", w.user.Version))
	w.Publish(w.user)
}

func (w *watched) assertClean(where, text string) {
	w.T.Helper()
	assertHidden(w.T, where, text, append(markers, secret)...)
}

// adminPages returns every admin page by its path, with those about one user.
func adminPages(r *rig.Rig, replica *rig.Replica, userID string) map[string]string {
	r.T.Helper()
	pages := map[string]string{}
	for _, path := range []string{
		"/healthz", "/readyz", "/metrics", "/", "/api/overview", "/api/user?id=" + userID,
		"/monitor/", "/monitor/processor/0", "/monitor/processor/1", "/monitor/data/processor/0", "/monitor/data/processor/1",
		"/query/", "/query/" + r.CRMGroup + "-table/" + userID, "/query/" + r.SearchGroup + "-table/" + userID,
	} {
		var status int
		status, pages[path] = get(r.T, replica.AdminURL+path, bearer(adminToken))
		// goka's monitor has no page for a processor that is not running.
		if !strings.Contains(path, "/processor/") {
			assert.Contains(r.T, []int{http.StatusOK, http.StatusServiceUnavailable}, status, path)
		}
	}
	return pages
}

func (w *watched) checkPages() map[string]string {
	w.T.Helper()
	pages := adminPages(w.Rig, w.replica, w.user.ID)
	for path, body := range pages {
		w.assertClean(path, body)
	}
	return pages
}

// checkCommand runs a command that may fail, and returns what it printed.
func (w *watched) checkCommand(args ...string) string {
	w.T.Helper()
	result := w.Run(args...)
	assert.NotEqual(w.T, 2, result.Code, "%v: %s", args, result.Stderr)
	w.assertClean(fmt.Sprint(args), result.Stdout+result.Stderr)
	return result.Stdout + result.Stderr
}

// checkEverything stops the replica and searches all that it has written or can show.
// Each place must hold the user's id, which shows that it was really read.
func (w *watched) checkEverything() {
	t := w.T
	t.Helper()
	w.Settle()
	card := fmt.Sprint(w.Card(w.card))
	for _, marker := range []string{markers[0], markers[1], markers[2], markers[5]} {
		require.NotEmpty(t, find(card, marker), "the search finds %s on the card", marker)
	}
	w.Await("the overview has heard from the services", func() bool {
		lettered := !strings.Contains(w.checkCommand("dlq", "list"), "No dead letters")
		overview := w.checkPages()["/api/overview"]
		return strings.Contains(overview, w.Alias+"-v") && strings.Contains(overview, `"oldest"`) && (!lettered || strings.Contains(overview, `"code"`))
	})
	_, refusal := get(t, w.replica.AdminURL+"/api/user?id="+markedFirst, bearer(adminToken))
	w.assertClean("the answer to a name typed as an id", refusal)
	for _, command := range [][]string{{"status"}, {"doctor"}, {"dlq", "list"}, {"conflicts", "list"}, {"verify"}, {"explain", w.user.ID}} {
		w.checkCommand(command...)
		w.checkCommand(append(command, "--json")...)
	}
	w.replica.Terminate()

	w.MustEngine(http.MethodPost, "/"+w.Alias+"/_refresh", "")
	id := uuid.MustParse(w.user.ID)
	w.mu.Lock()
	defer w.mu.Unlock()
	for where, text := range map[string]string{
		"the log":             w.replica.Logs(),
		"the spans":           string(w.spans),
		"the CRM's table":     dump(w.Read(w.CRMGroup + "-table")...),
		"the search's table":  dump(w.Read(w.SearchGroup + "-table")...),
		"the state directory": readTree(t, w.replica.StateDir),
		"_source":             string(w.MustEngine(http.MethodGet, "/"+w.Alias+"/_search?size=1000&stored_fields=*&_source=true", "")),
	} {
		assert.True(t, strings.Contains(text, w.user.ID) || strings.Contains(text, string(id[:])), "%s holds the user's id", where)
		w.assertClean(where, text)
	}
	w.checkAddedHeaders()
}

// checkAddedHeaders searches what a dead letter has beyond its source record.
func (w *watched) checkAddedHeaders() {
	w.T.Helper()
	originals := map[string]*kgo.Record{}
	for _, record := range w.Read(w.Topic) {
		originals[fmt.Sprint(record.Partition, "@", record.Offset)] = record
	}
	for _, letter := range w.letters() {
		original := originals[rig.Header(letter, "source-partition")+"@"+rig.Header(letter, "source-offset")]
		require.NotNil(w.T, original)
		added := dump(&kgo.Record{Headers: letter.Headers[len(original.Headers):]})
		assert.Contains(w.T, added, "error-message")
		w.assertClean("a dead letter's added headers", added)
		assert.NotEmpty(w.T, find(dump(letter), markers...), "the search finds a marker in the dead letter itself")
	}
}

func (w *watched) letters() []*kgo.Record {
	return slices.Concat(w.DeadLetters(w.CRMGroup), w.DeadLetters(w.SearchGroup))
}

func dump(records ...*kgo.Record) string {
	var text strings.Builder
	for _, record := range records {
		fmt.Fprintf(&text, "%s %s %s\n", record.Key, record.Value, record.Headers)
	}
	return text.String()
}

// readTree returns the names and contents of the files under a directory. The store does not compress them.
func readTree(t testing.TB, root string) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		text.WriteString(path + "\n" + string(data))
		return err
	}))
	return text.String()
}

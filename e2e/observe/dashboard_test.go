package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

func freeAddr(t *testing.T) string {
	t.Helper()
	addr, err := stack.FreeAddr()
	require.NoError(t, err)
	return addr
}

// background runs a command until the test ends, and returns it with the file of its output.
func background(t *testing.T, cmd *exec.Cmd) (*stack.Process, string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	process, err := stack.Supervise(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Stop(syscall.SIGTERM)
		if printed := readFile(t, log.Name()); t.Failed() {
			t.Logf("%v printed:\n%s", cmd.Args, printed[max(0, len(printed)-2000):])
		}
	})
	return process, log.Name()
}

var invitation = regexp.MustCompile(`(?s)curl -H 'Authorization: (.+?)' '(.+?)'.*export '([^\n]+)'\n`)

// startDemo returns the search request and the settings that the demo prints.
func startDemo(t *testing.T, adminAddr string) (search *http.Request, settings []string) {
	t.Helper()
	demo, log := background(t, exec.Command(rig.Binary(t), "demo", "--serve", "--admin-addr", adminAddr))
	var printed []string
	for deadline := time.After(5 * rig.Patience); printed == nil; printed = invitation.FindStringSubmatch(readFile(t, log)) {
		select {
		case <-demo.Done():
			require.FailNow(t, "the demo has ended")
		case <-deadline:
			require.FailNow(t, "the demo has not begun to serve")
		case <-time.After(200 * time.Millisecond):
		}
	}
	search, err := http.NewRequestWithContext(t.Context(), http.MethodGet, printed[2], nil)
	require.NoError(t, err)
	search.Header.Set("Authorization", printed[1])
	return search, strings.Split(printed[3], "' '")
}

func startPrometheus(t *testing.T, demoAddr, verifyAddr string) string {
	t.Helper()
	alerts, err := filepath.Abs(alertsFile)
	require.NoError(t, err)
	dir, addr := t.TempDir(), freeAddr(t)
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: usersync, static_configs: [{targets: [%q, %q]}]}]`, alerts, demoAddr, verifyAddr), 0o600))
	background(t, tool(t, "prometheus", "prometheus", "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", addr))
	return "http://" + addr
}

// dashboardQueries returns every panel's queries, with the variables as Grafana first fills them in.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, root+"deploy/grafana/usersync.json")), &dashboard))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$namespace", ".*")
	for _, panel := range dashboard.Panels {
		require.True(t, panel.Type == "row" || len(panel.Targets) > 0, "%s has no query", panel.Title)
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func assertHasData(c *assert.CollectT, prometheus, query string) {
	response, err := http.PostForm(prometheus+"/api/v1/query", url.Values{"query": {query}})
	require.NoError(c, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	require.NoError(c, json.NewDecoder(response.Body).Decode(&answer))
	assert.NotEmpty(c, answer.Data.Result, "%s %s", query, answer.Error)
	for _, series := range answer.Data.Result {
		assert.NotEqual(c, `"NaN"`, string(series.Value[1]), query)
	}
}

func TestEveryDashboardQueryAndAlertMetricHasDataFromTheDemo(t *testing.T) {
	t.Parallel()
	demoAddr, verifyAddr := freeAddr(t), freeAddr(t)
	search, settings := startDemo(t, demoAddr)
	verify := exec.Command(rig.Binary(t), "verify", "--every", "5s", "--admin-addr", verifyAddr)
	verify.Env = settings
	background(t, verify)
	prometheus := startPrometheus(t, demoAddr, verifyAddr)

	queries := append(dashboardQueries(t), `ALERTS{alertname="UsersyncDeadLetters", alertstate="firing", code="CRM_IDENTITY_SYNC_INVALID_PHONE"}`)
	metric := regexp.MustCompile(`[\w:]*(usersync|crm_identity_sync|identity_user_search)_[\w:]+`)
	for _, r := range rules(t) {
		queries = append(queries, metric.FindAllString(r.Expr, -1)...)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		response, err := http.DefaultClient.Do(search) // for the panels of the search API
		require.NoError(c, err)
		require.NoError(c, response.Body.Close())
		for _, query := range queries {
			assertHasData(c, prometheus, query)
		}
	}, rig.Patience, time.Second)
}

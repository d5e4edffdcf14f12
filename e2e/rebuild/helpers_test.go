// Package rebuild tests `usersync rebuild` and `usersync verify` through the real binary.
package rebuild

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func setUp(t *testing.T, env ...rig.Env) *rig.Rig {
	t.Helper()
	t.Parallel()
	// These tests publish an event right after its change, and index many users whose analysis they never look at.
	return rig.New(t, append(env, rig.Env{"VERIFY_GRACE": "500ms", "ES_PROFILE": "lean"})...)
}

// crowd returns users who are spread over the companies.
func crowd(n int, companies ...string) []rig.User {
	users := make([]rig.User, n)
	for i := range users {
		users[i] = rig.NewUser(companies[i%len(companies)])
	}
	return users
}

// outcome is what rebuild prints with --json.
type outcome struct {
	Index, Previous   string
	Documents, Mended int
	Deleted           []string
}

type finding struct{ Kind, User, Card string }

type projection struct {
	Expected, Stored                             int
	Found, Left                                  map[string]int
	Examples                                     []finding
	InFlight, Unconfirmed, Conflicts, Unwritable int
}

type verdict struct {
	Clean        bool
	Index, Cards projection
}

// verify runs that command, requires its exit code, and drops the zeros from its counts.
func verify(r *rig.Rig, code int, args ...string) verdict {
	r.T.Helper()
	return verdictOf(r.T, r.Run(append([]string{"verify", "--json"}, args...)...), code)
}

func verdictOf(t testing.TB, result rig.Result, code int) (v verdict) {
	t.Helper()
	require.Equal(t, code, result.Code, "%s%s", result.Stdout, result.Stderr)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &v))
	require.Equal(t, code == 0, v.Clean)
	for _, counts := range []map[string]int{v.Index.Found, v.Index.Left, v.Cards.Found, v.Cards.Left} {
		maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	}
	return v
}

// roles returns the aliases of every index, without the rig's prefix: {"-v2": "", "-v1": "-previous"}. "none" is no alias.
func roles(r *rig.Rig) map[string]string {
	r.T.Helper()
	var indices map[string]struct{ Aliases map[string]struct{} }
	require.NoError(r.T, json.Unmarshal(r.MustEngine(http.MethodGet, "/"+r.Alias+"*/_alias", ""), &indices))
	found := map[string]string{}
	for name, index := range indices {
		aliases := "none"
		if len(index.Aliases) > 0 {
			aliases = strings.Join(slices.Sorted(maps.Keys(index.Aliases)), " ")
		}
		found[strings.TrimPrefix(name, r.Alias)] = strings.ReplaceAll(aliases, r.Alias, "")
	}
	return found
}

// gate is a proxy to the engine that holds some requests back until it is opened.
type gate struct {
	Env  rig.Env
	Open func()

	rig  *rig.Rig
	held chan struct{}
}

// newGate holds the requests to a path, such as /_bulk, apart from the first few.
func newGate(r *rig.Rig, path string, letThrough int) *gate {
	target, err := url.Parse(r.SearchURL)
	require.NoError(r.T, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	opened, passes := make(chan struct{}), make(chan struct{}, letThrough)
	g := &gate{rig: r, Open: sync.OnceFunc(func() { close(opened) }), held: make(chan struct{})}
	hold := sync.OnceFunc(func() { close(g.held) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, path) {
			body, _ := io.ReadAll(request.Body)
			request.Body = io.NopCloser(bytes.NewReader(body))
			select {
			case passes <- struct{}{}:
			default:
				hold()
				select {
				case <-opened:
				case <-request.Context().Done():
					return
				}
			}
		}
		proxy.ServeHTTP(w, request)
	}))
	r.T.Cleanup(func() { g.Open(); server.Close() })
	g.Env = rig.Env{"ES_URLS": server.URL}
	return g
}

func (g *gate) AwaitHeld() {
	g.rig.T.Helper()
	g.rig.Await("a request is held", func() bool { return isClosed(g.held) })
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// command is a usersync command in the background.
type command struct {
	*stack.Process
	t   testing.TB
	cmd *exec.Cmd
	dir string
}

func start(r *rig.Rig, env rig.Env, args ...string) *command {
	r.T.Helper()
	c := &command{t: r.T, cmd: r.Command(env, args...), dir: r.T.TempDir()}
	stdout, err := os.Create(filepath.Join(c.dir, "stdout"))
	require.NoError(r.T, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(c.dir, "stderr"))
	require.NoError(r.T, err)
	defer stderr.Close()
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	c.Process, err = stack.Supervise(c.cmd)
	require.NoError(r.T, err)
	r.T.Cleanup(c.Kill)
	return c
}

// pausedRebuild starts a rebuild and returns once it has read its first page and written nothing.
func pausedRebuild(r *rig.Rig) (*command, *gate) {
	r.T.Helper()
	g := newGate(r, "/_bulk", 0)
	c := start(r, g.Env, "rebuild", "--json")
	g.AwaitHeld()
	return c, g
}

func (c *command) Output(stream string) string {
	text, err := os.ReadFile(filepath.Join(c.dir, stream))
	require.NoError(c.t, err)
	return string(text)
}

func (c *command) Wait() rig.Result {
	c.t.Helper()
	<-c.Done()
	require.NotContains(c.t, c.Output("stderr"), "DATA RACE")
	return rig.Result{Code: c.cmd.ProcessState.ExitCode(), Stdout: c.Output("stdout"), Stderr: c.Output("stderr")}
}

// Outcome waits for a rebuild that must succeed.
func (c *command) Outcome() (o outcome) {
	c.t.Helper()
	result := c.Wait()
	require.Zero(c.t, result.Code, result.Stderr)
	require.NoError(c.t, json.Unmarshal([]byte(result.Stdout), &o))
	return o
}

func requireFailure(t testing.TB, result rig.Result, text string) {
	t.Helper()
	require.Equal(t, 3, result.Code, "%s%s", result.Stdout, result.Stderr)
	require.Contains(t, result.Stderr, text)
}

func forgetDeletesAtOnce(r *rig.Rig, index string) {
	r.T.Helper()
	r.MustEngine(http.MethodPut, "/"+index+"/_settings", `{"index.gc_deletes":"0s"}`)
}

func docPath(index string, u rig.User) string {
	return fmt.Sprintf("/%s/_doc/%s?routing=%s", index, u.ID, u.Company)
}

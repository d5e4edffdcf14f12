// Package rig runs the real usersync binary against real services for the
// end-to-end tests. It sees the product only as a user would.
package rig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/tools/testenv"
)

// Patience is how long a test waits for a condition.
const Patience = 90 * time.Second

// Env is settings by their environment name without USERSYNC_. Names that start with OTEL_ or GO pass as they are.
type Env map[string]string

// The settings of a rig with one processor.
var (
	CRMOnly    = Env{"ONLY": "crm"}
	SearchOnly = Env{"ONLY": "search"}
)

// Rig is one installation: its own database, topics, groups and three-shard index.
type Rig struct {
	T testing.TB
	// Env is given to every command; a test may change it.
	Env Env
	// Binary is what the commands run; empty is today's build.
	Binary string

	Topic, CRMGroup, SearchGroup, Alias string
	SearchURL                           string
	DB                                  *pgxpool.Pool
	Kafka                               *kgo.Client
	Admin                               *kadm.Client
}

// Bare returns a rig on which nothing is created. An Env that names a service replaces the shared one, for the rig's own clients too.
func Bare(t testing.TB, overrides ...Env) *Rig {
	t.Helper()
	name := testenv.Name(t)
	r := &Rig{T: t, Topic: name + ".users", CRMGroup: name + "-crm", SearchGroup: name + "-search", Alias: name}
	r.Env = Env{
		"KAFKA_TOPIC": r.Topic, "CRM_GROUP": r.CRMGroup, "SEARCH_GROUP": r.SearchGroup, "ES_ALIAS": r.Alias, "ES_SHARDS": "3", "ES_PROFILE": string(testenv.Profile()),
		"BACKOFF_MIN": "50ms", "BACKOFF_MAX": "500ms", "SWEEP_INTERVAL": "200ms", "SESSION_TIMEOUT": "6s",
		// Most tests send events that the source does not have, or plant drift for a command to find.
		"RECONCILE_INTERVAL": "0",
	}.with(overrides...)
	for setting, shared := range map[string]func() string{
		"KAFKA_BROKERS": func() string { return strings.Join(testenv.Brokers(t), ",") },
		"CRM_DSN":       func() string { return testenv.Database(t) },
		"ES_URLS":       func() string { return testenv.SearchURL(t) },
	} {
		if r.Env[setting] == "" {
			r.Env[setting] = shared()
		}
	}
	r.Env["IDENTITY_DSN"], r.SearchURL = r.Env["CRM_DSN"], r.Env["ES_URLS"]

	var err error
	r.DB, err = pgxpool.New(t.Context(), r.Env["CRM_DSN"])
	require.NoError(t, err)
	t.Cleanup(r.DB.Close)
	r.Kafka, err = kgo.NewClient(r.seeds(), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(r.Kafka.Close)
	r.Admin = kadm.NewClient(r.Kafka)
	return r
}

// New returns a rig with the reference schema migrated.
func New(t testing.TB, overrides ...Env) *Rig {
	t.Helper()
	r := Bare(t, overrides...)
	r.MustRun("migrate", "--reference-schema")
	return r
}

func (r *Rig) seeds() kgo.Opt { return kgo.SeedBrokers(strings.Split(r.Env["KAFKA_BROKERS"], ",")...) }

func (e Env) with(overrides ...Env) Env {
	merged := maps.Clone(e)
	for _, o := range overrides {
		maps.Copy(merged, o)
	}
	return merged
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Command returns a usersync command that has not started.
func (r *Rig) Command(env Env, args ...string) *exec.Cmd {
	r.T.Helper()
	cmd := exec.Command(cmp.Or(r.Binary, Binary(r.T)), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "USERSYNC_") })
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	for name, value := range r.Env.with(env) {
		if !strings.HasPrefix(name, "OTEL_") && !strings.HasPrefix(name, "GO") {
			name = "USERSYNC_" + name
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// RunWith runs a command to its end, with more settings.
func (r *Rig) RunWith(env Env, args ...string) Result {
	r.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := r.Command(env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(r.T, cmd.Start())
	defer time.AfterFunc(5*Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the exit code tells
	require.NotContains(r.T, stderr.String(), "DATA RACE")
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Run runs a command to its end.
func (r *Rig) Run(args ...string) Result {
	r.T.Helper()
	return r.RunWith(nil, args...)
}

// MustRun runs a command that must succeed, and returns its output.
func (r *Rig) MustRun(args ...string) string {
	r.T.Helper()
	result := r.Run(args...)
	require.Zero(r.T, result.Code, "usersync %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// Report runs a command with --json and decodes its output.
func Report[T any](r *Rig, args ...string) T {
	r.T.Helper()
	var report T
	require.NoError(r.T, json.Unmarshal([]byte(r.MustRun(append(args, "--json")...)), &report))
	return report
}

// Await waits until the condition holds. It calls it on the test's own goroutine, so the condition may use require.
func (r *Rig) Await(what string, condition func() bool) {
	r.T.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(50 * time.Millisecond) {
		require.True(r.T, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// Binary returns the path of usersync, built once for the test binary, with the race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

var build = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "usersync") // go test removes that directory
	args := []string{"build", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "github.com/usersync/usersync/cmd/usersync")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build usersync: %w\n%s", err, output)
	}
	return path, nil
})

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

// product is the usersync binary, set to use the benchmark's services and nothing from the environment.
type product struct {
	binary   string
	services *stack.Stack
	shards   int
}

func (p product) dsn() string { return p.services.Postgres.DSN("postgres") }

type ended struct {
	step
	stdout []byte
}

// run times a command from its start to its exit.
func (p product) run(ctx context.Context, args ...string) (ended, error) {
	cmd := exec.CommandContext(ctx, p.binary, args...)
	cmd.Stderr = os.Stderr
	cmd.Env = []string{
		"USERSYNC_KAFKA_BROKERS=" + strings.Join(p.services.Kafka.Brokers(), ","), "USERSYNC_CRM_DSN=" + p.dsn(), "USERSYNC_IDENTITY_DSN=" + p.dsn(),
		"USERSYNC_ES_URLS=" + p.services.Search.URL(), "USERSYNC_ES_SHARDS=" + strconv.Itoa(p.shards), "USERSYNC_ES_PROFILE=" + string(testenv.Profile()),
	}
	started := time.Now()
	stdout, err := cmd.Output()
	if err != nil {
		return ended{}, fmt.Errorf("usersync %s: %w\n%s", args[0], err, stdout)
	}
	// Linux counts in this process's own peak at the fork, so the figure can only be too high.
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	return ended{step{Name: args[0], Seconds: time.Since(started).Seconds(), PeakMB: peak / 1e6}, stdout}, nil
}

func (p product) rebuild(ctx context.Context, users int) (step, error) {
	run, err := p.run(ctx, "rebuild", "--json")
	if err != nil {
		return step{}, err
	}
	var result struct {
		Documents, Mended int
		Seconds           map[string]float64
	}
	if json.Unmarshal(run.stdout, &result) != nil || result.Documents != users || result.Mended > 0 {
		return step{}, fmt.Errorf("the rebuild did not backfill all %d users: %s", users, run.stdout)
	}
	run.Phases = result.Seconds
	return run.step, nil
}

func (p product) verify(ctx context.Context, users, cards int) (step, error) {
	run, err := p.run(ctx, "verify", "--json")
	if err != nil {
		return step{}, err
	}
	var result struct{ Index, Cards struct{ Stored int } }
	if json.Unmarshal(run.stdout, &result) != nil || result.Index.Stored != users || result.Cards.Stored != cards {
		return step{}, fmt.Errorf("verify did not check %d documents and %d cards: %s", users, cards, run.stdout)
	}
	return run.step, nil
}

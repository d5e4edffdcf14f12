package main

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/tools/stack"
)

// background repeats work until the function that it returns is called.
func background(t *testing.T, work func() error) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil && assert.NoError(t, work()) {
			time.Sleep(50 * time.Millisecond)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// The old consumer is the plain one, and the commands are the runbook's own lines.
func TestTheGoLiveRunbookWorksForwardAndBackUnderLoad(t *testing.T) {
	const users = 300
	ctx, b := context.WithoutCancel(t.Context()), testBench(t)
	s := &site{bench: b, workload: workload{sink: bothSinks}, contender: usersync, data: newDataset(traffic{users: users, events: users, twist: live}, twoCards)}
	t.Cleanup(func() { require.NoError(t, s.own.close()) })
	require.NoError(t, s.prepare(ctx))

	// The site's own group and index play the old ones.
	old := *s
	old.workload.sink = crmSink
	pool, err := s.statementPool(ctx)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	consumer, err := kgo.NewClient(kgo.SeedBrokers(s.brokers...), kgo.ConsumeTopics(s.topic))
	require.NoError(t, err)
	t.Cleanup(consumer.Close)
	var consumed sync.Map
	consume := func() error {
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		for record := range consumer.PollFetches(brief).RecordsAll() {
			if err := old.writePlainly(ctx, pool, record); err != nil {
				return err
			}
			consumed.Store(record.Partition, record.Offset+1)
		}
		return nil
	}
	stopOld := background(t, consume)

	source, err := pgx.Connect(ctx, s.dsn(s.source))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, source.Close(ctx)) })
	_, err = source.Exec(ctx, "truncate identity.users")
	require.NoError(t, err)
	s.data.stream = nil
	require.NoError(t, s.data.loadSource(ctx, source))
	stopLoad := background(t, func() error {
		n := len(s.data.stream)
		e := event{user: n % users, version: int64(enteredVersion + 2 + n/users)}
		s.data.stream = append(s.data.stream, e)
		u := s.data.traffic.snapshot(e.user, e.version)
		if _, err := source.Exec(ctx, "update identity.users set (last_name, phone_number, status, version, updated_at) = ($2, $3, $4, $5, $6) where id = $1",
			u.ID.String(), u.LastName, u.Phone, u.Status, u.Version, u.UpdatedAt); err != nil {
			return err
		}
		return s.produce(ctx, s.topic, s.data.traffic, []event{e}, func(int) {})
	})

	page, err := os.ReadFile("../docs/go-live.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, blocks, 5)
	var replicas []*stack.Process
	follow := func(block int) {
		for line := range strings.Lines(blocks[block][1]) {
			words := strings.Fields(line)
			if words[0] == "export" {
				for _, setting := range words[1:] {
					s.Env = append(s.Env, setting+"-"+s.name) // the services are shared with other tests
				}
			} else if args, isReplica := strings.CutSuffix(strings.Join(words[1:], " "), " &"); isReplica {
				replicas = append(replicas, startReplica(t, s.usersync(ctx, strings.Fields(args)...)))
			} else {
				require.NoError(t, finish(s.usersync(ctx, words[1:]...)), line)
			}
		}
	}
	follow(0)
	follow(1)
	follow(2)
	stopOld()
	follow(3)

	replicas[1].Stop(syscall.SIGTERM)
	background(t, consume)
	time.Sleep(time.Second)
	stopLoad()
	ends, err := s.ends(ctx, s.topic)
	require.NoError(t, err)
	for partition, end := range ends {
		require.Eventually(t, func() bool { next, _ := consumed.Load(partition); return next == end }, time.Minute, 50*time.Millisecond)
	}
	follow(4)
	require.NoError(t, s.inDatabase(ctx, s.name, func(conn *pgx.Conn) error { return s.data.checkCards(ctx, conn) }))
}

// startReplica takes a free port in place of the runbook's.
func startReplica(t *testing.T, cmd *exec.Cmd) *stack.Process {
	t.Helper()
	addr, err := stack.FreeAddr()
	require.NoError(t, err)
	cmd.Args = append(cmd.Args, "--admin-addr", addr, "--state-dir", t.TempDir())
	process, err := stack.Supervise(cmd)
	require.NoError(t, err)
	t.Cleanup(func() { process.Stop(syscall.SIGTERM) })
	return process
}

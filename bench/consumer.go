package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/usersync/usersync/tools/stack"
)

// commitPoll is how often the broker is asked for a group's offsets.
const commitPoll = 25 * time.Millisecond

// finish runs a short command, and puts its output into the error.
func finish(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", filepath.Base(cmd.Path), cmd.Args[1], err, output)
	}
	return nil
}

// whileRunning starts the commands, calls watch, and stops them. If one ends early, so does watch's context.
func (s *site) whileRunning(ctx context.Context, cmds []*exec.Cmd, watch func(ctx context.Context, pids []int) (sample, error)) (sample, error) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	var pids []int
	for _, cmd := range cmds {
		cmd.Stdout, cmd.Stderr = log, log
		process, err := stack.Supervise(cmd)
		if err != nil {
			return nil, err
		}
		defer process.Stop(syscall.SIGTERM)
		pids = append(pids, process.PID())
		go func() {
			<-process.Done()
			cancel(fmt.Errorf("%s ended early: %s", filepath.Base(cmd.Path), cmd.ProcessState))
		}()
	}
	result, err := watch(ctx, pids)
	if err == nil {
		result[peakRSS], err = peakMegabytes(pids)
	}
	if err != nil {
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%w; its log ends:\n%s", err, output[max(0, len(output)-2000):])
	}
	return result, nil
}

// consume times consumers from the start of their processes until the groups have committed the whole backlog.
func (s *site) consume(ctx context.Context, groups []string, cmds ...*exec.Cmd) (sample, error) {
	events, ends := len(s.data.backlog), s.data.ends()
	m, err := s.startMeter()
	if err != nil {
		return nil, err
	}
	return s.whileRunning(ctx, cmds, func(ctx context.Context, pids []int) (sample, error) {
		var first, joined float64
		err := s.awaitCommits(ctx, groups, ends, func(left float64) {
			if first == 0 && left < float64(events) {
				first = time.Since(m.start).Seconds()
			}
			if joined == 0 && s.areStable(ctx, groups) {
				joined = time.Since(m.start).Seconds()
			}
		})
		if err != nil {
			return nil, err
		}
		result, err := m.read(events, pids...)
		// The steady rate leaves out the start of the processes, a JVM's above all.
		result[firstCommit], result[steadyRate] = first, float64(events)/(result[seconds]-joined)
		return result, err
	})
}

func (s *site) areStable(ctx context.Context, groups []string) bool {
	described, err := s.admin.DescribeGroups(ctx, groups...)
	return err == nil && !slices.ContainsFunc(groups, func(group string) bool { return described[group].State != "Stable" })
}

// awaitCommits waits until the groups have reached the ends. After each poll it reports the records left, on average a group.
func (s *site) awaitCommits(ctx context.Context, groups []string, ends offsets, report func(left float64)) error {
	return poll(ctx, commitPoll, func() (bool, error) {
		var left int64
		for _, group := range groups {
			unread, err := s.unread(ctx, group, s.topic, ends)
			if err != nil {
				return false, err
			}
			left += unread
		}
		report(float64(left) / float64(len(groups)))
		return left == 0, nil
	})
}

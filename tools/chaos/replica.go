package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/usersync/usersync/tools/stack"
)

// replica is the succession of processes in one seat. Whoever has locked it may signal them.
type replica struct {
	sync.Mutex
	trial *trial
	seat  int

	// process is nil while the seat is empty.
	process *process
}

type process struct {
	*stack.Process
	cmd *exec.Cmd
	// doomed is set before the process is told to end.
	doomed atomic.Bool
}

func (r *replica) stateDir() string {
	return filepath.Join(r.trial.dir, "state", fmt.Sprint(r.seat))
}

func (r *replica) logFile() string {
	return filepath.Join(r.trial.dir, fmt.Sprintf("replica-%d.log", r.seat))
}

// start returns once the replica is alive, which need not mean ready. A zero session is the product's default.
func (r *replica) start(ctx context.Context, session time.Duration) error {
	addr, err := stack.FreeAddr()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(r.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p := &process{cmd: r.trial.command(r.seat, "run", "--admin-addr", addr, "--state-dir", r.stateDir())}
	if session > 0 {
		p.cmd.Args = append(p.cmd.Args, "--session-timeout", session.String(), "--write-timeout", "10s", "--backoff-min", "100ms", "--backoff-max", "1s")
	}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if p.Process, err = stack.Supervise(p.cmd); err != nil {
		return err
	}
	r.process = p
	go func() {
		if <-p.Done(); !p.doomed.Load() {
			r.trial.abort(fmt.Errorf("replica %d ended by itself: %s", r.seat, p.cmd.ProcessState))
		}
	}()
	return p.WaitReady(ctx, func(ctx context.Context) error { return call(ctx, http.MethodGet, "http://"+addr+"/healthz", "") })
}

// stop ends the replica with SIGKILL, or with SIGTERM, which must give a clean exit.
func (r *replica) stop(crash bool) error {
	p := r.process
	if p == nil {
		return nil
	}
	r.process = nil
	p.doomed.Store(true)
	if crash {
		p.Kill()
	} else {
		p.Stop(syscall.SIGTERM)
	}
	// A kill leaves no exit code.
	if state := p.cmd.ProcessState; !state.Success() && (!crash || state.Exited()) {
		return fmt.Errorf("replica %d did not stop cleanly: %s", r.seat, state)
	}
	return nil
}

// checkLog finds panics, those that a library recovered from too.
func (r *replica) checkLog() error {
	log, _ := os.ReadFile(r.logFile()) // a seat that was never taken has none
	for _, sign := range []string{"panic", "fatal error:", "DATA RACE"} {
		if at := bytes.Index(log, []byte(sign)); at >= 0 {
			return fmt.Errorf("replica %d logged %.200q", r.seat, log[at:])
		}
	}
	return nil
}

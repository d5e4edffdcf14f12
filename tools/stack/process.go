package stack

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Process is a child in a process group of its own. On Linux it dies with this process.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Supervise starts cmd. To run it as nobody under root, prepare it with Workdir.Command.
func Supervise(cmd *exec.Cmd) (*Process, error) {
	return supervise(cmd, syscall.SIGKILL)
}

func supervise(cmd *exec.Cmd, whenOrphaned syscall.Signal) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	signalWhenOrphaned(cmd.SysProcAttr, whenOrphaned)

	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the signal when the forking thread ends, not its process,
		// so that thread is held for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome stays in cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, explainDenied(err)
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended and its command's ProcessState is set.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends a signal to the process alone.
func (p *Process) Signal(sig syscall.Signal) error { return p.cmd.Process.Signal(sig) }

// Stop sends sig and waits for the end. A process that takes over a minute is killed.
func (p *Process) Stop(sig syscall.Signal) {
	// Either fails only if the process has ended. A frozen one must wake to obey.
	_ = p.Signal(sig)
	_ = p.Signal(syscall.SIGCONT)
	select {
	case <-p.done:
	case <-time.After(time.Minute):
		p.Kill()
	}
}

// Kill kills the process and its group, and waits for the end.
func (p *Process) Kill() {
	if !p.ended() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	}
	<-p.done
}

// WaitReady polls probe until it succeeds. It fails if the process ends first,
// if ctx is cancelled, or after three minutes.
func (p *Process) WaitReady(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		attempt, cancelAttempt := context.WithTimeout(ctx, 5*time.Second)
		err := probe(attempt)
		cancelAttempt()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("ended before it was ready: %s", p.cmd.ProcessState)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

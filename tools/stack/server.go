package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// server is the life cycle that the services share: one address and one
// directory, served by a succession of processes.
type server struct {
	name string
	addr string
	dir  *Workdir

	command     func(context.Context) *exec.Cmd
	ready       func(context.Context) error
	stop, crash syscall.Signal

	process *Process
}

// open reserves the address, unless one is set, and the directory; then it
// calls launch. If that fails, nothing is left behind.
func (s *server) open(launch func() error) (err error) {
	if s.addr == "" {
		if s.addr, err = FreeAddr(); err != nil {
			return err
		}
	}
	if s.dir, err = NewWorkdir(s.name); err != nil {
		return err
	}
	if err := launch(); err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

// Addr returns the host:port that the service listens on.
func (s *server) Addr() string { return s.addr }

// Dir returns the directory that holds the service's data, settings and log.
func (s *server) Dir() string { return s.dir.Path }

// LogFile returns the path of the service's output.
func (s *server) LogFile() string { return s.dir.Join("server.log") }

// PID returns the process id, or 0 if the service has no running process of its own.
func (s *server) PID() int {
	if s.process == nil || s.process.ended() {
		return 0
	}
	return s.process.PID()
}

// Start brings a stopped service back, on the same address and data, and waits until it answers.
func (s *server) Start(ctx context.Context) error {
	if s.PID() != 0 {
		return nil
	}
	log, err := os.OpenFile(s.LogFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(context.WithoutCancel(ctx))
	cmd.Stdout, cmd.Stderr = log, log
	if s.process, err = supervise(cmd, s.crash); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	if err := s.process.WaitReady(ctx, s.ready); err != nil {
		s.Kill()
		output, _ := os.ReadFile(s.LogFile())
		return fmt.Errorf("start %s: %w\n%s", s.name, err, tail(output))
	}
	return nil
}

// Stop shuts the service down cleanly and keeps its data.
func (s *server) Stop() {
	if s.process != nil {
		s.process.Stop(s.stop)
	}
}

// Kill ends the service as a crash would, so that the next Start has to recover.
func (s *server) Kill() {
	switch {
	case s.PID() == 0:
	case s.crash == syscall.SIGKILL:
		// Elasticsearch's process is a launcher, and its child holds the port.
		s.process.Kill()
		awaitRelease(s.addr)
	default:
		s.process.Stop(s.crash)
	}
}

// Close ends the service and deletes its data.
func (s *server) Close() error {
	s.Kill()
	return s.dir.Close()
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

const pollInterval = 100 * time.Millisecond

// state is the directory through which up and down find the background process.
// That process holds the lock while it lives, so a stale pid is never signalled.
type state struct {
	Dir string `default:".stack" type:"path" help:"Where to keep the env file, the log and the process id."`
}

func (s state) file(name string) string { return filepath.Join(s.Dir, name) }

func (s state) lock() *flock.Flock { return flock.New(s.file("lock")) }

func (s state) running() (bool, error) {
	lock := s.lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

// forget removes the files that describe running services.
func (s state) forget() error {
	return errors.Join(os.RemoveAll(s.file("env")), os.RemoveAll(s.file("pid")))
}

type upCommand struct{ state }

func (c upCommand) Run(ctx context.Context) error {
	running, err := c.running()
	if err != nil {
		return err
	}
	if running {
		fmt.Printf("Already running; stop the services first to get empty ones. To use them:\n  . %s\n", c.file("env"))
		return nil
	}
	if err := errors.Join(os.MkdirAll(c.Dir, 0o755), c.forget()); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(c.file("log"))
	if err != nil {
		return err
	}
	defer log.Close()

	daemon := exec.Command(self, "serve", "--dir", c.Dir)
	daemon.Stdout, daemon.Stderr = log, log
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := daemon.Start(); err != nil {
		return err
	}
	if err := c.await(ctx, daemon); err != nil {
		return err
	}
	fmt.Printf("Services are up. To use them:\n  . %s\n", c.file("env"))
	return nil
}

// await relays the daemon's log until the env file appears.
func (c upCommand) await(ctx context.Context, daemon *exec.Cmd) error {
	log, err := os.Open(c.file("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ended := make(chan error, 1)
	go func() { ended <- daemon.Wait() }()
	for {
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), daemon.Process.Signal(syscall.SIGTERM), <-ended)
		case err := <-ended:
			_, _ = io.Copy(os.Stderr, log)
			return errors.Join(errors.New("the services did not start"), err)
		case <-time.After(pollInterval):
			_, _ = io.Copy(os.Stderr, log)
			if _, err := os.Stat(c.file("env")); err == nil {
				return nil
			}
		}
	}
}

type serveCommand struct{ state }

func (c serveCommand) Run(ctx context.Context) (err error) {
	lock := c.lock()
	defer lock.Close()
	// The wait outlasts another command's glance at the lock.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(brief, pollInterval); err != nil {
		return fmt.Errorf("another stack is using %s: %w", c.Dir, err)
	}
	defer func() { err = errors.Join(err, c.forget()) }()
	if err := os.WriteFile(c.file("pid"), []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		return err
	}

	chosen := testenv.Options()
	// These services may be measured, so they keep fsync and the full JIT.
	services, err := stack.Start(ctx, stack.Options{Kafka: chosen.Kafka, Search: stack.SearchOptions{Engine: chosen.Search.Engine}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, services.Close()) }()
	if err := c.writeEnv(services); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (c serveCommand) writeEnv(services *stack.Stack) error {
	variables := append([]string{
		"USERSYNC_KAFKA_BROKERS=" + strings.Join(services.Kafka.Brokers(), ","),
		"USERSYNC_CRM_DSN=" + services.Postgres.DSN("postgres"),
		"USERSYNC_IDENTITY_DSN=" + services.Postgres.DSN("postgres"),
		"USERSYNC_ES_URLS=" + services.Search.URL(),
		"USERSYNC_ES_PROFILE=" + string(testenv.Profile()),
	}, testVariables(services)...)
	var lines strings.Builder
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&lines, "export %s='%s'\n", name, value)
	}
	// The file's appearance means ready, so it must appear whole.
	if err := os.WriteFile(c.file("env.new"), []byte(lines.String()), 0o644); err != nil {
		return err
	}
	return os.Rename(c.file("env.new"), c.file("env"))
}

type downCommand struct{ state }

func (c downCommand) Run(ctx context.Context) error {
	running, err := c.running()
	if err != nil {
		return err
	}
	if !running {
		fmt.Println("No services are running.")
		return c.forget()
	}
	text, err := os.ReadFile(c.file("pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		return fmt.Errorf("%s does not hold a process id", c.file("pid"))
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop process %d: %w", pid, err)
	}
	lock := c.lock()
	defer lock.Close()
	if _, err := lock.TryRLockContext(ctx, pollInterval); err != nil {
		return err
	}
	fmt.Println("Services stopped.")
	return nil
}

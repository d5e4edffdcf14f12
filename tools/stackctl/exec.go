package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

type execCommand struct {
	Command []string `arg:"" help:"The command and its arguments, after --."`
}

func (c execCommand) Run(ctx context.Context) error {
	opts := testenv.Options()
	opts.NoPostgres = os.Getenv(testenv.PostgresVar) != ""
	opts.NoSearch = os.Getenv(testenv.SearchVar) != ""
	opts.NoKafka = os.Getenv(testenv.KafkaVar) != ""
	if opts.NoKafka && opts.Kafka != "" {
		fmt.Fprintf(os.Stderr, "stack: %s is set, so the shared broker is that one, whatever KAFKA says\n", testenv.KafkaVar)
	}
	if opts.NoSearch && opts.Search.Engine != "" {
		fmt.Fprintf(os.Stderr, "stack: %s is set, so the engine is that one, whatever SEARCH says\n", testenv.SearchVar)
	}
	services, err := stack.Start(ctx, opts)
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), testVariables(services)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	// kong exits with the code of an error that has one, as the command's does.
	return errors.Join(cmd.Run(), services.Close())
}

// testVariables returns NAME=value pairs for the services that are running.
func testVariables(services *stack.Stack) []string {
	var variables []string
	if services.Postgres != nil {
		variables = append(variables, testenv.PostgresVar+"="+services.Postgres.DSN("postgres"))
	}
	if services.Search != nil {
		variables = append(variables, testenv.SearchVar+"="+services.Search.URL())
	}
	if services.Kafka != nil {
		variables = append(variables, testenv.KafkaVar+"="+strings.Join(services.Kafka.Brokers(), ","))
	}
	return variables
}

// Command usersync keeps the CRM's client cards and the people search in step with the identity service's events.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// version is set by the build.
var version = "dev"

// The exit codes.
const (
	exitFindings = 1
	exitUsage    = 2
	exitFailure  = 3
)

// errFindings ends a command that has run and has printed what it found wrong.
var errFindings = errors.New("the check found problems")

const description = `Keeps the CRM's client cards and the people search in step with the identity service's events.

Examples:

	usersync demo                        try it on local services
	usersync init > mapping.yaml         fit it to your events and tables
	usersync preview                     count what it would do
	usersync migrate && usersync doctor  set up, and check the set-up
	usersync run                         run one replica

Exit codes:

	0  done
	1  a check found problems: drift, or a failure in doctor, preview or explain
	2  wrong arguments or settings
	3  the command could not do its job`

type cli struct {
	Demo       demoCmd       `cmd:"" help:"Start local services and both processors, and feed them sample events."`
	Init       initCmd       `cmd:"" help:"Draft a mapping file from your tables and your topic."`
	Preview    previewCmd    `cmd:"" help:"Count what run would do with the topic, and write nothing."`
	Migrate    migrateCmd    `cmd:"" help:"Create the tables, topics and index that usersync needs."`
	Doctor     doctorCmd     `cmd:"" help:"Check every service and setting, with a remedy for each failure."`
	Run        runCmd        `cmd:"" help:"Run one replica."`
	Status     statusCmd     `cmd:"" help:"Show lag, dead letters, phone conflicts and the alias."`
	Search     searchCmd     `cmd:"" help:"Search a company's people."`
	Explain    explainCmd    `cmd:"" help:"Say how one user stands in each projection, and what to do."`
	Verify     verifyCmd     `cmd:"" help:"Compare both projections with the source, and repair them."`
	Resync     resyncCmd     `cmd:"" help:"Make some users right now, beside running replicas."`
	Rebuild    rebuildCmd    `cmd:"" help:"Rebuild the search index from the source, with no downtime."`
	Replay     replayCmd     `cmd:"" help:"Move a stopped processor back in the topic."`
	DLQ        dlqCmd        `cmd:"" name:"dlq" help:"List, redrive and dismiss dead letters."`
	Conflicts  conflictsCmd  `cmd:"" help:"List phone conflicts."`
	Completion completionCmd `cmd:"" help:"Print the script that completes commands in a shell."`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	// Orchestrators write a setting that was left out as an empty variable.
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, envPrefix) && value == "" {
			_ = os.Unsetenv(name)
		}
	}
	problems := new(problems)
	parser := newParser(new(cli), problems)
	kongplete.Complete(parser)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		if _, stray, ok := strings.Cut(err.Error(), "unexpected argument "); ok && strings.ContainsAny(stray, "=:@") {
			err = errors.New("unexpected argument, not shown since it may hold a password: quote a value that has spaces")
		}
		fmt.Fprintf(os.Stderr, "usersync: %v\nSee `usersync --help`.\n", err)
		os.Exit(exitUsage)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	command.BindTo(ctx, (*context.Context)(nil))
	os.Exit(report(command.Run(problems)))
}

func newParser(commands *cli, problems *problems) *kong.Kong {
	return kong.Must(commands, append(problems.mappers(),
		kong.Name("usersync"), kong.Description(description), kong.Vars{"version": "usersync " + version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}))...)
}

// report prints a command's error and returns the exit code.
func report(err error) int {
	if err == nil {
		return 0
	}
	if errors.Is(err, errFindings) {
		return exitFindings
	}
	fmt.Fprintln(os.Stderr, "usersync:", err)
	if _, ok := errors.AsType[*problems](err); ok {
		return exitUsage
	}
	return exitFailure
}

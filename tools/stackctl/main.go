// Command stackctl runs local PostgreSQL, search and Kafka services, either around
// one command or in the background.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type cli struct {
	Exec  execCommand  `cmd:"" help:"Run a command with the USERSYNC_TEST_ variables set, starting the services that they lack."`
	Up    upCommand    `cmd:"" help:"Start empty services in the background and write their addresses to DIR/env."`
	Down  downCommand  `cmd:"" help:"Stop the services that up started and delete their data."`
	Serve serveCommand `cmd:"" hidden:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	command := kong.Parse(&cli{},
		kong.Name("stack"),
		kong.Description("Local services for usersync. KAFKA=apache swaps the embedded broker for Apache Kafka, "+
			"and SEARCH=elasticsearch swaps OpenSearch for Elasticsearch."),
		kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}

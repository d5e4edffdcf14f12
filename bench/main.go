// Command bench measures the usersync binary from Apache Kafka to the real
// sinks, beside Kafka Streams, Bento, a plain consumer and the sinks' own ceiling.
// It reads CPU time and memory from /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/usersync/usersync/sinks/elastic/document"
)

type options struct {
	Binary         string           `json:"binary"`
	Baseline       string           `json:"baseline"`
	Env            []string         `json:"env"`
	Profile        document.Profile `json:"profile"`
	Streams        string           `json:"streams"`
	Bento          string           `json:"bento"`
	BentoBatch     int              `json:"bentoBatch"`
	BentoInFlight  int              `json:"bentoInFlight"`
	CeilingWorkers int              `json:"ceilingWorkers"`
	Only           []string         `json:"only"`
	Contenders     []string         `json:"contenders"`
	Scale          float64          `json:"scale"`
	Rounds         int              `json:"rounds"`
	LongRounds     int              `json:"longRounds"`
	UntunedRounds  int              `json:"untunedRounds"`
	Warm           bool             `json:"warm"`
	Reuse          bool             `json:"reuse"`
	Timeout        time.Duration    `json:"-"`
	JSON           string           `json:"-"`
}

func parseFlags() options {
	var o options
	list := func(into *[]string) func(string) error {
		return func(names string) error {
			*into = append(*into, strings.Split(names, ",")...)
			return nil
		}
	}
	flag.StringVar(&o.Binary, "binary", "bin/usersync", "`path` of usersync")
	flag.StringVar(&o.Baseline, "baseline", "", "`path` of another build of usersync, to run beside this one")
	flag.Func("env", "`KEY=VALUE` for usersync's environment; may be repeated", func(setting string) error {
		if !strings.Contains(setting, "=") {
			return errors.New("write KEY=VALUE")
		}
		o.Env = append(o.Env, setting)
		return nil
	})
	flag.StringVar((*string)(&o.Profile), "profile", string(document.Full), "of the index: full or lean")
	flag.StringVar(&o.Streams, "streams", "", "`directory` of a built Kafka Streams application; without one it is left out")
	flag.StringVar(&o.Bento, "bento", "", "`path` of a Bento 1.20 binary; without one Bento is left out")
	flag.IntVar(&o.BentoBatch, "bento-batch", 1000, "events in one of Bento's batches")
	flag.IntVar(&o.BentoInFlight, "bento-in-flight", 3, "Bento's max_in_flight")
	flag.IntVar(&o.CeilingWorkers, "ceiling-workers", 3, "batches that a ceiling sends at once")
	flag.Func("only", "`workloads` to run, by name, by name without the sink, or untuned, host or large-records:\n"+strings.Join(workloadNames(), " "), list(&o.Only))
	flag.Func("contenders", "`contenders` to run: "+strings.Join(contenderNames(), " "), list(&o.Contenders))
	flag.Float64Var(&o.Scale, "scale", 1, "factor on every workload's users and events")
	flag.IntVar(&o.Rounds, "rounds", 3, "rounds of the distinct workloads")
	flag.IntVar(&o.LongRounds, "long-rounds", 1, "rounds of the million-event workloads and of freshness")
	flag.IntVar(&o.UntunedRounds, "untuned-rounds", 1, "rounds of the untuned workloads")
	flag.BoolVar(&o.Warm, "warm", true, "warm the servers with runs that do not count")
	flag.BoolVar(&o.Reuse, "reuse", false, "use the services that the USERSYNC_TEST_ variables name, whose CPU is then not measured")
	flag.DurationVar(&o.Timeout, "timeout", 20*time.Minute, "limit on one run")
	flag.StringVar(&o.JSON, "json", "", "`file` to write the report to")
	flag.Parse()
	return o
}

func (o options) validate() error {
	if min(o.Rounds, o.LongRounds, o.UntunedRounds, o.BentoBatch, o.BentoInFlight, o.CeilingWorkers) < 1 {
		return errors.New("rounds, workers and Bento's settings must be at least 1")
	}
	if o.Profile != document.Full && o.Profile != document.Lean {
		return errors.New("-profile must be full or lean")
	}
	if o.Scale <= 0 || o.Scale*million > maxUsers {
		return fmt.Errorf("-scale must be above 0 and at most %d", maxUsers/million)
	}
	if _, err := exec.LookPath(o.Binary); err != nil {
		return fmt.Errorf("run `make build`, or set -binary: %w", err)
	}
	if _, err := exec.LookPath(o.Bento); err != nil && o.Bento != "" {
		return fmt.Errorf("-bento: %w", err)
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run fails if a contender fails or writes something wrong. A missed target is only reported.
func run(ctx context.Context, o options) error {
	if err := o.validate(); err != nil {
		return err
	}
	workloads, err := plan(o)
	if err != nil {
		return err
	}
	b, err := openBench(ctx, o)
	if err != nil {
		return err
	}
	report := newReport(o)
	err = b.runAll(ctx, workloads, report)
	report.conclude()
	return errors.Join(err, report.print(os.Stdout), report.save(o.JSON), b.close())
}

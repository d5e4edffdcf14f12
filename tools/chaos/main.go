package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

type options struct {
	binary, logs                     string
	seed                             uint64
	seeds, events, faults, explained int
	shared, mutants, drift, host     bool
	passEvery                        time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/usersync", "the usersync to test")
	flag.Uint64Var(&o.seed, "seed", 1, "the first seed")
	flag.IntVar(&o.seeds, "seeds", 1, "how many seeds to run, counting up; any four in a row have every kind of fault but those of -drift and -host")
	flag.IntVar(&o.events, "events", 100_000, "the least number of events for each seed")
	flag.IntVar(&o.faults, "faults", 12, "faults for each seed")
	flag.IntVar(&o.explained, "explain", 0, "users on whom to hold usersync explain to the oracle, without and with planted drift")
	flag.BoolVar(&o.shared, "shared", false, "the machine is busy with other work: report a slow takeover without failing")
	flag.BoolVar(&o.mutants, "mutants", false, "instead of seeds, show that the oracle fails three broken builds")
	flag.BoolVar(&o.drift, "drift", false, "add the faults that only healing ends, and compare with the users table")
	flag.BoolVar(&o.host, "host", false, "add refusing and slow triggers, held locks and damaged local files")
	flag.DurationVar(&o.passEvery, "pass", 10*time.Second, "with -drift, USERSYNC_RECONCILE_INTERVAL; 0 must fail")
	flag.StringVar(&o.logs, "logs", "", "the directory in which to make one for the logs and summary.json (default: the temporary one)")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := o.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) (err error) {
	if flag.NArg() > 0 || o.seeds < 1 || o.events < 1000 || o.faults < 2 {
		return errors.New("give flags only, with -seeds 1 or more, -events 1000 or more and -faults 2 or more")
	}
	if _, err := exec.LookPath(o.binary); err != nil {
		return fmt.Errorf("%w: run `make build`, or give -binary", err)
	}
	if o.logs, err = os.MkdirTemp(o.logs, "chaos-"); err != nil {
		return err
	}
	report, started, try := newSummary(os.Stdout), time.Now(), o.trySeeds
	if o.mutants {
		try = o.tryMutants
	}
	if err = errors.Join(try(ctx, report), ctx.Err()); len(report.Trials) == 0 {
		return err
	}
	report.Seconds = time.Since(started).Seconds()

	file := filepath.Join(o.logs, "summary.json")
	text, encoding := json.MarshalIndent(report, "", "  ")
	err = errors.Join(err, encoding, report.print(), os.WriteFile(file, text, 0o600))
	fmt.Println("as JSON:", file)
	if report.Failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d trials failed", report.Failed, len(report.Trials)))
	}
	return err
}

func (o options) trySeeds(ctx context.Context, report *summary) error {
	return withServices(ctx, func(s *services) {
		for i := 0; i < o.seeds && ctx.Err() == nil; i++ {
			seed := o.seed + uint64(i)
			p, flags := newPlan(seed, o.events, o.faults), ""
			if o.drift {
				p, flags = newDriftPlan(seed, o.events, o.faults), fmt.Sprintf(" -drift -pass %v", o.passEvery)
				p.passEvery = o.passEvery
			} else if o.host {
				p, flags = newHostPlan(seed, o.events, o.faults), " -host"
			}
			p.explained = o.explained
			r := s.try(ctx, fmt.Sprintf("seed-%d", seed), o.binary, p, o.logs)
			if r.Error == "" && r.missesTarget() && !o.shared {
				r.Error = "a takeover missed its target; on a busy machine, give -shared"
			}
			report.add(r, r.failed(), fmt.Sprintf("-seed %d -events %d -faults %d -binary %s", seed, o.events, o.faults, o.binary)+flags)
		}
	})
}

func withServices(ctx context.Context, use func(*services)) error {
	fmt.Println("starting Apache Kafka, PostgreSQL and the search engine")
	s, err := startServices(ctx)
	if err != nil {
		return err
	}
	use(s)
	return s.close()
}

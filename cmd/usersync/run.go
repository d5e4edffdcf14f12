package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opentelemetry.io/otel"
	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/internal/admin"
	"github.com/usersync/usersync/internal/explain"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/topology"
)

type runCmd struct {
	StateDir string `env:"USERSYNC_STATE_DIR" placeholder:"PATH" help:"Local copy of the group tables; by default in the user's cache directory."`
	logSettings
	adminSettings
	apiSettings

	Buffer            int           `group:"Tuning" env:"USERSYNC_BUFFER" default:"60000" help:"Changes that may wait in memory for the sinks, shared evenly by the processors."`
	SessionTimeout    time.Duration `group:"Tuning" env:"USERSYNC_SESSION_TIMEOUT" default:"10s" help:"How long the group waits for a silent replica."`
	WriteTimeout      time.Duration `group:"Tuning" env:"USERSYNC_WRITE_TIMEOUT" default:"30s" help:"Limit on one attempt at a batch."`
	BackoffMin        time.Duration `group:"Tuning" env:"USERSYNC_BACKOFF_MIN" default:"1s" help:"First pause in an outage."`
	BackoffMax        time.Duration `group:"Tuning" env:"USERSYNC_BACKOFF_MAX" default:"60s" help:"Longest pause in an outage."`
	SweepInterval     time.Duration `group:"Tuning" env:"USERSYNC_SWEEP_INTERVAL" default:"10s" help:"How often to look for new links, freed phone numbers and corrected dead letters."`
	ReconcileInterval time.Duration `group:"Tuning" env:"USERSYNC_RECONCILE_INTERVAL" default:"1h" help:"Longest time that one background pass over every user takes; 0 turns it off."`
	VerifyGrace       time.Duration `group:"Tuning" env:"USERSYNC_VERIFY_GRACE" default:"5s" help:"How long the identity service may take to publish a change."`
	InboxRetention    time.Duration `group:"Tuning" env:"USERSYNC_INBOX_RETENTION" default:"168h" help:"How long a MessageId stays in the inbox."`

	projectionSettings
	identitySettings
}

func (*runCmd) Help() string {
	return `Replicas share the partitions between them. SIGTERM stops one cleanly.

Examples:

	usersync run
	usersync run --only crm --admin-addr 127.0.0.1:9091`
}

func (c *runCmd) Run(ctx context.Context, p *problems) error {
	jobs, _, err := c.wire(ctx, p)
	if err != nil {
		return err
	}
	limitMemory(replicaMemory(c.Buffer))
	return runJobs(ctx, jobs)
}

// job is a part of a replica. It runs until ctx ends; an error stops the others.
type job func(ctx context.Context) error

func runJobs(ctx context.Context, jobs []job) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range jobs {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}

// wire builds a replica from the settings.
func (c *runCmd) wire(ctx context.Context, p *problems) ([]job, []*topology.Runner, error) {
	registry := newRegistry()
	settings := c.topologySettings(p, registry)
	log := settings.Log
	site := admin.Config{Version: version, Replica: settings.Kafka.ClientID, Token: c.adminToken(p), Registry: registry, Log: log}

	source := c.source(ctx, p, &c.eventSettings)
	projections := c.projections(ctx, p, log, source)
	var (
		jobs    []job
		witness *identity.Users
	)
	if c.hasIdentity() {
		witness = source()
	}
	if c.includes(p, processors.SearchRules) {
		jobs = c.apiJobs(ctx, p, log, registry)
	}
	tracing, err := telemetry.NewTracerProvider(ctx, version)
	if err != nil {
		p.addLine(err.Error())
	}
	if err := p.err(); err != nil {
		return nil, nil, err
	}
	if tracing != nil {
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("trace export failed", "error", err) }))
		settings.Tracer = tracing.Tracer("usersync")
		settings.Buffer /= 5 // a waiting change then holds a span four times its size
	}

	settings.Buffer, settings.TableMemory = settings.Buffer/len(projections), tableMemory/len(projections)
	var (
		runners []*topology.Runner
		runs    []job
	)
	for _, projection := range projections {
		runner := topology.NewRunner(projection.Projection, settings)
		runners, runs = append(runners, runner), append(runs, runner.Run)
		healer := heal.NewHealer(heal.Config{
			Projection: projection.Comparison, Source: witness, Runner: runner, Interval: c.ReconcileInterval, LinkInterval: c.SweepInterval,
			Replicas: heal.Replicas{Kafka: settings.Kafka, Group: projection.Group, Grace: c.VerifyGrace, Limit: 90 * time.Second}, Log: log, Registry: registry,
		})
		jobs = append(jobs, healer.Run)
		site.Projections = append(site.Projections, admin.Running{Runner: runner, Healer: healer, Summarize: projection.Summarize})
		site.Explainer.Subjects = append(site.Explainer.Subjects, explain.Subject{Projection: projection, Cluster: runner.Cluster, Runner: runner})
		for _, task := range projection.Tasks(processors.Upkeep{Log: log, Registry: registry, SweepInterval: c.SweepInterval, InboxRetention: c.InboxRetention}) {
			jobs = append(jobs, repeatTask(log, task))
		}
	}
	site.Explainer.Source, site.Explainer.Decoder = witness, settings.Decoder
	return append(jobs, serve(log, "ADMIN_ADDR", c.AdminAddr, admin.New(site)), func(ctx context.Context) error {
		log.Info("starting", "version", version, "replica", site.Replica)
		defer log.Info("stopped")
		err := runJobs(ctx, runs)
		if tracing != nil {
			flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			_ = tracing.Shutdown(flush) // the error handler has logged why
		}
		return err
	}), runners, nil
}

// repeatTask returns a job in which a failure waits for the next turn.
func repeatTask(log *slog.Logger, task processors.Task) job {
	return func(ctx context.Context) error {
		pause.Every(ctx, task.Interval, func() {
			turn, cancel := context.WithTimeout(ctx, max(task.Interval, time.Minute))
			defer cancel()
			if err := task.Run(turn); err != nil && ctx.Err() == nil {
				log.Warn(task.Name+" failed", "error", err)
			}
		})
		return nil
	}
}

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func (c *runCmd) topologySettings(p *problems, registry prometheus.Registerer) topology.Settings {
	positive(p, "BUFFER", c.Buffer)
	positive(p, "WRITE_TIMEOUT", c.WriteTimeout)
	positive(p, "BACKOFF_MIN", c.BackoffMin)
	positive(p, "SWEEP_INTERVAL", c.SweepInterval)
	positive(p, "INBOX_RETENTION", c.InboxRetention)
	for name, value := range map[string]time.Duration{"RECONCILE_INTERVAL": c.ReconcileInterval, "VERIFY_GRACE": c.VerifyGrace} {
		if value < 0 {
			p.add(name, "is %v: it cannot be negative", value)
		}
	}
	if c.BackoffMax < c.BackoffMin {
		p.add("BACKOFF_MAX", "is %v: it cannot be below the first pause, %v", c.BackoffMax, c.BackoffMin)
	}
	if c.SessionTimeout < time.Second {
		p.add("SESSION_TIMEOUT", "is %v: give at least the broker's group.min.session.timeout.ms, 6s by default", c.SessionTimeout)
	}
	stateDir := c.StateDir
	if stateDir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			p.missing("STATE_DIR", "a directory, since this user has no home")
		}
		stateDir = filepath.Join(cache, "usersync", "state")
	}
	return topology.Settings{
		Kafka: c.kafka(p), Decoder: c.rules(p), StateDir: stateDir, Buffer: c.Buffer, LetterInterval: c.SweepInterval,
		SessionTimeout: c.SessionTimeout, WriteTimeout: c.WriteTimeout, Backoff: sinks.Backoff{Min: c.BackoffMin, Max: c.BackoffMax},
		Log: c.logger(p), Registry: registry,
	}
}

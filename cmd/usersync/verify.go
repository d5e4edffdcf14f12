package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/sinks/elastic"
)

type verifyCmd struct {
	Repair bool          `help:"Mend what differs, an agent's edit of a name or a phone too."`
	Grace  time.Duration `env:"USERSYNC_VERIFY_GRACE" default:"5s" help:"How long the identity service may take to publish a change."`
	Wait   time.Duration `env:"USERSYNC_VERIFY_WAIT" default:"90s" help:"Longest wait for a processor to catch up, and for a blocked repair."`
	shrinking
	repeating
	AdminAddr string `env:"USERSYNC_ADMIN_ADDR" default:"127.0.0.1:9090" help:"With --every, the address of /metrics and /healthz."`
	output
	logSettings
	projectionSettings
	identitySettings
}

// shrinking is the flag of the commands that make the index agree with the source.
type shrinking struct {
	AllowShrink bool `help:"Follow the source even if it is empty, is a standby, or lacks many users or versions."`
}

func (*verifyCmd) Help() string {
	return `Exits 1 on drift left standing. Events in flight and open phone conflicts are not drift.
Exits 3 if there are differences that it cannot judge, because a processor is stopped or far behind.

Examples:

	usersync verify
	usersync verify --repair --only search
	usersync verify --every 1h --admin-addr :9090`
}

// verification is a run's output.
type verification struct {
	Clean bool         `json:"clean"`
	Index *heal.Report `json:"index,omitempty"`
	Cards *heal.Report `json:"cards,omitempty"`
}

func (c *verifyCmd) Run(ctx context.Context, p *problems) error {
	flagNotNegative(p, "every", c.Every)
	flagNotNegative(p, "grace", c.Grace)
	flagNotNegative(p, "wait", c.Wait)
	source, log := c.users(ctx, p, &c.eventSettings), c.logger(p)
	checks := c.checks(ctx, p, log, source, heal.Check{Repair: c.Repair, Force: c.AllowShrink, Patience: c.Wait}, c.Grace)
	var index *elastic.Sink
	if c.includes(p, processors.SearchRules) {
		index = c.index(p, source)
	}
	if c.Every > 0 {
		checkAddr(p, "ADMIN_ADDR", c.AdminAddr)
	}
	if err := p.err(); err != nil {
		return err
	}
	limitMemory(walkMemory)
	if c.Every == 0 {
		reports, err := c.once(ctx, source, index, checks)
		if err != nil {
			return err
		}
		if !isClean(reports) {
			return errFindings
		}
		return inconclusive(reports, c.Repair)
	}

	registry := newRegistry()
	metrics := heal.NewMetrics(registry, checks)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return runJobs(ctx, []job{serve(log, "ADMIN_ADDR", c.AdminAddr, mux), c.repeat(log, "verify", func(ctx context.Context) error {
		reports, err := c.once(ctx, source, index, checks)
		if err != nil {
			return err
		}
		err = inconclusive(reports, c.Repair)
		metrics.Record(reports, err == nil)
		return err
	})})
}

// checks returns one like the model for each selected projection.
func (s *projectionSettings) checks(ctx context.Context, p *problems, log *slog.Logger, source *identity.Users, model heal.Check, grace time.Duration) (checks []heal.Check) {
	for _, projection := range s.projections(ctx, p, log, func() *identity.Users { return source }) {
		model.Projection, model.Cause = projection.Comparison, heal.Command
		model.Group = heal.Replicas{Kafka: s.kafka(p), Group: projection.Group, Grace: grace, Limit: model.Patience}
		checks = append(checks, model)
	}
	return checks
}

func (c *verifyCmd) once(ctx context.Context, source *identity.Users, index *elastic.Sink, checks []heal.Check) ([]*heal.Report, error) {
	if c.Repair && index != nil && !c.AllowShrink {
		if err := heal.CheckPlausible(ctx, source, index); err != nil {
			return nil, err
		}
	}
	total, err := source.Count(ctx)
	if err != nil {
		return nil, err
	}
	var (
		bars progress
		done atomic.Int64
	)
	reports, err := heal.Run(ctx, source, func(rows int) { bars.show("verify", done.Add(int64(rows)), total) }, checks...)
	if bars.clear(); err != nil {
		return nil, err
	}
	return reports, showVerification(c.output, reports, c.Repair)
}

func showVerification(o output, reports []*heal.Report, repaired bool) error {
	result := verification{Clean: isClean(reports) && inconclusive(reports, repaired) == nil}
	for _, r := range reports {
		if r.Projection == heal.IndexProjection {
			result.Index = r
		} else {
			result.Cards = r
		}
	}
	return show(o, result, func(t *table) {
		for _, r := range reports {
			printReport(t, r, repaired)
		}
	})
}

func isClean(reports []*heal.Report) bool {
	return !slices.ContainsFunc(reports, func(r *heal.Report) bool { return r.Standing() > 0 })
}

// inconclusive returns an error if differences stand that may or may not be drift. A repair leaves none.
func inconclusive(reports []*heal.Report, repaired bool) error {
	for _, r := range reports {
		if r.Blind() {
			return remedy.With(fmt.Errorf("none of %d linked cards could be compared with the source", r.Orphans+r.Unversioned),
				"check USERSYNC_IDENTITY_DSN, USERSYNC_IDENTITY_USERS_TABLE and the mapping of the id and version columns")
		}
		if r.Unconfirmed > 0 && !repaired {
			return remedy.With(fmt.Errorf("cannot tell drift from events in flight: %s", r.Why),
				"let the processor catch up and verify again, or mend the differences with --repair")
		}
	}
	return nil
}

func printReport(t *table, r *heal.Report, repaired bool) {
	verdict := "no drift"
	switch {
	case r.Standing() > 0:
		verdict = "drift: " + r.Summary()
	case r.Unconfirmed > 0 && !repaired || r.Blind():
		verdict = "no verdict"
	case r.Unconfirmed > 0 || len(r.Examples) > 0:
		verdict = "repaired"
	}
	t.line("%s: %d checked, %s", r.Projection, r.Stored, verdict)
	if len(r.Examples) > 0 {
		t.row("  KIND", "FOUND", "LEFT", "FOR EXAMPLE")
	}
	for _, kind := range r.Kinds() {
		if r.Found[kind]+r.Left[kind] > 0 {
			t.row("  "+kind, r.Found[kind], r.Left[kind], exampleOf(kind, r.Examples))
		}
	}
	if r.Refused != "" {
		t.line("  Nothing was removed or lowered on the source's word alone, since %s.", r.Refused)
		t.line("  remedy: %s", heal.ForceRemedy)
	}
	if r.SinkFault != "" && r.Standing() > 0 {
		t.line("  A repair did not go through: %s.", r.SinkFault)
	}
	unconfirmed := "users differ, unconfirmed: "
	if repaired {
		unconfirmed = "users were written without waiting for their events: "
	}
	for _, aside := range []struct {
		count int
		text  string
	}{
		{r.InFlight, "users had events in flight"},
		{r.Unconfirmed, unconfirmed + r.Why},
		{r.Conflicts, "cards wait for a phone number; see `usersync conflicts list`"},
		{r.Unwritable, "cards have a user without a first name or a valid phone; see `usersync dlq list`"},
		{r.Orphans, "cards were not checked: the source does not have their user"},
		{r.Unversioned, "cards were not checked: their user has no version of 1 or more in the source"},
	} {
		if aside.count > 0 {
			t.line("  %d %s", aside.count, aside.text)
		}
	}
}

func exampleOf(kind heal.Kind, examples []heal.Finding) string {
	for _, f := range examples {
		switch {
		case f.Kind != kind:
		case f.Card != uuid.Nil():
			return "card " + f.Card.String()
		case f.User != uuid.Nil():
			return "user " + f.User.String()
		}
	}
	return ""
}

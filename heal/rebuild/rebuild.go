package rebuild

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks/elastic"
)

const (
	fillWorkers = 4
	// outage is how long a step is retried before the rebuild gives up.
	outage = 2 * time.Minute
	// markerLife outlasts index.gc_deletes at its default.
	markerLife = 90 * time.Second
)

// Job is a rebuild or a rollback.
type Job struct {
	Index  *elastic.Sink
	Source *identity.Users
	// Owner names this process to others.
	Owner  string
	Shards int
	// KeepShards stops the new index from having fewer shards than the serving one.
	KeepShards bool
	// AllowShrink lets an index serve that has lost many users.
	AllowShrink bool
	// Window is how long the index that stops serving is kept current. Zero removes it at once.
	Window time.Duration
	// Progress is told the rows done in each phase, from several goroutines.
	Progress func(phase elastic.Phase, done, total int64)
}

// Result is a finished switch.
type Result struct {
	Index string `json:"index"`
	// Previous is the index to which a rollback would switch, until KeepUntil.
	Previous  string    `json:"previous,omitempty"`
	KeepUntil time.Time `json:"keepUntil,omitzero"`
	// Documents is the users in a company, each compared with the source.
	Documents int64 `json:"documents"`
	// Mended is the documents that validation had to write or delete.
	Mended  int      `json:"mended"`
	Deleted []string `json:"deleted"`
	// Seconds is the time that each phase took.
	Seconds map[elastic.Phase]float64 `json:"seconds"`
}

// Rebuild builds, validates and switches to a new index. If it fails before the switch, it removes that index.
func (j Job) Rebuild(ctx context.Context) (Result, error) {
	total, err := j.Source.Count(ctx)
	if err != nil {
		return Result{}, err
	}
	c, err := j.claim(ctx, total)
	if err != nil {
		return Result{}, err
	}
	result := Result{Index: c.name, Seconds: map[elastic.Phase]float64{}}
	err = c.hold(ctx, func(ctx context.Context) error {
		if err := j.backfill(ctx, c.sink, c.meter, &result); err != nil {
			return err
		}
		return j.validate(ctx, heal.FreshIndex(c.sink), c.meter, &result)
	})
	if err == nil && !j.AllowShrink {
		err = heal.CheckShrink(ctx, j.Source, j.Index, result.Documents)
	}
	if err == nil {
		err = j.swap(ctx, elastic.Next, c.owns, &result)
	}
	if err != nil {
		return result, c.abandon(ctx, err)
	}
	return result, j.sweep(ctx, &result)
}

// Rollback validates the previous index and switches to it. The serving one becomes the previous.
func (j Job) Rollback(ctx context.Context) (Result, error) {
	layout, err := j.Index.Layout(ctx)
	if err != nil {
		return Result{}, err
	}
	previous, kept := layout.In(elastic.Previous)
	switch {
	case !kept:
		return Result{}, remedy.With(errors.New("there is no previous index: its rollback window has ended, or no rebuild has run"),
			"run `usersync rebuild` for a fresh one")
	case previous.Mismatch != nil:
		return Result{}, remedy.With(fmt.Errorf("the previous index %s has another mapping, and has not been kept current: %w", previous.Name, previous.Mismatch),
			"deploy the release that built it, and roll back with that")
	}
	total, err := j.Source.Count(ctx)
	if err != nil {
		return Result{}, err
	}
	result := Result{Index: previous.Name, Seconds: map[elastic.Phase]float64{}}
	if err := j.validate(ctx, heal.Index(j.Index.Only(elastic.Previous)), &meter{total: total, show: j.Progress}, &result); err != nil {
		return result, err
	}
	if err := j.swap(ctx, elastic.Previous, func(e elastic.Entry) bool { return e.Name == previous.Name }, &result); err != nil {
		return result, err
	}
	return result, j.sweep(ctx, &result)
}

func (j Job) backfill(ctx context.Context, index *elastic.Sink, m *meter, result *Result) error {
	defer m.begin(elastic.Backfilling, result)()
	_, err := j.Source.Walk(ctx, identity.Stretch{Size: elastic.Batching.Size}, fillWorkers, func(ctx context.Context, page identity.Page) error {
		defer m.advance(len(page.Users))
		return persist(ctx, func(ctx context.Context) error { return index.Fill(ctx, page.Users) })
	})
	if err != nil {
		return err
	}
	// Validation comes after this, so it sees any write that a crash of a node has cost.
	return persist(ctx, index.Harden)
}

// validate compares every document with the source, and mends what differs: a
// page that was written late can have revived someone or left a second copy.
func (j Job) validate(ctx context.Context, index heal.Projection, m *meter, result *Result) error {
	defer m.begin(elastic.Validating, result)()
	reports, err := backoff.Retry(ctx, func() ([]*heal.Report, error) {
		m.restart()
		return heal.Run(ctx, j.Source, m.advance, heal.Check{Projection: index, Cause: heal.Command, Repair: true, Force: true, KeepAhead: true, Patience: markerLife})
	}, backoff.WithMaxTries(4), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return backoff.LastError(err)
	}
	report := reports[0]
	if report.Standing() > 0 {
		return remedy.With(fmt.Errorf("index %s failed validation (%s), so the alias was left alone", result.Index, report.Summary()),
			"look for the same users with `usersync verify --only search`; see docs/rebuild.md")
	}
	result.Documents = report.Expected
	for _, n := range report.Found {
		result.Mended += n
	}
	return nil
}

// persist retries a step that is safe to repeat.
func persist(ctx context.Context, step func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		attempt, cancel := context.WithTimeout(ctx, outage/2)
		defer cancel()
		return struct{}{}, step(attempt)
	}, backoff.WithMaxElapsedTime(outage))
	return backoff.LastError(err)
}

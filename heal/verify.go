// Package heal compares the projections with the source and mends them.
//
// Link checks, anomalies, the background pass, verify, resync and rebuild differ only in whom they name: mend.go is the one way to mend a user.
// To find users to name, a walk over the source screens each page against a projection and keeps only the ids that differ.
package heal

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
	"uuid"

	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic"
)

const (
	// pageSize leaves room, in one page of search results, for every user to have a second copy.
	pageSize = 4000
	// quietPageSize is few enough that live events hardly wait for a page.
	quietPageSize = 500
	workers       = 3
)

// Projection is the index or the cards.
type Projection interface {
	newReport() *Report
	// prepare refreshes the projection, and fails if it cannot be compared.
	prepare(ctx context.Context) error
	// screen counts a page and names its suspects. Calls run concurrently.
	screen(ctx context.Context, page identity.Page, e *examination) error
	// refresh lets read see all that has been written.
	refresh(ctx context.Context) error
	// read returns a judge of what the projection holds for the users.
	read(ctx context.Context, users []uuid.UUID) (judge, error)
	// place returns the routing that the user's row should have, and whether the user can be written at all.
	place(u *events.User) (routing uuid.UUID, writable bool)
	sink() (sinks.Sink, sinks.Batching)
	// erases is set if a user whom the source lacks must go. Such a sink forgets its deletes, so a late write can undo one.
	erases() bool
	// hasEditors is set if people may change what usersync has written.
	hasEditors() bool
	// remove deletes records that stand for no user.
	remove(ctx context.Context, strays []elastic.Copy) error
}

// judge compares what was read of a user with a snapshot from the source.
type judge func(*events.User) []Finding

// Compare reads what a projection holds for a user, and returns what finds its differences from a snapshot. The source may be nil.
func Compare(ctx context.Context, p Projection, user uuid.UUID, source *identity.Users) (func(*events.User) []Finding, error) {
	if err := p.prepare(ctx); err != nil {
		return nil, err
	}
	judge, err := p.read(ctx, []uuid.UUID{user})
	if err != nil {
		return nil, err
	}
	return func(u *events.User) []Finding {
		return slices.DeleteFunc(judge(u), func(f Finding) bool { return f.edit && !p.hasEditors() && source != nil && source.IsPartial() })
	}, nil
}

// drift returns the findings that call for a write. Unless edits are to be undone, a
// difference at an equal version counts only if it cannot be someone's edit, or the source's lack of a column.
func drift(p Projection, findings []Finding, undoEdits bool, source *identity.Users) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool {
		return !f.IsDrift() || f.edit && !undoEdits && (p.hasEditors() || source.IsPartial())
	})
}

func excuses(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), Finding.IsDrift)
}

// Check is what to do with one projection.
type Check struct {
	Projection Projection
	// Group is nil where every difference is drift and there are no rows to mind, which suits an index that is being built.
	Group  Group
	Cause  Cause
	Repair bool
	// Force follows the source however widely it disagrees with the stream. KeepAhead lowers no version even so.
	Force, KeepAhead bool
	// Patience is how long to retry a repair that the marker of a delete blocks.
	Patience time.Duration
	// mended, if set, is told how many users were mended outside their partitions.
	mended func(users int)
}

// Run walks the source once and returns a report for each check. It calls
// advance, from several goroutines, with the size of each page that is done.
func Run(ctx context.Context, source *identity.Users, advance func(rows int), checks ...Check) ([]*Report, error) {
	examinations, err := begin(ctx, source, checks)
	if err != nil {
		return nil, err
	}
	var users atomic.Int64
	for stretch := (identity.Stretch{Size: pageSize, Pages: maxSuspects / pageSize}); ; {
		stretch.After, err = walk(ctx, source, stretch, examinations, func(rows int) {
			users.Add(int64(rows))
			advance(rows)
		})
		if err != nil {
			return nil, err
		}
		if stretch.After == uuid.Nil() {
			return end(ctx, examinations, users.Load())
		}
		// Each look at the suspects costs a wait, so they are gathered.
		if err := eachOf(ctx, examinations, func(ctx context.Context, e *examination) error {
			if len(e.suspects) < maxSuspects/2 {
				return nil
			}
			return e.examine(ctx)
		}); err != nil {
			return nil, err
		}
	}
}

// Resync is Run for the named users alone.
func Resync(ctx context.Context, source *identity.Users, users []uuid.UUID, checks ...Check) ([]*Report, error) {
	examinations, err := begin(ctx, source, checks)
	if err != nil {
		return nil, err
	}
	total, err := source.Count(ctx)
	if err != nil {
		return nil, err
	}
	for _, e := range examinations {
		e.report.Expected, e.report.Stored = int64(len(users)), int64(len(users))
		for _, user := range users {
			e.suspect(&events.User{ID: user})
		}
	}
	return end(ctx, examinations, total)
}

func begin(ctx context.Context, source *identity.Users, checks []Check) ([]*examination, error) {
	examinations := make([]*examination, len(checks))
	for i, check := range checks {
		if err := check.Projection.prepare(ctx); err != nil {
			return nil, err
		}
		examinations[i] = newExamination(check, source)
	}
	return examinations, nil
}

// walk screens a stretch of the source, and returns its last id, or uuid.Nil at the end.
func walk(ctx context.Context, source *identity.Users, stretch identity.Stretch, examinations []*examination, advance func(rows int)) (uuid.UUID, error) {
	return source.Walk(ctx, stretch, workers, func(ctx context.Context, page identity.Page) error {
		for _, e := range examinations {
			if err := e.Projection.screen(ctx, page, e); err != nil {
				return err
			}
		}
		advance(len(page.Users))
		return nil
	})
}

func end(ctx context.Context, examinations []*examination, users int64) (reports []*Report, _ error) {
	for _, e := range examinations {
		reports = append(reports, e.report)
	}
	return reports, eachOf(ctx, examinations, func(ctx context.Context, e *examination) error {
		if err := e.examine(ctx); err != nil {
			return err
		}
		return e.settleDisputes(ctx, users)
	})
}

func eachOf(ctx context.Context, examinations []*examination, do func(context.Context, *examination) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, e := range examinations {
		group.Go(func() error { return do(ctx, e) })
	}
	return group.Wait()
}

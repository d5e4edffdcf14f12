// Package heal compares the projections with the source, tells drift from
// events in flight, and repairs through the sinks' own code.
//
// A walk over the source screens each page against the projections and keeps
// only the ids that differ. Those are examined in batches of a bounded size.
package heal

import (
	"context"
	"time"
	"uuid"

	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
)

const (
	// pageSize leaves room, in one page of search results, for every user to have a second copy.
	pageSize = 4000
	workers  = 3
)

// Projection is the index or the cards.
type Projection interface {
	newReport() *Report
	// prepare fails if the projection cannot be compared.
	prepare(ctx context.Context) error
	// screen counts a page and names its suspects. Calls run concurrently.
	screen(ctx context.Context, page identity.Page, e *examination) error
	// read returns a judge of what the projection holds now for the users.
	read(ctx context.Context, users []uuid.UUID) (judge, error)
	// repair writes the users anew, and reports whether a write was refused only for the time being.
	repair(ctx context.Context, users []difference) (again bool, err error)
}

// judge compares what was read of a user with a snapshot from the source.
type judge func(*events.User) []Finding

// Check is what to do with one projection.
type Check struct {
	Projection Projection
	// CatchUp blocks until the processor has applied the events of every change
	// made before the call, or returns why it has not. Nil counts every
	// difference as drift, which suits an index that is mended at once.
	CatchUp func(ctx context.Context) (obstacle string, err error)
	Repair  bool
	// Patience is how long to retry a repair that the marker of a manual delete blocks.
	Patience time.Duration
}

// Run walks the source once and returns a report for each check. It calls
// advance, from several goroutines, with the size of each page that is done.
func Run(ctx context.Context, source *identity.Users, advance func(rows int), checks ...Check) ([]*Report, error) {
	examinations := make([]*examination, len(checks))
	for i, check := range checks {
		if err := check.Projection.prepare(ctx); err != nil {
			return nil, err
		}
		examinations[i] = &examination{Check: check, source: source, report: check.Projection.newReport(), suspects: map[uuid.UUID]struct{}{}}
	}
	err := source.Walk(ctx, pageSize, workers, func(ctx context.Context, page identity.Page) error {
		for _, e := range examinations {
			if err := e.Projection.screen(ctx, page, e); err != nil {
				return err
			}
		}
		advance(len(page.Users))
		return nil
	})
	if err != nil {
		return nil, err
	}
	reports := make([]*Report, len(checks))
	group, ctx := errgroup.WithContext(ctx)
	for i, e := range examinations {
		reports[i] = e.report
		group.Go(func() error { return e.examine(ctx) })
	}
	return reports, group.Wait()
}

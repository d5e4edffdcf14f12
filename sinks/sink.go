// Package sinks is what every projection's writer has in common: the Sink
// interface, retry, splitting and sharing of batches, and dead letters.
package sinks

import (
	"context"
	"time"
	"uuid"

	"go.opentelemetry.io/otel/trace"

	"github.com/usersync/usersync/events"
)

// Sink writes changes to a projection.
type Sink interface {
	// Write blocks until the batch, which has one change a user, is durable or has failed. It leaves
	// the changes as they are, and returns a result for each; after an error they may be Pending, or nil.
	//
	// An *events.Fault says that some change in the batch may be at fault, which
	// a Splitter finds out. Any other error is an outage, and the unfinished
	// changes come again. Errors quote no personal data.
	// Calls for different users run concurrently.
	Write(ctx context.Context, batch []*Change) ([]Result, error)
}

// WriteFunc is a Sink made of a function.
type WriteFunc func(ctx context.Context, batch []*Change) ([]Result, error)

// Write implements Sink.
func (f WriteFunc) Write(ctx context.Context, batch []*Change) ([]Result, error) {
	return f(ctx, batch)
}

// Intent is what the table row says about how to write a snapshot.
type Intent uint8

// The parts of an Intent.
const (
	// Reread says that the sink may have seen this snapshot before.
	Reread Intent = 1 << iota
	// Redriven says that it has been a dead letter.
	Redriven
	// Superseding says that it stands in for an earlier one that was dropped unwritten.
	Superseding
	// Erase removes the user, whatever the version.
	Erase
	// Moved says that the sink may hold copies under the routings in Change.Former.
	Moved
	// Unsure says that it may hold a copy under any routing.
	Unsure
	// Overwrite replaces what the sink holds at the same version, and Lower what it holds at a higher one. Only healing asks for them.
	Overwrite
	Lower
)

// Has reports whether any of the parts is set.
func (i Intent) Has(parts Intent) bool { return i&parts != 0 }

// After returns the intent of a change that takes the place, and so the duties, of an unwritten one.
func (i Intent) After(earlier Intent) Intent {
	if i&earlier&Moved != 0 {
		i |= Unsure // a row remembers only so many moves
	}
	return i | Superseding | earlier&(Moved|Unsure)
}

// Change is the state that a projection should have for one user.
type Change struct {
	User      events.User
	MessageID uuid.UUID
	// Partition and SourceOffset are its record's place in the source topic, for a redriven one too.
	Partition    int32
	SourceOffset int64
	// Omitted are the fields that the event did not have.
	Omitted events.Omissions
	Intent  Intent
	Former  []uuid.UUID
	// Held is from the last attempt, if that left the user waiting.
	Held *Hold

	CreatedAt time.Time // by the producer's clock
	Received  time.Time
	Span      trace.Span // nil when tracing is off
}

// Result is what became of a change.
type Result struct {
	Outcome Outcome
	// Fault is why the outcome is Failed or Waiting, and Hold what a Splitter knows of the wait.
	Fault *events.Fault
	Hold  *Hold
	// Lost are the fields that the event turned out to need.
	Lost events.Fields
	// Targets is set by a sink that keeps several records for a user.
	Targets *Targets
}

// Targets are the ids of the sink's own records that a change met.
type Targets struct {
	Written []uuid.UUID
	// Stale ones were already at this version or past it.
	Stale []uuid.UUID
	// Partial are the written ones that could not take all of the change yet.
	Partial []uuid.UUID
}

// Outcome is how a record ended.
type Outcome uint8

// The outcomes.
const (
	Pending Outcome = iota
	// Waiting is no end: the change is to be tried again later, and others need not wait for it.
	Waiting
	Updated
	Deleted
	NoMatch
	SkippedStale
	SkippedDuplicate
	Superseded
	Ignored
	Failed
	// Outcomes is how many there are.
	Outcomes
)

// String returns the name that logs and metrics use.
func (o Outcome) String() string {
	return [...]string{"pending", "waiting", "updated", "deleted", "no-match", "skipped-stale", "skipped-duplicate", "superseded", "ignored", "failed"}[o]
}

// Users returns the ids of a batch's users.
func Users(batch []*Change) []uuid.UUID {
	users := make([]uuid.UUID, len(batch))
	for i, c := range batch {
		users[i] = c.User.ID
	}
	return users
}

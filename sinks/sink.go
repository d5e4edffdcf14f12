// Package sinks is the one path from a processor's decision to a durable write:
// the Sink interface, batching, retry and dead letters.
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
	// Write blocks until the batch, which has one change a user, is durable or
	// has failed. It sets the Result of each change that it finished.
	//
	// An *events.Fault says that some change in the batch is at fault: the
	// batch is halved until that one is alone. Any other error is an outage,
	// and the unfinished changes come again. Errors quote no personal data.
	// Calls for different users run concurrently.
	Write(ctx context.Context, batch []*Change) error
}

type sharedKey struct{}

// Shared reports whether ctx is that of a write which several partitions share. A sink
// then gives up rather than wait long on one user's lock, and each partition tries alone.
func Shared(ctx context.Context) bool { return ctx.Value(sharedKey{}) != nil }

// Rechecker is a sink whose version guards forget, so that a very late write can undo a later one.
type Rechecker interface {
	// Recheck blocks until the sink agrees with the source of truth about the users.
	Recheck(ctx context.Context, users []uuid.UUID) error
}

// Stream is one of a processor's two inputs.
type Stream uint8

// The streams.
const (
	Live    Stream = iota // the shared source topic
	Redrive               // the processor's own topic of redriven dead letters
	streams
)

// Position is where a record was read in its partition.
type Position struct {
	Stream Stream
	Offset int64
}

// Intent is what the table row says about how to write a snapshot.
type Intent struct {
	// Reread is set when the sink may have seen this snapshot before.
	Reread bool
	// Erase removes the user's document, whatever its version.
	Erase bool
	// Unsure is set when the index may hold a copy that Vacated does not cover.
	Unsure bool
	// Vacated are the companies that must lose their copy of the document.
	Vacated []uuid.UUID
}

// Change is the state that a projection should have for one user.
type Change struct {
	User      events.User
	MessageID uuid.UUID
	// SourceOffset is the offset in the source topic, for a redriven record too.
	SourceOffset int64
	// Omitted are the fields that the event did not have, and Lost those that it turned out to need.
	Omitted events.Omissions
	Lost    events.Fields

	Intent
	// Superseding is set when the change stands in for an earlier one that was dropped unwritten.
	Superseding bool

	Position  Position
	CreatedAt time.Time // by the producer's clock
	Received  time.Time
	Span      trace.Span // nil when tracing is off

	Result Result
}

// Result is what became of a change.
type Result struct {
	Outcome Outcome
	// Cards is set by the CRM sink.
	Cards *Cards
	// Fault is why the outcome is Failed.
	Fault *events.Fault
}

// Cards are the client cards that a change met.
type Cards struct {
	Updated []uuid.UUID
	// Stale cards were already at this version or past it.
	Stale []uuid.UUID
	// Conflicts are the updated cards that could not take the phone.
	Conflicts []uuid.UUID
}

// Outcome is how a record ended.
type Outcome uint8

// The outcomes.
const (
	Pending Outcome = iota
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
	return [...]string{"pending", "updated", "deleted", "no-match", "skipped-stale", "skipped-duplicate", "superseded", "ignored", "failed"}[o]
}

// Package processors decides what each event means for a projection. The two
// processors are pure: they take an event and the user's table row, and leave
// every write to their caller.
package processors

import (
	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// Processor is the logic of one consumer group.
type Processor struct {
	// Name is how commands, logs and metric labels call it.
	Name string
	// Prefix starts its metric names and, in upper case, its error codes.
	Prefix string

	// Screen ends the events that never reach the table, and leaves the rest Pending.
	Screen func(e *events.Event) sinks.Result
	// Decide judges a screened event against the user's row. It may change both.
	Decide func(e *events.Event, at Place, row *tables.Row) Decision
}

// Place is where an event stood in the source topic.
type Place struct {
	Offset   int64
	Redriven bool
}

// Decision is what must be written for one event.
type Decision struct {
	// SaveRow asks for the row to be written to the table.
	SaveRow bool
	// Skipped says why nothing goes to the sink. Where it is Pending, the event's user does, with Intent.
	Skipped sinks.Outcome
	Intent  sinks.Intent
}

func failed(fault *events.Fault) sinks.Result {
	return sinks.Result{Outcome: sinks.Failed, Fault: fault}
}

// judge applies the version and dedupe rules that both processors share.
func judge(e *events.Event, at Place, row *tables.Row) (Decision, tables.Verdict) {
	snapshot := tables.Snapshot{
		MessageID: e.MessageID, Version: e.User.Version, Company: e.User.CompanyID,
		Offset: at.Offset, Redriven: at.Redriven,
	}
	verdict := row.Judge(snapshot)
	switch verdict {
	case tables.Duplicate:
		return Decision{Skipped: sinks.SkippedDuplicate}, verdict
	case tables.Stale:
		return Decision{Skipped: sinks.SkippedStale}, verdict
	case tables.Newer:
		row.Advance(snapshot)
	case tables.Reread:
		row.MoveTo(snapshot.Company) // a corrected mapping reads the same record differently
	}
	return Decision{
		// A reread row is saved again, so that a replay also mends the table topic.
		SaveRow: verdict != tables.Resent,
		Intent:  sinks.Intent{Reread: verdict == tables.Reread || at.Redriven},
	}, verdict
}

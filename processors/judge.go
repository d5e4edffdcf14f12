package processors

import (
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

func failed(fault *events.Fault) sinks.Result {
	return sinks.Result{Outcome: sinks.Failed, Fault: fault, Lost: fault.Lost}
}

// judge applies the version and dedupe rules that the projections share.
func judge(e *events.Event, routing uuid.UUID, at pipeline.Place, row *tables.Row) (pipeline.Decision, tables.Verdict) {
	snapshot := tables.Snapshot{MessageID: e.MessageID, Version: e.User.Version, Routing: routing, Offset: at.Offset, Redriven: at.Redriven}
	verdict := row.Judge(snapshot)
	// A reread row is saved again, so that a replay also mends the table topic.
	decision := pipeline.Decision{SaveRow: verdict != tables.Resent}
	switch verdict {
	case tables.Duplicate:
		return pipeline.Decision{Skipped: sinks.SkippedDuplicate}, verdict
	case tables.Stale:
		return pipeline.Decision{Skipped: sinks.SkippedStale}, verdict
	case tables.Newer:
		row.Advance(snapshot)
	case tables.Reread:
		if row.InDoubt() && at.Offset > row.Offset {
			row.Advance(snapshot) // this record stands for the row from now on
		}
		row.MoveTo(routing) // a corrected mapping reads the same record differently
	}
	if verdict == tables.Reread || at.Redriven {
		decision.Intent = sinks.Reread
	}
	return decision, verdict
}

var contractMismatches = telemetry.Counter{Suffix: "contract_mismatch_total", Help: "Events whose ContractVersion is not 1.", Note: events.NoteContractMismatch}

// counting returns a counter's function for one outcome.
func counting(outcome sinks.Outcome) func(*sinks.Result) int {
	return func(r *sinks.Result) int {
		if r.Outcome == outcome {
			return 1
		}
		return 0
	}
}

package processors

import (
	"github.com/google/uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// Search keeps one document for each user who is in a company.
var Search = Processor{Name: "search", Prefix: "identity_user_search", Screen: screenForIndex, Decide: decideDocument}

func screenForIndex(e *events.Event) sinks.Result {
	switch {
	case e.Kind == events.Other:
		return sinks.Result{Outcome: sinks.Ignored}
	case e.Fault != nil:
		return failed(e.Fault)
	case e.MembershipFault != nil:
		return failed(e.MembershipFault)
	}
	return sinks.Result{}
}

func decideDocument(e *events.Event, at Place, row *tables.Row) Decision {
	if e.Kind == events.Tombstone {
		return decideErasure(e.User.ID, at, row)
	}
	before := *row
	decision, verdict := judge(&e.User, e, at, row)
	change := decision.Change
	switch {
	case change == nil:
	case verdict == tables.Resent:
		return Decision{Skipped: sinks.SkippedStale}
	case before.Version == 0 || e.User.Version != before.Version+1 || before.Deleted || at.Redriven:
		// The row is only a hint: a rebuild, a repair or a crash between the
		// row and the sink may have left a copy that it never heard of.
		change.Unsure, change.Vacated = true, row.Former
	case before.Company != uuid.Nil && before.Company != row.Company:
		change.Vacated = []uuid.UUID{before.Company}
	}
	return decision
}

func decideErasure(user uuid.UUID, at Place, row *tables.Row) Decision {
	if !row.Erase(at.Offset) {
		return Decision{Skipped: sinks.SkippedStale}
	}
	return Decision{SaveRow: true, Change: &sinks.Change{
		User: events.User{ID: user, Version: row.Version}, SourceOffset: at.Offset,
		Erase: true, Unsure: true, Vacated: row.Former,
	}}
}

package processors

import (
	"uuid"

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
		return decideErasure(&e.User, at, row)
	}
	if e.Omitted.Absent.Has(events.FieldCompanyID) {
		e.User.CompanyID = row.Company // until the source says whether the user has left
	}
	before := *row
	decision, verdict := judge(e, at, row)
	intent := &decision.Intent
	switch {
	case decision.Skipped != sinks.Pending:
	case verdict == tables.Resent:
		return Decision{Skipped: sinks.SkippedStale}
	case before.Version == 0 || e.User.Version != before.Version+1 || before.Deleted || at.Redriven:
		// The row is only a hint: a rebuild, a repair or a crash between the
		// row and the sink may have left a copy that it never heard of.
		intent.Unsure, intent.Vacated = true, row.Former
	case before.Company != uuid.Nil() && before.Company != row.Company:
		intent.Vacated = []uuid.UUID{before.Company}
	}
	return decision
}

func decideErasure(user *events.User, at Place, row *tables.Row) Decision {
	if !row.Erase(at.Offset) {
		return Decision{Skipped: sinks.SkippedStale}
	}
	user.Version = row.Version
	return Decision{SaveRow: true, Intent: sinks.Intent{Erase: true, Unsure: true, Vacated: row.Former}}
}

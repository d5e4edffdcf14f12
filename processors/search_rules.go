package processors

import (
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

// SearchRules keep one document for each user who is in a company. A row's routing is that company.
var SearchRules = &pipeline.Rules{
	Profile: documentProfile, Batching: elastic.Batching, Screen: screenForIndex, Decide: decideDocument, Locate: locateDocument,
}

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

func decideDocument(e *events.Event, at pipeline.Place, row *tables.Row) pipeline.Decision {
	if e.Kind == events.Tombstone {
		if !row.Erase(at.Offset) {
			return pipeline.Decision{Skipped: sinks.SkippedStale}
		}
		return pipeline.Decision{SaveRow: true, Intent: sinks.Erase | sinks.Unsure | sinks.Moved}
	}
	before, company, untold := *row, e.User.CompanyID, e.Omitted.Absent.Has(events.FieldCompanyID)
	if untold {
		company = row.Routing // until the source says whether the user has left
	}
	decision, verdict := judge(e, company, at, row)
	switch {
	case decision.Skipped != sinks.Pending:
		return decision
	case verdict == tables.Resent:
		return pipeline.Decision{Skipped: sinks.SkippedStale}
	case before.InDoubt() || e.User.Version != before.Version+1 || before.Deleted || at.Redriven:
		// The row is only a hint: a rebuild, a repair or a crash between the
		// row and the sink may have left a copy that it never heard of.
		if decision.Intent |= sinks.Unsure; row.Former != nil {
			decision.Intent |= sinks.Moved
		}
	case before.Routing != uuid.Nil() && before.Routing != row.Routing:
		decision.Intent |= sinks.Moved
	}
	if untold && company != uuid.Nil() {
		decision.Intent |= sinks.Moved
	}
	return decision
}

func locateDocument(c *sinks.Change, row *tables.Row) {
	switch c.Former = row.Former; {
	case c.Intent.Has(sinks.Erase):
		c.User.Version = row.Version
	case c.Omitted.Absent.Has(events.FieldCompanyID):
		c.User.CompanyID = row.Routing
	}
}

var documentProfile = telemetry.Profile{
	Name: "search", Prefix: "identity_user_search",
	Counters: []telemetry.Counter{
		{Suffix: "updated_documents_total", Help: "Documents written.", Of: counting(sinks.Updated)},
		{Suffix: "stale_total", Help: "Snapshots that a version guard stopped, in the table or on a document.", Of: counting(sinks.SkippedStale)},
		{Suffix: "deleted_documents_total", Help: "Users removed from the index.", Of: counting(sinks.Deleted)},
		{Suffix: "unknown_status_total", Help: "Events with an unknown Status, indexed as inactive.", Note: events.NoteUnknownStatus},
		contractMismatches,
	},
}

package processors

import (
	"cmp"
	"log/slog"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

// CRMRules keep the name and phone on every client card of a user.
var CRMRules = &pipeline.Rules{Profile: cardProfile, Batching: crm.Batching, Screen: screenForCards, Decide: decideCards}

func screenForCards(e *events.Event) sinks.Result {
	e.Notes &= events.NoteContractMismatch | events.NoteTextCut
	switch {
	case e.Kind != events.Upsert:
		return sinks.Result{Outcome: sinks.Ignored}
	case e.Fault != nil:
		return failed(e.Fault)
	}
	u := &e.User
	fault, lost := crm.Unwritable(u), e.Omitted.Doubtful&events.CardContent
	if lost != 0 && (fault == nil || lost != events.FieldLastName.Set()) {
		fault = events.MissingField(lost)
	}
	if fault != nil {
		return failed(fault)
	}
	*u = events.User{ID: u.ID, Version: u.Version, FirstName: u.FirstName, MiddleName: u.MiddleName, LastName: u.LastName, Phone: u.Phone}
	return sinks.Result{}
}

// decideCards lets a resent Version through: each card has its own version
// guard, and one that was linked since still needs the snapshot.
func decideCards(e *events.Event, at pipeline.Place, row *tables.Row) pipeline.Decision {
	decision, _ := judge(e, uuid.Nil(), at, row)
	return decision
}

var cardProfile = telemetry.Profile{
	Name: "crm", Prefix: "crm_identity_sync",
	Counters: []telemetry.Counter{
		{Suffix: "updated_clients_total", Help: "Cards written.", Of: func(r *sinks.Result) int { return len(cardsOf(r).Written) }},
		{Suffix: "stale_total", Help: "Snapshots that a version guard stopped, in the table or on a card.", Of: func(r *sinks.Result) int {
			return max(len(cardsOf(r).Stale), counting(sinks.SkippedStale)(r))
		}},
		{
			Suffix: "phone_conflicts_total", Help: "Cards that kept their phone because another card of the tenant has the new one.",
			Of: func(r *sinks.Result) int { return len(cardsOf(r).Partial) },
		},
		contractMismatches,
	},
	Detail: func(c *sinks.Change, r *sinks.Result) []slog.Attr {
		switch cards := r.Targets; {
		case cards != nil && r.Outcome == sinks.Updated:
			return []slog.Attr{
				slog.Int("count", len(cards.Written)), slog.Any("ClientIds", cards.Written),
				slog.String("name", events.MaskName(c.User.FirstName)), slog.String("phone", events.MaskPhone(c.User.Phone)),
			}
		case cards != nil && r.Outcome == sinks.SkippedStale:
			return []slog.Attr{slog.Any("ClientIds", cards.Stale)}
		}
		return nil
	},
	Partial: "phone-conflict",
	PartialDetail: func(c *sinks.Change, r *sinks.Result) []slog.Attr {
		return []slog.Attr{
			slog.String("code", "CRM_IDENTITY_SYNC_PHONE_CONFLICT"), slog.Any("ClientIds", r.Targets.Partial), slog.String("phone", events.MaskPhone(c.User.Phone)),
		}
	},
}

var noCards sinks.Targets

func cardsOf(r *sinks.Result) *sinks.Targets { return cmp.Or(r.Targets, &noCards) }

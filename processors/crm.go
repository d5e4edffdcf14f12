package processors

import (
	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// CRM keeps the name and phone on every client card of a user.
var CRM = Processor{Name: "crm", Prefix: "crm_identity_sync", Screen: screenForCards, Decide: decideCards}

func screenForCards(e *events.Event) sinks.Result {
	e.Notes &= events.NoteContractMismatch | events.NoteTextCut
	switch {
	case e.Kind != events.Upsert:
		return sinks.Result{Outcome: sinks.Ignored}
	case e.Fault != nil:
		return failed(e.Fault)
	}
	fault, lost := CardFault(&e.User), e.Omitted.Doubtful&events.CardContent
	if lost != 0 && (fault == nil || lost != events.FieldLastName.Set()) {
		fault = events.MissingField(lost)
	}
	if fault != nil {
		return failed(fault)
	}
	return sinks.Result{}
}

// CardFault returns what keeps a snapshot off the cards, or nil.
func CardFault(u *events.User) *events.Fault {
	switch {
	case u.FirstName == "":
		return &events.Fault{Cause: events.CauseEmptyFirstName, Reason: "Name.FirstName is empty"}
	case u.Phone == "":
		return &events.Fault{Cause: events.CauseInvalidPhone, Reason: "PhoneNumber is missing or cannot be converted to E.164"}
	}
	return nil
}

// decideCards lets a resent Version through: each card has its own version
// guard, and one that was linked since still needs the snapshot.
func decideCards(e *events.Event, at Place, row *tables.Row) Decision {
	u := &e.User
	*u = events.User{
		ID: u.ID, Version: u.Version,
		FirstName: u.FirstName, MiddleName: u.MiddleName, LastName: u.LastName, Phone: u.Phone,
	}
	decision, _ := judge(e, at, row)
	return decision
}

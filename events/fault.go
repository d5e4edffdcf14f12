package events

// Cause names why a record became a dead letter. With a processor's prefix it
// is the error-code header: CRM_IDENTITY_SYNC_INVALID_PHONE.
type Cause string

// Causes found in the record itself.
const (
	CauseUnreadable       Cause = "UNREADABLE"
	CauseTooLarge         Cause = "TOO_LARGE"
	CauseTooDeep          Cause = "TOO_DEEP"
	CauseMissingEventType Cause = "MISSING_EVENT_TYPE"
	CauseMissingMessageID Cause = "MISSING_MESSAGE_ID"
	CauseMissingUserID    Cause = "MISSING_USER_ID"
	CauseInvalidUserID    Cause = "INVALID_USER_ID"
	CauseInvalidVersion   Cause = "INVALID_VERSION"
	CauseMissingKey       Cause = "MISSING_KEY"
	CauseKeyMismatch      Cause = "KEY_MISMATCH"
	CauseEmptyFirstName   Cause = "EMPTY_FIRST_NAME"
	CauseMissingField     Cause = "MISSING_FIELD"
	CauseInvalidPhone     Cause = "INVALID_PHONE"
	CauseInvalidCompanyID Cause = "INVALID_COMPANY_ID"
	CauseNumericEnum      Cause = "NUMERIC_ENUM"
)

// Causes found by a sink. They can end with no change to the record.
const (
	// CauseRejected is a value that the sink's own schema does not take.
	CauseRejected Cause = "REJECTED"
	// CauseRefused is any other error that may be one user's alone, such as a trigger's.
	CauseRefused  Cause = "REFUSED"
	CauseLocked   Cause = "LOCKED"
	CauseCardRace Cause = "CARD_RACE"
)

// SinkCauses lists them.
var SinkCauses = []Cause{CauseRejected, CauseRefused, CauseLocked, CauseCardRace}

// Fault is something wrong with one record. Its reason never quotes the record, so it is safe to log.
type Fault struct {
	Cause  Cause
	Reason string
	// Lost are the fields of a CauseMissingField.
	Lost Fields
}

func (f *Fault) Error() string { return string(f.Cause) + ": " + f.Reason }

// Note is a set of oddities that do not stop a record from being applied.
type Note uint8

// The oddities.
const (
	NoteContractMismatch Note = 1 << iota
	NoteTextCut
	NotePhoneDropped
	NoteUnknownStatus
	NoteUnreadableTime
)

// Notes names each oddity as logs and metrics show it.
var Notes = map[Note]string{
	NoteContractMismatch: "contract-mismatch",
	NoteTextCut:          "text-cut",
	NotePhoneDropped:     "phone-dropped",
	NoteUnknownStatus:    "unknown-status",
	NoteUnreadableTime:   "unreadable-time",
}

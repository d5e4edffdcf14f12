package events

import (
	"crypto/sha1"
	"strings"
	"time"
	"uuid"

	"github.com/segmentio/encoding/json"
)

// The event that carries a snapshot, and the version of its contract.
const (
	UserUpserted    = "pin.identity.user-upserted"
	ContractVersion = 1
)

// Kind says what a record is.
type Kind uint8

// The kinds of record.
const (
	Upsert    Kind = iota // a snapshot of a user
	Tombstone             // Kafka's null value: the user is erased
	Other                 // an event of another type
)

// Event is a decoded record. Its text points into the record's value, which must not change.
type Event struct {
	Kind      Kind
	MessageID uuid.UUID
	CreatedAt time.Time // zero when unknown
	User      User
	Notes     Note

	// Fault is what makes the record useless to every processor. The ids that
	// were read before it was found are still set.
	Fault *Fault
	// MembershipFault is a fault in the fields that only the index needs:
	// CompanyId, Status, Type and Email.
	MembershipFault *Fault
}

// Decode reads a record in any spelling that the contract allows.
func (r Rules) Decode(record Record) Event {
	var e Event
	e.Fault = r.decode(record, &e)
	return e
}

func (r Rules) decode(record Record, e *Event) *Fault {
	if record.Value == nil {
		e.Kind = Tombstone
		e.User.ID, _ = UserKey(record.Key)
		return checkKey(record.Key, e.User.ID)
	}

	wire := wireEvents.Get().(*wireEvent)
	defer func() {
		*wire = wireEvent{}
		wireEvents.Put(wire)
	}()
	unreadable := wire.parse(record.Value)
	metadata := func(raw json.RawMessage, header string) string {
		if text := strings.TrimSpace(scalar(raw)); text != "" {
			return text
		}
		return record.Headers.Get(header)
	}
	eventType := metadata(wire.EventType, "EventType")
	switch {
	case !isText(wire.EventType):
		return &Fault{CauseMissingEventType, "EventType is not text"}
	case eventType != "" && !strings.EqualFold(eventType, UserUpserted):
		e.Kind = Other
		e.MessageID = messageID(metadata(wire.MessageID, "MessageId"))
		e.User.ID, _ = UserKey(record.Key)
		return nil
	case unreadable != nil:
		return unreadable
	case eventType == "":
		return &Fault{CauseMissingEventType, "neither the value nor the headers have an EventType"}
	}

	if e.MessageID = messageID(metadata(wire.MessageID, "MessageId")); e.MessageID == uuid.Nil() {
		return &Fault{CauseMissingMessageID, "neither the value nor the headers have a MessageId"}
	}
	e.CreatedAt, e.Notes = timestamp(metadata(wire.CreatedAt, "CreatedAt"))
	if version, ok := wholeNumber(metadata(wire.ContractVersion, "ContractVersion")); !ok || version != ContractVersion {
		e.Notes |= NoteContractMismatch
	}

	payload := &wire.Payload
	if payload.UserID == nil {
		payload = &wire.wirePayload
	}
	if fault := readIdentity(payload, &e.User); fault != nil {
		return fault
	}
	if fault := checkKey(record.Key, e.User.ID); fault != nil {
		return fault
	}
	e.MembershipFault = readMembership(payload, e)
	e.Notes |= r.Normalize(&e.User)
	return nil
}

// messageID keeps a GUID and derives one from any other text, which could
// hold anything and so must not reach a log.
func messageID(text string) uuid.UUID {
	if id, err := uuid.Parse(text); err == nil {
		return id
	}
	if text == "" {
		return uuid.Nil()
	}
	// Version 5 of RFC 9562 in its OID namespace. Inbox marks and table rows hold the result.
	sum := sha1.Sum(append(oidNamespace[:], text...))
	sum[6], sum[8] = sum[6]&0x0f|0x50, sum[8]&0x3f|0x80
	return uuid.UUID(sum[:16])
}

var oidNamespace = uuid.MustParse("6ba7b812-9dad-11d1-80b4-00c04fd430c8")

// optionalID reads a GUID that may be absent, which gives uuid.Nil.
func optionalID(raw json.RawMessage) (uuid.UUID, bool) {
	text := bareText(raw)
	if len(text) == 0 || string(raw) == "null" {
		return uuid.Nil(), true
	}
	id, err := uuid.Parse(view(text))
	if err != nil {
		return uuid.Nil(), false
	}
	return id, true
}

func readIdentity(p *wirePayload, u *User) *Fault {
	var ok bool
	if u.ID, ok = optionalID(p.UserID); !ok {
		return &Fault{CauseInvalidUserID, "UserId is not a GUID"}
	}
	if u.ID == uuid.Nil() {
		return &Fault{CauseMissingUserID, "the payload has no UserId"}
	}
	version, ok := wholeNumber(scalar(p.Version))
	if !ok || version < 1 {
		return &Fault{CauseInvalidVersion, "Version must be a whole number, 1 or more"}
	}
	u.Version = version
	if !isText(p.Name.FirstName) || !isText(p.Name.MiddleName) || !isText(p.Name.LastName) {
		return &Fault{CauseUnreadable, "a part of Name is not text"}
	}
	u.FirstName, u.MiddleName, u.LastName = scalar(p.Name.FirstName), scalar(p.Name.MiddleName), scalar(p.Name.LastName)
	u.Phone = scalar(p.PhoneNumber)
	return nil
}

func readMembership(p *wirePayload, e *Event) *Fault {
	u := &e.User
	u.Email, u.Type, u.Status = scalar(p.Email), scalar(p.Type), scalar(p.Status)
	var note Note
	u.UpdatedAt, note = timestamp(scalar(p.UpdatedAt))
	e.Notes |= note

	var ok bool
	switch u.CompanyID, ok = optionalID(p.CompanyID); {
	case !ok:
		return &Fault{CauseInvalidCompanyID, "CompanyId is not a GUID"}
	case isNumber(u.Status):
		return &Fault{CauseNumericEnum, "Status is a number; the producer must write enums by name"}
	case isNumber(u.Type):
		return &Fault{CauseNumericEnum, "Type is a number; the producer must write enums by name"}
	case !isText(p.Status) || !isText(p.Type) || !isText(p.Email):
		return &Fault{CauseUnreadable, "Status, Type and Email must be text"}
	}
	return nil
}

func isNumber(text string) bool {
	return text != "" && text[0] <= '9' && strings.Trim(text, "-.0123456789") == ""
}

func checkKey(key []byte, user uuid.UUID) *Fault {
	if len(key) == 0 {
		return &Fault{CauseMissingKey, "the record has no key, so its order among the user's events is unknown"}
	}
	if id, ok := UserKey(key); !ok || id != user {
		return &Fault{CauseKeyMismatch, "the key is not the UserId as text"}
	}
	return nil
}

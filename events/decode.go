package events

import (
	"encoding/json/v2"
	"strings"
	"time"
	"uuid"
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
	Omitted   Omissions
	Notes     Note
	// OrUser is the other user whom a Tombstone's key can name.
	OrUser uuid.UUID
	// Passed describes an Other.
	Passed Passed

	// Fault is what makes the record useless to every processor. The ids that
	// were read before it was found are still set.
	Fault *Fault
	// MembershipFault is a fault in the fields that only the index needs:
	// CompanyId, Status, Type and Email.
	MembershipFault *Fault
}

// Passed is an event of a type that is no snapshot.
type Passed struct {
	Type string
	// Listed is set for a type that the mapping ignores by name.
	Listed bool
	// LikeSnapshot is set if it has a name and a phone all the same.
	LikeSnapshot bool
}

// Decode reads a record in any spelling that the contract and the mapping allow.
func (r *Rules) Decode(record Record) Event {
	var e Event
	if record.Value == nil {
		named := UsersOfKey(record.Key)
		e.Kind, e.User.ID, e.OrUser = Tombstone, named[0], named[1]
		e.Fault = checkKey(record.Key, e.User.ID)
		return e
	}
	var x reading
	x.read(r, record)
	defer x.release()
	e.Fault = x.decode(record.Key, &e)
	return e
}

func (x *reading) decode(key []byte, e *Event) *Fault {
	fault := x.readType(e)
	if fault != nil {
		return fault
	}
	id, foreign := x.firstMetadata(FieldMessageID)
	e.MessageID = messageID(id)
	if e.Kind == Other {
		e.User.ID = UsersOfKey(key)[0]
		e.Passed.LikeSnapshot = x.field(FieldFirstName) != absent && x.field(FieldPhone) != absent
		return nil
	}
	if e.MessageID == uuid.Nil() {
		return &Fault{Cause: CauseMissingMessageID, Reason: "neither the value nor the headers have a MessageId" + orMap}
	}
	createdAt, _ := x.firstMetadata(FieldCreatedAt)
	e.CreatedAt, e.Notes = timestamp(createdAt)
	// Other people's envelopes have no place for a ContractVersion.
	if text, _ := x.firstMetadata(FieldContractVersion); text != "" || !foreign {
		if version, ok := wholeNumber(text); !ok || version != ContractVersion {
			e.Notes |= NoteContractMismatch
		}
	}

	var values payloadValues
	for f := range values {
		if values[f] = x.field(Field(f)); values[f] == absent {
			e.Omitted.Absent |= Field(f).Set() & Content
		}
	}
	if fault := x.readIdentity(&values, &e.User); fault != nil {
		return fault
	}
	if view(key) != x.text(values[FieldUserID]) {
		if fault := checkKey(key, e.User.ID); fault != nil {
			return fault
		}
	}
	e.MembershipFault = x.readMembership(&values, e)
	e.Notes |= x.rules.Normalize(&e.User)
	if o := &e.Omitted; o.Absent != 0 {
		o.Doubtful = o.Absent & ((FieldLastName.Set()|x.lookalikes())&^x.rules.optional | FieldStatus.Set())
		if o.Absent.Has(FieldStatus) {
			e.Notes &^= NoteUnknownStatus
		}
	}
	return nil
}

const orMap = "; if it has another name, give its place under events.fields in the mapping file (USERSYNC_MAPPING)"

// readType sets the event's Kind. An event of another type owes nothing to the
// payload's shape. Of several types, as MassTransit sends, the first that is listed decides.
func (x *reading) readType(e *Event) (fault *Fault) {
	var snapshot bool
	x.metadata(FieldEventType, func(value ref, _ bool) bool {
		types := []string{x.text(value)}
		switch {
		case x.kind(value) == '[':
			var list []string
			_ = json.Unmarshal(bytesOf(types[0]), &list) // what is no list of text has no types
			types = list
		case x.kind(value) != '"':
			types = nil
		case strings.Contains(types[0], ";"):
			types = strings.Split(types[0], ";")
		}
		if len(types) == 0 {
			fault = &Fault{Cause: CauseMissingEventType, Reason: "EventType is not text"}
			return false
		}
		for _, eventType := range types {
			if eventType = trimmed(eventType); listsType(x.rules.upserted, eventType) {
				snapshot = true
				return false
			} else if listed := listsType(x.rules.ignored, eventType); listed || e.Kind != Other {
				if e.Kind, e.Passed = Other, (Passed{Type: eventType, Listed: listed}); listed {
					return false
				}
			}
		}
		return true
	})
	if snapshot {
		e.Kind, e.Passed = Upsert, Passed{}
	}
	switch {
	case e.Kind == Other:
		return nil
	case fault != nil:
		return fault
	case x.fault != nil:
		return x.fault
	case !snapshot && !x.rules.untyped:
		return &Fault{Cause: CauseMissingEventType, Reason: "neither the value nor the headers have an EventType" + orMap}
	}
	return nil
}

type payloadValues [FieldMessageID]ref

func (x *reading) readIdentity(v *payloadValues, u *User) *Fault {
	var ok bool
	if u.ID, ok = optionalID(x.text(v[FieldUserID])); !ok {
		return &Fault{Cause: CauseInvalidUserID, Reason: "UserId is not a GUID"}
	}
	if u.ID == uuid.Nil() {
		return &Fault{Cause: CauseMissingUserID, Reason: "the payload has no UserId" + orMap}
	}
	version, ok := wholeNumber(x.text(v[FieldVersion]))
	switch {
	case v[FieldVersion] == absent:
		return &Fault{Cause: CauseInvalidVersion, Reason: "the payload has no Version" + orMap}
	case !ok || version < 1:
		return &Fault{Cause: CauseInvalidVersion, Reason: "Version must be a whole number, 1 or more"}
	}
	u.Version = version
	if whole := x.kind(x.member(x.payload, nameField)); v[FieldFirstName] == absent && whole != '{' && whole != 'n' {
		return &Fault{Cause: CauseUnreadable, Reason: "Name must be a JSON object"}
	}
	if !x.isText(v[FieldFirstName]) || !x.isText(v[FieldMiddleName]) || !x.isText(v[FieldLastName]) {
		return &Fault{Cause: CauseUnreadable, Reason: "a part of Name is not text"}
	}
	u.FirstName, u.MiddleName, u.LastName = x.text(v[FieldFirstName]), x.text(v[FieldMiddleName]), x.text(v[FieldLastName])
	if x.kind(v[FieldPhone]) != '{' && x.kind(v[FieldPhone]) != '[' { // whose JSON could pass for a number with stray characters
		u.Phone = x.text(v[FieldPhone])
	}
	return nil
}

func (x *reading) readMembership(v *payloadValues, e *Event) *Fault {
	u := &e.User
	readable, texts := true, u.Texts()
	for f := FieldPhone + 1; f < TextFields; f++ {
		text, ok := x.text(v[f]), x.isText(v[f])
		if f == FieldStatus || f == FieldType {
			text, ok = x.enum(v[f])
		}
		*texts[f], readable = text, readable && ok
	}
	var note Note
	u.UpdatedAt, note = timestamp(x.text(v[FieldUpdatedAt]))
	e.Notes |= note

	var ok bool
	switch u.CompanyID, ok = optionalID(x.text(v[FieldCompanyID])); {
	case !ok:
		return &Fault{Cause: CauseInvalidCompanyID, Reason: "CompanyId is not a GUID"}
	case !readable:
		return &Fault{Cause: CauseUnreadable, Reason: "Email must be text, and Status and Type text or numbers"}
	}
	return x.rules.NameEnums(u)
}

// enum returns an enum's name or number. An enum class is written as an object with both.
func (x *reading) enum(value ref) (text string, ok bool) {
	if named := x.member(value, nameField); named != absent {
		value = named
	}
	kind := x.kind(value)
	return x.text(value), kind != '{' && kind != '[' && kind != 't' && kind != 'f'
}

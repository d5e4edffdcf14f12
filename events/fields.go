package events

import (
	"iter"
	"strings"
)

var ownNames, headerNames, synonymOf = func() (own [fieldCount]name, headers [fieldCount][]name, synonyms map[name]Fields) {
	synonyms = map[name]Fields{}
	for f := range fieldCount {
		own[f], headers[f] = nameOf(f.String()), namesOf(strings.Fields(fieldInfo[f].headers)...)
		for _, n := range namesOf(append(f.Synonyms(), f.String())...) {
			synonyms[n] |= f.Set()
		}
	}
	return own, headers, synonyms
}()

// String returns the field's name in the contract and in the mapping file.
func (f Field) String() string { return fieldInfo[f].name }

// Column returns the field's column in the users table, or "" for metadata.
func (f Field) Column() string { return fieldInfo[f].column }

// Synonyms returns what other producers call the field, likeliest first.
func (f Field) Synonyms() []string { return strings.Fields(fieldInfo[f].synonyms) }

// IsMetadata reports whether the field is about the message and not the user.
func (f Field) IsMetadata() bool { return f >= FieldMessageID }

// Set returns the set of this field alone.
func (f Field) Set() Fields { return 1 << f }

// FieldNamed returns the field of that name, in any letter case.
func FieldNamed(text string) (Field, bool) {
	for f := range fieldCount {
		if ownNames[f] == nameOf(text) {
			return f, true
		}
	}
	return 0, false
}

// Fields is a set of fields.
type Fields uint32

// Sets of fields.
const (
	AllFields = Fields(1<<fieldCount - 1)
	// Content is the fields that say what a user is.
	Content = Fields(1<<FieldUserID - 1)
	// Payload is those, with the user's id, version and time.
	Payload = Fields(1<<FieldMessageID - 1)
	// Required is those that no source can do without.
	Required = Fields(1<<FieldFirstName | 1<<FieldLastName | 1<<FieldPhone | 1<<FieldStatus | 1<<FieldCompanyID | 1<<FieldUserID | 1<<FieldVersion)
	// CardContent is those that a client card shows.
	CardContent = Fields(1<<FieldEmail - 1)
)

// Has reports whether the field is in the set.
func (s Fields) Has(f Field) bool { return s&f.Set() != 0 }

// All yields the fields in the set.
func (s Fields) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for f := range fieldCount {
			if s.Has(f) && !yield(f) {
				return
			}
		}
	}
}

func (s Fields) String() string {
	var names []string
	for f := range s.All() {
		names = append(names, f.String())
	}
	return strings.Join(names, ", ")
}

// Omissions are the content fields that an event does not have at all. Serializers
// leave out nulls, so that alone does not tell an empty value from a lost field.
type Omissions struct {
	Absent Fields
	// Doubtful are those of them that cannot be taken for null: the field never is,
	// or something of a like name stands beside its place.
	Doubtful Fields
}

// MissingField returns the fault of a snapshot that cannot be applied without the fields.
func MissingField(fields Fields) *Fault {
	return &Fault{Cause: CauseMissingField, Reason: "the event has no " + fields.String() +
		"; give the new place under events.fields in the mapping file (USERSYNC_MAPPING), or have the producer send it again", Lost: fields}
}

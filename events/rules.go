package events

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nyaruka/phonenumbers"
)

// The event types that need no mapping, and the version of the snapshot's contract.
const (
	UserUpserted    = "pin.identity.user-upserted"
	UserBlocked     = "pin.identity.user-blocked"
	ContractVersion = 1
)

// Mapping is how a producer's events differ from the contract. The zero Mapping is no difference.
type Mapping struct {
	// Upserted are the types that are snapshots, and Ignored the other types that are expected.
	Upserted, Ignored []string
	// Untyped takes an event that has no type for a snapshot.
	Untyped bool
	Places  map[Field]Place
	// Optional fields are known to be left out, which raises no alarm.
	Optional Fields
	// Statuses and Types give the names of the producer's values, for events and for the users table.
	Statuses, Types map[string]string
}

// Place is where a record has a field: in a header, or at a path into the value.
type Place struct {
	header name
	path   []name
}

// HeaderPrefix starts a place that is a header.
const HeaderPrefix = "header:"

// ParsePlace reads header:NAME, or a path with dots between its steps.
func ParsePlace(text string) (Place, error) {
	if prefix, header, _ := strings.Cut(text, ":"); strings.EqualFold(strings.TrimSpace(prefix)+":", HeaderPrefix) {
		if header = strings.TrimSpace(header); header != "" {
			return Place{header: nameOf(header)}, nil
		}
	} else if steps := strings.Split(strings.TrimPrefix(strings.TrimSpace(text), "$."), "."); !slices.Contains(steps, "") && !strings.ContainsAny(text, "[]") {
		return Place{path: namesOf(steps...)}, nil
	}
	return Place{}, fmt.Errorf("%q is no place: write a path such as Payload.Name.Surname, or %sNAME", text, HeaderPrefix)
}

// Rules turn what producers and the source table hold into clean snapshots.
type Rules struct {
	region            string
	upserted, ignored []string
	untyped           bool
	mapped, optional  Fields
	places            [fieldCount]Place
	statuses, types   map[string]string
}

// NewRules returns the rules for a producer, and for phone numbers dialled
// from region, an ISO 3166 code such as RU.
func NewRules(region string, m Mapping) (*Rules, error) {
	r := &Rules{
		region: strings.ToUpper(region), upserted: m.Upserted, ignored: m.Ignored, untyped: m.Untyped, optional: m.Optional,
		statuses: byEnumKey(m.Statuses), types: byEnumKey(m.Types),
	}
	if !phonenumbers.GetSupportedRegions()[r.region] {
		return nil, fmt.Errorf("unknown phone region %q: use an ISO 3166 code such as RU", r.region)
	}
	if r.upserted == nil {
		r.upserted = []string{UserUpserted}
	}
	if r.ignored == nil {
		r.ignored = []string{UserBlocked}
	}
	for f, place := range m.Places {
		r.mapped, r.places[f] = r.mapped|f.Set(), place
	}
	return r, nil
}

// listsType reports whether an event type is in the list. A bare class name there
// stands for that class in any namespace and assembly, as .NET and MassTransit write it.
func listsType(list []string, eventType string) bool {
	return slices.ContainsFunc(list, func(listed string) bool {
		if listed == eventType || strings.EqualFold(listed, eventType) {
			return true
		}
		qualified, _, _ := strings.Cut(eventType, ",")
		return strings.EqualFold(listed, qualified) || strings.EqualFold(listed, qualified[strings.LastIndexAny(qualified, ".:+")+1:])
	})
}

// EnumKey returns the one spelling of a producer's enum value.
func EnumKey(value string) string {
	if n, ok := wholeNumber(value); ok {
		return strconv.FormatInt(n, 10)
	}
	return strings.ToLower(trimmed(value))
}

func byEnumKey(names map[string]string) map[string]string {
	keyed := make(map[string]string, len(names))
	for value, name := range names {
		keyed[EnumKey(value)] = name
	}
	return keyed
}

// NameEnums replaces the user's Status and Type with the names that the mapping
// gives them. A number that it gives none is a fault.
func (r *Rules) NameEnums(u *User) *Fault {
	if fault := nameEnum(FieldStatus, &u.Status, r.statuses); fault != nil {
		return fault
	}
	return nameEnum(FieldType, &u.Type, r.types)
}

func nameEnum(f Field, value *string, names map[string]string) *Fault {
	if len(names) > 0 {
		if name, ok := names[EnumKey(*value)]; ok {
			*value = name
			return nil
		}
	}
	text := trimmed(*value)
	if text == "" || text[0] > '9' || strings.Trim(text, "-.0123456789") != "" {
		return nil
	}
	const longestEnum = 5 // a longer number could be someone's phone
	number := "a number"
	if len(text) <= longestEnum {
		number = "the number " + text
	}
	return &Fault{Cause: CauseNumericEnum, Reason: fmt.Sprintf("%s is %s, which has no name; list it under enums.%[1]s in the mapping file (USERSYNC_MAPPING)", f, number)}
}

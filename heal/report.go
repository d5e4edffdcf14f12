package heal

import (
	"fmt"
	"strings"
	"uuid"
)

// The projections' names.
const (
	IndexProjection = "index"
	CardsProjection = "cards"
)

// Kind is a way in which a projection differs from the source.
type Kind string

// The kinds. A user's documents have one at most; a card can have several.
const (
	Missing      Kind = "missing"
	Stale        Kind = "stale"
	Extra        Kind = "extra"
	Duplicate    Kind = "duplicate"
	WrongCompany Kind = "wrong_company"

	Name           Kind = "name"
	Phone          Kind = "phone"
	Version        Kind = "version"
	SearchDocument Kind = "search_document"
	// Link is a card that was last written for another user.
	Link Kind = "link"

	// Ahead is a document or a card with a higher version than the source's.
	Ahead Kind = "ahead"

	// These two are counted, and are not drift.
	conflict   Kind = "conflict"
	Unwritable Kind = "unwritable"
)

// The kinds that each projection can have.
var (
	IndexKinds = []Kind{Missing, Stale, Extra, Duplicate, WrongCompany, Ahead}
	CardKinds  = []Kind{Name, Phone, Version, SearchDocument, Link, Ahead}
)

// Finding is one difference. It holds no personal data.
type Finding struct {
	Kind Kind `json:"kind"`
	// User is absent for a document whose _id is no UUID, since that could be any text.
	User uuid.UUID `json:"user,omitzero"`
	Card uuid.UUID `json:"card,omitzero"`

	// edit marks a difference that no version tells of, and unrecorded a card that does not say whose version it has.
	edit, unrecorded bool
}

// IsEdit reports whether no version tells of the difference.
func (f Finding) IsEdit() bool { return f.edit }

// IsDrift is false for a difference that no write can mend.
func (f Finding) IsDrift() bool { return f.Kind != conflict && f.Kind != Unwritable }

// examplesOfAKind bounds a report.
const examplesOfAKind = 20

// Report is the outcome for one projection.
type Report struct {
	Projection string `json:"projection"`
	// Expected is the documents or cards that the source calls for, and Stored is those that were there.
	Expected int64 `json:"expected"`
	Stored   int64 `json:"stored"`
	// Found is the drift by kind, and Left is what stands of it after any repair.
	Found map[Kind]int `json:"found"`
	Left  map[Kind]int `json:"left"`
	// Examples are the first findings of each kind.
	Examples []Finding `json:"examples"`

	// InFlight is the users who differed at first, and then agreed or changed again.
	InFlight int `json:"inFlight"`
	// Unconfirmed is the users who differ while their events may still be waiting, and Why names the obstacle.
	Unconfirmed int    `json:"unconfirmed"`
	Why         string `json:"why,omitempty"`
	// Refused is why a repair has removed nothing and lowered no version on the source's word alone.
	Refused string `json:"refused,omitempty"`
	// SinkFault is the last reason that the sink gave a repair for not taking a user.
	SinkFault string `json:"sinkFault,omitempty"`
	// Conflicts is the cards that wait for a phone number which another card holds.
	Conflicts int `json:"conflicts"`
	// Unwritable is the cards whose user has no first name or no valid phone in the source.
	Unwritable int `json:"unwritable"`
	// These cards were not compared: the source lacks their user, or has no Version of 1 or more for that user.
	Orphans     int `json:"orphans"`
	Unversioned int `json:"unversioned"`

	kinds []Kind
}

func newReport(projection string, kinds []Kind) *Report {
	r := &Report{Projection: projection, Found: map[Kind]int{}, Left: map[Kind]int{}, Examples: []Finding{}, kinds: kinds}
	for _, kind := range kinds {
		r.Found[kind], r.Left[kind] = 0, 0
	}
	return r
}

// Kinds returns the projection's kinds, in a fixed order.
func (r *Report) Kinds() []Kind { return r.kinds }

// Blind reports whether there were cards to compare and none could be, as with a wrong or empty source.
// A few are no such sign, since cards outlive their users.
func (r *Report) Blind() bool { return r.Stored == 0 && r.Orphans+r.Unversioned > examplesOfAKind }

// Standing returns how much drift is left, of all kinds.
func (r *Report) Standing() (n int) {
	for _, left := range r.Left {
		n += left
	}
	return n
}

// Summary describes the drift that is left: "2 missing, 1 ahead".
func (r *Report) Summary() string {
	var parts []string
	for _, kind := range r.kinds {
		if n := r.Left[kind]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, kind))
		}
	}
	return strings.Join(parts, ", ")
}

func (r *Report) found(f Finding) {
	switch f.Kind {
	case conflict:
		r.Conflicts++
	case Unwritable:
		r.Unwritable++
	default:
		if r.Found[f.Kind]++; r.Found[f.Kind] <= examplesOfAKind {
			r.Examples = append(r.Examples, f)
		}
	}
}

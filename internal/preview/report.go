package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks/crm"
)

// Report is what a run would do with the records. It holds no personal data.
type Report struct {
	Records     int               `json:"records"`
	Processors  []*Outcomes       `json:"processors"`
	Cards       *crm.CardForecast `json:"cards,omitempty"`
	LoosePhones *crm.LoosePhones  `json:"loosePhones,omitempty"`
	Documents   *Documents        `json:"documents,omitempty"`
	// NeverSent are the fields that no snapshot has.
	NeverSent []string `json:"neverSent"`
}

// Documents counts users by what their newest event leaves in the index.
type Documents struct {
	Active   int `json:"active"`
	Inactive int `json:"inactive"`
	None     int `json:"none"`
}

// Outcomes counts one processor's records. Each is applied, skipped as stale or repeated, ignored or refused.
type Outcomes struct {
	Processor string `json:"processor"`
	Applied   int    `json:"applied"`
	Skipped   int    `json:"skipped"`
	Ignored   int    `json:"ignored"`
	Refused   int    `json:"refused"`
	Users     int    `json:"users"`

	IgnoredTypes map[string]int `json:"ignoredTypes"`
	// Refusals are by cause, commonest first.
	Refusals []Refusal      `json:"refusals"`
	Warnings map[string]int `json:"warnings"`
}

// Position is a record's place in the topic.
type Position struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Refusal is the dead letters that have one cause.
type Refusal struct {
	Code   events.Cause `json:"code"`
	Reason string       `json:"reason"`
	Count  int          `json:"count"`
	First  Position     `json:"first"`
}

// mostListed bounds the types and the reasons of a report.
const mostListed = 50

func newOutcomes(processor string) *Outcomes {
	return &Outcomes{Processor: processor, IgnoredTypes: map[string]int{}, Refusals: []Refusal{}, Warnings: map[string]int{}}
}

func (o *Outcomes) ignore(e *events.Event) {
	o.Ignored++
	kind := "(null value)"
	if e.Kind == events.Other {
		kind = strings.Clone(events.ShownName(e.Passed.Type))
	}
	if o.IgnoredTypes[kind] == 0 && len(o.IgnoredTypes) >= mostListed {
		kind = "(others)"
	}
	o.IgnoredTypes[kind]++
}

func (o *Outcomes) note(notes events.Note) {
	for bit := events.Note(1); bit != 0 && bit <= notes; bit <<= 1 {
		if notes&bit != 0 {
			o.Warnings[events.Notes[bit]]++
		}
	}
}

func (o *Outcomes) refuse(fault *events.Fault, at Position) {
	o.Refused++
	i := slices.IndexFunc(o.Refusals, func(r Refusal) bool {
		return r.Code == fault.Cause && (r.Reason == fault.Reason || len(o.Refusals) >= mostListed)
	})
	if i < 0 {
		i, o.Refusals = len(o.Refusals), append(o.Refusals, Refusal{Code: fault.Cause, Reason: fault.Reason, First: at})
	}
	o.Refusals[i].Count++
	slices.SortStableFunc(o.Refusals[:i+1], func(a, b Refusal) int { return cmp.Compare(b.Count, a.Count) })
}

// mostlyRefused tells a producer that is not understood from the odd bad record.
func (o *Outcomes) mostlyRefused() error {
	const few = 5
	if o.Refused <= o.Applied || o.Refused < few && o.Applied > 0 {
		return nil
	}
	commonest := o.Refusals[0]
	cause, step, _ := strings.Cut(commonest.Reason, "; ")
	return remedy.With(fmt.Errorf("%s refuses %d of %d events, most with %s: %s", o.Processor, o.Refused, o.Refused+o.Applied+o.Skipped, commonest.Code, cause),
		cmp.Or(step, "compare the events with docs/events.md; `usersync init` drafts a mapping for them"))
}

package events

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/usersync/usersync/internal/remedy"
)

// Each event of an unlisted type raises a suspicion and each snapshot lowers it. The alarm
// takes five would-be snapshots in a row or a fifth of the traffic, or 500 other events in a row.
const (
	suspicionOfLookalike = 100
	suspicionOfOther     = 1
	reliefOfSnapshot     = 25
	suspicionAlarm       = 500
	suspicionLimit       = 5 * suspicionAlarm
)

const (
	// maxTypes bounds the types that are counted by name.
	maxTypes = 32
	// pattern is how many events in a row make a habit.
	pattern = 20
	// fieldAlarm is the least time for which a lost field is reported.
	fieldAlarm = time.Minute
)

// Watch notices what no single record shows: that a topic's events are all
// passed over, or that a producer has stopped sending a field. It is safe for concurrent use.
type Watch struct {
	optional Fields

	mu                sync.Mutex
	snapshots, hidden int
	suspicion         int
	unlisted          map[string]int
	// lost are the fields that went missing, each last at its lostAt, and back those that have come again since.
	lost, back Fields
	lostAt     [fieldCount]time.Time
	// The cards have no source to ask whether an absent MiddleName is a null, so its habit tells:
	// withMiddle snapshots had it with no exception, and then withoutMiddle in a row did not.
	withMiddle, withoutMiddle int
}

// NewWatch returns a watch that has seen nothing.
func (r *Rules) NewWatch() *Watch { return &Watch{optional: r.optional, unlisted: map[string]int{}} }

// See takes note of an event that came at a time.
func (w *Watch) See(e *Event, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case e.Kind == Upsert && e.Fault == nil:
		w.snapshots++
		w.suspicion = max(0, w.suspicion-reliefOfSnapshot)
		w.seeFields(e.Omitted.Absent, at)
	case e.Kind != Other:
	case e.Passed.Listed && e.Passed.LikeSnapshot:
		w.hidden++
	case !e.Passed.Listed:
		weight := suspicionOfOther
		if e.Passed.LikeSnapshot {
			weight = suspicionOfLookalike
		}
		w.suspicion = min(suspicionLimit, w.suspicion+weight)
		if shown := ShownName(e.Passed.Type); w.unlisted[shown] > 0 || len(w.unlisted) < maxTypes {
			w.unlisted[strings.Clone(shown)]++
		}
	}
}

func (w *Watch) seeFields(absent Fields, at time.Time) {
	if returned := w.lost &^ w.back &^ absent; returned != 0 {
		for f := range returned.All() {
			if !at.Before(w.lostAt[f]) {
				w.back |= f.Set()
			}
		}
	}
	switch {
	case !absent.Has(FieldMiddleName) && w.withoutMiddle > 0:
		w.withMiddle, w.withoutMiddle = -1, 0 // this producer leaves out nulls
	case !absent.Has(FieldMiddleName) && w.withMiddle >= 0:
		w.withMiddle++
	case absent.Has(FieldMiddleName):
		if w.withoutMiddle++; w.withMiddle >= pattern && w.withoutMiddle >= pattern {
			w.lose(FieldMiddleName.Set(), at)
		}
	}
}

// Lost takes note of fields that an event should have had.
func (w *Watch) Lost(fields Fields, at time.Time) {
	if fields != 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lose(fields, at)
	}
}

func (w *Watch) lose(fields Fields, at time.Time) {
	for f := range (fields &^ w.optional).All() {
		if !at.Before(w.lostAt[f]) {
			w.lost, w.back, w.lostAt[f] = w.lost|f.Set(), w.back&^f.Set(), at
		}
	}
}

// Alarms returns what needs an operator, each with its remedy.
func (w *Watch) Alarms(now time.Time) (alarms []error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	const replay = " in the mapping file (USERSYNC_MAPPING), then stop the replicas and run `usersync replay` for each processor"
	switch {
	case w.suspicion >= suspicionAlarm || w.snapshots == 0 && len(w.unlisted) > 0:
		types := slices.SortedFunc(maps.Keys(w.unlisted), func(a, b string) int { return w.unlisted[b] - w.unlisted[a] })
		alarms = append(alarms, remedy.With(
			fmt.Errorf("events are ignored because their type is not listed: %s", strings.Join(types[:min(len(types), 5)], ", ")),
			"put each type under events.upserted or events.ignored"+replay))
	case w.snapshots == 0 && w.hidden >= pattern:
		alarms = append(alarms, remedy.With(errors.New("every event is of an ignored type, though they carry names and phones"),
			"move the snapshots' type from events.ignored to events.upserted"+replay))
	}
	for f := range w.lost.All() {
		if !w.back.Has(f) || now.Sub(w.lostAt[f]) < fieldAlarm {
			alarms = append(alarms, remedy.With(fmt.Errorf("events lack the field %s, which the producer has renamed or stopped sending", f),
				"give its place under events.fields in the mapping file (USERSYNC_MAPPING), or list it under events.optional; "+
					"then restart, and run `usersync dlq redrive` and `usersync verify --repair`"))
		}
	}
	return alarms
}

var (
	identifier = regexp.MustCompile("^[A-Za-z_$][-A-Za-z0-9_.:+/,=`\\[\\] ]{0,250}$")
	longNumber = regexp.MustCompile(`\d{5}`)
)

// Unshown stands for a name that could be personal data.
const Unshown = "(not shown)"

// ShownName returns the name of a type or a field if it reads as a program's identifier, and otherwise Unshown.
func ShownName(text string) string {
	text, _, _ = strings.Cut(text, ",") // a .NET assembly follows
	if !identifier.MatchString(text) || longNumber.MatchString(text) {
		return Unshown
	}
	return text
}

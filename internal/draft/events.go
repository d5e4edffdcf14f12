package draft

import (
	"maps"
	"slices"
	"strings"
	"uuid"

	"github.com/usersync/usersync/events"
)

// Events drafts the events section from sample records, and returns the snapshots among them as that section reads them.
func Events(file *Section, region string, records []events.Record) ([]events.User, error) {
	section := file.In("events")
	records = slices.DeleteFunc(slices.Clone(records), func(r events.Record) bool { return r.Value == nil })
	if len(records) == 0 {
		file.Note("The topic has no events, so nothing is known about their shape. Run init again once it has some.")
		return nil, nil
	}
	g := guesser{region: region, records: records, mapping: events.Mapping{Places: map[events.Field]events.Place{}}, taken: map[string]bool{}}
	if err := g.outline(); err != nil {
		return nil, err
	}
	var wrappers []string
	for _, o := range g.outlines {
		wrappers = append(wrappers, o.Wrappers...)
	}
	if slices.Sort(wrappers); len(wrappers) > 0 {
		file.Note("These wrappers come off by themselves: %s.", strings.Join(slices.Compact(wrappers), "; "))
	}
	if !slices.ContainsFunc(g.outlines, func(o events.Outline) bool { return o.Fault == nil }) {
		file.Note("None of the %d newest records can be read: %s.", len(records), g.outlines[0].Fault.Reason)
		return nil, nil
	}

	// A mapped UserId tells where the other fields are, so it goes first.
	g.field(section, events.FieldUserID)
	if err := g.outline(); err != nil {
		return nil, err
	}
	for f := range (events.AllFields &^ events.FieldUserID.Set()).All() {
		g.field(section, f)
	}
	return g.types(section)
}

type guesser struct {
	region   string
	records  []events.Record
	outlines []events.Outline
	mapping  events.Mapping
	taken    map[string]bool
}

func (g *guesser) outline() error {
	rules, err := events.NewRules(g.region, g.mapping)
	if err != nil {
		return err
	}
	g.outlines = make([]events.Outline, len(g.records))
	for i, record := range g.records {
		g.outlines[i] = rules.Outline(record)
	}
	return nil
}

// needed are the fields without which no event is applied.
var needed = events.FieldUserID.Set() | events.FieldVersion.Set() | events.FieldMessageID.Set() | events.FieldFirstName.Set() |
	events.FieldLastName.Set() | events.FieldPhone.Set() | events.FieldStatus.Set()

// field adds a line for a field that no record has in its usual place. Events of other types may have a Version or a Status of their own.
func (g *guesser) field(section *Section, f events.Field) {
	telling := slices.DeleteFunc(slices.Clone(g.outlines), func(o events.Outline) bool { return !hasName(o) })
	if len(telling) == 0 {
		telling = g.outlines
	}
	if slices.ContainsFunc(telling, func(o events.Outline) bool { return o.Found.Has(f) }) {
		return
	}
	place, why := g.find(f)
	switch parsed, err := events.ParsePlace(place); {
	case err == nil:
		g.mapping.Places[f], g.taken[place] = parsed, true
		section.In("fields").guess(f.String(), scalar(place), "%s.", why)
	case needed.Has(f):
		section.In("fields").ask(f.String(), "path or header:NAME", "where is %s? The records have %s.", f, g.places())
	case events.Content.Has(f):
		section.In("fields").Note("No record has %s. If it has another name, give its path here.", f)
	}
}

func hasName(o events.Outline) bool {
	names := append(events.FieldFirstName.Synonyms(), events.FieldFirstName.String())
	return slices.ContainsFunc(o.Leaves, func(l events.Leaf) bool { return slices.ContainsFunc(names, l.Is) })
}

// find returns the likeliest place of a field, or "".
func (g *guesser) find(f events.Field) (place, why string) {
	commonest := func(fits func(record events.Record, leaf events.Leaf) bool) string {
		counts := map[string]int{"": 0}
		for i, o := range g.outlines {
			for _, leaf := range o.Leaves {
				if !g.taken[leaf.Place] && events.ShownName(leaf.Place) != events.Unshown && fits(g.records[i], leaf) {
					counts[leaf.Place]++
				}
			}
		}
		return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return counts[a] - counts[b] })
	}
	isKey := func(record events.Record, leaf events.Leaf) bool {
		id, err := uuid.Parse(leaf.Text)
		named := events.UsersOfKey(record.Key)
		return err == nil && id != uuid.Nil() && slices.Contains(named[:], id)
	}
	if f == events.FieldUserID {
		for _, inPayload := range [...]bool{true, false} {
			if place = commonest(func(r events.Record, l events.Leaf) bool { return l.InPayload == inPayload && isKey(r, l) }); place != "" {
				return place, "it equals the record's key"
			}
		}
	}
	for _, name := range append([]string{f.String()}, f.Synonyms()...) {
		place = commonest(func(record events.Record, leaf events.Leaf) bool {
			switch {
			case !leaf.Is(name) || isKey(record, leaf):
				return false
			case f.IsMetadata():
				// The user has an Id and a Type too, and times.
				return !leaf.InPayload || name != "Type" && (name != "Id" || !strings.Contains(leaf.Place, "."))
			}
			return leaf.InPayload || f == events.FieldVersion
		})
		if place != "" {
			return place, "no record has " + f.String() + " in its usual place, and this has a like name"
		}
	}
	return "", ""
}

func (g *guesser) places() string {
	const most = 40
	var places []string
	for _, o := range g.outlines {
		for _, leaf := range o.Leaves {
			if len(places) < most && !slices.Contains(places, leaf.Place) && events.ShownName(leaf.Place) != events.Unshown {
				places = append(places, leaf.Place)
			}
		}
	}
	return strings.Join(places, ", ")
}

// types lists the event types, and returns the snapshots.
func (g *guesser) types(section *Section) (users []events.User, err error) {
	g.mapping.Upserted, g.mapping.Ignored = []string{}, []string{}
	rules, err := events.NewRules(g.region, g.mapping)
	if err != nil {
		return nil, err
	}
	isSnapshot, untyped := map[string]bool{}, 0
	for _, record := range g.records {
		switch e := rules.Decode(record); {
		case e.Kind == events.Other && events.ShownName(e.Passed.Type) != events.Unshown:
			name := events.ShownName(e.Passed.Type)
			isSnapshot[name] = isSnapshot[name] || e.Passed.LikeSnapshot
		case e.Fault != nil && e.Fault.Cause == events.CauseMissingEventType:
			untyped++
		}
	}
	var upserted, ignored []string
	for _, name := range slices.Sorted(maps.Keys(isSnapshot)) {
		if strings.EqualFold(name, events.UserUpserted) || isSnapshot[name] && !strings.EqualFold(name, events.UserBlocked) {
			upserted = append(upserted, name)
		} else {
			ignored = append(ignored, name)
		}
	}
	differs := func(types []string, usual string) bool {
		return slices.ContainsFunc(types, func(name string) bool { return !strings.EqualFold(name, usual) })
	}
	switch {
	case differs(upserted, events.UserUpserted):
		section.guess("upserted", list(upserted), "these types carry a name and a phone, so they are whole snapshots.")
	case len(upserted) > 0:
	case untyped > 0:
		g.mapping.Untyped = true
		section.guess("untyped", "upserted", "%d of the %d newest records have no type. Keep this only if all such records are snapshots.", untyped, len(g.records))
	default:
		section.ask("upserted", "list of types", "which types are snapshots of a user? None has both a name and a phone.")
	}
	if differs(ignored, events.UserBlocked) {
		section.guess("ignored", list(ignored), "these types lack a name or a phone.")
	}

	g.mapping.Upserted = upserted
	if rules, err = events.NewRules(g.region, g.mapping); err != nil {
		return nil, err
	}
	for _, record := range g.records {
		if e := rules.Decode(record); e.Kind == events.Upsert && e.Fault == nil {
			users = append(users, e.User)
		}
	}
	return users, nil
}

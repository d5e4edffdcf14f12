package processors

import (
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

var nowhere, a, b = uuid.Nil(), uuid.UUID{0xa}, uuid.UUID{0xb}

func event(version int64, company uuid.UUID) events.Event {
	return events.Event{MessageID: uuid.New(), User: events.User{
		ID: uuid.UUID{1}, Version: version, FirstName: "Юлия", LastName: "Щукина", Phone: "+79161234567", Email: "y@example.com", CompanyID: company,
	}}
}

func edited(e events.Event, edit func(*events.Event)) events.Event {
	edit(&e)
	return e
}

// atFive returns the row of a user at version 5 in company a, from offset 10.
func atFive() (row tables.Row) {
	row.Advance(tables.Snapshot{MessageID: uuid.UUID{5}, Version: 5, Routing: a, Offset: 10})
	return row
}

func TestEachProjectionRefusesOnlyWhatItNeeds(t *testing.T) {
	lost := func(f events.Field) events.Omissions { return events.Omissions{Absent: f.Set(), Doubtful: f.Set()} }
	for name, c := range map[string]struct {
		edit        func(*events.Event)
		crm, search string
	}{
		"a snapshot":      {func(*events.Event) {}, "pending", "pending"},
		"another type":    {func(e *events.Event) { e.Kind = events.Other }, "ignored", "ignored"},
		"a null value":    {func(e *events.Event) { e.Kind = events.Tombstone }, "ignored", "pending"},
		"unreadable":      {func(e *events.Event) { e.Fault = &events.Fault{Cause: events.CauseUnreadable} }, "UNREADABLE", "UNREADABLE"},
		"an unnamed enum": {func(e *events.Event) { e.MembershipFault = &events.Fault{Cause: events.CauseNumericEnum} }, "pending", "NUMERIC_ENUM"},
		"no phone":        {func(e *events.Event) { e.User.Phone = "" }, "INVALID_PHONE", "pending"},
		"no first name":   {func(e *events.Event) { e.User.FirstName = "" }, "EMPTY_FIRST_NAME", "pending"},
		"a lost surname":  {func(e *events.Event) { e.Omitted = lost(events.FieldLastName) }, "MISSING_FIELD", "pending"},
		"a lost status":   {func(e *events.Event) { e.Omitted = lost(events.FieldStatus) }, "pending", "pending"},
	} {
		for rules, want := range map[*pipeline.Rules]string{CRMRules: c.crm, SearchRules: c.search} {
			result := rules.Screen(new(edited(event(1, a), c.edit)))
			got := result.Outcome.String()
			if result.Fault != nil {
				got = string(result.Fault.Cause)
			}
			assert.Equal(t, want, got, "%s: %s", rules.Name, name)
		}
	}
}

func TestCardsGetNoMoreThanTheyShowAndTakeAResentVersion(t *testing.T) {
	e, row := event(5, b), atFive()
	CRMRules.Screen(&e)
	require.Empty(t, e.User.Email)
	require.Equal(t, pipeline.Decision{}, CRMRules.Decide(&e, pipeline.Place{Offset: 11}, &row))
	require.Equal(t, atFive(), row)
}

func TestTheIndexIsToldWhereCopiesMayBe(t *testing.T) {
	next, doubted := pipeline.Place{Offset: 11}, atFive()
	doubted.Doubt()
	for name, c := range map[string]struct {
		row     tables.Row
		event   events.Event
		at      pipeline.Place
		skipped sinks.Outcome
		intent  sinks.Intent
		former  []uuid.UUID
	}{
		"a new user":        {tables.Row{}, event(1, a), next, 0, sinks.Unsure, nil},
		"the next version":  {atFive(), event(6, a), next, 0, 0, nil},
		"a move":            {atFive(), event(6, b), next, 0, sinks.Moved, []uuid.UUID{a}},
		"a departure":       {atFive(), event(6, nowhere), next, 0, sinks.Moved, []uuid.UUID{a}},
		"a skipped version": {atFive(), event(7, b), next, 0, sinks.Unsure | sinks.Moved, []uuid.UUID{a}},
		"a row in doubt":    {doubted, event(6, a), next, 0, sinks.Unsure, nil},
		"its own record":    {atFive(), event(5, a), pipeline.Place{Offset: 10}, 0, sinks.Reread | sinks.Unsure, nil},
		"a redrive":         {atFive(), event(6, a), pipeline.Place{Offset: 11, Redriven: true}, 0, sinks.Reread | sinks.Unsure, nil},
		"a resent version":  {atFive(), event(5, a), next, sinks.SkippedStale, 0, nil},
		"a late version":    {atFive(), event(4, b), next, sinks.SkippedStale, 0, nil},
		"a null value":      {atFive(), events.Event{Kind: events.Tombstone}, next, 0, sinks.Erase | sinks.Unsure | sinks.Moved, []uuid.UUID{a}},
		"a late null value": {atFive(), events.Event{Kind: events.Tombstone}, pipeline.Place{Offset: 9}, sinks.SkippedStale, 0, nil},
	} {
		decision := SearchRules.Decide(&c.event, c.at, &c.row)
		assert.Equal(t, pipeline.Decision{Skipped: c.skipped, Intent: c.intent, SaveRow: c.skipped == sinks.Pending}, decision, name)
		change := sinks.Change{User: c.event.User, Intent: decision.Intent}
		if change.Intent.Has(sinks.Moved) {
			SearchRules.Locate(&change, &c.row)
			assert.Equal(t, c.row.Version, change.User.Version, name)
		}
		assert.Equal(t, c.former, change.Former, name)
	}
}

func TestAnEventWithNoCompanyLeavesTheUserWhereTheRowHasThem(t *testing.T) {
	e, row := event(6, nowhere), atFive()
	e.Omitted.Absent = events.FieldCompanyID.Set()
	change := sinks.Change{User: e.User, Omitted: e.Omitted, Intent: SearchRules.Decide(&e, pipeline.Place{Offset: 11}, &row).Intent}
	require.True(t, change.Intent.Has(sinks.Moved))
	SearchRules.Locate(&change, &row)
	require.Equal(t, []uuid.UUID{a, a}, []uuid.UUID{row.Routing, change.User.CompanyID})
}

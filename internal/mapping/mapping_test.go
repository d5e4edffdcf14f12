package mapping

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
)

const whole = `events:
  upserted: [UserSaved]
  ignored: UserLocked
  optional: [Email]
  fields:
    LastName: Payload.Name.Surname
enums:
  Status: {0: Invited, 1: Active}
users:
  columns: {company_id: AgencyId, email: none}
  session: {app.scope: all}
clients:
  also: {RowVersion: '{RowVersion} + 1'}
session: {app.bypass: on, app.level: 007}
trusted_policies: [by_membership]
`

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	surname, err := events.ParsePlace("Payload.Name.Surname")
	require.NoError(t, err)
	want := File{
		Events: events.Mapping{
			Upserted: []string{"UserSaved"}, Ignored: []string{"UserLocked"}, Optional: events.FieldEmail.Set(),
			Places: map[events.Field]events.Place{events.FieldLastName: surname}, Statuses: map[string]string{"0": "Invited", "1": "Active"},
		},
		Users:    host.Table{Columns: map[string]string{"company_id": "AgencyId", "email": ""}},
		Clients:  host.Table{Also: map[string]string{"RowVersion": "{RowVersion} + 1"}},
		CRM:      host.Access{Session: map[string]string{"app.bypass": "on", "app.level": "007"}, Trusted: []string{"by_membership"}},
		Identity: host.Access{Session: map[string]string{"app.scope": "all"}, Trusted: []string{"by_membership"}},
	}
	for _, text := range []string{
		whole, "\uFEFF" + whole, strings.ReplaceAll(whole, "\n", "\r\n"), "---\n" + whole + "---\n",
		strings.NewReplacer("events", "Events", "company_id", "CompanyId", "LastName", "last_name", "Status", "status").Replace(whole),
	} {
		file, err := Parse([]byte(text))
		require.NoError(t, err, text)
		require.Equal(t, want, file, text)
	}
}

func TestAnEmptyFileIsTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "events:\nclients:\n"} {
		file, err := Parse([]byte(text))
		require.NoError(t, err)
		require.Zero(t, file)
	}
}

func TestEachMistakeIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"events:\n  upsert: [A]":                     `line 2: unknown key "upsert"`,
		"clients:\n  columns:\n    phone: Mobile":    `line 3: unknown key "phone"`,
		"events:\n  ignored: [A]\nEvents:\n":         "line 3: the file has Events already, on line 1",
		"enums:\n  Status: {1: Active, 01: Blocked}": "line 2: enums.Status has 01 already",
		"enums:\n  Status: {Active: 1}":              "line 2: enums.Status gives Active a number",
		"enums:\n  Status: {1: Actvie}":              "is Active meant?",
		"enums:\n  Type:\n    1: <name>":             "line 3: enums.Type.1 is still <name>",
		"events: {upserted: [A], ignored: [a]}":      "A is both upserted and ignored",
		"events: {upserted: []}":                     "no event would be applied",
		"events: {fields: {Email: 'a..b'}}":          "is no place",
		"clients:\n  columns: {phone_number: none}":  "line 2: usersync cannot do without phone_number",
		"clients:\n  also:\n    A: {A}":              "line 3: clients.also.A must be text",
		"clients:\n  also:\n    A: {A} + 1":          "this is not YAML",
		"session:\n  app.scope:":                     "line 2: session.app.scope has no value",
		"session: {a.b: c}\n---\nsession: {a.b: d}":  "a second YAML document",
		"# " + strings.Repeat("x", MaxBytes):         "the limit is",
		"events: {upserted: [\xcf\xee\xeb\xfc\xe7]}": "YAML",
		"events: " + strings.Repeat("[", MaxBytes/2): "YAML",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want, "%.60s", text)
	}
}

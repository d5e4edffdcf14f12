package host

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/remedy"
)

// Role is what usersync needs of one of the host's tables.
type Role struct {
	// Section is its part of the mapping file, and Setting the variable that names the table.
	Section, Setting string
	Columns          []string
	// Optional are those of the columns that the mapping may declare absent.
	Optional []string
	// Written are those that usersync sets.
	Written []string
	// Inserts is set if usersync adds rows.
	Inserts bool
}

// Columns that the binding treats apart.
const (
	// Deleted is a time, or a boolean.
	Deleted = "deleted_at"
	// Version and SyncedUser, whose version that is, are absent until `migrate` has added them.
	Version    = "identity_user_version"
	SyncedUser = "identity_synced_user_id"
)

// The three tables.
var (
	Users = &Role{
		Section: "users", Setting: "USERSYNC_IDENTITY_USERS_TABLE",
		Columns: columnsOf(events.Payload), Optional: columnsOf(events.Payload &^ events.Required),
	}
	Clients = &Role{
		Section: "clients", Setting: "USERSYNC_CRM_CLIENTS_TABLE",
		Columns:  []string{"id", "tenant_id", "investor_user_id", "first_name", "middle_name", "last_name", "phone_number", "email", Version, SyncedUser, "updated_at", Deleted},
		Optional: []string{"email", SyncedUser, "updated_at", Deleted},
		Written:  []string{"first_name", "middle_name", "last_name", "phone_number", Version, SyncedUser},
	}
	Documents = &Role{
		Section: "documents", Setting: "USERSYNC_CRM_DOCUMENTS_TABLE",
		Columns:  []string{"client_id", "tenant_id", "full_name", "phone_digits", "email"},
		Optional: []string{"tenant_id", "phone_digits", "email"},
		Written:  []string{"client_id", "tenant_id", "full_name", "phone_digits", "email"}, Inserts: true,
	}
)

func columnsOf(fields events.Fields) (columns []string) {
	for f := range fields.All() {
		columns = append(columns, f.Column())
	}
	return columns
}

// Column returns usersync's own spelling of one of the role's columns.
func (r *Role) Column(name string) (string, bool) {
	if i := slices.IndexFunc(r.Columns, func(ours string) bool { return fold(ours) == fold(name) }); i >= 0 {
		return r.Columns[i], true
	}
	return "", false
}

// Table is what the settings and the mapping say about a table.
type Table struct {
	Name string
	// Columns gives the host's name for each of ours that differs, or "" where the table has none.
	Columns map[string]string
	// Also is SQL for the host's columns that move with each write.
	Also map[string]string
}

// Bound is a Relation with usersync's columns found in it.
type Bound struct {
	*Relation
	Role *Role
	// Ours lacks the columns that the table does not have.
	Ours map[string]Column
	// also is keyed by the host's exact names.
	also map[string]string
}

// Find returns the columns that can stand for one of ours with no line in the
// mapping. EF Core names those of an owned type Name_FirstName and PhoneNumber_Value.
func (r *Relation) Find(ours string) []Column {
	for _, name := range [...]string{ours, "name_" + ours, "full_name_" + ours, ours + "_value"} {
		if found := r.Named(name); len(found) > 0 {
			return found
		}
	}
	return nil
}

// ErrUnfit marks a table that cannot be used as it is mapped.
var ErrUnfit = errors.New("the table does not fit the mapping")

type unfitError struct{ error }

func (unfitError) Is(target error) bool { return target == ErrUnfit }

// Unfit returns an ErrUnfit with its remedy.
func Unfit(step, format string, args ...any) error {
	return remedy.With(unfitError{fmt.Errorf(format, args...)}, step)
}

// InMapping ends a remedy that is a line of the mapping file.
const InMapping = " in the mapping file (USERSYNC_MAPPING)"

// Bind finds the role's columns, and reports every one that it cannot.
func (r *Relation) Bind(role *Role, t Table) (*Bound, error) {
	b := &Bound{Relation: r, Role: role, Ours: map[string]Column{}, also: map[string]string{}}
	var problems []error
	for _, ours := range role.Columns {
		wanted, found := ours, r.Find(ours)
		if theirs, mapped := t.Columns[ours]; mapped && theirs == "" {
			continue
		} else if mapped {
			wanted, found = theirs, r.Named(theirs)
		}
		step := "give its name as " + role.Section + ".columns." + ours + InMapping + ", which `usersync init` drafts"
		switch {
		case len(found) == 1:
			b.Ours[ours] = found[0]
		case len(found) > 1:
			problems = append(problems, Unfit(step, "%s has both %s and %s", r, found[0].Name, found[1].Name))
		case ours != Version && ours != SyncedUser:
			problems = append(problems, Unfit(step+"; see docs/schema.md", "%s has no column %s", r, wanted))
		}
	}
	step := "correct " + role.Section + ".also" + InMapping
	for _, name := range slices.Sorted(maps.Keys(t.Also)) {
		switch column, ours, ok := b.lookUp(name); {
		case !ok:
			problems = append(problems, Unfit(step, "%s has no column %s", r, name))
		case slices.Contains(role.Written, ours):
			problems = append(problems, Unfit(step, "usersync itself writes %s of %s", column.Name, r))
		default:
			b.also[column.Name] = t.Also[name]
		}
		for _, match := range placeholder.FindAllStringSubmatch(t.Also[name], -1) {
			if _, _, ok := b.lookUp(match[1]); !ok && match[1] != "" && fold(match[1]) != fold(Version) {
				problems = append(problems, Unfit(step, "the SQL for %s names %s, which is no column of %s", name, match[0], r))
			}
		}
	}
	return b, errors.Join(problems...)
}

// lookUp finds a column by our name or the host's, and says which of ours it is.
func (b *Bound) lookUp(name string) (column Column, ours string, ok bool) {
	name = strings.TrimSpace(name)
	if column, ok = b.Ours[name]; ok {
		return column, name, true
	}
	found := b.Named(name)
	if len(found) != 1 {
		ours, _ = b.Role.Column(name)
		column, ok = b.Ours[ours]
		return column, ours, ok
	}
	for ours, column := range b.Ours {
		if column.Name == found[0].Name {
			return column, ours, true
		}
	}
	return found[0], "", true
}

// Of returns SQL for one of our columns in the row of that alias. An absent one is a null of the type.
func (b *Bound) Of(alias, ours, typeIfAbsent string) string {
	if column, ok := b.Ours[ours]; ok {
		return alias + "." + column.SQL()
	}
	return "null::" + typeIfAbsent
}

// placeholder matches {name}, and passes over quoted text, where braces mean something else.
var placeholder = regexp.MustCompile(`\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\{([^{}]+)\}`)

// Assignment is a column with the SQL for its new value.
type Assignment struct {
	Column
	Value string
}

// Assignments returns all that a write sets: those of our columns that written
// gives SQL for, and the mapping's also. current gives SQL for a column's value before the write.
func (b *Bound) Assignments(written map[string]string, current func(Column) string) (all []Assignment) {
	values := map[string]string{}
	for ours, value := range written {
		if column, ok := b.Ours[ours]; ok {
			values[column.Name] = value
		}
	}
	var expand func(column Column, within []string) string
	expand = func(column Column, within []string) string {
		sql, moves := b.also[column.Name]
		switch {
		case slices.Contains(within, column.Name) || !moves && values[column.Name] == "":
			return current(column)
		case !moves:
			return values[column.Name]
		}
		// The line break ends a comment.
		return "(" + placeholder.ReplaceAllStringFunc(sql, func(match string) string {
			if match[0] != '{' {
				return match
			}
			named, _, _ := b.lookUp(match[1 : len(match)-1])
			return "(" + expand(named, append(slices.Clip(within), column.Name)) + ")"
		}) + "\n)"
	}
	for _, column := range b.Columns {
		if b.also[column.Name]+values[column.Name] != "" {
			all = append(all, Assignment{column, expand(column, nil)})
		}
	}
	return all
}

// Unfilled returns the columns that no write sets and that nothing else keeps current.
func (b *Bound) Unfilled() []Column {
	return slices.DeleteFunc(slices.Concat(b.Columns, b.Hidden), func(c Column) bool {
		_, ours, _ := b.lookUp(c.Name)
		return c.Automatic || b.also[c.Name] != "" || b.Ours[ours].Name == c.Name
	})
}

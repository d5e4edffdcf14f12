package host

import (
	"context"
	_ "embed" // for the queries
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/internal/remedy"
)

//go:embed relation.sql
var relationSQL string

// Relation is a table or a view as the catalog describes it.
type Relation struct {
	Schema, Name          string
	IsView, IsPartitioned bool
	// ShowsXmax is set for a table whose system columns the role may read.
	ShowsXmax bool
	Columns   []Column
	// Hidden are the columns that a view leaves out of the table behind it.
	Hidden  []Column
	Indexes []Index
}

// Column is a column of a Relation.
type Column struct {
	Name string
	// Type is a domain's base type, and Category is PostgreSQL's letter for its kind.
	Type, Category string
	NotNull        bool
	Default        string
	// Automatic columns are generated, or named by a trigger.
	Automatic bool
}

// Index is a valid index. An expression is a column with no name.
type Index struct {
	Name string
	// IsKey is set for one that an upsert can use.
	IsKey   bool
	Columns []string
}

// SQL returns the relation's quoted name.
func (r *Relation) SQL() string { return pgx.Identifier{r.Schema, r.Name}.Sanitize() }

func (r *Relation) String() string { return r.Schema + "." + r.Name }

// SQL returns the column's quoted name.
func (c Column) SQL() string { return pgx.Identifier{c.Name}.Sanitize() }

// IsNumber reports whether the column holds numbers.
func (c Column) IsNumber() bool { return c.Category == "N" }

// Required reports whether an insert must give the column a value.
func (c Column) Required() bool { return c.NotNull && c.Default == "" && !c.Automatic }

// fold is the spelling in which names are compared.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// Named returns the column of exactly that name, or else all that differ from it only in letter case and underscores.
func (r *Relation) Named(name string) []Column {
	name = postgres.Unquote(name)
	if i := slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return r.Columns[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(r.Columns), func(c Column) bool { return fold(c.Name) != fold(name) })
}

// Describe reads the catalog about the table that plays a role.
func (d *DB) Describe(ctx context.Context, role *Role, name string) (*Relation, error) {
	var description string
	if err := d.Run(ctx, Query{SQL: relationSQL, Args: []any{postgres.Quote(name)}, Into: []any{&description}}); err != nil {
		return nil, postgres.Redact(err)
	}
	if description == "" {
		return nil, d.explainAbsence(ctx, role, name)
	}
	r := new(Relation)
	return r, json.Unmarshal([]byte(description), r)
}

func (d *DB) explainAbsence(ctx context.Context, role *Role, name string) error {
	step, similar := "set "+role.Setting+" to the right table, or create one with `usersync migrate --reference-schema`", ""
	err := d.Run(ctx, Query{
		SQL: `select n.nspname || '.' || r.relname from pg_class r join pg_namespace n on n.oid = r.relnamespace
			where r.relkind in ('r', 'p', 'v') and lower(replace(r.relname, '_', '')) = $1 order by 1 limit 1`,
		Args: []any{fold(postgres.Unquote(name[strings.LastIndexByte(name, '.')+1:]))}, Into: []any{&similar},
	})
	if err != nil {
		return postgres.Redact(err)
	}
	if similar != "" {
		step = "names are taken letter for letter; if " + similar + " is meant, set " + role.Setting + "=" + similar
	}
	return remedy.With(&postgres.Error{Code: pgerrcode.UndefinedTable, Text: name + " does not exist"}, step)
}

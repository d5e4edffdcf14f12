package host

import (
	"context"
	_ "embed" // for the query
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"uuid"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/internal/remedy"
)

//go:embed security.sql
var securitySQL string

// secured is a table whose row-level security applies to Reader.
type secured struct {
	Schema, Name, Reader string
	Columns              []Column
	Policies             []Policy
}

// Policy is a row-level security policy. Using and Check are SQL.
type Policy struct {
	Name, Command       string
	Permissive, Applies bool
	Using, Check        string
}

// HiddenError says that row-level security may keep rows from usersync, which would take them for absent.
type HiddenError struct {
	Table, Reader, Verb string
	// Policies are those that fall short, or else the table's others.
	Policies []Policy
}

func (e *HiddenError) Error() string {
	text := fmt.Sprintf("row-level security on %s does not let role %s %s every row", e.Table, e.Reader, e.Verb)
	var names []string
	for _, p := range e.Policies {
		names = append(names, p.Name)
	}
	if len(names) == 0 {
		return text + ": the table has no policy"
	}
	return text + ": see policy " + strings.Join(names, ", ")
}

// Is makes a HiddenError an ErrUnfit.
func (*HiddenError) Is(target error) bool { return target == ErrUnfit }

// demand is one thing that the policies must allow for every row.
type demand struct {
	verb, command string
	onNewRow      bool
}

func (r *Role) demands() []demand {
	all := []demand{{"read", "r", false}}
	if r.Written != nil {
		all = append(all, demand{"update", "w", false}, demand{"update", "w", true})
	}
	if r.Inserts {
		all = append(all, demand{"insert", "a", true})
	}
	return all
}

// ProveVisible makes sure that no policy hides a row of the table. It returns
// an SQL condition that holds for as long as that stays so.
func (d *DB) ProveVisible(ctx context.Context, b *Bound) (condition string, err error) {
	var (
		state  string
		tables []secured
	)
	stateSQL := strings.ReplaceAll(securitySQL, "$1::text", Literal(b.SQL()))
	if err := d.Run(ctx, Query{SQL: stateSQL, Into: []any{&state}}); err != nil {
		return "", postgres.Redact(err)
	}
	if err := json.Unmarshal([]byte(state), &tables); err != nil {
		return "", err
	}
	if len(tables) == 0 && !b.IsView {
		return "not row_security_active(" + Literal(b.SQL()) + "::text)", nil
	}
	conditions := []string{"(" + stateSQL + ") = " + Literal(state)}
	for _, t := range tables {
		for _, demand := range b.Role.demands() {
			proofs, err := d.prove(ctx, b, t, demand)
			if err != nil {
				return "", err
			}
			conditions = append(conditions, proofs...)
		}
	}
	slices.Sort(conditions)
	return strings.Join(slices.Compact(conditions), " and "), nil
}

// prove follows PostgreSQL's rule: one permissive policy must pass a row, and every restrictive one.
func (d *DB) prove(ctx context.Context, b *Bound, t secured, demand demand) (proofs []string, err error) {
	var (
		permitted           bool
		failed, restricting []Policy
	)
	for _, p := range t.Policies {
		condition := p.Using
		if demand.onNewRow {
			condition = p.Check
		}
		if !p.Applies || p.Command != "*" && p.Command != demand.command || condition == "" || p.Permissive && permitted {
			continue
		}
		proof, holds := "true", slices.Contains(d.access.Trusted, p.Name)
		if !holds {
			proof = t.passesStrangers(condition, b.Ours[Deleted].Name)
			if err := d.Run(ctx, Query{SQL: "select " + proof, Into: []any{&holds}}); err != nil && !isPolicyError(err) {
				return nil, postgres.Redact(err)
			}
		}
		switch {
		case holds:
			proofs, permitted = append(proofs, proof), permitted || p.Permissive
		case p.Permissive:
			failed = append(failed, p)
		default:
			restricting = append(restricting, p)
		}
	}
	if permitted && restricting == nil {
		return proofs, nil
	}
	if !permitted {
		if restricting = append(restricting, failed...); restricting == nil {
			restricting = t.Policies
		}
	}
	session := "session"
	if b.Role == Users {
		session = "users.session"
	}
	return nil, remedy.With(&HiddenError{t.Schema + "." + t.Name, t.Reader, demand.verb, restricting},
		"set what the policy asks for under "+session+InMapping+", or give the role a policy `using (true)` or BYPASSRLS; see docs/schema.md")
}

// isPolicyError tells a condition that cannot be evaluated, as when it reads a setting that is not there, from an outage.
func isPolicyError(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgerrcode.IsDataException(server.Code) || pgerrcode.IsSyntaxErrororAccessRuleViolation(server.Code) || pgerrcode.IsPLpgSQLError(server.Code))
}

var constant = regexp.MustCompile(`'((?:[^']|'')*)'`)

// passesStrangers returns SQL that tries a policy's condition on live rows that it
// can know nothing of: one of nulls, one of made-up values, and one for each constant that it names.
func (t secured) passesStrangers(condition, deleted string) string {
	texts := []string{"usersync"}
	for _, match := range constant.FindAllStringSubmatch(condition, -1) {
		texts = append(texts, strings.ReplaceAll(match[1], "''", "'"))
	}
	var names, nulls []string
	rows := make([][]string, len(texts))
	for _, c := range t.Columns {
		if c.NotNull {
			condition = strings.NewReplacer("("+c.Name+" IS NOT NULL)", "true", "("+c.SQL()+" IS NOT NULL)", "true").Replace(condition)
		}
		if !strings.Contains(condition, strings.Trim(c.SQL(), `"`)) && names != nil {
			continue
		}
		null := "null::" + c.Type
		if c.Name == deleted && c.Category == "B" {
			null = "false"
		}
		names, nulls = append(names, c.SQL()), append(nulls, null)
		for i, text := range texts {
			if c.Name == deleted {
				rows[i] = append(rows[i], null)
			} else {
				rows[i] = append(rows[i], c.madeUp(text)+"::"+c.Type)
			}
		}
	}
	values := "(" + strings.Join(nulls, ", ") + ")"
	for _, row := range rows {
		values += ", (" + strings.Join(row, ", ") + ")"
	}
	return fmt.Sprintf("(select bool_and((%s) is true) from (values %s) as %s (%s))", condition, values, pgx.Identifier{t.Name}.Sanitize(), strings.Join(names, ", "))
}

// madeUp returns SQL for a value of the column's type, which is text where that fits.
func (c Column) madeUp(text string) string {
	if c.Type == "uuid" {
		id, err := uuid.Parse(text)
		if err != nil {
			id = uuid.MustParse("5a1f3c0e-7b42-4d96-8e15-c3d7a9b06f28")
		}
		return Literal(id.String())
	}
	if value, ok := map[string]string{"S": Literal(text), "N": "1", "B": "true", "D": "now()"}[c.Category]; ok {
		return value
	}
	return "null"
}

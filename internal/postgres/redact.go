package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/usersync/usersync/internal/remedy"
)

// Error is a server's refusal, in words that quote no value.
type Error struct{ Code, Text string }

func (e *Error) Error() string { return e.Text }

// Redact drops from a server's error whatever can quote a row's values, and
// adds the remedy where one is known.
func Redact(err error) error {
	if remedy.Has(err) {
		return err
	}
	if _, ok := errors.AsType[pgx.ScanArgError](err); ok {
		return remedy.With(errors.New("PostgreSQL returned a column of an unexpected type"), "compare the table with docs/schema.md")
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return remedy.With(fmt.Errorf("PostgreSQL: %w", err), "check that the server is up, and the address, credentials and sslmode in the DSN")
	}
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	text := "PostgreSQL error " + server.Code
	object := strings.TrimSpace(server.TableName + " " + server.ColumnName + server.ConstraintName)
	switch {
	case describesState(server):
		text += ": " + server.Message
	case object != "" && !procedural.MatchString(server.File):
		text += " on " + object
	case server.Where != "":
		return remedy.With(&Error{server.Code, text}, "its text can quote a row, so look for it, and for any trigger behind it, in PostgreSQL's own log")
	}

	safe := &Error{server.Code, text}
	switch server.Code {
	case pgerrcode.DuplicatePreparedStatement, pgerrcode.InvalidSQLStatementName:
		return remedy.With(safe, "named statements do not survive a pooler in transaction mode: remove default_query_exec_mode from the DSN")
	case pgerrcode.UndefinedTable, pgerrcode.UndefinedColumn, pgerrcode.InvalidSchemaName, pgerrcode.InvalidColumnReference,
		pgerrcode.DatatypeMismatch, pgerrcode.UndefinedFunction:
		return remedy.With(safe, "compare the tables and the mapping file with docs/schema.md; `usersync migrate` adds what is usersync's own")
	case pgerrcode.NotNullViolation:
		return remedy.With(safe, "give the column a default, or its SQL under `also` in the mapping file (USERSYNC_MAPPING); see docs/schema.md")
	case pgerrcode.InsufficientPrivilege:
		return remedy.With(safe, "grant the privileges listed in docs/security.md")
	}
	return safe
}

// procedural matches the server's source files that raise a function's own
// errors, in which the code, the text and the names of objects can be anything.
var procedural = regexp.MustCompile(`^pl(_|py|perl|tcl)`)

// describesState reports whether an error's message names only objects and states.
func describesState(e *pgconn.PgError) bool {
	switch code := e.Code; {
	case procedural.MatchString(e.File):
		return false
	case pgerrcode.IsSyntaxErrororAccessRuleViolation(code):
		// Values become SQL in a trigger's EXECUTE, and in casts such as the one to tsquery.
		// An error with a position is about the statement's own text, which holds none.
		return e.Position > 0 || e.Routine == "aclcheck_error" || e.Where == "" && (code == pgerrcode.InsufficientPrivilege ||
			code == pgerrcode.InvalidColumnReference || code == pgerrcode.DuplicatePreparedStatement || code == pgerrcode.WrongObjectType)
	case code == pgerrcode.InvalidSchemaName:
		return e.Where == ""
	default:
		return IsServerState(code)
	}
}

// IsServerState reports whether an error code is about the server or the connection, and not about a statement.
func IsServerState(code string) bool {
	return pgerrcode.IsOperatorIntervention(code) || pgerrcode.IsInsufficientResources(code) ||
		pgerrcode.IsInvalidTransactionState(code) || pgerrcode.IsConnectionException(code)
}

// Package postgres opens connection pools and makes their errors safe to show.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/internal/remedy"
)

// ParseDSN reads a connection string and fills in what it leaves open.
func ParseDSN(dsn string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		// The library's error quotes the string, and hides the password only where it can tell which part that is.
		return nil, remedy.With(errors.New("not a PostgreSQL connection string, or a certificate file that it names cannot be read"),
			"write it as postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	conn := config.ConnConfig
	if !strings.Contains(dsn, "default_query_exec_mode") {
		// Unnamed statements work behind a pooler in transaction mode too.
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if !strings.Contains(dsn, "pool_max_conns") {
		config.MaxConns = 8
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 10 * time.Second
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "usersync"
	}
	return config, nil
}

// Open returns a pool that connects on first use.
func Open(ctx context.Context, dsn string) (*pgxpool.Pool, error) {
	config, err := ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Quote makes an SQL identifier of a name such as crm.clients, taken letter for letter.
func Quote(name string) string { return pgx.Identifier(strings.Split(name, ".")).Sanitize() }

// Redact drops from a server's error whatever can quote a row's values, and
// adds the remedy where one is known.
func Redact(err error) error {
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
	code := server.Code
	// These messages name only objects and states. A function can raise any text under any code.
	describesState := server.Routine != "exec_stmt_raise" && (pgerrcode.IsSyntaxErrororAccessRuleViolation(code) ||
		pgerrcode.IsOperatorIntervention(code) || pgerrcode.IsInsufficientResources(code) ||
		pgerrcode.IsInvalidTransactionState(code) || pgerrcode.IsConnectionException(code) || code == pgerrcode.InvalidSchemaName)
	text := "PostgreSQL error " + code
	if describesState {
		text += ": " + server.Message
	} else if object := strings.TrimSpace(server.TableName + " " + server.ColumnName + server.ConstraintName); object != "" {
		text += " on " + object
	}

	safe := errors.New(text)
	switch code {
	case pgerrcode.DuplicatePreparedStatement, pgerrcode.InvalidSQLStatementName:
		return remedy.With(safe, "named statements do not survive a pooler in transaction mode: remove default_query_exec_mode from the DSN")
	case pgerrcode.UndefinedTable, pgerrcode.UndefinedColumn, pgerrcode.InvalidSchemaName, pgerrcode.InvalidColumnReference, pgerrcode.NotNullViolation:
		return remedy.With(safe, "run `usersync migrate`, and compare the table settings and columns with docs/schema.md")
	case pgerrcode.InsufficientPrivilege:
		return remedy.With(safe, "grant the privileges listed in docs/security.md")
	}
	return safe
}

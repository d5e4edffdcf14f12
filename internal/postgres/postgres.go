// Package postgres opens connection pools and makes their errors safe to show.
package postgres

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/internal/remedy"
)

// ParseDSN reads a connection string and fills in what it leaves open.
func ParseDSN(dsn string) (*pgxpool.Config, error) {
	const rightForm = "write it as postgres://user:password@host:5432/database, with special characters percent-encoded"
	if form := foreignForm(dsn); form != "" {
		return nil, remedy.With(errors.New("not a PostgreSQL connection string but "+form), rightForm)
	}
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil || misread(dsn, &config.ConnConfig.Config) {
		// The library's error quotes the string, and hides the password only where it can tell which part that is.
		return nil, remedy.With(errors.New("not a PostgreSQL connection string, or a certificate file that it names cannot be read"), rightForm)
	}
	conn := config.ConnConfig
	if !strings.Contains(dsn, "default_query_exec_mode") {
		// Unnamed statements work behind a pooler in transaction mode too.
		conn.DefaultQueryExecMode, config.AfterConnect = pgx.QueryExecModeCacheDescribe, noteDirect
	}
	if !strings.Contains(dsn, "pool_max_conns") {
		// Each open transaction keeps old row versions alive, which makes the others' updates dearer.
		config.MaxConns = int32(max(3, runtime.GOMAXPROCS(0)+1))
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 10 * time.Second
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "usersync"
	}
	return config, nil
}

const directKey = "usersync.direct"

// noteDirect compares the process id that came with the connection, which a pooler makes up, with the server's own.
func noteDirect(ctx context.Context, conn *pgx.Conn) error {
	var process uint32
	err := conn.QueryRow(ctx, "select pg_backend_pid()").Scan(&process)
	conn.PgConn().CustomData()[directKey] = process == conn.PgConn().PID()
	return err
}

// IsDirect reports whether a connection is known to have one server process to itself, where a named statement lasts.
func IsDirect(conn *pgx.Conn) bool { return conn.PgConn().CustomData()[directKey] == true }

const plannedKey = "usersync.planned"

// PlanLife bounds the use of a kept plan. The server makes a new one only once a table has
// been analyzed, and a plan for an empty table may read a whole index for each row.
const PlanLife = time.Second

// PlansHaveExpired reports true for a direct connection once in each PlanLife.
func PlansHaveExpired(conn *pgx.Conn) bool {
	data := conn.PgConn().CustomData()
	if planned, _ := data[plannedKey].(time.Time); !IsDirect(conn) || time.Since(planned) < PlanLife {
		return false
	}
	data[plannedKey] = time.Now()
	return true
}

// Use says which of a DSN's several hosts will do, unless it has target_session_attrs of its own.
type Use pgconn.ValidateConnectFunc

// The uses.
var (
	Reading Use = pgconn.ValidateConnectTargetSessionAttrsPrimary
	Writing Use = pgconn.ValidateConnectTargetSessionAttrsReadWrite
)

// Open returns a pool that connects on first use.
func Open(ctx context.Context, dsn string, use Use) (*pgxpool.Pool, error) {
	config, err := ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	conn := config.ConnConfig
	elsewhere := func(f *pgconn.FallbackConfig) bool { return f.Host != conn.Host || f.Port != conn.Port }
	if !strings.Contains(dsn, "target_session_attrs") && conn.ValidateConnect == nil && slices.ContainsFunc(conn.Fallbacks, elsewhere) {
		conn.ValidateConnect = pgconn.ValidateConnectFunc(use)
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Quote makes an SQL identifier of a name such as crm.clients, taken letter for letter.
func Quote(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = Unquote(part)
	}
	return pgx.Identifier(parts).Sanitize()
}

// Unquote returns a name without the double quotes that SQL would put round it.
func Unquote(name string) string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return name
}

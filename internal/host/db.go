// Package host fits usersync to tables that another application owns: it finds
// their columns, proves that no policy hides their rows, and runs transactions on them.
package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/internal/postgres"
)

// Access is what the mapping says about getting past row-level security.
type Access struct {
	// Session are settings that hold in each transaction.
	Session map[string]string
	// Trusted are the policies that the operator vouches for.
	Trusted []string
}

// DB runs transactions whose isolation and durability do not depend on the database's defaults.
type DB struct {
	Pool   *pgxpool.Pool
	access Access
	begin  []Query
}

// NewDB returns a DB on the pool.
func NewDB(pool *pgxpool.Pool, access Access) *DB {
	// An offset is committed on the strength of this commit. Any other level is at least as durable as the host wants.
	settings := []string{"case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end"}
	for _, name := range slices.Sorted(maps.Keys(access.Session)) {
		settings = append(settings, "set_config("+Literal(name)+", "+Literal(access.Session[name])+", true)")
	}
	return &DB{pool, access, []Query{{SQL: "begin isolation level read committed"}, {SQL: "select " + strings.Join(settings, ", "), Frequent: true}}}
}

// Literal makes an SQL string of text.
func Literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// Query is a statement, and where its rows go.
type Query struct {
	SQL  string
	Args []any
	// Each row is scanned into Into, and then Row, if set, is called.
	Into []any
	Row  func()
	// Frequent queries keep their plan where the connection allows it. Their results' types must not depend on the host's.
	Frequent bool
	// AfterCommit queries stand last, and follow the transaction in its round trip, without its settings.
	AfterCommit bool
	// Took, if set, is told how long the query's transaction took, without the wait for a connection.
	Took func(time.Duration)
}

// Run runs the queries as one transaction, in one round trip. Its errors are not redacted.
func (d *DB) Run(ctx context.Context, queries ...Query) error {
	inside := len(queries)
	for inside > 0 && queries[inside-1].AfterCommit {
		inside--
	}
	return d.onConnection(ctx, func(conn *pgxpool.Conn) error {
		return send(ctx, conn, slices.Concat(d.begin, queries[:inside], []Query{{SQL: "commit"}}, queries[inside:]))
	})
}

// RunIf runs the queries in a transaction that it commits only if accept then agrees.
func (d *DB) RunIf(ctx context.Context, accept func() bool, queries ...Query) error {
	return d.onConnection(ctx, func(conn *pgxpool.Conn) error {
		if err := send(ctx, conn, slices.Concat(d.begin, queries)); err != nil || !accept() {
			return err
		}
		return send(ctx, conn, []Query{{SQL: "commit"}})
	})
}

// onConnection rolls back what use leaves open, since the pool would close such a connection.
func (d *DB) onConnection(ctx context.Context, use func(*pgxpool.Conn) error) error {
	return d.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		err := use(conn)
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == pgerrcode.ReadOnlySQLTransaction {
			d.Pool.Reset() // after a failover, only new connections find the primary
		}
		if wire := conn.Conn().PgConn(); !wire.IsClosed() && wire.TxStatus() != 'I' && ctx.Err() == nil {
			if _, failed := conn.Exec(ctx, "rollback"); failed != nil {
				return errors.Join(err, failed)
			}
		}
		return err
	})
}

func send(ctx context.Context, conn *pgxpool.Conn, queries []Query) error {
	var batch pgx.Batch
	if slices.ContainsFunc(queries, func(q Query) bool { return q.Frequent }) && postgres.PlansHaveExpired(conn.Conn()) {
		batch.Queue("discard plans")
	}
	for _, q := range queries {
		if q.Frequent && postgres.IsDirect(conn.Conn()) {
			if _, err := conn.Conn().Prepare(ctx, q.SQL, q.SQL); err != nil {
				return err
			}
		}
		if q.Took != nil {
			defer func(started time.Time) { q.Took(time.Since(started)) }(time.Now())
		}
		if queued := batch.Queue(q.SQL, q.Args...); q.Into != nil {
			queued.Query(func(rows pgx.Rows) error {
				_, err := pgx.ForEachRow(rows, q.Into, func() error {
					if q.Row != nil {
						q.Row()
					}
					return nil
				})
				return err
			})
		}
	}
	return conn.SendBatch(ctx, &batch).Close()
}

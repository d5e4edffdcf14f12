package host

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

// Bind describes a table, finds usersync's columns in it and proves its rows
// visible. The condition holds while they stay visible.
func (d *DB) Bind(ctx context.Context, role *Role, t Table) (_ *Bound, condition string, err error) {
	relation, err := d.Describe(ctx, role, t.Name)
	if err != nil {
		return nil, "", err
	}
	bound, err := relation.Bind(role, t)
	if err != nil {
		return nil, "", err
	}
	condition, err = d.ProveVisible(ctx, bound)
	return bound, condition, err
}

const changed = "usersync: row-level security has changed"

// Guard returns a query that fails its transaction unless the conditions hold. It goes
// last: the locks of the queries before it keep the policies as they were for those.
func Guard(conditions ...string) Query {
	return Query{SQL: "select (case when " + strings.Join(conditions, " and ") + " then null else '" + changed + "' end)::int", Frequent: true}
}

// Binding is statements that are made from the catalog on first use, and again whenever the host has changed its tables.
type Binding[S any] struct {
	Make    func(context.Context) (*S, error)
	current atomic.Pointer[S]
}

// Use calls use with the statements. It must return the server's errors as they are, and be safe to call again after one.
func (b *Binding[S]) Use(ctx context.Context, use func(*S) error) (err error) {
	statements := b.current.Load()
	if statements != nil {
		if err = use(statements); !isOutdated(err) {
			return err
		}
		b.current.CompareAndSwap(statements, nil)
	}
	if statements, err = b.Make(ctx); err != nil {
		return err
	}
	b.current.Store(statements)
	return use(statements)
}

// Forget has the statements made again at their next use.
func (b *Binding[S]) Forget() { b.current.Store(nil) }

func isOutdated(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgerrcode.IsSyntaxErrororAccessRuleViolation(server.Code) || server.Code == pgerrcode.NotNullViolation ||
		server.Code == pgerrcode.InvalidTextRepresentation)
}

package search

import (
	"context"
	_ "embed" // for the query
	"errors"
	"strings"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/postgres"
)

//go:embed source.sql
var sourceSQL string

// source reads the users table, the truth that the index may lag behind.
type source struct {
	pool *pgxpool.Pool
	sql  string
}

func newSource(pool *pgxpool.Pool, table string) source {
	return source{pool, strings.Replace(sourceSQL, "{users}", postgres.Quote(table), 1)}
}

// load returns those of the hits who are in the scope's company now.
func (s source) load(ctx context.Context, scope Scope, hits []hit) (map[uuid.UUID]events.User, error) {
	if len(hits) == 0 {
		return nil, nil
	}
	ids := make([]string, len(hits))
	for i, h := range hits {
		ids[i] = h.id.String()
	}
	users := make(map[uuid.UUID]events.User, len(hits))
	var u events.User
	columns := []any{&u.ID, &u.Version, &u.FirstName, &u.MiddleName, &u.LastName, &u.Phone, &u.Email, &u.Type, &u.Status}
	rows, _ := s.pool.Query(ctx, s.sql, ids, scope.company.String()) // ForEachRow returns this error too
	_, err := pgx.ForEachRow(rows, columns, func() error {
		u.Status = events.KnownStatus(u.Status)
		users[u.ID] = u
		return nil
	})
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, unavailable(CodeSourceUnavailable, "the identity database refused the query (SQLSTATE %s); run usersync doctor", refusal.Code)
	}
	if err != nil {
		return nil, noAnswer(CodeSourceUnavailable, "the identity database", err)
	}
	return users, nil
}

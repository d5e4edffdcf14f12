// Package identity reads the source of truth, the identity service's users table.
package identity

import (
	"context"
	"fmt"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/postgres"
)

const columns = `id, company_id, version, coalesce(first_name, ''), coalesce(middle_name, ''), coalesce(last_name, ''),
	coalesce(phone_number, ''), coalesce(email, ''), coalesce(type::text, ''), coalesce(status::text, ''), updated_at::timestamptz`

// Users reads snapshots from the table, cleaned as events are.
type Users struct {
	pool  *pgxpool.Pool
	name  string
	rules events.Rules
}

// NewUsers returns a reader of the named table or view.
func NewUsers(pool *pgxpool.Pool, table string, rules events.Rules) *Users {
	return &Users{pool: pool, name: table, rules: rules}
}

// ByID returns those of the users who exist.
func (s *Users) ByID(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]events.User, error) {
	users, err := s.query(ctx, len(ids), "where id = any($1)", postgres.IDs(ids))
	byID := make(map[uuid.UUID]events.User, len(users))
	for _, u := range users {
		byID[u.ID] = u
	}
	return byID, err
}

// After returns up to limit users in order of id, starting after the given one.
func (s *Users) After(ctx context.Context, id uuid.UUID, limit int) ([]events.User, error) {
	return s.query(ctx, limit, "where id > $1 order by id limit $2", id, limit)
}

// Check reports whether the table can be read.
func (s *Users) Check(ctx context.Context) error {
	_, err := s.After(ctx, uuid.Nil(), 1)
	return err
}

func (s *Users) query(ctx context.Context, most int, clauses string, args ...any) ([]events.User, error) {
	rows, _ := s.pool.Query(ctx, "select "+columns+" from "+postgres.Quote(s.name)+" "+clauses, args...)
	var (
		users       = make([]events.User, 0, most)
		u           events.User
		id, company pgtype.UUID
		updatedAt   pgtype.Timestamptz
	)
	_, err := pgx.ForEachRow(rows,
		[]any{&id, &company, &u.Version, &u.FirstName, &u.MiddleName, &u.LastName, &u.Phone, &u.Email, &u.Type, &u.Status, &updatedAt},
		func() error {
			u.ID, u.CompanyID, u.UpdatedAt = id.Bytes, company.Bytes, events.KnownTime(updatedAt.Time)
			s.rules.Normalize(&u)
			users = append(users, u)
			return nil
		})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.name, postgres.Redact(err))
	}
	return users, nil
}

// Package identity reads the source of truth, the identity service's users table.
package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"uuid"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
)

// Users reads snapshots from the table. It reads nothing while a policy may hide users, who would pass for erased.
type Users struct {
	db      *host.DB
	table   host.Table
	rules   *events.Rules
	binding host.Binding[statements]
}

type statements struct {
	byID, inCompany, after, count, enums, fitness string
	guard                                         host.Query
}

// NewUsers returns a reader of a table or view. It connects to nothing yet.
func NewUsers(pool *pgxpool.Pool, table host.Table, access host.Access, rules *events.Rules) *Users {
	s := &Users{db: host.NewDB(pool, access), table: table, rules: rules}
	s.binding.Make = s.bind
	return s
}

func (s *Users) bind(ctx context.Context) (*statements, error) {
	b, visible, err := s.db.Bind(ctx, host.Users, s.table)
	if err != nil {
		return nil, err
	}
	// The casts let enum and other column types stand in, and let the statements run where the server is not told the parameters' types.
	text := func(column string) string { return "coalesce(" + b.Of("u", column, "text") + "::text, '')" }
	id, company, from := b.Of("u", "id", ""), b.Of("u", "company_id", ""), " from "+b.SQL()+" u "
	columns := []string{id, company, "coalesce(" + b.Of("u", "version", "") + "::bigint, 0)", b.Of("u", "updated_at", "text") + "::timestamptz"}
	for f := range events.TextFields {
		columns = append(columns, text(f.Column()))
	}
	all := "select " + strings.Join(columns, ", ") + from
	return &statements{
		byID:      all + "where " + id + " = any($1::uuid[])",
		inCompany: all + "where " + id + " = any($1::uuid[]) and " + company + " = coalesce(nullif($2::uuid, '" + uuid.Nil().String() + "'), " + company + ")",
		after:     all + "where " + id + " > $1::uuid order by " + id + " limit $2::int",
		count:     "select count(*)" + from,
		enums:     "select distinct " + text("type") + ", " + text("status") + from + "limit 1000",
		fitness:   "select pg_is_in_recovery(), not exists (select" + from + ")",
		guard:     host.Guard(visible),
	}, nil
}

// ByID returns those of the users who exist, cleaned as events are.
func (s *Users) ByID(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]events.User, error) {
	byID := make(map[uuid.UUID]events.User, len(ids))
	return byID, s.read(ctx, func(sql *statements) string { return sql.byID }, []any{postgres.IDs(ids)}, func(u *events.User) {
		s.rules.Normalize(u)
		byID[u.ID] = *u
	})
}

// InCompany returns those of the users who are in the company, or in any if it is uuid.Nil(), as the table spells them.
func (s *Users) InCompany(ctx context.Context, company uuid.UUID, ids []uuid.UUID) (map[uuid.UUID]events.User, error) {
	byID := make(map[uuid.UUID]events.User, len(ids))
	return byID, s.read(ctx, func(sql *statements) string { return sql.inCompany }, []any{postgres.IDs(ids), company.String()}, func(u *events.User) {
		if u.Status = events.KnownStatus(u.Status); u.CompanyID != uuid.Nil() {
			byID[u.ID] = *u
		}
	})
}

// AsStored returns those of the users who exist, with their enums as the table has them.
func (s *Users) AsStored(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]events.User, error) {
	byID := make(map[uuid.UUID]events.User, len(ids))
	return byID, s.scan(ctx, func(sql *statements) string { return sql.byID }, []any{postgres.IDs(ids)}, func(u *events.User) { byID[u.ID] = *u })
}

// After returns up to limit users in order of id, starting after the given one, cleaned as events are.
func (s *Users) After(ctx context.Context, id uuid.UUID, limit int) ([]events.User, error) {
	users := make([]events.User, 0, limit)
	err := s.read(ctx, func(sql *statements) string { users = users[:0]; return sql.after }, []any{id.String(), limit}, func(u *events.User) {
		s.rules.Normalize(u)
		users = append(users, *u)
	})
	return users, err
}

// Count returns the number of users.
func (s *Users) Count(ctx context.Context) (n int64, err error) {
	err = s.run(ctx, func(sql *statements) host.Query { return host.Query{SQL: sql.count, Into: []any{&n}} })
	return n, err
}

// Distrust returns why the absence of a user or of a version here proves nothing, or "".
func (s *Users) Distrust(ctx context.Context) (reason string, err error) {
	var standby, empty bool
	err = s.run(ctx, func(sql *statements) host.Query { return host.Query{SQL: sql.fitness, Into: []any{&standby, &empty}} })
	switch {
	case standby:
		reason = "the identity database is a standby"
		s.db.Pool.Reset() // new connections may find the primary
	case empty:
		reason = s.table.Name + " is empty"
	}
	return reason, err
}

// IsPartial reports whether the mapping says that the table lacks something which events can have.
func (s *Users) IsPartial() bool {
	for f := range events.Content.All() {
		if theirs, mapped := s.table.Columns[f.Column()]; mapped && theirs == "" {
			return true
		}
	}
	return false
}

// Enums returns the pairs of Type and Status that occur, as the table spells them. It reads every row.
func (s *Users) Enums(ctx context.Context) (pairs []events.User, err error) {
	var u events.User
	err = s.run(ctx, func(sql *statements) host.Query {
		return host.Query{SQL: sql.enums, Into: []any{&u.Type, &u.Status}, Row: func() { pairs = append(pairs, u) }}
	})
	return pairs, err
}

// Check reports whether every user can be read and understood.
func (s *Users) Check(ctx context.Context) error {
	if _, err := s.After(ctx, uuid.Nil(), 1); err != nil {
		return err
	}
	pairs, err := s.Enums(ctx)
	for i := 0; err == nil && i < len(pairs); i++ {
		err = s.nameEnums(&pairs[i])
	}
	return err
}

func (s *Users) nameEnums(u *events.User) error {
	if fault := s.rules.NameEnums(u); fault != nil {
		cause, step, _ := strings.Cut(fault.Reason, "; ")
		return host.Unfit(step, "in %s, %s", s.table.Name, cause)
	}
	return nil
}

// read is scan with the enums named. A number that has no name fails it, since that user would pass for inactive.
func (s *Users) read(ctx context.Context, statement func(*statements) string, args []any, each func(*events.User)) error {
	var unnamed error
	err := s.scan(ctx, statement, args, func(u *events.User) {
		unnamed = cmp.Or(unnamed, s.nameEnums(u))
		each(u)
	})
	return cmp.Or(err, unnamed)
}

func (s *Users) scan(ctx context.Context, statement func(*statements) string, args []any, each func(*events.User)) error {
	var (
		u           events.User
		id, company pgtype.UUID
		updatedAt   pgtype.Timestamptz
	)
	into := []any{&id, &company, &u.Version, &updatedAt}
	for _, text := range u.Texts() {
		into = append(into, text)
	}
	return s.run(ctx, func(sql *statements) host.Query {
		return host.Query{
			SQL: statement(sql), Args: args, Into: into,
			Row: func() {
				u.ID, u.CompanyID, u.UpdatedAt = id.Bytes, company.Bytes, events.KnownTime(updatedAt.Time)
				each(&u)
			},
		}
	})
}

func (s *Users) run(ctx context.Context, query func(*statements) host.Query) error {
	err := s.binding.Use(ctx, func(sql *statements) error { return s.db.Run(ctx, query(sql), sql.guard) })
	if _, fromServer := errors.AsType[*pgconn.PgError](err); fromServer {
		return fmt.Errorf("read %s: %w", s.table.Name, postgres.Redact(err))
	}
	return postgres.Redact(err)
}

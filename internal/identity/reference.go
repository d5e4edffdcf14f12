package identity

import (
	"context"

	"github.com/usersync/usersync/internal/postgres"
)

// CreateReferenceTable creates the identity service's table where it is absent.
func (s *Users) CreateReferenceTable(ctx context.Context) error {
	return postgres.CreateIfAbsent(ctx, s.db.Pool, s.table.Name, `create table `+postgres.Quote(s.table.Name)+` (
		id           uuid primary key,
		company_id   uuid,
		first_name   text not null,
		middle_name  text,
		last_name    text not null,
		phone_number text not null,
		email        text,
		type         text not null,
		status       text not null,
		version      bigint not null,
		updated_at   timestamptz not null default now()
	)`)
}

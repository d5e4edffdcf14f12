package identity

import (
	"context"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/postgres"
)

// CreateReferenceTable creates the identity service's table where it is absent.
func (s *Users) CreateReferenceTable(ctx context.Context) error {
	columns := "id uuid primary key, company_id uuid"
	for f := range events.TextFields {
		if columns += ", " + f.Column() + " text"; events.Required.Has(f) {
			columns += " not null"
		}
	}
	return postgres.CreateIfAbsent(ctx, s.db.Pool, s.table.Name,
		"create table "+postgres.Quote(s.table.Name)+" ("+columns+", version bigint not null, updated_at timestamptz not null default now())")
}

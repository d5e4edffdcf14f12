package crm

import (
	"context"
	"time"

	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
)

// PruneInbox removes the marks older than age, a few thousand a transaction,
// and returns how many. The version guards stop any duplicate that comes later.
func (s *Sink) PruneInbox(ctx context.Context, age time.Duration) (int64, error) {
	const chunk = 20_000
	var total int64
	for {
		var removed int64
		err := s.db.Run(ctx, host.Query{SQL: pruneSQL, Args: []any{age.Seconds(), chunk}, Into: []any{&removed}})
		if total += removed; err != nil || removed < chunk {
			return total, postgres.Redact(err)
		}
	}
}

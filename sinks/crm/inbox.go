package crm

import (
	"context"
	"time"

	"github.com/usersync/usersync/internal/postgres"
)

// PruneInbox removes the marks older than age, a few thousand a transaction,
// and returns how many. The version guards stop any duplicate that comes later.
func (s *Sink) PruneInbox(ctx context.Context, age time.Duration) (int64, error) {
	const chunk = 20_000
	var total int64
	for {
		tag, err := s.pool.Exec(ctx, s.sql.prune, age.Seconds(), chunk)
		if total += tag.RowsAffected(); err != nil || tag.RowsAffected() < chunk {
			return total, postgres.Redact(err)
		}
	}
}

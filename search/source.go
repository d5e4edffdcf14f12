package search

import (
	"context"
	"errors"
	"maps"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
)

// Source is the users table, the truth that the index may lag behind.
type Source interface {
	// InCompany takes uuid.Nil() for any company.
	InCompany(ctx context.Context, company uuid.UUID, ids []uuid.UUID) (map[uuid.UUID]events.User, error)
}

// confirm returns those of the hits who are in the scope and pass the filters now.
func (r round) confirm(ctx context.Context, hits []hit) (map[uuid.UUID]events.User, error) {
	if len(hits) == 0 {
		return nil, nil
	}
	ids := make([]uuid.UUID, len(hits))
	for i, h := range hits {
		ids[i] = h.id
	}
	users, err := r.source.InCompany(ctx, r.scope.company, ids)
	switch refusal, refused := errors.AsType[*postgres.Error](err); {
	case refused:
		return nil, unavailable(CodeSourceUnavailable, "the identity database refused the query (SQLSTATE %s); run usersync doctor", refusal.Code)
	case errors.Is(err, host.ErrUnfit):
		return nil, unavailable(CodeSourceUnavailable, "the users table cannot be read as it is mapped; run usersync doctor")
	case err != nil:
		return nil, noAnswer(CodeSourceUnavailable, "the identity database", err)
	}
	maps.DeleteFunc(users, func(_ uuid.UUID, u events.User) bool { return !r.req.admits(&u) })
	return users, nil
}

package identity

import (
	"context"
	"errors"
	"uuid"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
)

// Page is all the users in a range of ids: above After and up to Last.
// uuid.Nil leaves an end open, so the pages of a walk cover every id.
type Page struct {
	After, Last uuid.UUID
	Users       []events.User
}

// Walk reads the table a page at a time, in no long transaction, and runs up to
// workers calls of each at once. It holds one page more than that in memory.
func (s *Users) Walk(ctx context.Context, size, workers int, each func(context.Context, Page) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1 + workers)
	group.Go(func() error {
		for after := uuid.Nil(); ; {
			// A dropped connection should not cost a long walk.
			users, err := backoff.Retry(ctx, func() ([]events.User, error) {
				users, err := s.After(ctx, after, size)
				if errors.Is(err, host.ErrUnfit) {
					err = backoff.Permanent(err)
				}
				return users, err
			}, backoff.WithMaxTries(6))
			if err != nil {
				return backoff.LastError(err)
			}
			page := Page{After: after, Users: users}
			if len(users) == size {
				page.Last = users[size-1].ID
			}
			group.Go(func() error { return each(ctx, page) })
			if after = page.Last; after == uuid.Nil() {
				return nil
			}
		}
	})
	return group.Wait()
}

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

// Stretch is a part of the table: from above an id, so many pages of a size. No pages means all that follow.
type Stretch struct {
	After       uuid.UUID
	Size, Pages int
}

// Walk reads a stretch a page at a time, in no long transaction, and runs up to workers calls of each at
// once. It holds one page more than that in memory. It returns the last id, or uuid.Nil at the table's end.
func (s *Users) Walk(ctx context.Context, stretch Stretch, workers int, each func(context.Context, Page) error) (after uuid.UUID, _ error) {
	size := stretch.Size
	after = stretch.After
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1 + workers)
	group.Go(func() error {
		for pages := 1; ; pages++ {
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
			if after = page.Last; after == uuid.Nil() || pages == stretch.Pages {
				return nil
			}
		}
	})
	err := group.Wait()
	return after, err
}

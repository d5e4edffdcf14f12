package elastic

import (
	"context"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/sinks"
)

// Reconcile makes every index agree with the source about the users, through
// Write, and returns each user's result. On an error some are still Pending.
//
// A write from outside the stream can land after the stream has moved its user
// on, so the source is read again afterwards, until it has held still. Any
// later change is an event still to come, which finds the copy.
func (s *Sink) Reconcile(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]sinks.Result, error) {
	results := make(map[uuid.UUID]sinks.Result, len(ids))
	for _, id := range ids {
		results[id] = sinks.Result{}
	}
	for chunk := range slices.Chunk(ids, Batching.Size) {
		if err := s.reconcile(ctx, slices.Clone(chunk), results); err != nil {
			return results, err
		}
	}
	return results, nil
}

func (s *Sink) reconcile(ctx context.Context, ids []uuid.UUID, results map[uuid.UUID]sinks.Result) error {
	users, err := s.source.ByID(ctx, ids)
	if err != nil {
		return err
	}
	var outage error
	for len(ids) > 0 {
		batch := make([]*sinks.Change, len(ids))
		for i, id := range ids {
			user, exists := users[id]
			user.ID = id
			if batch[i] = (&sinks.Change{User: user, Intent: sinks.Unsure, Received: time.Now()}); !exists {
				batch[i].Intent |= sinks.Erase
			}
		}
		written := make([]sinks.Result, len(batch))
		if err := sinks.Deliver(ctx, s, batch, written); err != nil {
			outage = err
		}
		if users, err = s.source.ByID(ctx, ids); err != nil {
			return err
		}
		ids = ids[:0]
		for i, c := range batch {
			if id := c.User.ID; users[id].Version == c.User.Version {
				results[id] = written[i]
			} else {
				ids = append(ids, id)
			}
		}
	}
	return outage
}

// Recheck implements sinks.Rechecker.
func (s *Sink) Recheck(ctx context.Context, users []uuid.UUID) error {
	_, err := s.Reconcile(ctx, users)
	return err
}

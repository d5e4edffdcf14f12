package pipeline

// A snapshot that took the place of unwritten ones, and is then refused, must not hide them.

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// The search for them goes back over this many records, and keeps this many snapshots of a user.
const (
	farthestBack = 1_000_000
	mostOlder    = 16
)

func (w *waiter) mayHideOlder() bool {
	return w.change.Intent.Has(sinks.Superseding|sinks.Reread) && !w.change.Intent.Has(sinks.Erase) && w.fault.Cause != events.CauseLocked
}

// fallBack writes each refused user's newest older snapshot that the sink takes.
// It returns the users, without any for whom that must be tried again later.
func (p *Pipeline) fallBack(ctx context.Context, refused []*waiter) ([]*waiter, error) {
	started := time.Now()
	older, err := p.findOlder(ctx, refused)
	for err == nil && len(older) > 0 {
		var changes []*sinks.Change
		for _, w := range refused {
			if list := older[w.place.user]; len(list) > 0 {
				changes, older[w.place.user] = append(changes, list[len(list)-1]), list[:len(list)-1]
			}
		}
		var results map[uuid.UUID]sinks.Result
		results, err = sinks.DeliverAll(ctx, p.Sink, p.Limits.Batch, changes)
		for user, result := range results {
			waits := result.Outcome == sinks.Waiting
			if waits && result.Fault.Cause == events.CauseLocked {
				refused, waits = slices.DeleteFunc(refused, func(w *waiter) bool { return w.place.user == user }), false
			}
			if !waits || len(older[user]) == 0 {
				delete(older, user)
			}
		}
	}
	if slices.ContainsFunc(refused, (*waiter).mayHideOlder) {
		p.waiting.rested = time.Now().Add(9 * time.Since(started)) // the other users get nine tenths of the time
	}
	return refused, err
}

// findOlder returns the users' snapshots from before the refused ones, oldest first.
func (p *Pipeline) findOlder(ctx context.Context, refused []*waiter) (map[uuid.UUID][]*sinks.Change, error) {
	sought, older, end := map[uuid.UUID]*waiter{}, map[uuid.UUID][]*sinks.Change{}, p.Position(Source)
	from, to := int64(math.MaxInt64), int64(0)
	for _, w := range refused {
		if offset := min(w.change.SourceOffset, end); w.mayHideOlder() {
			sought[w.place.user], from, to = w, min(from, max(w.from, offset-farthestBack, 0)), max(to, offset)
		}
	}
	for d := new(decoded); from < to; {
		records, next, err := p.Log.Fetch(ctx, Source, from, to)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			users := events.UsersOfKey(record.Key)
			w := cmp.Or(sought[users[0]], sought[users[1]])
			if w == nil || record.Offset >= w.change.SourceOffset {
				continue
			}
			p.decode(record, d)
			if older[w.place.user], err = p.appendOlder(older[w.place.user], w.change, d); len(older[w.place.user]) == 0 {
				delete(older, w.place.user)
			}
			if err != nil {
				return nil, err
			}
		}
		from = next
	}
	return older, nil
}

// appendOlder adds a record's snapshot if it can stand in for the refused one. None from before an erasure or a move can.
func (p *Pipeline) appendOlder(older []*sinks.Change, refused *sinks.Change, d *decoded) ([]*sinks.Change, error) {
	row, err := p.Table.Get(refused.User.ID)
	if err != nil || d.screened.Outcome != sinks.Pending || d.Offset < row.Floor {
		return older, err
	}
	var then tables.Row
	p.Rules.Decide(&d.event, Place{Offset: d.Offset}, &then)
	switch {
	case then.Deleted || row.Deleted:
		return nil, nil
	case then.Version >= refused.User.Version || len(older) > 0 && then.Version <= older[len(older)-1].User.Version:
		return older, nil
	case then.Routing != row.Routing:
		return nil, nil
	}
	c := d.detach()
	c.Intent, c.Held, c.Span = sinks.Reread|sinks.Unsure, refused.Held, nil
	return append(older[max(0, len(older)-mostOlder+1):], c), nil
}

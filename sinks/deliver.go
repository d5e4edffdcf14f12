package sinks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"uuid"
)

// Deliver makes one attempt at those changes of a batch whose result is Pending, and fills in the results.
func Deliver(ctx context.Context, sink Sink, batch []*Change, results []Result) error {
	pending := make([]int, 0, len(batch))
	for i := range batch {
		if results[i].Outcome == Pending {
			pending = append(pending, i)
		}
	}
	return deliver(ctx, sink, batch, results, pending)
}

// deliver writes the changes at those places.
func deliver(ctx context.Context, sink Sink, batch []*Change, results []Result, places []int) error {
	if len(places) == 0 {
		return nil
	}
	part := make([]*Change, len(places))
	for i, place := range places {
		part[i] = batch[place]
	}
	written, err := sink.Write(ctx, part)
	for i, place := range places {
		if i < len(written) {
			results[place] = written[i]
		}
		if err == nil && results[place].Outcome == Pending {
			err = errors.New("the sink left a change without an outcome")
		}
	}
	return err
}

// DeliverAll is Deliver for any number of changes, size at a time. It goes on past an outage, and returns the first, with each user's result.
func DeliverAll(ctx context.Context, sink Sink, size int, changes []*Change) (_ map[uuid.UUID]Result, outage error) {
	byUser := make(map[uuid.UUID]Result, len(changes))
	for batch := range slices.Chunk(changes, size) {
		results := make([]Result, len(batch))
		outage = cmp.Or(outage, Deliver(ctx, sink, batch, results))
		for i, c := range batch {
			byUser[c.User.ID] = results[i]
		}
	}
	return byUser, outage
}

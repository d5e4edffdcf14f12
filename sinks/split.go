package sinks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"uuid"

	"github.com/usersync/usersync/events"
)

// Bisect calls try with the items. While it returns an *events.Fault, it calls it with
// each half, and at last tells refuse of the one item that is at fault. Any other error ends it.
func Bisect[T any](items []T, try func([]T) error, refuse func(T, *events.Fault)) error {
	if len(items) == 0 {
		return nil
	}
	err := try(items)
	fault, atFault := errors.AsType[*events.Fault](err)
	switch {
	case !atFault:
		return err
	case len(items) == 1:
		refuse(items[0], fault)
		return nil
	}
	if err := Bisect(items[:len(items)/2], try, refuse); err != nil {
		return err
	}
	return Bisect(items[len(items)/2:], try, refuse)
}

// Deliver makes one attempt at those changes of a batch whose result is Pending, and fills
// in the results. A change at fault ends as Failed and spares the rest; an error is an outage.
func Deliver(ctx context.Context, sink Sink, batch []*Change, results []Result) error {
	pending := make([]int, 0, len(batch))
	for i := range batch {
		if results[i].Outcome == Pending {
			pending = append(pending, i)
		}
	}
	return Bisect(pending, func(places []int) error {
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
	}, func(place int, fault *events.Fault) { results[place] = Result{Outcome: Failed, Fault: fault} })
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

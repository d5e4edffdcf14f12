package sinks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/usersync/usersync/events"
)

// Backoff is the range of pauses between attempts during an outage.
type Backoff struct {
	Min, Max time.Duration
}

// Retry calls attempt until it succeeds or ctx ends, with growing pauses, and
// tells paused the cause and the length of each.
func (b Backoff) Retry(ctx context.Context, attempt func() error, paused func(error, time.Duration)) error {
	const jitter = 0.1
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, attempt() },
		backoff.WithBackOff(&backoff.ExponentialBackOff{
			InitialInterval:     b.Min,
			MaxInterval:         time.Duration(float64(b.Max) / (1 + jitter)),
			Multiplier:          2,
			RandomizationFactor: jitter,
		}),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(paused))
	return backoff.LastError(err)
}

// WriteFunc is a Sink made of a function.
type WriteFunc func(ctx context.Context, batch []*Change) error

// Write implements Sink.
func (f WriteFunc) Write(ctx context.Context, batch []*Change) error { return f(ctx, batch) }

// Deliver makes one attempt at the unfinished changes of a batch. A change at
// fault ends as Failed and spares the rest; an error is an outage.
func Deliver(ctx context.Context, sink Sink, batch []*Change) error {
	batch = unfinished(batch)
	if len(batch) == 0 {
		return nil
	}
	err := sink.Write(ctx, batch)
	fault, atFault := errors.AsType[*events.Fault](err)
	switch {
	case err == nil && len(unfinished(batch)) > 0:
		return errors.New("the sink left a change without an outcome")
	case !atFault:
		return err
	case len(batch) == 1:
		batch[0].Result = Result{Outcome: Failed, Fault: fault}
		return nil
	}
	if err := Deliver(ctx, sink, batch[:len(batch)/2]); err != nil {
		return err
	}
	return Deliver(ctx, sink, batch[len(batch)/2:])
}

func unfinished(batch []*Change) []*Change {
	return slices.DeleteFunc(slices.Clone(batch), func(c *Change) bool { return c.Result.Outcome != Pending })
}

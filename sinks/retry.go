package sinks

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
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

// Pause returns the pause after so many failed attempts, with no jitter.
func (b Backoff) Pause(attempts int) time.Duration { return min(b.Min<<min(attempts-1, 20), b.Max) }

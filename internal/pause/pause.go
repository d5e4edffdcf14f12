// Package pause waits in ways that a context can end.
package pause

import (
	"context"
	"time"
)

// For waits for d, or returns why ctx ended first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every waits for interval and calls do, again and again until ctx ends.
func Every(ctx context.Context, interval time.Duration, do func()) {
	for For(ctx, interval) == nil {
		do()
	}
}

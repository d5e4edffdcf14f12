package main

import (
	"context"
	"log/slog"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks/crm"
)

// chore returns a job that calls do at every interval. A failure waits for the next turn.
func chore(log *slog.Logger, name string, interval time.Duration, do func(context.Context) error) job {
	return func(ctx context.Context) error {
		pause.Every(ctx, interval, func() {
			turn, cancel := context.WithTimeout(ctx, max(interval, time.Minute))
			defer cancel()
			if err := do(turn); err != nil && ctx.Err() == nil {
				log.Warn(name+" failed", "error", err)
			}
		})
		return nil
	}
}

// cardChores are safe for every replica to do at once.
func (c *runCmd) cardChores(cards *crm.Sink, log *slog.Logger, registry prometheus.Registerer) []job {
	open := promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "usersync_open_phone_conflicts", Help: "Cards that wait for a phone number, in the whole database.",
	})
	return []job{
		chore(log, "conflict sweep", c.SweepInterval, func(ctx context.Context) error {
			closed, err := cards.Sweep(ctx)
			if closed > 0 {
				log.Info("phone conflicts closed", "count", closed)
			}
			if _, total, err := cards.Conflicts(ctx, uuid.Nil(), 1); err == nil {
				open.Set(float64(total))
			}
			return err
		}),
		chore(log, "inbox pruning", min(10*time.Minute, c.InboxRetention), func(ctx context.Context) error {
			_, err := cards.PruneInbox(ctx, c.InboxRetention)
			return err
		}),
	}
}

package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/usersync/usersync/internal/pause"
)

const (
	watchInterval = time.Second
	// groupMemory is how long the broker's last answer stands while the next one hangs.
	groupMemory = 10 * time.Second
	// Dead letters are a flood when floodWindow has seen floodLetters of them, and they are floodPercent of its records.
	floodWindow  = 5 * time.Minute
	floodLetters = 20
	floodPercent = 5
)

// watch keeps the figures current that no single record updates.
func (r *Runner) watch(ctx context.Context) {
	go r.watchGroup(ctx)

	type totals struct {
		at               time.Time
		records, letters int64
	}
	history := []totals{{at: time.Now()}}
	var warned, alarmed time.Time
	pause.Every(ctx, watchInterval, func() {
		now := totals{at: time.Now()}
		now.records, now.letters = r.recorder.Totals()
		recent, oldest := history[max(0, len(history)-3)], history[0]
		history = append(history[max(0, len(history)-int(floodWindow/watchInterval)+1):], now)

		if alarms := r.recorder.Watch.Alarms(now.at); len(alarms) > 0 && time.Since(alarmed) > time.Minute {
			alarmed = now.at
			r.recorder.Log.Error("events are not understood", "error", errors.Join(alarms...))
		}
		var flood string
		if records, letters := now.records-oldest.records, now.letters-oldest.letters; letters >= floodLetters && letters*100 >= records*floodPercent {
			flood = fmt.Sprintf("dead letter flood: %d of the last %d records failed; see `usersync dlq list` and check the producer's last release", letters, records)
			if time.Since(warned) > time.Minute {
				warned = now.at
				r.recorder.Log.Error("dead letter flood", "error", flood)
			}
		}
		r.health.mu.Lock()
		defer r.health.mu.Unlock()
		r.health.flood, r.health.rate = flood, float64(now.records-recent.records)/now.at.Sub(recent.at).Seconds()
	})
}

// watchGroup follows the broker's view of the group. That shows a stall whatever
// its cause, and sarama retries a refused fetch or commit for ever.
func (r *Runner) watchGroup(ctx context.Context) {
	watched, transactions, limit := stalls{}, stalls{}, stallSessions*r.settings.SessionTimeout
	ours := func(p PartitionState) bool { return p.Owner == r.settings.Kafka.ClientID || p.Owner == "" }
	pause.Every(ctx, 2*watchInterval, func() {
		group, status := r.askGroup(ctx), r.Status()
		var stalled, undecided []int32
		if group == nil {
			clear(watched)
			clear(transactions)
		} else {
			watched.observe(group.Partitions, time.Now(), limit, func(p PartitionState) bool {
				waits := slices.ContainsFunc(status.Partitions, func(own PartitionStatus) bool { return own.Partition == p.Partition && own.Waiting > 0 })
				return ours(p) && (status.State == Paused || status.State == Recovering || waits)
			})
			for _, p := range group.Partitions {
				if p.Stalled && ours(p) {
					stalled = append(stalled, p.Partition)
				}
				if transactions.standing(p.Partition, p.Undecided > 0, stall{position: p.End, since: time.Now()}) > limit {
					undecided = append(undecided, p.Partition)
				}
			}
		}
		r.health.mu.Lock()
		defer r.health.mu.Unlock()
		r.health.group, r.health.groupAt, r.health.stalled, r.health.undecided = group, time.Now(), stalled, undecided
	})
}

// askGroup returns nil while the broker does not answer.
func (r *Runner) askGroup(ctx context.Context) *GroupState {
	cluster, err := r.Cluster()
	if err != nil {
		return nil
	}
	state, err := cluster.GroupState(ctx, r.Group)
	if err != nil {
		r.recorder.Log.Debug("the group's state cannot be had", "error", err)
		return nil
	}
	return &state
}

package topology

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/usersync/usersync/internal/telemetry"
)

const (
	watchInterval = time.Second
	// groupMemory is how long the broker's last answer stands while the next one hangs.
	groupMemory = 10 * time.Second
	// stallSessions is how many session timeouts a partition with a lag may stand still. No takeover lasts so long.
	stallSessions = 3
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
	var warned time.Time
	every(ctx, watchInterval, func() {
		now := totals{at: time.Now()}
		now.records, now.letters = r.recorder.Totals()
		recent, oldest := history[max(0, len(history)-3)], history[0]
		history = append(history[max(0, len(history)-int(floodWindow/watchInterval)+1):], now)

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
	type progress struct {
		position int64
		at       time.Time
	}
	moved := map[int32]progress{}
	every(ctx, 2*watchInterval, func() {
		var (
			group   *GroupState
			stalled []int32
		)
		if cluster, err := r.Cluster(); err == nil {
			if state, err := cluster.GroupState(ctx, r.Group); err == nil {
				group = &state
			}
		}
		if state := r.Status().State; group == nil || state == Paused || state == Recovering {
			clear(moved)
		} else {
			for _, p := range group.Partitions {
				if last, seen := moved[p.Partition]; !seen || p.Lag == 0 || p.Position() != last.position {
					moved[p.Partition] = progress{p.Position(), time.Now()}
				} else if p.Owner != r.settings.Kafka.ClientID && p.Owner != "" {
					delete(moved, p.Partition)
				} else if time.Since(last.at) > stallSessions*r.settings.SessionTimeout {
					stalled = append(stalled, p.Partition)
				}
			}
		}
		r.health.mu.Lock()
		defer r.health.mu.Unlock()
		r.health.group, r.health.groupAt, r.health.stalled = group, time.Now(), stalled
	})
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}

func (r *Runner) registerGauges(registry prometheus.Registerer) {
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: r.Processor.Prefix + "_lag_seconds",
		Help: "Now minus CreatedAt, of the oldest waiting event or else the last finished one.",
	}, func() float64 { return r.Status().LagSeconds }))

	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("usersync_"+name, help, labels, nil)
	}
	var (
		joined    = describe("joined", "1 while this replica is a member of the group and has recovered its table.")
		owned     = describe("owned_partitions", "Partitions that this replica owns.")
		paused    = describe("paused_partitions", "Owned partitions that wait for an outage to end.")
		gaps      = describe("retention_gaps", "Owned partitions that lost unread records to retention in the last day.")
		flooded   = describe("dead_letter_flood", "1 while dead letters come at a sustained rate.")
		lag       = describe("partition_lag", "Records after the committed offset, by the broker. Every replica reports every partition.", "partition")
		committed = describe("partition_committed_offset", "The group's committed offset.", "partition")
	)
	telemetry.Labelled(registry, r.Processor.Name).MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		status := r.Status()
		counts := map[*prometheus.Desc]float64{joined: 0, owned: float64(len(status.Partitions)), paused: 0, gaps: 0, flooded: 0}
		count := func(desc *prometheus.Desc, when bool) {
			if when {
				counts[desc]++
			}
		}
		count(joined, status.State == Running || status.State == Paused)
		count(flooded, status.Flooded)
		for _, p := range status.Partitions {
			count(paused, p.Paused != nil)
			count(gaps, p.Gap != nil)
		}
		for desc, value := range counts {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
		}
		if status.Group == nil {
			return
		}
		for _, p := range status.Group.Partitions {
			label := strconv.Itoa(int(p.Partition))
			out <- prometheus.MustNewConstMetric(lag, prometheus.GaugeValue, float64(p.Lag), label)
			out <- prometheus.MustNewConstMetric(committed, prometheus.GaugeValue, float64(p.Committed), label)
		}
	}))
}

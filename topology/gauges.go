package topology

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/usersync/usersync/internal/telemetry"
)

func (r *Runner) registerGauges(registry prometheus.Registerer) {
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: r.Rules.Prefix + "_lag_seconds",
		Help: "Now minus CreatedAt, of the oldest waiting event or else the last finished one.",
	}, func() float64 { return r.Status().LagSeconds }))

	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("usersync_"+name, help, labels, nil)
	}
	var (
		joined    = describe("joined", "1 while this replica is a member of the group and has recovered its table.")
		owned     = describe("owned_partitions", "Partitions that this replica owns.")
		paused    = describe("paused_partitions", "Owned partitions that wait for an outage to end.")
		waiting   = describe("waiting_users", "Users of the owned partitions whom the sink has refused, or whose card has been locked for seconds.")
		gaps      = describe("retention_gaps", "Owned partitions that lost unread records to retention in the last day.")
		flooded   = describe("dead_letter_flood", "1 while dead letters come at a sustained rate.")
		blind     = describe("input_alarm", "1 while events are ignored for their type, or lack a field that they should have.")
		lag       = describe("partition_lag", "Records after the committed offset, by the broker. Every replica reports every partition.", "partition")
		undecided = describe("partition_undecided", "Records behind a producer's open transaction, which are not in the lag.", "partition")
		committed = describe("partition_committed_offset", "The group's committed offset.", "partition")
	)
	telemetry.Labelled(registry, r.Rules.Name).MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		status := r.Status()
		counts := map[*prometheus.Desc]float64{joined: 0, owned: float64(len(status.Partitions)), waiting: float64(status.Waiting), paused: 0, gaps: 0, flooded: 0, blind: 0}
		count := func(desc *prometheus.Desc, when bool) {
			if when {
				counts[desc]++
			}
		}
		count(joined, status.State == Running || status.State == Paused)
		count(blind, status.Blind)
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
			out <- prometheus.MustNewConstMetric(undecided, prometheus.GaugeValue, float64(p.Undecided), label)
			out <- prometheus.MustNewConstMetric(committed, prometheus.GaugeValue, float64(p.Committed), label)
		}
	}))
}

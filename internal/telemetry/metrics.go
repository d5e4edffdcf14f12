package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// metrics are one processor's. Those that the specification names have the
// processor's prefix and no labels; the rest are usersync_* with a processor label.
type metrics struct {
	duration    prometheus.Histogram
	deadLetters prometheus.Counter
	// own are the profile's counters, in its order.
	own []prometheus.Counter

	outcomes      [sinks.Outcomes]prometheus.Counter
	notes         map[events.Note]prometheus.Counter
	lettersByCode *prometheus.CounterVec
	batchSize     prometheus.Histogram
	writeSeconds  prometheus.Histogram
	retries       prometheus.Counter
	restarts      prometheus.Counter
	strays        prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, profile *Profile) metrics {
	prefix, shared := profile.Prefix, promauto.With(Labelled(registry, profile.Name))
	own := func(suffix, help string) prometheus.Counter {
		return promauto.With(registry).NewCounter(prometheus.CounterOpts{Name: prefix + "_" + suffix, Help: help})
	}
	m := metrics{
		duration: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "_consume_duration_ms", Help: "Milliseconds from reading a record to its outcome.",
			Buckets: []float64{1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 15000, 60000},
		}),
		deadLetters: own("dlq_total", "Dead letters written."),

		notes: map[events.Note]prometheus.Counter{},
		lettersByCode: shared.NewCounterVec(prometheus.CounterOpts{
			Name: "usersync_dead_letters_total", Help: "Dead letters written, by error code.",
		}, []string{"code"}),
		batchSize: shared.NewHistogram(prometheus.HistogramOpts{
			Name: "usersync_batch_size", Help: "Users in one write to the sink.", Buckets: prometheus.ExponentialBuckets(1, 4, 7),
		}),
		writeSeconds: shared.NewHistogram(prometheus.HistogramOpts{
			Name: "usersync_write_duration_seconds", Help: "Duration of one write to the sink.", Buckets: prometheus.DefBuckets,
		}),
		retries:  shared.NewCounter(prometheus.CounterOpts{Name: "usersync_retries_total", Help: "Failed attempts that paused a partition."}),
		strays:   shared.NewCounter(prometheus.CounterOpts{Name: "usersync_stray_rows_total", Help: "Records of the table topic that were skipped, being no rows."}),
		restarts: shared.NewCounter(prometheus.CounterOpts{Name: "usersync_restarts_total", Help: "Times the processor was rebuilt after a failure."}),
	}
	for _, counter := range profile.Counters {
		m.own = append(m.own, own(counter.Suffix, counter.Help))
	}
	records := shared.NewCounterVec(prometheus.CounterOpts{Name: "usersync_records_total", Help: "Records finished, by outcome."}, []string{"outcome"})
	for outcome := sinks.Updated; outcome < sinks.Outcomes; outcome++ {
		m.outcomes[outcome] = records.WithLabelValues(outcome.String())
	}
	warnings := shared.NewCounterVec(prometheus.CounterOpts{Name: "usersync_warnings_total", Help: "Oddities in records that were accepted."}, []string{"warning"})
	for note, label := range events.Notes {
		m.notes[note] = warnings.WithLabelValues(label)
	}
	return m
}

// Labelled returns a registerer that adds the processor label.
func Labelled(registry prometheus.Registerer, processor string) prometheus.Registerer {
	return prometheus.WrapRegistererWith(prometheus.Labels{"processor": processor}, registry)
}

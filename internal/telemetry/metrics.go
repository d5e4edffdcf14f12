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
	duration                             prometheus.Histogram
	stale, deadLetters, contractMismatch prometheus.Counter
	// updated counts cards or documents.
	updated prometheus.Counter
	// Only the CRM has conflicts, and only the index has deletes and reads Status.
	conflicts, deleted, unknownStatus prometheus.Counter

	outcomes      [sinks.Outcomes]prometheus.Counter
	notes         map[events.Note]prometheus.Counter
	lettersByCode *prometheus.CounterVec
	batchSize     prometheus.Histogram
	writeSeconds  prometheus.Histogram
	retries       prometheus.Counter
	restarts      prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, name, prefix string) metrics {
	own := func(in prometheus.Registerer, suffix, help string) prometheus.Counter {
		return promauto.With(in).NewCounter(prometheus.CounterOpts{Name: prefix + "_" + suffix, Help: help})
	}
	forCards, forIndex, updated := registry, prometheus.Registerer(nil), "updated_clients_total"
	if name != "crm" {
		forCards, forIndex, updated = nil, registry, "updated_documents_total"
	}
	shared := promauto.With(Labelled(registry, name))
	m := metrics{
		duration: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "_consume_duration_ms", Help: "Milliseconds from reading a record to its outcome.",
			Buckets: []float64{1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 15000, 60000},
		}),
		updated:          own(registry, updated, "Cards or documents written."),
		stale:            own(registry, "stale_total", "Snapshots that a version guard stopped, in the table or on a card or document."),
		deadLetters:      own(registry, "dlq_total", "Dead letters written."),
		contractMismatch: own(registry, "contract_mismatch_total", "Events whose ContractVersion is not 1."),
		conflicts:        own(forCards, "phone_conflicts_total", "Cards that kept their phone because another card of the tenant has the new one."),
		deleted:          own(forIndex, "deleted_documents_total", "Users removed from the index."),
		unknownStatus:    own(forIndex, "unknown_status_total", "Events with an unknown Status, indexed as inactive."),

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
		restarts: shared.NewCounter(prometheus.CounterOpts{Name: "usersync_restarts_total", Help: "Times the processor was rebuilt after a failure."}),
	}
	records := shared.NewCounterVec(prometheus.CounterOpts{Name: "usersync_records_total", Help: "Records finished, by outcome."}, []string{"outcome"})
	for outcome := sinks.Pending + 1; outcome < sinks.Outcomes; outcome++ {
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

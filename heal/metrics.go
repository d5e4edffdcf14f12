package heal

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics export the latest run's reports.
type Metrics struct {
	drift       *prometheus.GaugeVec
	repaired    *prometheus.CounterVec
	lastSuccess prometheus.Gauge
}

// NewMetrics registers every series of the checks' projections, at zero.
func NewMetrics(registry prometheus.Registerer, checks []Check) *Metrics {
	labels, auto := []string{"projection", "kind"}, promauto.With(registry)
	m := &Metrics{
		drift: auto.NewGaugeVec(prometheus.GaugeOpts{
			Name: "usersync_drift", Help: "Documents and cards that the latest verify left differing from the source.",
		}, labels),
		repaired: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "usersync_drift_repaired_total", Help: "Drift that verify has repaired.",
		}, labels),
		lastSuccess: auto.NewGauge(prometheus.GaugeOpts{
			Name: "usersync_verify_last_success_timestamp_seconds", Help: "When verify last reached a verdict, with or without drift; 0 before the first.",
		}),
	}
	for _, check := range checks {
		m.Record([]*Report{check.Projection.newReport()}, false)
	}
	return m
}

// Record exports a run that has ended. One without a verdict does not count as a success.
func (m *Metrics) Record(reports []*Report, conclusive bool) {
	for _, r := range reports {
		// What could not be judged must not silence an alert that an earlier run has raised.
		if r.Unconfirmed > 0 && !conclusive {
			continue
		}
		for _, kind := range r.kinds {
			m.drift.WithLabelValues(r.Projection, string(kind)).Set(float64(r.Left[kind]))
			m.repaired.WithLabelValues(r.Projection, string(kind)).Add(float64(max(0, r.Found[kind]-r.Left[kind])))
		}
	}
	if conclusive {
		m.lastSuccess.SetToCurrentTime()
	}
}

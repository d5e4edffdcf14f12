package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/usersync/usersync/search"
)

type metrics struct {
	requests *prometheus.CounterVec
	duration prometheus.Histogram
	stale    prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) metrics {
	with := promauto.With(registerer)
	m := metrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "usersync_api_requests_total", Help: "Search requests answered, by HTTP status.",
		}, []string{"code"}),
		duration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "usersync_api_search_duration_seconds", Help: "Time taken by successful searches.",
			Buckets: []float64{.002, .005, .01, .02, .03, .05, .1, .25, .5, 1, 5},
		}),
		stale: with.NewCounter(prometheus.CounterOpts{
			Name: "usersync_api_stale_hits_total", Help: "Results whose document was behind the identity database.",
		}),
	}
	m.requests.WithLabelValues(strconv.Itoa(http.StatusOK))
	m.requests.WithLabelValues(strconv.Itoa(http.StatusUnauthorized))
	for _, status := range statusOf {
		m.requests.WithLabelValues(strconv.Itoa(status))
	}
	return m
}

func (m metrics) observe(status int, took time.Duration, page search.Page) {
	m.requests.WithLabelValues(strconv.Itoa(status)).Inc()
	if status == http.StatusOK {
		m.duration.Observe(took.Seconds())
	}
	for _, item := range page.Items {
		if item.Stale {
			m.stale.Inc()
		}
	}
}

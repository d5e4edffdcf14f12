package heal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/topology"
)

// Status is what healing knows of a projection. It holds no personal data.
type Status struct {
	// ProvedAt is the start of the last pass that left every user right, on any replica, or null.
	ProvedAt *time.Time `json:"provedAt"`
	// Witness is what the pass compares with: "source", "stream", or "none" while it is turned off.
	Witness string `json:"witness"`
	// Pass is set while one runs.
	Pass *PassStatus `json:"pass,omitempty"`
	// Mended counts users since this replica's start.
	Mended map[Cause]int64 `json:"mended"`
	// Problems need an operator.
	Problems []string `json:"-"`
}

// PassStatus counts users.
type PassStatus struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Status calls no service.
func (h *Healer) Status() Status {
	status := Status{Witness: "source"}
	var partitions []topology.PartitionState
	if group := h.Runner.Status().Group; group != nil {
		partitions = group.Partitions
	}
	switch {
	case h.Interval == 0:
		status.Witness, partitions = "none", nil
	case h.Source == nil:
		status.Witness = "stream"
	default:
		partitions = partitions[:min(1, len(partitions))]
	}
	var proved time.Time
	for i, partition := range partitions {
		p := progressIn(partition.Note)
		if i == 0 || p.Proved.Before(proved) {
			proved = p.Proved
		}
		if p.Running {
			so := cmp.Or(status.Pass, new(PassStatus))
			status.Pass = &PassStatus{so.Done + p.Done, so.Total + p.Total}
		}
		if p.Problem != "" && !slices.Contains(status.Problems, p.Problem) {
			status.Problems = append(status.Problems, p.Problem)
		}
	}
	if !proved.IsZero() {
		status.ProvedAt = &proved
	}
	// However short the interval, a pass takes a while on a large source.
	if limit := max(3*h.Interval, 10*time.Minute); len(partitions) > 0 && status.Problems == nil && time.Since(proved) > limit && time.Since(h.started) > limit {
		status.Problems = []string{fmt.Sprintf("no background pass has ended for %v; it gives way to live events, so see the lag in `usersync status`", limit)}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	status.Mended = maps.Clone(h.mended)
	if h.refusedAt.After(proved) && time.Since(h.refusedAt) < time.Hour && status.Problems == nil {
		status.Problems = []string{h.refusal}
	}
	return status
}

func refusalText(reason string) string {
	return "healing removes nothing and lowers no version, since " + reason + "; " + ForceRemedy
}

func (h *Healer) refuse(reason string) {
	h.Log.Error("the projection may not be right", "error", refusalText(reason))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusal, h.refusedAt = refusalText(reason), time.Now()
}

func (h *Healer) registerMetrics() {
	var (
		proved = prometheus.NewDesc("usersync_proved_timestamp_seconds", "The start of the last background pass that left every user right; 0 before the first.", nil, nil)
		alarm  = prometheus.NewDesc("usersync_healing_alarm", "1 while healing has left something wrong, refuses to follow the source, or is overdue.", nil, nil)
		mended = prometheus.NewDesc("usersync_mended_total", "Users whom this replica has mended, by who named them.", []string{"cause"}, nil)
	)
	telemetry.Labelled(h.Registry, h.Runner.Rules.Name).MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		status, at := h.Status(), int64(0)
		if status.ProvedAt != nil {
			at = status.ProvedAt.Unix()
		}
		out <- prometheus.MustNewConstMetric(proved, prometheus.GaugeValue, float64(at))
		out <- prometheus.MustNewConstMetric(alarm, prometheus.GaugeValue, float64(min(1, len(status.Problems))))
		for _, cause := range Causes {
			out <- prometheus.MustNewConstMetric(mended, prometheus.CounterValue, float64(status.Mended[cause]), string(cause))
		}
	}))
}

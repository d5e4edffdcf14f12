package admin

import (
	"net/http"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/topology"
	"github.com/usersync/usersync/topology/pipeline"
)

type healthReport struct {
	// Status is "ok" or "degraded".
	Status     string                     `json:"status"`
	Ready      bool                       `json:"ready"`
	Processors map[string]processorHealth `json:"processors"`
}

type processorHealth struct {
	State    topology.State    `json:"state"`
	Problems []string          `json:"problems"`
	Healing  heal.Status       `json:"healing"`
	Waiters  []pipeline.Waiter `json:"waiters,omitempty"`
}

// health answers both probes with one body. Liveness is always 200, since a restart mends no outage.
func (c *Config) health(readiness bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		report := healthReport{Status: "ok", Ready: true, Processors: map[string]processorHealth{}}
		for _, runner := range c.Projections {
			status, healing := runner.status()
			report.Processors[status.Processor] = processorHealth{status.State, status.Problems, healing, status.Waiters}
			report.Ready = report.Ready && status.State == topology.Running
			if len(status.Problems) > 0 {
				report.Status = "degraded"
			}
		}
		code := http.StatusOK
		if readiness && !report.Ready {
			code = http.StatusServiceUnavailable
		}
		writeJSON(w, code, report)
	}
}

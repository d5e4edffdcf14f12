// Package admin serves a replica's health, its metrics and the pages for operators. None shows personal data.
package admin

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/internal/explain"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/topology"
)

// Config is what the pages show.
type Config struct {
	Version string
	// Replica is this process's name among the group's members.
	Replica   string
	Token     Token
	Registry  prometheus.Gatherer
	Log       *slog.Logger
	Explainer explain.Explainer

	Projections []Running
}

// Running is a projection that this replica runs. Summarize is its processors.Projection's.
type Running struct {
	*topology.Runner
	Healer    *heal.Healer
	Summarize func(context.Context) (processors.Summary, error)
}

// status is the runner's, with healing's problems among its own.
func (r Running) status() (topology.Status, heal.Status) {
	status, healing := r.Status(), r.Healer.Status()
	status.Problems = append(status.Problems, healing.Problems...)
	return status, healing
}

// New returns the handler of the admin address.
func New(c Config) http.Handler {
	pages := http.NewServeMux()
	mountPage(pages, newSite(c))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", c.health(false))
	mux.HandleFunc("GET /readyz", c.health(true))
	mux.Handle("GET /metrics", promhttp.HandlerFor(c.Registry, promhttp.HandlerOpts{}))
	mux.Handle("/", c.Token.guard(pages))
	return mux
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client has gone
}

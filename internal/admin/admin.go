// Package admin serves a replica's health, its metrics and the pages for operators. None shows personal data.
package admin

import (
	"encoding/json"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/topology"
)

// Config is what the pages show.
type Config struct {
	Version string
	// Replica is this process's name among the group's members.
	Replica  string
	Token    Token
	Registry prometheus.Gatherer
	Log      *slog.Logger
	Rules    *events.Rules

	Runners []*topology.Runner
	// Each sink is nil where its processor does not run.
	Cards *crm.Sink
	Index *elastic.Sink
}

// New returns the handler of the admin address.
func New(c Config) http.Handler {
	pages := http.NewServeMux()
	mountPage(pages, newSite(c))
	mountGoka(pages, c.Runners)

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

// Package httpapi serves the people search over HTTP, as openapi.yaml describes.
package httpapi

import (
	"cmp"
	"context"
	_ "embed" // for the OpenAPI file
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/cors"
	"golang.org/x/sync/semaphore"

	"github.com/usersync/usersync/search"
)

//go:embed openapi.yaml
var openAPI []byte

// Searcher is the search layer: a *search.Searcher.
type Searcher interface {
	Search(ctx context.Context, scope search.Scope, req search.Request) (search.Page, error)
}

// Config configures the API. Exactly one of JWKSURL and JWTSecret must be set.
type Config struct {
	JWKSURL   string // keys for RS256 and ES256 tokens
	JWTSecret string // the key for HS256 tokens, at least MinSecretLength bytes
	Issuer    string // checked unless empty
	Audience  string // checked unless empty

	Leeway time.Duration // how far the issuer's clock may be off

	// The names of the claims; those of Claims if empty.
	PermissionsClaim, ScopeClaim, CompanyClaim string

	Origins []string // whose pages may call the API; none by default

	Concurrency int                   // searches at once; DefaultConcurrency if zero
	Timeout     time.Duration         // for one search; 5 s if zero
	Logger      *slog.Logger          // slog.Default() if nil
	Registerer  prometheus.Registerer // metrics are not exported if nil
}

// DefaultConcurrency keeps a small engine busy, and the costliest searches well within their timeout.
const DefaultConcurrency = 8

// longestTurn is how long a search may wait for its turn.
const longestTurn = 500 * time.Millisecond

type api struct {
	searcher Searcher
	verifier *verifier
	metrics  metrics
	timeout  time.Duration
	logger   *slog.Logger
	turns    *semaphore.Weighted
}

// New returns the API's handler. With a JWKS URL it reads the keys once before
// it returns, and refreshes them in the background until ctx ends.
func New(ctx context.Context, searcher Searcher, cfg Config) (http.Handler, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	verifier, err := newVerifier(ctx, cfg)
	if err != nil {
		return nil, err
	}
	a := &api{searcher, verifier, newMetrics(cfg.Registerer), cmp.Or(cfg.Timeout, 5*time.Second), cfg.Logger, semaphore.NewWeighted(int64(cmp.Or(cfg.Concurrency, DefaultConcurrency)))}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/companies/{companyId}/users", a.serveUsers)
	mux.HandleFunc("GET /v1/users", a.serveUsers)
	mux.HandleFunc("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI) // a failed write means that the caller has gone
	})
	if len(cfg.Origins) == 0 { // to the library that means every origin
		return mux, nil
	}
	return cors.New(cors.Options{
		AllowedOrigins: cfg.Origins, AllowedMethods: []string{http.MethodGet}, MaxAge: 600, ExposedHeaders: []string{"Retry-After"},
		AllowedHeaders: []string{"Authorization", "Content-Type", "X-Requested-With", "Traceparent", "Tracestate"},
	}).Handler(mux), nil
}

// serveUsers logs failures of the service only, and never the URL, which holds the term.
func (a *api) serveUsers(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	page, err := a.findUsers(r)
	if err == nil {
		a.metrics.observe(http.StatusOK, time.Since(start), page)
		writeJSON(w, http.StatusOK, page)
		return
	}
	p := asProblem(err)
	// As-you-type callers abandon requests all the time. That is no outage.
	if r.Context().Err() == nil {
		a.metrics.observe(p.status, time.Since(start), page)
		if p.status >= http.StatusInternalServerError {
			a.logger.WarnContext(r.Context(), "search failed", "code", p.Code, "cause", p.Message)
		}
	}
	switch p.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, p.status, map[string]*problem{"error": p})
}

func (a *api) findUsers(r *http.Request) (search.Page, error) {
	scope, err := a.authorize(r)
	if err != nil {
		return search.Page{}, err
	}
	req, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return search.Page{}, err
	}
	queued, leave := context.WithTimeout(r.Context(), longestTurn)
	defer leave()
	if a.turns.Acquire(queued, 1) != nil {
		return search.Page{}, &problem{http.StatusTooManyRequests, search.CodeOverloaded, "too many searches are under way; try again"}
	}
	defer a.turns.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), a.timeout)
	defer cancel()
	return a.searcher.Search(ctx, scope, req)
}

func (a *api) authorize(r *http.Request) (search.Scope, error) {
	actor, err := a.verifier.actor(r)
	if err != nil {
		return search.Scope{}, err
	}
	if r.PathValue("companyId") == "" {
		return actor.AuthorizeEverywhere()
	}
	company, err := uuid.Parse(r.PathValue("companyId"))
	if err != nil {
		return search.Scope{}, &problem{http.StatusBadRequest, search.CodeInvalidCompany, "companyId must be a UUID"}
	}
	return actor.Authorize(company)
}

// problem is an answer other than 200.
type problem struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (p *problem) Error() string { return p.Message }

var statusOf = map[search.Kind]int{
	search.Invalid:     http.StatusBadRequest,
	search.Forbidden:   http.StatusForbidden,
	search.Overloaded:  http.StatusTooManyRequests,
	search.Unavailable: http.StatusServiceUnavailable,
}

// asProblem shows only the errors that are known to quote nothing.
func asProblem(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if e, ok := errors.AsType[*search.Error](err); ok {
		return &problem{statusOf[e.Kind], e.Code, e.Message}
	}
	return &problem{http.StatusServiceUnavailable, search.CodeEngineUnavailable, "the search failed"}
}

func writeJSON[T search.Page | map[string]*problem](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a failed write means that the caller has gone
}

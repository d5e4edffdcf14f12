package httpapi_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
	"uuid"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/golang-jwt/jwt/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	secret       = "a secret for tests, of enough bytes"
	usersPath    = "/v1/companies/{companyId}/users"
	everyonePath = "/v1/users"
)

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromFile("openapi.yaml")
})

// server is the API on a loopback port.
type server struct {
	*httptest.Server
	log      *lockedBuffer
	registry *prometheus.Registry
}

func serve(t *testing.T, searcher httpapi.Searcher, cfg httpapi.Config) server {
	t.Helper()
	s := server{log: &lockedBuffer{}, registry: prometheus.NewRegistry()}
	if cfg.JWKSURL == "" {
		cfg.JWTSecret = secret
	}
	cfg.Logger = slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	cfg.Registerer = s.registry
	handler, err := httpapi.New(t.Context(), searcher, cfg)
	require.NoError(t, err)
	s.Server = httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s
}

type answer struct {
	search.Page
	Error  struct{ Code, Message string }
	status int
	header http.Header
	body   string
}

// get calls the API and holds every answer to the OpenAPI file. With no company it asks about all of them.
func (s server) get(t *testing.T, token, company, query string) answer {
	t.Helper()
	path := usersPath
	if company == "" {
		path = everyonePath
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+strings.Replace(path, "{companyId}", company, 1)+"?"+query, nil)
	require.NoError(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := s.Client().Do(request)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())

	spec, err := loadSpec()
	require.NoError(t, err)
	require.NoError(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: request, Route: &routers.Route{Spec: spec, Operation: spec.Paths.Value(path).Get},
		},
		Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}))
	a := answer{status: response.StatusCode, header: response.Header, body: string(body)}
	require.NoError(t, json.Unmarshal(body, &a))
	return a
}

func term(text string) string { return "searchTerm=" + url.QueryEscape(text) }

// member returns the claims of someone who may view the company's users.
func member(company uuid.UUID) jwt.MapClaims {
	return jwt.MapClaims{
		"exp": time.Now().Add(time.Hour).Unix(), "access_scope": "Organization",
		"company_id": company.String(), "permissions": []string{"identity.users.view"},
	}
}

func sign(t *testing.T, claims jwt.MapClaims) string {
	t.Helper()
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
	require.NoError(t, err)
	return token
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

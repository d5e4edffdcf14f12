package admin

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
)

// statusOf calls the handler directly: the addresses in these tests are only strings.
func statusOf(token Token, path string, prepare func(*http.Request)) int {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Host = "127.0.0.1:9090"
	prepare(request)
	New(Config{Token: token, Registry: prometheus.NewRegistry()}).ServeHTTP(response, request)
	return response.Code
}

func anonymous(*http.Request) {}

func bearer(token string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
}

func password(token string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth("anyone", token) }
}

func TestWithNoTokenPagesAreOpenOnlyOnLoopback(t *testing.T) {
	for addr, want := range map[string]int{
		"127.0.0.1:9090": http.StatusOK, "[::1]:9090": http.StatusOK, "localhost:9090": http.StatusOK,
		":9090": http.StatusForbidden, "0.0.0.0:9090": http.StatusForbidden, "[::]:9090": http.StatusForbidden,
		"192.0.2.1:9090": http.StatusForbidden, "localhost.example:9090": http.StatusForbidden,
	} {
		for _, prepare := range []func(*http.Request){anonymous, bearer(""), password("")} {
			assert.Equal(t, want, statusOf(TokenFor(addr, ""), "/", prepare), addr)
		}
	}
}

func TestOpenPagesRefuseAHostNameThatIsNotLoopback(t *testing.T) {
	assert.Equal(t, http.StatusForbidden, statusOf(TokenFor("127.0.0.1:9090", ""), "/", func(r *http.Request) { r.Host = "other.example:9090" }))
}

func TestATokenGuardsEveryPageOnAnyAddress(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:9090", ":9090"} {
		token := TokenFor(addr, "secret")
		for _, path := range []string{"/", "/page/main.js", "/api/overview", "/api/user?id=5b1f0c9e-2d44-4c7a-8e21-9f6a7b3c4d50", "/monitor/", "/query/"} {
			for _, wrong := range []func(*http.Request){anonymous, bearer(""), bearer("secre"), password("secrets")} {
				assert.Equal(t, http.StatusUnauthorized, statusOf(token, path, wrong), path)
			}
			assert.Equal(t, http.StatusOK, statusOf(token, path, bearer("secret")), path)
			assert.Equal(t, http.StatusOK, statusOf(token, path, password("secret")), path)
		}
	}
}

func TestProbesAndMetricsNeedNoToken(t *testing.T) {
	for _, token := range []Token{{}, TokenFor(":9090", ""), TokenFor(":9090", "secret")} {
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			assert.Equal(t, http.StatusOK, statusOf(token, path, anonymous), path)
		}
	}
}

func TestMonitorAnswersNotFoundForAProcessorThatIsNotRunning(t *testing.T) {
	for _, path := range []string{"/monitor/processor/0", "/monitor/data/processor/0", "/monitor/view/0", "/monitor/data/view/0"} {
		assert.Equal(t, http.StatusNotFound, statusOf(TokenFor("127.0.0.1:9090", ""), path, anonymous), path)
	}
}

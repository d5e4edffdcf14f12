package secured

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

const (
	enginePassword = "engine:" + secret
	engineKey      = "key" + secret + "=="
)

// gate is a TLS proxy before the search engine. It wants a password or an API key, and quotes any other.
type gate struct {
	url, caFile string
	// fault may answer in the engine's place, and reports whether it did.
	fault atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func startGate(t *testing.T) *gate {
	t.Helper()
	target, err := url.Parse(testenv.SearchURL(t))
	require.NoError(t, err)
	quiet := log.New(io.Discard, "", 0)
	engine := &httputil.ReverseProxy{ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization")
	}}
	g := new(gate)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		given := r.Header.Get("Authorization")
		scheme, key, _ := strings.Cut(given, " ")
		admitted := user == "usersync" && password == enginePassword || strings.EqualFold(scheme, "ApiKey") && key == engineKey
		if !admitted {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":{"type":"security_exception","reason":%q}}`, given+" "+password)
		} else if fault := g.fault.Load(); fault == nil || !(*fault)(w, r) {
			engine.ServeHTTP(w, r)
		}
	}))
	ca := newCA(t)
	own := ca.server(t)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{own.parsed.Raw}, PrivateKey: own.key}}}
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	g.url, g.caFile = server.URL, fileOf(t, ca.certPEM)
	return g
}

// with returns the settings that reach the gate, and more.
func (g *gate) with(more rig.Env) rig.Env {
	return merged(rig.Env{"ES_URLS": g.url, "ES_CA_FILE": g.caFile}, more)
}

func (g *gate) urlWith(password string) string {
	return strings.Replace(g.url, "://", "://"+url.UserPassword("usersync", password).String()+"@", 1)
}

func TestEventsReachAnEngineBehindTLSAndCredentials(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	for name, env := range map[string]rig.Env{
		"basic authentication": {"ES_USERNAME": "usersync", "ES_PASSWORD_FILE": fileOf(t, enginePassword+"\r\n")},
		"password in the URL":  {"ES_URLS": g.urlWith(enginePassword)},
		"API key":              {"ES_API_KEY_FILE": fileOf(t, "\uFEFF"+engineKey+"\n")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Bare(t, rig.SearchOnly)
			r.Env = merged(r.Env, g.with(env))
			r.MustRun("migrate", "--reference-schema")
			r.MustRun("doctor")
			replica := r.Start(rig.Env{"LOG_LEVEL": "debug"})
			user := rig.NewUser(rig.NewID())
			r.Publish(user)
			r.Settle(r.SearchGroup)
			r.RequireDoc(user)
			assert.Contains(t, r.MustRun("search", "--company", user.Company, user.Last), user.ID)
			assertHidden(t, "the log", replica.Logs(), secret)
		})
	}
}

func TestDoctorExplainsAnEngineThatRefuses(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	r := rig.New(t, rig.SearchOnly)
	for _, c := range []struct {
		env           rig.Env
		cause, remedy string
	}{
		{nil, "401", "USERSYNC_ES_PASSWORD"},
		{rig.Env{"ES_USERNAME": "usersync", "ES_PASSWORD": "wrong-" + secret}, "401", "USERSYNC_ES_PASSWORD"},
		{rig.Env{"ES_API_KEY": base64.StdEncoding.EncodeToString([]byte("id:" + secret))}, "401", "USERSYNC_ES_API_KEY"},
		{rig.Env{"ES_URLS": g.urlWith(enginePassword), "ES_CA_FILE": fileOf(t, newCA(t).certPEM)}, "unknown authority", "USERSYNC_ES_CA_FILE"},
		{rig.Env{"ES_API_KEY": engineKey, "ES_CA_FILE": ""}, "failed to verify certificate", "USERSYNC_ES_CA_FILE"},
	} {
		text := diagnosis(r, g.with(c.env))
		assert.Contains(t, text, c.cause)
		assert.Contains(t, text, c.remedy)
		assertHidden(t, "doctor", text, secret)
	}

	g.fault.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusForbidden)
		}
		return r.Method != http.MethodGet
	}))
	assert.Contains(t, diagnosis(r, g.with(rig.Env{"ES_API_KEY": engineKey})), "docs/security.md", "a key that may only read")
}

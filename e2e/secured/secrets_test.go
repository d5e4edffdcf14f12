package secured

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/tools/stack"
)

const (
	// secret is part of every password, key and token in these tests.
	secret     = "Qv7xHunter2Zk"
	jwtSecret  = "a-key-of-at-least-32-bytes-" + secret
	adminToken = "admin-" + secret
)

// commands is every command that reaches a service and ends by itself.
var commands = [][]string{
	{"migrate"}, {"doctor"}, {"status"}, {"search", "--company", rig.NewID(), "юля"}, {"verify"}, {"rebuild"},
	{"replay", "--processor", "crm"}, {"dlq", "list"}, {"dlq", "redrive"}, {"conflicts", "list"},
}

func freeAddr(t *testing.T) string {
	t.Helper()
	addr, err := stack.FreeAddr()
	require.NoError(t, err)
	return addr
}

func searchToken(t testing.TB, key string) string {
	t.Helper()
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"exp": time.Now().Add(time.Hour).Unix(), "access_scope": "Platform", "permissions": []string{"identity.users.view", "identity.users.manage"},
	}).SignedString([]byte(key))
	require.NoError(t, err)
	return token
}

func TestRefusedSecretsAreNeverShown(t *testing.T) {
	t.Parallel()
	d, r := startDatabase(t)
	r.MustRun("migrate", "--reference-schema")
	g := startGate(t)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "usersync", "another"))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	host, port, _ := net.SplitHostPort(d.Addr())
	sinks := g.with(rig.Env{
		"ES_URLS": g.urlWith("wrong-" + secret), "CRM_DSN": d.dsn("usersync", "wrong@"+secret),
		"IDENTITY_DSN":   fmt.Sprintf("host=%s port=%s user=usersync_reader dbname=postgres sslmode=require password='wrong %s'", host, port, secret),
		"API_JWT_SECRET": jwtSecret, "API_ADDR": freeAddr(t), "ADMIN_TOKEN": adminToken, "LOG_LEVEL": "debug",
	})
	everything := merged(sinks, rig.Env{
		"KAFKA_BROKERS": cluster.ListenAddrs()[0], "KAFKA_SASL_MECHANISM": "PLAIN", "KAFKA_USERNAME": "usersync", "KAFKA_PASSWORD": "wrong-" + secret,
		"ES_URLS": g.url, "ES_API_KEY": "wrong-" + secret,
	})

	for _, command := range append(commands, []string{"run"}, []string{"demo"}, nil) {
		assertHidden(t, "help", mustRun(r, everything, append(command, "--help")...), secret)
	}
	for _, command := range commands {
		for _, env := range []rig.Env{everything, sinks} {
			result := r.RunWith(env, command...)
			assertHidden(t, command[0], result.Stdout+result.Stderr, secret)
			if env["KAFKA_PASSWORD"] != "" {
				assert.Contains(t, []int{1, 3}, result.Code, "%v must get as far as a service: %s", command, result.Stderr)
			}
		}
	}

	user := rig.NewUser(rig.NewID())
	r.Publish(user)
	for _, c := range []struct {
		env      rig.Env
		problems []string
	}{{everything, []string{"connect to Kafka"}}, {sinks, []string{"password authentication failed", "401"}}} {
		replica := r.Start(c.env)
		for _, problem := range c.problems {
			replica.AwaitHealth(problem)
		}
		status, body := get(t, "http://"+c.env["API_ADDR"]+"/v1/companies/"+user.Company+"/users", bearer(searchToken(t, jwtSecret)))
		assert.Equal(t, http.StatusServiceUnavailable, status)
		assertHidden(t, "the search API", body, secret)
		for page, body := range adminPages(r, replica, user.ID) {
			assertHidden(t, page, body, secret)
		}
		replica.Terminate()
		assertHidden(t, "the log", replica.Logs(), secret)
	}
}

func TestASecretInTheWrongShapeOrPlaceIsRefusedUnquoted(t *testing.T) {
	t.Parallel()
	r := rig.Bare(t, rig.Env{"ADMIN_ADDR": freeAddr(t), "API_ADDR": freeAddr(t), "STATE_DIR": t.TempDir()})
	// Whichever part of a URL were taken for its host, it would be this one.
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	addr, client := server.Listener.Addr().String(), newCA(t).client(t, "usersync")
	cases := [][2]string{
		{"ES_URLS", "http://" + addr + "/" + secret + "@" + addr},
		{"ES_URLS", "http://" + addr + "#" + secret + "@" + addr},
		{"ES_URLS", "http://" + addr + "?" + secret + "@" + addr},
		{"ES_URLS", "http://elastic:" + secret + "%zz@" + addr},
		{"ES_URLS", "http://elastic:" + secret + "," + secret + "@" + addr},
		{"ES_URLS", "elastic:" + secret + "@" + addr},
		{"KAFKA_BROKERS", "SASL_SSL://usersync:" + secret + "@" + addr},
		{"KAFKA_BROKERS", "usersync:" + secret + "@" + addr},
		{"KAFKA_PASSWORD", secret}, {"ES_PASSWORD", secret}, {"API_JWT_SECRET", secret},
		{"KAFKA_KEY_FILE", client.keyPEM + secret}, {"KAFKA_CA_FILE", fileOf(t, secret)},
		{"ADMIN_TOKEN_FILE", fileOf(t, "\n")}, {"API_JWT_SECRET_FILE", fileOf(t, "")},
	}
	for _, setting := range []string{"KAFKA_PASSWORD", "CRM_DSN", "IDENTITY_DSN", "ES_PASSWORD", "ES_API_KEY", "API_JWT_SECRET", "ADMIN_TOKEN"} {
		cases = append(cases, [2]string{setting + "_FILE", secret})
	}
	for _, dsn := range []string{
		"postgres://app:pa@" + secret + "@" + addr + "/crm", "postgres://app:" + secret + "%zz@" + addr + "/crm",
		"jdbc:postgresql://" + addr + "/crm?user=app&password=" + secret, "Host=" + addr + ";Username=app;Password=" + secret,
	} {
		_, err := postgres.ParseDSN(dsn)
		require.Error(t, err, "the binary would connect to whatever it made of %s", dsn)
		cases = append(cases, [2]string{"CRM_DSN", dsn}, [2]string{"IDENTITY_DSN", dsn})
	}
	for _, c := range cases {
		result := r.RunWith(rig.Env{c[0]: c[1]}, "run")
		assert.Equal(t, 2, result.Code, c)
		assert.Contains(t, result.Stderr, strings.TrimSuffix(c[0], "_PASSWORD"), c)
		assertHidden(t, c[0], result.Stdout+result.Stderr, secret)
	}
}

func TestASecretInAMistypedCommandIsNotEchoed(t *testing.T) {
	t.Parallel()
	r := rig.Bare(t)
	for _, args := range [][]string{
		{"doctor", "--kafka-password", "--" + secret},
		{"doctor", "--es-passwort=" + secret},
		{"doctor", "--es-passwort", secret},
		{"doctor", "--crm-dsn", "user=app", "password=" + secret},
	} {
		result := r.Run(args...)
		assert.Equal(t, 2, result.Code, args)
		assertHidden(t, fmt.Sprint(args), result.Stdout+result.Stderr, secret)
	}
}

func TestAJWKSURLsSecretIsNotLogged(t *testing.T) {
	t.Parallel()
	keys := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(keys.Close)
	r := rig.New(t, rig.SearchOnly)
	for _, addr := range []string{keys.Listener.Addr().String(), freeAddr(t)} {
		replica := r.Start(rig.Env{"LOG_LEVEL": "debug", "API_ADDR": freeAddr(t), "API_JWKS_URL": "http://app:" + secret + "@" + addr + "/keys?token=" + secret})
		r.Await("the failure is logged", func() bool { return strings.Contains(replica.Logs(), "cannot read the signing keys") })
		replica.Kill()
		assertHidden(t, "the log", replica.Logs(), secret)
	}
}

func TestTokensFromFilesGuardThePagesAndTheAPI(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.SearchOnly)
	api := freeAddr(t)
	guarded := r.Start(rig.Env{"ADMIN_TOKEN_FILE": fileOf(t, adminToken+"\n"), "API_JWT_SECRET_FILE": fileOf(t, jwtSecret+"\n"), "API_ADDR": api, "LOG_LEVEL": "debug"})
	open := r.Start()
	r.Await("the API listens", func() bool { return strings.Contains(guarded.Logs(), api) })
	status := func(url string, edits ...func(*http.Request)) int {
		code, _ := get(t, url, edits...)
		return code
	}
	for _, page := range []string{"/", "/api/overview", "/monitor/", "/query/"} {
		url := guarded.AdminURL + page
		assert.Equal(t, http.StatusUnauthorized, status(url), page)
		assert.Equal(t, http.StatusUnauthorized, status(url, bearer("wrong-"+secret)), page)
		assert.Equal(t, http.StatusOK, status(url, bearer(adminToken)), page)
		assert.Equal(t, http.StatusOK, status(url, func(r *http.Request) { r.SetBasicAuth("anyone", adminToken) }), page)
		assert.Equal(t, http.StatusOK, status(open.AdminURL+page), page)
		assert.Equal(t, http.StatusForbidden, status(open.AdminURL+page, func(r *http.Request) { r.Host = "pages.example" }), page)
	}
	assert.Equal(t, http.StatusOK, status(guarded.AdminURL+"/metrics"))

	users := "http://" + api + "/v1/companies/" + rig.NewID() + "/users"
	assert.Equal(t, http.StatusOK, status(users, bearer(searchToken(t, jwtSecret))))
	assert.Equal(t, http.StatusUnauthorized, status(users, bearer(searchToken(t, "another-"+jwtSecret))))
	assertHidden(t, "the log", guarded.Logs(), secret)
}

package secured

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

// issuer is a token server for one client. A token's audience is the scope that was asked for.
type issuer struct {
	*httptest.Server
	issued atomic.Int32
}

func startIssuer(t *testing.T) *issuer {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	s, mux := new(issuer), http.NewServeMux()
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"1","alg":"RS256","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		client, password, _ := r.BasicAuth()
		if password != kafkaPassword || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, password+r.FormValue("client_secret"))
			return
		}
		const lifetime = 12 // the client renews ten seconds early
		token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
			"iss": "tests", "sub": client, "aud": r.FormValue("scope"), "iat": time.Now().Unix(), "exp": time.Now().Unix() + lifetime,
		})
		token.Header["kid"] = "1"
		signed, err := token.SignedString(key)
		assert.NoError(t, err)
		s.issued.Add(1)
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, signed, lifetime)
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (b *broker) oauth(t *testing.T, password, scope string) rig.Env {
	t.Helper()
	return merged(b.sasl(t, "OAUTHBEARER", "oauth", password),
		rig.Env{"KAFKA_OAUTH_TOKEN_URL": b.issuer.URL + "/token", "KAFKA_OAUTH_SCOPES": scope, "KAFKA_OAUTH_EXTENSIONS": "logicalCluster=lkc-1"})
}

func eventsFlowPastTheEndOfAnOAuthToken(t *testing.T, b *broker) {
	r := rig.New(t, rig.CRMOnly, b.superuser())
	allow(r, "oauth", documentedACLs(t, r, "ACLs to run")...)
	replica := r.Start(b.oauth(t, kafkaPassword, "kafka"), rig.Env{"LOG_LEVEL": "debug"})
	requireFlow(r, r.CRMGroup)
	issued := b.issuer.issued.Load()
	time.Sleep(13 * time.Second)
	requireFlow(r, r.CRMGroup)
	assert.Greater(t, b.issuer.issued.Load(), issued)
	assert.NotRegexp(t, secret+`|eyJ`, replica.Logs())
}

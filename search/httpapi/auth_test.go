package httpapi_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
	"uuid"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/search/searchtest"
)

var ours, theirs = uuid.New(), uuid.New()

func twoCompanies(t *testing.T) *searchtest.Fixture {
	t.Helper()
	return searchtest.New(t,
		searchtest.Person(ours, "Щукина Юлия _ +79161234567 yulia@example.com"),
		searchtest.Person(theirs, "Щукина Ольга _ +79167654321"))
}

func signWith[K any](t *testing.T, method jwt.SigningMethod, key K, keyID string, claims jwt.MapClaims) string {
	t.Helper()
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = keyID
	signed, err := token.SignedString(key)
	require.NoError(t, err)
	return signed
}

func TestOnlyAGoodTokenOfTheRightCompanyGetsResults(t *testing.T) {
	s := serve(t, twoCompanies(t).Searcher, httpapi.Config{Issuer: "identity", Audience: "usersync"})
	// claims are good ones with some changes; nil removes a claim.
	claims := func(changes jwt.MapClaims) jwt.MapClaims {
		c := member(ours)
		c["iss"], c["aud"] = "identity", "usersync"
		for name, value := range changes {
			if c[name] = value; value == nil {
				delete(c, name)
			}
		}
		return c
	}
	with := func(changes jwt.MapClaims) string { return sign(t, claims(changes)) }
	for name, c := range map[string]struct {
		token  string
		status int
		code   string
	}{
		"member":                    {with(nil), 200, ""},
		"platform":                  {with(jwt.MapClaims{"access_scope": "Platform", "company_id": nil}), 200, ""},
		"platform, other company":   {with(jwt.MapClaims{"access_scope": "Platform", "company_id": theirs}), 200, ""},
		"no token":                  {"", 401, "missing_token"},
		"not a JWT":                 {"nonsense", 401, "invalid_token"},
		"unsigned":                  {signWith(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", claims(nil)), 401, "invalid_token"},
		"other secret":              {signWith(t, jwt.SigningMethodHS256, []byte(secret+"!"), "", claims(nil)), 401, "invalid_token"},
		"other algorithm":           {signWith(t, jwt.SigningMethodHS512, []byte(secret), "", claims(nil)), 401, "invalid_token"},
		"expired":                   {with(jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()}), 401, "token_expired"},
		"no expiry":                 {with(jwt.MapClaims{"exp": nil}), 401, "invalid_token"},
		"not yet valid":             {with(jwt.MapClaims{"nbf": time.Now().Add(time.Hour).Unix()}), 401, "invalid_token"},
		"other issuer":              {with(jwt.MapClaims{"iss": "else"}), 401, "invalid_token"},
		"no issuer":                 {with(jwt.MapClaims{"iss": nil}), 401, "invalid_token"},
		"other audience":            {with(jwt.MapClaims{"aud": "else"}), 401, "invalid_token"},
		"other company":             {with(jwt.MapClaims{"company_id": theirs}), 403, "other_company"},
		"investor":                  {with(jwt.MapClaims{"company_id": nil, "access_scope": nil}), 403, "no_company"},
		"all-zero company":          {with(jwt.MapClaims{"company_id": uuid.Nil()}), 403, "no_company"},
		"unknown scope":             {with(jwt.MapClaims{"access_scope": "Own"}), 403, "unknown_access_scope"},
		"manage without view":       {with(jwt.MapClaims{"permissions": []string{"identity.users.manage"}}), 403, "missing_permission"},
		"platform without the view": {with(jwt.MapClaims{"access_scope": "Platform", "permissions": nil}), 403, "missing_permission"},
	} {
		t.Run(name, func(t *testing.T) {
			a := s.get(t, c.token, ours.String(), term("Щукина"))
			assert.Equal(t, c.status, a.status)
			assert.Equal(t, c.code, a.Error.Code)
			if c.status == http.StatusOK {
				require.Len(t, a.Items, 1)
				assert.Equal(t, "Юлия", a.Items[0].FirstName)
			} else {
				assert.NotContains(t, a.body, "Щукина")
			}
		})
	}
}

func TestKeySetAcceptsItsOwnKeysOnly(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	stranger, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keySet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"one","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	}))
	defer keySet.Close()
	searcher := twoCompanies(t).Searcher
	s := serve(t, searcher, httpapi.Config{JWKSURL: keySet.URL})

	good := signWith(t, jwt.SigningMethodRS256, key, "one", member(ours))
	assert.Len(t, s.get(t, good, ours.String(), "").Items, 1)
	for name, token := range map[string]string{
		"other key":            signWith(t, jwt.SigningMethodRS256, stranger, "one", member(ours)),
		"unknown key id":       signWith(t, jwt.SigningMethodRS256, stranger, "two", member(ours)),
		"public key as secret": signWith(t, jwt.SigningMethodHS256, x509.MarshalPKCS1PublicKey(&key.PublicKey), "one", member(ours)),
	} {
		assert.Equal(t, http.StatusUnauthorized, s.get(t, token, ours.String(), "").status, name)
	}

	keySet.Close()
	assert.Len(t, s.get(t, good, ours.String(), "").Items, 1, "keys that were read outlive an outage")
	s = serve(t, searcher, httpapi.Config{JWKSURL: keySet.URL + "?key=private"})
	a := s.get(t, good, ours.String(), "")
	assert.Equal(t, http.StatusServiceUnavailable, a.status)
	assert.Equal(t, "signing_keys_unavailable", a.Error.Code)
	assert.NotContains(t, s.log.String(), "private")
}

func TestUnsafeConfigurationIsRefused(t *testing.T) {
	for want, cfg := range map[string]httpapi.Config{
		"either":        {},
		"exactly one":   {JWKSURL: "keys.json", JWTSecret: secret},
		"shorter":       {JWTSecret: "secret"},
		"http or https": {JWKSURL: "keys.json"},
	} {
		_, err := httpapi.New(t.Context(), nil, cfg)
		assert.ErrorContains(t, err, want)
	}
}

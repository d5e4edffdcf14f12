package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/usersync/usersync/search"
)

// The permissions that the API reads from a token.
const (
	PermissionView   = "identity.users.view"
	PermissionManage = "identity.users.manage"
)

// The values of the access_scope claim.
const (
	ScopeOrganization = "Organization"
	ScopePlatform     = "Platform"
)

// Claims is what the API reads from a token, under the default names.
type Claims struct {
	jwt.RegisteredClaims
	Permissions []string `json:"permissions"`
	AccessScope string   `json:"access_scope"`
	CompanyID   string   `json:"company_id,omitempty"`
}

// MinSecretLength is the size of the hash in bytes, which RFC 7518 makes the
// least for an HS256 key.
const MinSecretLength = 32

// verifier turns a request's token into an actor.
type verifier struct {
	parser *jwt.Parser
	key    func(context.Context) jwt.Keyfunc

	permissions, scope, company string // the names of the claims
}

var errNoKeys = errors.New("no signing key is loaded")

func newVerifier(ctx context.Context, cfg Config) (*verifier, error) {
	v := &verifier{permissions: cmp.Or(cfg.PermissionsClaim, "permissions"), scope: cmp.Or(cfg.ScopeClaim, "access_scope"), company: cmp.Or(cfg.CompanyClaim, "company_id")}
	// Each source of keys pins its own algorithms, so that a public key can
	// never be taken for a shared secret.
	var algorithms []string
	switch {
	case (cfg.JWKSURL == "") == (cfg.JWTSecret == ""):
		return nil, errors.New("the search API needs either a JWKS URL or a JWT secret: set exactly one")
	case cfg.JWKSURL != "":
		algorithms = []string{"RS256", "ES256"}
		var err error
		if v.key, err = remoteKeys(ctx, cfg); err != nil {
			return nil, err
		}
	case len(cfg.JWTSecret) < MinSecretLength:
		return nil, fmt.Errorf("the JWT secret is shorter than %d bytes and could be guessed: make one with `openssl rand -hex 32`", MinSecretLength)
	default:
		algorithms = []string{"HS256"}
		v.key = func(context.Context) jwt.Keyfunc {
			return func(*jwt.Token) (any, error) { return []byte(cfg.JWTSecret), nil }
		}
	}
	options := []jwt.ParserOption{jwt.WithValidMethods(algorithms), jwt.WithExpirationRequired(), jwt.WithIssuer(cfg.Issuer), jwt.WithLeeway(cfg.Leeway)}
	if cfg.Audience != "" {
		options = append(options, jwt.WithAudience(cfg.Audience))
	}
	v.parser = jwt.NewParser(options...)
	return v, nil
}

// remoteKeys keeps the key set fresh until ctx ends. A key set that is down at
// the start does not stop the service: requests get 503 until it is read.
func remoteKeys(ctx context.Context, cfg Config) (func(context.Context) jwt.Keyfunc, error) {
	if u, err := url.Parse(cfg.JWKSURL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the JWKS URL must be an http or https address, such as https://id.example.com/.well-known/jwks.json")
	}
	const timeout = 3 * time.Second
	keys, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{cfg.JWKSURL}, keyfunc.Override{
		HTTPTimeout:       timeout,
		RateLimitWaitMax:  timeout,
		RefreshInterval:   5 * time.Minute,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(15*time.Second), 1),
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(ctx context.Context, err error) {
				if failed, ok := errors.AsType[*url.Error](err); ok {
					err = failed.Err // the URL may hold a secret
				}
				cfg.Logger.WarnContext(ctx, "cannot read the signing keys; check the JWKS URL", "error", err)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("set up the JWKS client: %w", err)
	}
	return func(ctx context.Context) jwt.Keyfunc {
		return func(token *jwt.Token) (any, error) {
			key, err := keys.KeyfuncCtx(ctx)(token)
			if _, named := token.Header["kid"]; err != nil || !named {
				if loaded, _ := keys.Storage().KeyReadAll(ctx); len(loaded) == 0 {
					return nil, errNoKeys
				}
			}
			return key, err
		}
	}, nil
}

func (v *verifier) actor(r *http.Request) (search.Actor, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return search.Actor{}, &problem{http.StatusUnauthorized, "missing_token", "send a token in the header Authorization: Bearer"}
	}
	claims := jwt.MapClaims{}
	if _, err := v.parser.ParseWithClaims(strings.TrimSpace(token), claims, v.key(r.Context())); err != nil {
		return search.Actor{}, tokenProblem(err)
	}
	permissions, scopes, companies := strings.Fields(strings.Join(claim(claims, v.permissions), " ")), claim(claims, v.scope), claim(claims, v.company)
	actor := search.Actor{CanView: slices.Contains(permissions, PermissionView), CanManage: slices.Contains(permissions, PermissionManage)}
	if len(companies) == 1 {
		if company, err := uuid.Parse(companies[0]); err == nil {
			actor.Company = company
		}
	}
	is := func(scope string) bool { return len(scopes) == 1 && strings.EqualFold(scopes[0], scope) }
	if actor.Platform = is(ScopePlatform); actor.Company != uuid.Nil() && !actor.Platform && !is(ScopeOrganization) {
		return search.Actor{}, &problem{http.StatusForbidden, "unknown_access_scope", "the token's " + v.scope + " must be Organization or Platform"}
	}
	return actor, nil
}

// claim returns the text or texts under a name. Where no claim has the name itself, its dots lead into objects.
func claim(claims map[string]any, name string) (texts []string) {
	switch value := claims[name].(type) {
	case string:
		return []string{value}
	case []any:
		for _, element := range value {
			if text, ok := element.(string); ok {
				texts = append(texts, text)
			}
		}
	case nil:
		outer, inner, _ := strings.Cut(name, ".")
		if object, ok := claims[outer].(map[string]any); ok {
			return claim(object, inner)
		}
	}
	return texts
}

// tokenProblem names the cause in our own words: the library's can quote the token.
func tokenProblem(err error) *problem {
	code, message := "invalid_token", "the token is not a well-formed JWT with the expected claims"
	switch {
	case errors.Is(err, errNoKeys):
		return &problem{http.StatusServiceUnavailable, "signing_keys_unavailable", "the keys that check tokens could not be read from the JWKS URL"}
	case errors.Is(err, jwt.ErrTokenSignatureInvalid), errors.Is(err, jwt.ErrTokenUnverifiable):
		message = "the token is not signed with an accepted key and algorithm"
	case errors.Is(err, jwt.ErrTokenExpired):
		code, message = "token_expired", "the token has expired; get a new one"
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		message = "the token is not valid yet"
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		message = "the token lacks a required claim: exp, or iss or aud where they are checked"
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		message = "the token is from another issuer"
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		message = "the token is for another audience"
	}
	return &problem{http.StatusUnauthorized, code, message}
}

package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"strings"
)

// Token says who may see the pages. Its zero value lets nobody in.
type Token struct {
	secret string
	// open is set on loopback with no secret.
	open bool
}

// TokenFor returns the guard for pages served on addr. The secret may be empty.
func TokenFor(addr, secret string) Token {
	return Token{secret: secret, open: secret == "" && isLoopback(addr)}
}

func isLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		host = strings.Trim(addr, "[]")
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// guard takes the secret as a bearer token or, from a browser, as the password of any user name.
func (t Token) guard(pages http.Handler) http.Handler {
	want := sha256.Sum256([]byte(t.secret))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, basic := r.BasicAuth()
		if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
			given = token
		}
		got := sha256.Sum256([]byte(given))
		switch {
		// The Host check keeps out a web page whose own name has been pointed at loopback.
		case t.open && isLoopback(r.Host), t.secret != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1:
			pages.ServeHTTP(w, r)
		case t.secret == "":
			http.Error(w, "Off loopback these pages need a token: set USERSYNC_ADMIN_TOKEN.", http.StatusForbidden)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="usersync"`)
			http.Error(w, "Give the admin token, as a bearer token or as the password.", http.StatusUnauthorized)
		}
	})
}

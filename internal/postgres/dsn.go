package postgres

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	parameterName = regexp.MustCompile(`^[\w.]+$`)
	// A host is a name, an address or the directory of a socket.
	hostName      = regexp.MustCompile(`^([\pL\d_.:%-]+|[/@][^=]*)$`)
	passwordField = regexp.MustCompile(`(?i)(password|pwd)\s*=`)
)

// misread reports whether a connection string parsed, but with its password in
// a field that errors, DNS or the server's log would show. An unescaped @ or /
// does that, as do an empty keyword before password=, and the JDBC and .NET forms.
func misread(dsn string, c *pgconn.Config) bool {
	hosts, shown := []string{c.Host}, []string{c.User, c.Database}
	for _, fallback := range c.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	for name, value := range c.RuntimeParams {
		if !parameterName.MatchString(name) {
			return true
		}
		shown = append(shown, name+"="+value)
	}
	return hasStrayAt(dsn) || slices.ContainsFunc(shown, passwordField.MatchString) ||
		slices.ContainsFunc(hosts, func(host string) bool { return !hostName.MatchString(host) })
}

// hasStrayAt looks in a URL for an @ other than the one that ends the
// credentials. A URL that has none before its host may have some in its query.
func hasStrayAt(dsn string) bool {
	scheme, rest, _ := strings.Cut(dsn, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return false
	}
	if end := strings.IndexAny(rest, "@/"); end >= 0 && rest[end] == '@' {
		return strings.Contains(rest[end+1:], "@")
	}
	path, _, _ := strings.Cut(rest, "?")
	return strings.Contains(path, "@")
}

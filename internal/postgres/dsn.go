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
// does that, as does an empty keyword before password=.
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

// npgsqlForm matches a first keyword that libpq does not have, or one of Npgsql's after the first value's semicolon.
var npgsqlForm = regexp.MustCompile(`^\s*(Host|Port|Password|(?i:server|username|user id|database|data source))\s*=|` +
	`^\s*\w[\w ]*=[^=]*;\s*(?i:(host|server|port|database|username|user id|user|uid|password|pwd|ssl ?mode|pooling)\s*=|$)`)

// foreignForm names the driver whose connection string this is, or returns "".
func foreignForm(dsn string) string {
	switch {
	case strings.HasPrefix(strings.ToLower(strings.TrimSpace(dsn)), "jdbc:"):
		return "a JDBC URL"
	case npgsqlForm.MatchString(dsn):
		return "Npgsql's .NET form, Host=…;Username=…"
	}
	return ""
}

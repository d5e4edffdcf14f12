// Package secured tests usersync on services that demand TLS, credentials and
// privileges, and looks for secrets and personal data in all that it shows.
package secured

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func merged(envs ...rig.Env) rig.Env {
	all := rig.Env{}
	for _, env := range envs {
		maps.Copy(all, env)
	}
	return all
}

// fileOf returns the path of a new file with the text.
func fileOf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// documented returns a section of docs/security.md, so that what is tested is what users read.
func documented(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/security.md")
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "# "+heading+"\n")
	require.True(t, found, "no section %q", heading)
	section, _, _ = strings.Cut(section, "\n#")
	return section
}

func mustRun(r *rig.Rig, env rig.Env, args ...string) string {
	r.T.Helper()
	result := r.RunWith(env, args...)
	require.Zero(r.T, result.Code, "usersync %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// diagnosis requires that doctor fails, and returns its causes and remedies.
func diagnosis(r *rig.Rig, env rig.Env) string {
	r.T.Helper()
	result := r.RunWith(env, "doctor", "--json")
	require.Equal(r.T, 1, result.Code, "%s%s", result.Stdout, result.Stderr)
	var report struct {
		Checks []struct{ Error, Remedy string }
	}
	require.NoError(r.T, json.Unmarshal([]byte(result.Stdout), &report))
	text := result.Stderr
	for _, check := range report.Checks {
		if check.Error != "" {
			text += check.Error + "; " + check.Remedy + "\n"
		}
	}
	return text
}

// requireFlow sends a new user's event and requires it on a card. It returns both.
func requireFlow(r *rig.Rig, groups ...string) (rig.User, string) {
	r.T.Helper()
	user := rig.NewUser(rig.NewID())
	card := r.AddCard(rig.NewID(), user.ID, rig.NewPhone())
	r.Publish(user)
	r.Settle(groups...)
	r.RequireCard(card, user)
	return user, card
}

// get returns the status and body of a page. The edits may add headers.
func get(t testing.TB, url string, edits ...func(*http.Request)) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	for _, edit := range edits {
		edit(request)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func bearer(token string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
}

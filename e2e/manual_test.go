package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestTheManualListsExactlyTheSettingsThatExist(t *testing.T) {
	t.Parallel()
	r := &rig.Rig{T: t, Env: rig.Env{}}
	variable := regexp.MustCompile(`USERSYNC_[A-Z_]+`)
	var existing []string
	for _, command := range []string{"run", "migrate", "verify", "rebuild"} {
		existing = append(existing, variable.FindAllString(r.MustRun(command, "--help"), -1)...)
	}
	documented := variable.FindAllString(read(t, "../docs/settings.md"), -1)
	for _, name := range existing {
		assert.True(t, slices.Contains(documented, name) || slices.Contains(documented, strings.TrimSuffix(name, "_FILE")), "%s is not documented", name)
	}
	assert.Subset(t, existing, documented)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../README.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(read(t, page), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
	}
}

func TestTheManualsEventIsApplied(t *testing.T) {
	r, _ := running(t)
	u := rig.User{
		ID: "7a3e5c10-91b4-4f6d-8c2a-0d5e6f708192", Version: 7, First: "Анна", Last: "Белова", Phone: "+79265550123",
		Status: "Active", Company: "1b2c3d4e-0000-4000-8000-00000000000a",
	}
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	r.Produce(withValue([]byte(regexp.MustCompile("(?s)```json(.*?)```").FindStringSubmatch(read(t, "../docs/events.md"))[1]))(u))
	r.Settle()
	r.RequireCard(card, u)
	r.RequireDoc(u)
}

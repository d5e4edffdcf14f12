package observe

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/usersync/usersync/tools/stack"
)

const (
	root          = "../../"
	alertsFile    = root + "deploy/prometheus/alerts.yml"
	alertTestFile = root + "deploy/prometheus/alerts_test.yml"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// tool returns a command for a program of a conda-forge package.
func tool(t *testing.T, pkg, program string, args ...string) *exec.Cmd {
	t.Helper()
	prefix, err := stack.Install(t.Context(), pkg)
	require.NoError(t, err)
	return exec.Command(filepath.Join(prefix, "bin", program), args...)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	return string(printed)
}

type rule struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func rules(t *testing.T) []rule {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, alertsFile)), &file))
	require.Len(t, file.Groups, 1)
	return file.Groups[0].Rules
}

func TestEveryAlertHasARemedyATestAndALineInTheManual(t *testing.T) {
	tests, manual := readFile(t, alertTestFile), readFile(t, root+"docs/monitoring.md")
	for _, r := range rules(t) {
		if r.Alert == "" {
			continue
		}
		assert.NotEmpty(t, r.Annotations["summary"], r.Alert)
		assert.NotEmpty(t, r.Annotations["remedy"], r.Alert)
		assert.Contains(t, []string{"warning", "critical"}, r.Labels["severity"], r.Alert)
		assert.Contains(t, tests, `"`+r.Alert+`"`)
		assert.Contains(t, manual, "`"+r.Alert+"`")
	}
}

//go:build ostools

package observe

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAlertsFireAndClearAsTheirPromtoolTestsSay(t *testing.T) {
	t.Parallel()
	promtool, err := exec.LookPath("promtool") // conda-forge's prometheus comes without it
	require.NoError(t, err, "install promtool: it is in Prometheus's release archive, and in Debian's package prometheus")
	output(t, exec.Command(promtool, "check", "rules", "--lint-fatal", alertsFile))
	output(t, exec.Command(promtool, "test", "rules", alertTestFile))
}

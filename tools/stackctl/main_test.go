package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/tools/testenv"
)

const asToolVar = "USERSYNC_STACK_TEST_AS_TOOL"

// TestMain lets the test binary stand in for the tool, which starts itself.
func TestMain(m *testing.M) {
	if os.Getenv(asToolVar) != "" {
		main()
		return
	}
	m.Run()
}

func tool(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), asToolVar+"=1", "KAFKA=", "SEARCH=")
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestExecStartsOnlyWhatIsMissingAndPassesTheExitCodeOn(t *testing.T) {
	cmd := tool("exec", "--", "sh", "-c", "echo $"+testenv.PostgresVar+" $"+testenv.SearchVar+" $"+testenv.KafkaVar+"; exit 7")
	cmd.Env = append(cmd.Env, testenv.PostgresVar+"=own-database", testenv.SearchVar+"=own-engine", testenv.KafkaVar+"=")
	out, _ := cmd.Output()

	assert.Equal(t, 7, cmd.ProcessState.ExitCode())
	assert.Regexp(t, `^own-database own-engine 127\.0\.0\.1:\d+\n$`, string(out))
}

func TestUpServesUntilDown(t *testing.T) {
	dir := t.TempDir()
	t.Cleanup(func() { output(t, tool("down", "--dir", dir)) })
	output(t, tool("up", "--dir", dir))
	assert.Contains(t, output(t, tool("up", "--dir", dir)), "Already running")

	const script = `. "$1"; echo $USERSYNC_KAFKA_BROKERS ${USERSYNC_ES_URLS#http://} $USERSYNC_CRM_DSN $USERSYNC_IDENTITY_DSN`
	settings := strings.Fields(output(t, exec.Command("sh", "-c", script, "sh", filepath.Join(dir, "env"))))
	require.Len(t, settings, 4)
	answering := func() (count int) {
		for _, addr := range settings[:2] {
			if conn, err := net.Dial("tcp", addr); err == nil && conn.Close() == nil {
				count++
			}
		}
		for _, dsn := range settings[2:] {
			if conn, err := pgx.Connect(t.Context(), dsn); err == nil && conn.Close(t.Context()) == nil {
				count++
			}
		}
		return count
	}
	assert.Equal(t, 4, answering())

	output(t, tool("down", "--dir", dir))
	assert.Zero(t, answering())
	assert.NoFileExists(t, filepath.Join(dir, "env"))
}

func TestUpSaysWhyItFailed(t *testing.T) {
	cmd := tool("up", "--dir", t.TempDir())
	cmd.Env = append(cmd.Env, "KAFKA=apachee")
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "choose embedded or apache")
}

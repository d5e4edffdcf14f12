package rig

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/topology"
)

// Replica is a running `usersync run`.
type Replica struct {
	*stack.Process
	AdminURL string
	StateDir string

	rig     *Rig
	cmd     *exec.Cmd
	logFile string
}

// Start starts a replica, with an empty state directory unless env names one,
// and waits until it answers. It is killed when the test ends.
func (r *Rig) Start(env ...Env) *Replica {
	t := r.T
	t.Helper()
	addr, err := stack.FreeAddr()
	require.NoError(t, err)
	settings := Env{"ADMIN_ADDR": addr, "STATE_DIR": t.TempDir()}.with(env...)
	p := &Replica{
		AdminURL: "http://" + settings["ADMIN_ADDR"], StateDir: settings["STATE_DIR"],
		rig: r, cmd: r.Command(settings, "run"), logFile: filepath.Join(t.TempDir(), "log"),
	}
	log, err := os.Create(p.logFile)
	require.NoError(t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.Process, err = stack.Supervise(p.cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		p.Kill()
		logs := p.Logs()
		if strings.Contains(logs, "DATA RACE") || strings.Contains(logs, "\npanic:") || strings.Contains(logs, topology.CallbackPanic) {
			t.Errorf("the replica raced or panicked:\n%s", logs)
		} else if t.Failed() {
			t.Logf("the end of the log of %s:\n%s", addr, logs[max(0, len(logs)-3000):])
		}
	})
	r.Await("the replica answers", func() bool {
		select {
		case <-p.Done():
			require.FailNow(t, "the replica exited at its start")
		default:
		}
		status, _ := p.Get("/healthz")
		return status == http.StatusOK
	})
	return p
}

// AwaitReady waits until the replica has joined its groups and nothing is paused.
func (p *Replica) AwaitReady() *Replica {
	p.rig.T.Helper()
	p.rig.Await("the replica is ready", func() bool {
		status, _ := p.Get("/readyz")
		return status == http.StatusOK
	})
	return p
}

// Terminate sends SIGTERM and requires a clean exit.
func (p *Replica) Terminate() {
	p.rig.T.Helper()
	p.Stop(syscall.SIGTERM)
	require.Zero(p.rig.T, p.cmd.ProcessState.ExitCode(), "exit code after SIGTERM")
}

// Get returns the status and body of an admin page, or status 0 if there is no answer.
func (p *Replica) Get(path string) (int, string) {
	response, err := client.Get(p.AdminURL + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// AwaitHealth waits until /healthz mentions the text.
func (p *Replica) AwaitHealth(text string) {
	p.rig.T.Helper()
	p.rig.Await("health mentions "+text, func() bool {
		status, body := p.Get("/healthz")
		require.Equal(p.rig.T, http.StatusOK, status, "liveness")
		return strings.Contains(body, text)
	})
}

// Metric returns one series, written as /metrics writes it: name{label="value"}. It must exist.
func (p *Replica) Metric(series string) float64 {
	p.rig.T.Helper()
	_, page := p.Get("/metrics")
	_, rest, found := strings.Cut(page, "\n"+series+" ")
	require.True(p.rig.T, found, "no series %s", series)
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(p.rig.T, err)
	return value
}

// Logs returns all that the replica has printed.
func (p *Replica) Logs() string {
	logs, err := os.ReadFile(p.logFile)
	require.NoError(p.rig.T, err)
	return string(logs)
}

// Line is a structured log line.
type Line struct {
	Level, Msg, Processor, Code string
	MessageID                   string `json:"MessageId"`
	UserID                      string `json:"UserId"`
	Version                     int64
	ClientIDs                   []string `json:"ClientIds"`
	Count                       int
	Name, Phone                 string
}

// Lines returns one processor's log lines with the given message.
func (p *Replica) Lines(processor, message string) []Line {
	var lines []Line
	for text := range strings.Lines(p.Logs()) {
		var line Line
		if json.Unmarshal([]byte(text), &line) == nil && line.Processor == processor && line.Msg == message {
			lines = append(lines, line)
		}
	}
	return lines
}

// AwaitLine waits for a line with the message, and returns the last one.
func (p *Replica) AwaitLine(processor, message string) Line {
	p.rig.T.Helper()
	var lines []Line
	p.rig.Await(processor+" logs "+message, func() bool {
		lines = p.Lines(processor, message)
		return len(lines) > 0
	})
	return lines[len(lines)-1]
}

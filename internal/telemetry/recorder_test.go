package telemetry_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
)

type tally struct{ lines, suppressed int }

// flood finishes an update every 100µs for ten seconds, with one failure among them, and tallies the log by message.
func flood(t *testing.T, level slog.Level) map[string]tally {
	var log bytes.Buffer
	r := telemetry.NewRecorder(&telemetry.Profile{Name: "crm", Prefix: "crm"}, new(events.Rules).NewWatch(), slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: level})), prometheus.NewRegistry(), nil)
	now := time.Now()
	finish := func(result sinks.Result) { r.Finished(&sinks.Change{Received: now}, &result, now) }
	for i := range 100_000 {
		now = now.Add(100 * time.Microsecond)
		finish(sinks.Result{Outcome: sinks.Updated})
		if i == 50_000 {
			finish(sinks.Result{Outcome: sinks.Failed, Fault: &events.Fault{Cause: events.CauseInvalidPhone}})
		}
	}
	now = now.Add(time.Second)
	finish(sinks.Result{Outcome: sinks.Updated})

	tallies := map[string]tally{}
	for text := range bytes.Lines(log.Bytes()) {
		var line struct {
			Msg        string
			Suppressed int
		}
		require.NoError(t, json.Unmarshal(text, &line))
		tallies[line.Msg] = tally{tallies[line.Msg].lines + 1, tallies[line.Msg].suppressed + line.Suppressed}
	}
	return tallies
}

func TestAFloodOfOneOutcomeIsSampledAndCountedAndHidesNoOther(t *testing.T) {
	tallies := flood(t, slog.LevelInfo)
	require.InDelta(t, 200+10*10, tallies["updated"].lines, 3, "a burst, then ten a second")
	require.Equal(t, 100_001, tallies["updated"].lines+tallies["updated"].suppressed)
	require.Equal(t, tally{lines: 1}, tallies["failed"])
}

func TestDebugLevelLogsEveryRecord(t *testing.T) {
	require.Equal(t, tally{lines: 100_001}, flood(t, slog.LevelDebug)["updated"])
}

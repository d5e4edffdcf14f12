package telemetry_test

import (
	"log/slog"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
)

func clearTracingVariables(t *testing.T) {
	for _, name := range []string{"SDK_DISABLED", "TRACES_EXPORTER", "EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT"} {
		t.Setenv("OTEL_"+name, "")
	}
}

func TestTracingIsOffAndFreeUntilAVariableAsksForIt(t *testing.T) {
	clearTracingVariables(t)
	provider, err := telemetry.NewTracerProvider(t.Context(), "test")
	require.NoError(t, err)
	require.Nil(t, provider)

	r := telemetry.NewRecorder(&telemetry.Profile{Name: "crm", Prefix: "crm"}, new(events.Rules).NewWatch(), slog.New(slog.DiscardHandler), prometheus.NewRegistry(), nil)
	change := new(sinks.Change)
	headers := events.Headers{{Key: []byte("traceparent"), Value: []byte("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")}}
	require.Zero(t, testing.AllocsPerRun(100, func() { r.StartSpans(change, sinks.Origin{}, headers) }))
	require.Nil(t, change.Span)
}

func TestAnUnsupportedExporterOrProtocolIsRefusedWithTheChoices(t *testing.T) {
	clearTracingVariables(t)
	t.Setenv("OTEL_TRACES_EXPORTER", "zipkin")
	_, err := telemetry.NewTracerProvider(t.Context(), "test")
	require.ErrorContains(t, err, "use otlp or none")

	t.Setenv("OTEL_TRACES_EXPORTER", "otlp")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json")
	_, err = telemetry.NewTracerProvider(t.Context(), "test")
	require.ErrorContains(t, err, "use http/protobuf or grpc")
}

package observe

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/usersync/usersync/e2e/rig"
)

// receiver is an OTLP collector that keeps what it is sent.
type receiver struct {
	collector.UnimplementedTraceServiceServer

	mu       sync.Mutex
	requests []*collector.ExportTraceServiceRequest
}

func (r *receiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, request)
	return new(collector.ExportTraceServiceResponse), nil
}

// overHTTP starts the receiver and returns the settings that export to it.
func (r *receiver) overHTTP(t *testing.T) rig.Env {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, call *http.Request) {
		assert.Equal(t, "/v1/traces", call.URL.Path)
		request := new(collector.ExportTraceServiceRequest)
		if body, err := io.ReadAll(call.Body); err == nil && assert.NoError(t, proto.Unmarshal(body, request)) {
			_, _ = r.Export(call.Context(), request)
		}
	}))
	t.Cleanup(server.Close)
	return rig.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": server.URL, "OTEL_BSP_SCHEDULE_DELAY": "100"}
}

func (r *receiver) spans(match func(*otlp.Span) bool) (spans []*otlp.Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		for _, resource := range request.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				spans = append(spans, scope.Spans...)
			}
		}
	}
	return slices.DeleteFunc(spans, func(s *otlp.Span) bool { return !match(s) })
}

// await returns the first span of a name in a trace.
func (r *receiver) await(in *rig.Rig, trace, name string) *otlp.Span {
	in.T.Helper()
	var spans []*otlp.Span
	in.Await("the span "+name+" arrives", func() bool {
		spans = r.spans(func(s *otlp.Span) bool { return s.Name == name && hex.EncodeToString(s.TraceId) == trace })
		return len(spans) > 0
	})
	return spans[0]
}

// everything returns all that was sent, in which strings are plain UTF-8.
func (r *receiver) everything(t *testing.T) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []byte
	for _, request := range r.requests {
		var err error
		all, err = proto.MarshalOptions{}.MarshalAppend(all, request)
		require.NoError(t, err)
	}
	return string(all)
}

const (
	producerSpan       = "b7ad6b7169203331"
	sampled, unsampled = "01", "00"
)

// traced returns the user's record in a new trace, and that trace's id.
func traced(u rig.User, flags string) (*kgo.Record, string) {
	record, trace := u.Record(), strings.ReplaceAll(rig.NewID(), "-", "")
	record.Headers = []kgo.RecordHeader{
		{Key: "traceparent", Value: []byte("00-" + trace + "-" + producerSpan + "-" + flags)}, {Key: "tracestate", Value: []byte("vendor=1")},
	}
	return record, trace
}

func attribute(span *otlp.Span, key string) string {
	for _, a := range span.Attributes {
		if a.Key == key {
			return a.Value.GetStringValue()
		}
	}
	return ""
}

func TestSpansContinueTheProducersTraceWithNoPersonalData(t *testing.T) {
	t.Parallel()
	r, traces := rig.New(t), new(receiver)
	replica := r.Start(traces.overHTTP(t))
	u, _ := conflicted(r)
	record, trace := traced(u, sampled)
	r.Produce(record)

	for _, processor := range []string{"crm", "search"} {
		process, store := traces.await(r, trace, "process "+processor), traces.await(r, trace, "store "+processor)
		receive := traces.spans(func(s *otlp.Span) bool { return slices.Equal(s.SpanId, process.ParentSpanId) })
		require.Len(t, receive, 1)
		require.Equal(t, []string{"receive " + r.Topic, producerSpan, ""},
			[]string{receive[0].Name, hex.EncodeToString(receive[0].ParentSpanId), receive[0].TraceState})
		require.Equal(t, process.SpanId, store.ParentSpanId)
		require.Equal(t, []string{u.ID, "updated"}, []string{attribute(process, "usersync.user_id"), attribute(process, "usersync.outcome")})
	}
	require.Contains(t, replica.Logs(), `"trace_id":"`+trace+`"`)

	invalid := undialable()
	record, trace = traced(invalid, sampled)
	r.Produce(record)
	status := traces.await(r, trace, "process crm").Status
	require.Equal(t, otlp.Status_STATUS_CODE_ERROR, status.Code)
	require.Equal(t, "CRM_IDENTITY_SYNC_INVALID_PHONE", status.Message)

	// The database's own error for this quotes the whole row.
	refused := rig.NewUser("").Renamed("Запретная")
	r.Exec(`alter table crm.clients add check (last_name <> 'Запретная')`)
	r.AddCard(rig.NewID(), refused.ID, refused.Phone)
	record, trace = traced(refused, sampled)
	r.Produce(record)
	require.Equal(t, otlp.Status_STATUS_CODE_ERROR, traces.await(r, trace, "store crm").Status.Code)

	record, trace = traced(rig.NewUser(""), unsampled)
	bare := rig.NewUser("")
	r.Produce(record, bare.Record())
	r.Settle()
	replica.Terminate()
	require.Empty(t, traces.spans(func(s *otlp.Span) bool { return hex.EncodeToString(s.TraceId) == trace }), "the producer did not sample it")
	require.Len(t, traces.spans(func(s *otlp.Span) bool { return attribute(s, "usersync.user_id") == bare.ID }), 2, "each processor starts a trace of its own")
	requireNoPersonalData(t, traces.everything(t), u, invalid, refused)
}

func TestABatchLinksToEachOfItsEvents(t *testing.T) {
	t.Parallel()
	const events = 400 // a batch then has more links than the SDK keeps by default
	r, traces := rig.New(t, rig.Env{"ONLY": "crm"}), new(receiver)
	database, dsn := proxied(t, r.Env["CRM_DSN"])
	database.Refuse() // so that the events pile up into a batch
	replica := r.Start(traces.overHTTP(t), rig.Env{"CRM_DSN": dsn})
	records := make([]*kgo.Record, events)
	for i := range records {
		records[i], _ = traced(rig.NewUserOn(0, ""), sampled)
	}
	r.Produce(records...)
	named := func(prefix string) []*otlp.Span {
		return traces.spans(func(s *otlp.Span) bool { return strings.HasPrefix(s.Name, prefix) })
	}
	r.Await("every event is received", func() bool { return len(named("receive")) == events })
	replica.AwaitLine("crm", "partition paused")
	database.Restore()
	r.Await("every event is processed", func() bool { return len(named("process")) == events })

	var processed, linked []string
	for _, process := range named("process") {
		processed = append(processed, string(process.TraceId)+string(process.SpanId))
	}
	widest, failed := 0, 0
	for _, store := range named("store") {
		if store.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR {
			failed++
			continue
		}
		widest = max(widest, len(store.Links))
		for _, link := range store.Links {
			linked = append(linked, string(link.TraceId)+string(link.SpanId))
		}
	}
	require.ElementsMatch(t, processed, linked)
	require.GreaterOrEqual(t, widest, events/2)
	require.Positive(t, failed, "each failed attempt has a span")
}

func TestSpansAreExportedOverGRPCAndFlushedAtAStop(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	traces, server := new(receiver), grpc.NewServer()
	collector.RegisterTraceServiceServer(server, traces)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	t.Cleanup(server.Stop)

	r := rig.New(t, rig.Env{"ONLY": "crm"})
	replica := r.Start(rig.Env{
		"OTEL_EXPORTER_OTLP_ENDPOINT": "http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_BSP_SCHEDULE_DELAY": "3600000",
	})
	record, trace := traced(rig.NewUser(""), sampled)
	r.Produce(record)
	r.Settle(r.CRMGroup)
	replica.Terminate()
	traces.await(r, trace, "store crm")
}

func TestNothingIsExportedWhenTracingIsOff(t *testing.T) {
	t.Parallel()
	r, traces := rig.New(t, rig.Env{"ONLY": "crm"}), new(receiver)
	for _, off := range []rig.Env{{"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}, {"OTEL_EXPORTER_OTLP_ENDPOINT": ""}} {
		replica := r.Start(traces.overHTTP(t), off)
		record, _ := traced(rig.NewUser(""), sampled)
		r.Produce(record)
		r.Settle(r.CRMGroup)
		replica.Terminate()
		require.Empty(t, traces.everything(t), "%v", off)
		require.NotContains(t, replica.Logs(), "trace_id")
	}
}

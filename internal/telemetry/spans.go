package telemetry

import (
	"context"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// StartSpans records the receive span of a decoded record, in the trace of its
// traceparent header, and starts the process span, which Finished ends.
func (r *Recorder) StartSpans(c *sinks.Change, origin sinks.Origin, headers events.Headers) {
	if r.tracer == nil {
		return
	}
	// tracestate is left behind: it is free text, and could carry personal data to the exporter.
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": headers.Get("traceparent")})
	ctx, receive := r.tracer.Start(ctx, "receive "+origin.Topic,
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(c.Received), trace.WithAttributes(
			attribute.String("messaging.system", "kafka"),
			attribute.String("messaging.destination.name", origin.Topic),
			attribute.String("messaging.destination.partition.id", strconv.Itoa(int(origin.Partition))),
			attribute.Int64("messaging.kafka.offset", origin.Offset),
			attribute.String("messaging.message.id", c.MessageID.String()),
		))
	_, c.Span = r.tracer.Start(ctx, "process "+r.profile.Name, trace.WithAttributes(
		attribute.String("usersync.user_id", c.User.ID.String()),
		attribute.Int64("usersync.version", c.User.Version),
	))
	receive.End()
}

// SetAside ends the span of a change that leaves memory unwritten. It gets another when its record is read again.
func (r *Recorder) SetAside(c *sinks.Change) { r.endSpan(c, new(sinks.Result)) }

func (r *Recorder) endSpan(c *sinks.Change, result *sinks.Result) {
	if c.Span == nil {
		return
	}
	c.Span.SetAttributes(attribute.String("usersync.outcome", result.Outcome.String()))
	if fault := result.Fault; fault != nil {
		c.Span.SetStatus(codes.Error, r.profile.Code(fault.Cause))
	}
	c.Span.End()
}

// Write passes a batch to the sink and observes the attempt. Its storage span
// is a child of the first sampled event's process span and links to them all.
func (r *Recorder) Write(ctx context.Context, sink sinks.Sink, batch []*sinks.Change) ([]sinks.Result, error) {
	var links []trace.Link
	for _, c := range batch {
		if c.Span != nil && c.Span.IsRecording() {
			links = append(links, trace.Link{SpanContext: c.Span.SpanContext()})
		}
	}
	span := trace.SpanFromContext(context.Background())
	if len(links) > 0 {
		ctx, span = r.tracer.Start(trace.ContextWithSpanContext(ctx, links[0].SpanContext), "store "+r.profile.Name,
			trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(links...),
			trace.WithAttributes(attribute.Int("messaging.batch.message_count", len(batch))))
	}
	defer span.End()

	started := time.Now()
	results, err := sink.Write(ctx, batch)
	r.metrics.batchSize.Observe(float64(len(batch)))
	r.metrics.writeSeconds.Observe(time.Since(started).Seconds())
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	return results, err
}

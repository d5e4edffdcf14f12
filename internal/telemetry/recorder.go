// Package telemetry turns what happens to each record into metrics, log lines
// and spans. Personal data is masked here or never gets here.
package telemetry

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// lagMemory is how long the lag of the last record stands once no more come.
const lagMemory = time.Minute

// Recorder observes one processor. It is safe for concurrent use.
type Recorder struct {
	Log *slog.Logger

	name, codePrefix string
	metrics          metrics
	tracer           trace.Tracer

	consumed, conflict *sampler
	outcomes           [sinks.Outcomes]*sampler
	notes              map[events.Note]*sampler

	records, letters atomic.Int64
	// lag is the age of the last finished event, measured at lagAt in Unix nanoseconds.
	lag, lagAt atomic.Int64
}

// NewRecorder registers the metrics of the named processor. A nil tracer turns spans off.
func NewRecorder(name, prefix string, log *slog.Logger, registry prometheus.Registerer, tracer trace.Tracer) *Recorder {
	log = log.With("processor", name)
	r := &Recorder{
		Log: log, name: name, codePrefix: strings.ToUpper(prefix) + "_", metrics: newMetrics(registry, name, prefix), tracer: tracer,
		consumed: newSampler(log, slog.LevelInfo, "consumed"),
		conflict: newSampler(log, slog.LevelWarn, "phone-conflict"),
		notes:    map[events.Note]*sampler{},
	}
	for outcome := range sinks.Outcomes {
		r.outcomes[outcome] = newSampler(log, slog.LevelInfo, outcome.String())
	}
	r.outcomes[sinks.Failed].level = slog.LevelError
	for note, message := range events.Notes {
		r.notes[note] = newSampler(log, slog.LevelWarn, message)
	}
	return r
}

// Code returns the error code of a cause: CRM_IDENTITY_SYNC_INVALID_PHONE.
func (r *Recorder) Code(cause events.Cause) string { return r.codePrefix + string(cause) }

// Consumed observes a record that has just been read, and what is odd about it.
func (r *Recorder) Consumed(c *sinks.Change, partition int32, notes events.Note) {
	if r.consumed.admit(c.Received) {
		r.consumed.write(identify(c, partition)...)
	}
	if notes == 0 {
		return
	}
	for note, line := range r.notes {
		if notes&note == 0 {
			continue
		}
		r.metrics.notes[note].Inc()
		if line.admit(c.Received) {
			line.write(identify(c, partition)...)
		}
	}
	if notes&events.NoteContractMismatch != 0 {
		r.metrics.contractMismatch.Inc()
	}
	if notes&events.NoteUnknownStatus != 0 {
		r.metrics.unknownStatus.Inc()
	}
}

// Finished observes a record's result at the time now.
func (r *Recorder) Finished(c *sinks.Change, partition int32, now time.Time) {
	r.count(c, now)
	result := &c.Result
	if line := r.outcomes[result.Outcome]; line.admit(now) {
		attrs := identify(c, partition)
		switch {
		case result.Fault != nil:
			attrs = append(attrs, slog.String("code", r.Code(result.Fault.Cause)), slog.String("error", result.Fault.Reason))
		case result.Cards != nil && result.Outcome == sinks.Updated:
			attrs = append(attrs, slog.Int("count", len(result.Cards.Updated)), slog.Any("ClientIds", result.Cards.Updated),
				slog.String("name", events.MaskName(c.User.FirstName)), slog.String("phone", events.MaskPhone(c.User.Phone)))
		case result.Cards != nil && result.Outcome == sinks.SkippedStale:
			attrs = append(attrs, slog.Any("ClientIds", result.Cards.Stale))
		}
		line.write(attrs...)
	}
	if result.Cards != nil && len(result.Cards.Conflicts) > 0 && r.conflict.admit(now) {
		r.conflict.write(append(identify(c, partition), slog.String("code", r.Code("PHONE_CONFLICT")),
			slog.Any("ClientIds", result.Cards.Conflicts), slog.String("phone", events.MaskPhone(c.User.Phone)))...)
	}
	r.endSpan(c)
}

func (r *Recorder) count(c *sinks.Change, now time.Time) {
	m, result := &r.metrics, &c.Result
	r.records.Add(1)
	m.outcomes[result.Outcome].Inc()
	m.duration.Observe(float64(now.Sub(c.Received)) / float64(time.Millisecond))
	if !c.CreatedAt.IsZero() && c.Position.Stream == sinks.Live {
		r.lag.Store(int64(now.Sub(c.CreatedAt)))
		r.lagAt.Store(now.UnixNano())
	}
	switch {
	case result.Cards != nil:
		m.updated.Add(float64(len(result.Cards.Updated)))
		m.stale.Add(float64(len(result.Cards.Stale)))
		m.conflicts.Add(float64(len(result.Cards.Conflicts)))
	case result.Outcome == sinks.Updated:
		m.updated.Inc()
	case result.Outcome == sinks.SkippedStale:
		m.stale.Inc()
	case result.Outcome == sinks.Deleted:
		m.deleted.Inc()
	}
}

func identify(c *sinks.Change, partition int32) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("MessageId", c.MessageID.String()), slog.String("UserId", c.User.ID.String()), slog.Int64("Version", c.User.Version),
		slog.Int("partition", int(partition)), slog.Int64("offset", c.SourceOffset),
	}
	if c.Span != nil {
		attrs = append(attrs, slog.String("trace_id", c.Span.SpanContext().TraceID().String()))
	}
	return attrs
}

// Posted observes dead letters that have become durable.
func (r *Recorder) Posted(letters []sinks.Letter) {
	r.letters.Add(int64(len(letters)))
	r.metrics.deadLetters.Add(float64(len(letters)))
	for i := range letters {
		r.metrics.lettersByCode.WithLabelValues(letters[i].Code).Inc()
	}
}

// Paused observes a failed attempt.
func (r *Recorder) Paused(partition int32, cause error, pause time.Duration) {
	r.metrics.retries.Inc()
	r.Log.Warn("partition paused", "partition", partition, "error", cause, "retry_in", pause.Round(time.Millisecond).String())
}

// Restarting observes a failure of the whole processor.
func (r *Recorder) Restarting(cause error, pause time.Duration) {
	r.metrics.restarts.Inc()
	r.Log.Error("processor stopped", "error", cause, "retry_in", pause.Round(time.Millisecond).String())
}

// Totals returns how many records have been finished, and how many dead letters written.
func (r *Recorder) Totals() (records, letters int64) { return r.records.Load(), r.letters.Load() }

// Lag returns how old the last event was when it was finished, or 0 if that was a while ago.
func (r *Recorder) Lag() time.Duration {
	if time.Since(time.Unix(0, r.lagAt.Load())) > lagMemory {
		return 0
	}
	return max(0, time.Duration(r.lag.Load()))
}

// Package telemetry turns what happens to each record into metrics, log lines
// and spans. Personal data is masked here or never gets here.
package telemetry

import (
	"log/slog"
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
	// Watch sees the events of the source topic.
	Watch *events.Watch

	profile *Profile
	metrics metrics
	tracer  trace.Tracer

	consumed, partial, stray *sampler
	outcomes                 [sinks.Outcomes]*sampler
	notes                    map[events.Note]*sampler

	records, letters atomic.Int64
	// lag is the age of the last finished event, measured at lagAt in Unix nanoseconds.
	lag, lagAt atomic.Int64
}

// NewRecorder registers a projection's metrics. A nil tracer turns spans off.
func NewRecorder(profile *Profile, watch *events.Watch, log *slog.Logger, registry prometheus.Registerer, tracer trace.Tracer) *Recorder {
	log = log.With("processor", profile.Name)
	r := &Recorder{
		Log: log, Watch: watch, profile: profile, metrics: newMetrics(registry, profile), tracer: tracer,
		consumed: newSampler(log, slog.LevelInfo, "consumed"),
		partial:  newSampler(log, slog.LevelWarn, profile.Partial),
		stray:    newSampler(log, slog.LevelWarn, "a record of the table topic is no row, and is skipped: something other than usersync writes there"),
		notes:    map[events.Note]*sampler{},
	}
	for outcome := range sinks.Outcomes {
		r.outcomes[outcome] = newSampler(log, slog.LevelInfo, outcome.String())
	}
	r.outcomes[sinks.Failed].level, r.outcomes[sinks.Waiting].level = slog.LevelError, slog.LevelWarn
	for note, message := range events.Notes {
		r.notes[note] = newSampler(log, slog.LevelWarn, message)
	}
	return r
}

// Consumed observes a record that has just been read, and what is odd about it.
func (r *Recorder) Consumed(c *sinks.Change, e *events.Event, screened sinks.Outcome) {
	if !c.Intent.Has(sinks.Redriven) {
		r.Watch.See(e, c.Received)
	}
	if r.consumed.admit(c.Received) {
		r.consumed.write(identify(c)...)
	}
	notes := e.Notes
	if screened != sinks.Pending {
		notes &= events.NoteContractMismatch // the others say how a record was applied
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
			line.write(identify(c)...)
		}
	}
	for i, counter := range r.profile.Counters {
		if notes&counter.Note != 0 {
			r.metrics.own[i].Inc()
		}
	}
}

// Finished observes a record's result at the time now.
func (r *Recorder) Finished(c *sinks.Change, result *sinks.Result, now time.Time) {
	r.count(c, result, now)
	r.Watch.Lost(result.Lost, c.Received)
	r.tell(c, result, now)
	r.endSpan(c, result)
}

// Waits observes an attempt that has left a change waiting, some of whose targets may have been written. Only the first is logged.
func (r *Recorder) Waits(c *sinks.Change, result *sinks.Result, first bool) {
	if r.countOwn(result); first {
		r.tell(c, result, time.Now())
	}
}

func (r *Recorder) tell(c *sinks.Change, result *sinks.Result, now time.Time) {
	if line := r.outcomes[result.Outcome]; line.admit(now) {
		attrs := identify(c)
		if result.Fault != nil {
			attrs = append(attrs, slog.String("code", r.profile.Code(result.Fault.Cause)), slog.String("error", result.Fault.Reason))
		} else if r.profile.Detail != nil {
			attrs = append(attrs, r.profile.Detail(c, result)...)
		}
		line.write(attrs...)
	}
	if result.Targets != nil && len(result.Targets.Partial) > 0 && r.partial.admit(now) {
		r.partial.write(append(identify(c), r.profile.PartialDetail(c, result)...)...)
	}
}

func (r *Recorder) count(c *sinks.Change, result *sinks.Result, now time.Time) {
	m := &r.metrics
	r.records.Add(1)
	m.outcomes[result.Outcome].Inc()
	m.duration.Observe(float64(now.Sub(c.Received)) / float64(time.Millisecond))
	if !c.CreatedAt.IsZero() && !c.Intent.Has(sinks.Redriven) {
		r.lag.Store(int64(now.Sub(c.CreatedAt)))
		r.lagAt.Store(now.UnixNano())
	}
	r.countOwn(result)
}

func (r *Recorder) countOwn(result *sinks.Result) {
	for i := range r.profile.Counters {
		if of := r.profile.Counters[i].Of; of != nil {
			if n := of(result); n > 0 {
				r.metrics.own[i].Add(float64(n))
			}
		}
	}
}

func identify(c *sinks.Change) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("MessageId", c.MessageID.String()), slog.String("UserId", c.User.ID.String()), slog.Int64("Version", c.User.Version),
		slog.Int("partition", int(c.Partition)), slog.Int64("offset", c.SourceOffset),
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

// Stray observes a record of the table topic that is no row. Its key and value could be anything, so neither is shown.
func (r *Recorder) Stray() {
	if r.metrics.strays.Inc(); r.stray.admit(time.Now()) {
		r.stray.write()
	}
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

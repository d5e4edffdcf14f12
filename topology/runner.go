package topology

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/telemetry"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/topology/pipeline"
)

const (
	// stopTimeout is how long a stop waits for a cluster that does not answer.
	// Nothing is lost by leaving: what was not committed is read again.
	stopTimeout = 5 * time.Second
	// maxRestartPause keeps a replica from idling long after the brokers are back.
	maxRestartPause = 5 * time.Second
)

// Projection is one consumer group with its rules and its sink.
type Projection struct {
	Rules *pipeline.Rules
	Group Group
	Sink  sinks.Sink
}

// Settings are what the projections of a replica share.
type Settings struct {
	Kafka    Kafka
	Decoder  *events.Rules
	StateDir string
	// Buffer is how many users' changes may wait in memory for a projection's sink, over all owned partitions.
	Buffer int
	// TableMemory is the bytes that a projection's table stores may use between them.
	TableMemory    int
	SessionTimeout time.Duration
	// WriteTimeout bounds one attempt at a batch.
	WriteTimeout time.Duration
	Backoff      sinks.Backoff
	// LetterInterval is how often to look for dead letters that later events have corrected.
	LetterInterval time.Duration

	Log      *slog.Logger
	Registry prometheus.Registerer
	// Tracer is nil when tracing is off.
	Tracer trace.Tracer
}

// Runner keeps one projection running. A goka processor ends on most failures
// and cannot be run twice, so the Runner builds a new one each time.
type Runner struct {
	Projection
	settings Settings
	recorder *telemetry.Recorder
	health   health

	member    atomic.Pointer[member]
	uncertain userSet
	stopped   chan struct{}
}

// NewRunner registers the projection's metrics. It connects to nothing yet.
func NewRunner(projection Projection, settings Settings) *Runner {
	r := &Runner{
		Projection: projection, settings: settings, stopped: make(chan struct{}),
		recorder: telemetry.NewRecorder(&projection.Rules.Profile, settings.Decoder.NewWatch(), settings.Log, settings.Registry, settings.Tracer),
	}
	r.health.contact = time.Now()
	r.registerGauges(settings.Registry)
	return r
}

// Run blocks until ctx ends. It outlasts every outage, and fails only on what
// is wrong from the start: the state directory or the topics.
func (r *Runner) Run(ctx context.Context) error {
	defer close(r.stopped)
	state, err := claimStateDir(r.settings.StateDir, r.Group)
	if err != nil {
		return err
	}
	go r.watch(ctx)
	shutdown, giveUp := afterGrace(ctx, stopTimeout)
	defer giveUp()
	_, err = await(shutdown, func() (struct{}, error) {
		defer state.release()
		return struct{}{}, r.supervise(ctx, state)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Stopped is closed once Run has returned, and so has given up its last write.
func (r *Runner) Stopped() <-chan struct{} { return r.stopped }

func (r *Runner) supervise(ctx context.Context, state *stateDir) error {
	pauses := sinks.Backoff{Min: min(r.settings.Backoff.Min, maxRestartPause), Max: min(r.settings.Backoff.Max, maxRestartPause)}
	var started bool
	var fatal error
	_ = pauses.Retry(ctx, func() error {
		m, err := newMember(ctx, r, state)
		if !started && errors.Is(err, ErrTopics) {
			fatal = err
			return nil
		}
		if err != nil {
			return err
		}
		started = true
		r.member.Store(m)
		defer r.member.Store(nil)
		if err := m.run(ctx); ctx.Err() == nil {
			return errors.Join(errors.New("goka stopped"), err)
		}
		return nil
	}, func(cause error, pause time.Duration) {
		r.health.failed(cause)
		r.recorder.Restarting(cause, pause)
	})
	return fatal
}

// afterGrace returns a context that ends a while after ctx does.
func afterGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() { stop(); cancel() }
}

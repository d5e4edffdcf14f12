package topology

// Each test holds one thing that goka.go assumes of goka or sarama, on a real broker. An upgrade that breaks one fails here.

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rcrowley/go-metrics"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/tools/testenv"
	"github.com/usersync/usersync/topology/pipeline"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// trial is a group whose rules take each null value for one more version of its user, and refuse any other record.
type trial struct {
	t        *testing.T
	kafka    Kafka
	group    Group
	cluster  *Cluster
	producer *kgo.Client
	stateDir string

	// While blocked the sink has an outage; while panics is set the rules do that.
	blocked, panics atomic.Bool
	// seen is the Version that each user's row had before its last record, by uuid.UUID.
	seen sync.Map
}

func newTrial(t *testing.T) *trial {
	t.Parallel()
	name := testenv.Name(t)
	x := &trial{t: t, kafka: Kafka{Brokers: testenv.Brokers(t), ClientID: name}, group: Group{Name: name, Source: name + ".users"}, stateDir: t.TempDir()}
	var err error
	x.cluster, err = x.kafka.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, x.cluster.Close()) })
	policy := TopicPolicy{DeadLetterRetention: time.Hour}
	require.NoError(t, x.cluster.CreateSource(x.group.Source, policy))
	require.NoError(t, x.cluster.CreateTopics(x.group, policy))
	x.producer, err = kgo.NewClient(kgo.SeedBrokers(x.kafka.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic(x.group.Source))
	require.NoError(t, err)
	t.Cleanup(x.producer.Close)
	return x
}

// start runs a replica until stop is called or the test ends.
func (x *trial) start() (runner *Runner, stop func()) {
	rules := &pipeline.Rules{
		Name: "trial", Prefix: "trial", Batching: sinks.Batching{Size: 100, Pace: 10 * time.Millisecond},
		Screen: func(e *events.Event) sinks.Result {
			if x.panics.Load() {
				panic("as asked")
			}
			if e.Kind == events.Tombstone && e.Fault == nil {
				return sinks.Result{}
			}
			return sinks.Result{Outcome: sinks.Failed, Fault: &events.Fault{Cause: events.CauseUnreadable}}
		},
		Decide: func(e *events.Event, at pipeline.Place, row *tables.Row) pipeline.Decision {
			x.seen.Store(e.User.ID, row.Version)
			row.Version, row.Offset = row.Version+1, at.Offset
			return pipeline.Decision{SaveRow: true}
		},
	}
	sink := sinks.WriteFunc(func(_ context.Context, batch []*sinks.Change) ([]sinks.Result, error) {
		if x.blocked.Load() {
			return nil, context.DeadlineExceeded
		}
		return slices.Repeat([]sinks.Result{{Outcome: sinks.Updated}}, len(batch)), nil
	})
	runner = NewRunner(Projection{rules, x.group, sink}, Settings{
		Kafka: x.kafka, Decoder: new(events.Rules), StateDir: x.stateDir, Buffer: 6000, TableMemory: 6 << 20, SessionTimeout: 6 * time.Second,
		WriteTimeout: time.Second, Backoff: sinks.Backoff{Min: 50 * time.Millisecond, Max: 200 * time.Millisecond},
		Log: slog.New(slog.DiscardHandler), Registry: prometheus.NewRegistry(),
	})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- runner.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(x.t, <-done)
	})
	x.t.Cleanup(stop)
	return runner, stop
}

func (x *trial) produce(records ...*kgo.Record) {
	require.NoError(x.t, x.producer.ProduceSync(x.t.Context(), records...).FirstErr())
}

func nullValue(user uuid.UUID) *kgo.Record { return &kgo.Record{Key: []byte(user.String())} }

func (x *trial) await(what string, condition func() bool) {
	x.t.Helper()
	require.Eventually(x.t, condition, time.Minute, 20*time.Millisecond, what)
}

// committed is that of partition 0, which has all the records.
func (x *trial) committed() int64 {
	if state, err := x.cluster.GroupState(x.t.Context(), x.group); err == nil {
		return state.Partitions[0].Committed
	}
	return -1
}

func (x *trial) awaitCommit(offset int64) {
	x.t.Helper()
	x.await(fmt.Sprint("the commit is at ", offset), func() bool { return x.committed() == offset })
}

func TestGokaCallsBackOnceForEachRecordOfBothInputsInOrder(t *testing.T) {
	x := newTrial(t)
	const each = 1500 // more than the channels hold
	var records []*kgo.Record
	for i := range each {
		odd := &kgo.Record{Value: fmt.Append(nil, i), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h", Value: []byte("2")}}}
		records = append(records, odd, nullValue(uuid.New()), &kgo.Record{Topic: x.group.Redrive(), Value: []byte("no letter")})
	}
	x.produce(records...)
	runner, _ := x.start()
	x.await("all are finished", func() bool { return runner.Status().DeadLetters == 2*each })
	x.awaitCommit(2 * each)
	require.EqualValues(t, 3*each, runner.Status().Records)

	next := 0
	require.NoError(t, x.cluster.ReadSource(t.Context(), x.group.DeadLetters(), 0, func(r SourceRecord) error {
		if letter, _ := sinks.DecodeLetter(r.Record); letter.Origin.Topic == x.group.Source {
			headers := events.Headers{{Key: []byte("h"), Value: []byte("1")}, {Key: []byte("h"), Value: []byte("2")}}
			require.Equal(t, events.Record{Value: fmt.Append(nil, next), Headers: headers}, letter.Record, "with its null key and its repeated header")
			next++
		}
		return nil
	}))
	require.Equal(t, each, next)
	require.EqualValues(t, 2*each, runner.Goka().Stats().Group[0].Input[x.group.Source].Count, "the monitor counts them")
}

func TestGokaCommitsNothingByItselfEvenAtAStop(t *testing.T) {
	x := newTrial(t)
	runner, stop := x.start()
	x.awaitCommit(0)
	x.blocked.Store(true)
	x.produce(nullValue(uuid.New()), nullValue(uuid.New()))
	x.await("goka is past both", func() bool { return runner.Goka().Stats().Group[0].Input[x.group.Source].Count == 2 })
	stop()
	require.Zero(t, x.committed())
}

func TestGokaRecoversTheTableBeforeTheFirstRecordAndFromWhereTheDiskIs(t *testing.T) {
	x, user := newTrial(t), uuid.New()
	for version, read := range []int{0, 0, 2} {
		if read > 0 {
			x.stateDir = t.TempDir()
		}
		x.produce(nullValue(user))
		runner, stop := x.start()
		x.awaitCommit(int64(version + 1))
		seen, _ := x.seen.Load(user)
		require.EqualValues(t, version, seen)
		require.EqualValues(t, read, runner.Goka().Stats().Group[0].TableStats.Input.Count)
		stop()
	}
}

func TestAPanicInTheCallbackIsNamedAndCommitsNothing(t *testing.T) {
	x := newTrial(t)
	runner, _ := x.start()
	x.awaitCommit(0)
	x.panics.Store(true)
	x.produce(nullValue(uuid.New()))
	x.await("health names the panic", func() bool { return strings.Contains(strings.Join(runner.Status().Problems, " "), CallbackPanic) })
	require.Zero(t, x.committed())
	x.panics.Store(false)
	x.awaitCommit(1)
}

func TestSaramasMetricsAreOffForOurClientsAlone(t *testing.T) {
	registry := Kafka{}.config().MetricRegistry
	require.IsType(t, metrics.NilMeter{}, metrics.GetOrRegisterMeter("meter", registry))
	require.False(t, metrics.UseNilMetrics)
	x := newTrial(t)
	x.cluster.client.Config().MetricRegistry.Each(func(name string, metric any) {
		require.Implements(t, (*metrics.Counter)(nil), metric, name)
	})
}

package pipeline_test

import (
	"context"
	"go/build"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

// running is a search pipeline under Run, whose sink takes 10 ms for a batch.
type running struct {
	*pipeline.Pipeline
	t   *testing.T
	log plainLog

	mu      sync.Mutex
	outage  error
	batches [][]*sinks.Change
}

func start(t *testing.T, limits pipeline.Limits, snapshots ...snapshot) *running {
	return startWithRows(t, 1<<20, limits, snapshots...)
}

func startWithRows(t *testing.T, inMemory int, limits pipeline.Limits, snapshots ...snapshot) *running {
	r := &running{t: t}
	for _, s := range snapshots {
		r.log.inputs[pipeline.Source] = append(r.log.inputs[pipeline.Source], s.record())
	}
	r.Pipeline = pipeline.New(pipeline.Config{
		Decoder: decoder, Rules: processors.SearchRules, Log: &r.log, Table: tables.NewStore(newDisk(func(tables.Entry) {}), -1, inMemory),
		Sink: r, Recorder: newRecorder(processors.SearchRules), Limits: limits, Backoff: testBackoff,
	})
	go r.Run(t.Context())
	return r
}

func (r *running) Write(_ context.Context, batch []*sinks.Change) ([]sinks.Result, error) {
	time.Sleep(10 * time.Millisecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outage != nil {
		return nil, r.outage
	}
	results := make([]sinks.Result, len(batch))
	for i := range results {
		results[i].Outcome = sinks.Updated
	}
	r.batches = append(r.batches, batch)
	return results, nil
}

func (r *running) setOutage(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outage = err
}

// read accepts the whole topic, a record every gap, and tells the pipeline of the backlog if there is one.
func (r *running) read(gap time.Duration, backlog bool) {
	end := int64(len(r.log.inputs[pipeline.Source]))
	for offset := range end {
		var unread int64
		if backlog {
			unread = end - offset - 1
		}
		if r.Accept(r.t.Context(), r.log.record(pipeline.Source, offset), unread) != nil {
			return
		}
		time.Sleep(gap)
	}
}

// rest lets the pipeline finish what it can.
func rest(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *running) flushes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.batches)
}

func (r *running) writes() (n int) {
	for _, batch := range r.batches {
		n += len(batch)
	}
	return n
}

// history returns each user's first version, then each one's second, and so on.
func history(users, versions int) (all []snapshot) {
	for version := range versions {
		for user := range users {
			all = append(all, snapshot{user: user, version: int64(version + 1), company: 1, message: len(all)})
		}
	}
	return all
}

func TestATrickleIsWrittenInRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace := processors.SearchRules.Batching.Pace
		r := start(t, pipeline.Limits{Batch: 100, Buffer: 100, Backlog: 100}, history(50, 1)...)
		r.read(pace/10, false)
		rest(pace)
		require.InDelta(t, 5, len(r.batches), 1)
		require.EqualValues(t, 50, r.log.committed[pipeline.Source])
		require.Zero(t, r.log.fetches)
		require.Zero(t, r.Oldest())
	})
}

func TestABacklogCostsOneWriteAUserHoweverSmallTheBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pipeline.Limits{Batch: 10, Buffer: 20, Backlog: 4400}, history(1000, 5)...)
		r.read(10*time.Microsecond, true)
		rest(time.Minute)
		require.InDelta(t, 1000, r.writes(), 30)
		require.EqualValues(t, 5000, r.log.committed[pipeline.Source])
		require.LessOrEqual(t, len(r.log.rows), 2000, "and few rows")
		require.Less(t, r.log.fetches, 40, "a fetch serves several batches")
	})
}

func TestABacklogCostsLittleMoreWhenItsRowsDoNotFitInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startWithRows(t, 200, pipeline.Limits{Batch: 100, Buffer: 20, Backlog: 4400}, history(1000, 10)...)
		r.read(10*time.Microsecond, true)
		rest(time.Minute)
		require.Less(t, r.writes(), 1700)
		require.EqualValues(t, 10_000, r.log.committed[pipeline.Source])
	})
}

func TestALongCatchUpStillWritesAndKeepsTheSinkBusyUnlessUsersRepeat(t *testing.T) {
	for versions, batches := range map[int]float64{1: 200, 50: 4} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, pipeline.Limits{Batch: 10, Buffer: 20, Backlog: 2000}, history(500/versions, versions)...)
			go r.read(50*time.Millisecond, true)
			rest(2 * time.Second)
			before := r.flushes()
			rest(20 * time.Second)
			require.InDelta(t, batches, r.flushes()-before, 1)
			rest(2 * time.Minute)
		})
	}
}

func TestAnOutageStopsTheReadingAndEndsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pipeline.Limits{Batch: 10, Buffer: 20, Backlog: 2000}, history(1000, 1)...)
		r.setOutage(errOutage)
		go r.read(100*time.Millisecond, true)
		rest(time.Hour)
		require.Equal(t, errOutage.Error(), r.Paused().Cause)
		require.Less(t, r.Position(pipeline.Source), int64(100))
		require.Zero(t, r.log.committed[pipeline.Source])
		require.Empty(t, r.log.letters)

		r.setOutage(nil)
		rest(time.Hour)
		require.Nil(t, r.Paused())
		require.Equal(t, 1000, r.writes())
	})
}

func TestARecordThatIsGoneWhenItIsReadAgainLeavesItsUserInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pipeline.Limits{Batch: 10, Buffer: 1, Backlog: 100}, history(3, 2)[:4]...)
		for offset := range int64(3) {
			require.NoError(t, r.Accept(t.Context(), r.log.record(pipeline.Source, offset), 1000))
		}
		r.log.inputs[pipeline.Source][1] = events.Record{}
		require.NoError(t, r.Accept(t.Context(), r.log.record(pipeline.Source, 3), 0))
		rest(time.Second)
		require.Equal(t, 2, r.writes())
		gone, kept := r.log.row(userID(1)), r.log.row(userID(2))
		require.Equal(t, []bool{true, false}, []bool{gone.InDoubt(), kept.InDoubt()})
	})
}

func TestAFlushBeforeTheSourceIsClaimedReadsAndCommitsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pipeline.Limits{Batch: 10, Buffer: 10, Backlog: 10})
		rest(time.Second)
		require.Zero(t, r.log.fetches)
		require.EqualValues(t, -1, r.Finished())
	})
}

func TestThePipelineKnowsNoClientAndNoProjection(t *testing.T) {
	var visit func(path string)
	visit = func(path string) {
		require.NotRegexp(t, "sarama|goka|pgx|elastic|/crm|/processors", path)
		if strings.HasPrefix(path, "github.com/usersync/") {
			for _, imported := range must(build.Import(path, ".", 0)).Imports {
				visit(imported)
			}
		}
	}
	visit("github.com/usersync/usersync/topology/pipeline")
}

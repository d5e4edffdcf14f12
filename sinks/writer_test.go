package sinks

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var testBatching = Batching{Size: 4, Pace: 25 * time.Millisecond}

// patience is how long the sink lets a shared write wait for its locked user.
const patience = time.Second

// bench is a writer on synctest's clock, with a sink that notes whose changes each write had.
type bench struct {
	queues     []*Queue
	partitions []*testPartition

	mu     sync.Mutex
	writes [][]byte
	// locked is a user whose write blocks.
	locked byte
}

type testPartition struct {
	Partition
	unprepared error
	pauses     int
}

func (*testPartition) Unread() int64                 { return 0 }
func (p *testPartition) Prepare([]*Change) error     { return p.unprepared }
func (*testPartition) Finished([]*Change)            {}
func (p *testPartition) Paused(error, time.Duration) { p.pauses++ }

// startWriter calls fill before the writer can look at the queues.
func startWriter(t *testing.T, batchSize int, fill func(*bench)) *bench {
	b := new(bench)
	w := NewWriter(b, testBatching, Backoff{Min: time.Second, Max: time.Minute})
	for range 3 {
		p := new(testPartition)
		b.partitions, b.queues = append(b.partitions, p), append(b.queues, w.Serve(p, 100, batchSize))
	}
	fill(b)
	go w.Run(t.Context())
	synctest.Wait()
	return b
}

func (b *bench) Write(ctx context.Context, batch []*Change) error {
	var users []byte
	for _, c := range batch {
		users = append(users, c.User.ID[0])
	}
	if slices.Contains(users, b.locked) {
		if Shared(ctx) {
			time.Sleep(patience)
			return errors.New("locked")
		}
		<-ctx.Done()
		return ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writes = append(b.writes, users)
	for _, c := range batch {
		c.Result.Outcome = Updated
	}
	return nil
}

func (b *bench) put(partition int, users ...byte) {
	for _, user := range users {
		b.queues[partition].Put(change(user, 1, int64(user)))
	}
}

// writtenAfter returns the writes since its last call.
func (b *bench) writtenAfter(d time.Duration) (writes [][]byte) {
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	writes, b.writes = b.writes, nil
	return writes
}

func TestALoneEventAndAFullBatchGoAtOnceAndATrickleSharesAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startWriter(t, testBatching.Size, func(*bench) {})
		b.put(0, 1)
		require.Equal(t, [][]byte{{1}}, b.writtenAfter(0))

		b.put(0, 2)
		b.put(1, 3, 4, 5, 6)
		b.put(2, 7, 8)
		require.Equal(t, [][]byte{{3, 4, 5, 6}}, b.writtenAfter(testBatching.Pace-1))
		require.Equal(t, [][]byte{{2, 7, 8}}, b.writtenAfter(1))
	})
}

func TestSmallBatchesOfABacklogWaitForTheRoundAndShareWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startWriter(t, 2, func(b *bench) {
			b.put(0, 1, 2, 3, 4)
			b.put(1, 5, 6, 7, 8)
		})
		require.Equal(t, [][]byte{{1, 2, 5, 6}}, b.writtenAfter(testBatching.Pace-1))
		require.Equal(t, [][]byte{{3, 4, 7, 8}}, b.writtenAfter(1))
	})
}

func TestNoWriteIsOverTheSizeOrHasAUserTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startWriter(t, testBatching.Size, func(b *bench) {
			b.put(0, 1, 2)
			b.put(1, 2)
			b.put(2, 3, 4)
		})
		require.ElementsMatch(t, [][]byte{{1, 2}, {2}, {3, 4}}, b.writtenAfter(0))
	})
}

func TestALockedUserHoldsUpOtherPartitionsOnceAndBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startWriter(t, testBatching.Size, func(b *bench) {
			b.locked = 1
			b.put(0, 1)
			b.put(1, 2)
		})
		require.Equal(t, [][]byte{{2}}, b.writtenAfter(patience))
		require.EqualValues(t, 1, b.queues[0].FirstUnfinished(Live))
		require.EqualValues(t, math.MaxInt64, b.queues[1].FirstUnfinished(Live))
		require.Zero(t, b.partitions[1].pauses)

		b.put(0, 3)
		b.put(1, 4)
		require.Equal(t, [][]byte{{4}}, b.writtenAfter(0))
	})
}

func TestNothingIsWrittenOrReleasedUnprepared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startWriter(t, testBatching.Size, func(b *bench) {
			b.partitions[0].unprepared = errors.New("no table")
			b.put(0, 1)
		})
		require.Empty(t, b.writtenAfter(time.Hour))
		require.EqualValues(t, 1, b.queues[0].FirstUnfinished(Live))
	})
}

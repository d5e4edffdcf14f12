package sinks

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
)

var (
	errDown  = errors.New("down")
	batching = Batching{Size: 10, Pace: 100 * time.Millisecond}
)

func changes(users ...byte) (batch []*Change) {
	for _, n := range users {
		batch = append(batch, &Change{User: events.User{ID: uuid.UUID{n}}})
	}
	return batch
}

func has(batch []*Change, user byte) bool { return slices.Contains(Users(batch), uuid.UUID{user}) }

// echo returns results that name their users.
func echo(batch []*Change) (results []Result) {
	for _, c := range batch {
		results = append(results, Result{Outcome: Updated, Targets: &Targets{Written: []uuid.UUID{c.User.ID}}})
	}
	return results
}

func TestASinkThatLeavesAChangePendingHasFailed(t *testing.T) {
	sink := WriteFunc(func(_ context.Context, batch []*Change) ([]Result, error) { return echo(batch[1:]), nil })
	require.ErrorContains(t, Deliver(t.Context(), sink, changes(1, 2), make([]Result, 2)), "without an outcome")
}

func TestASupersedingChangeTakesOverTheDutiesOfTheOther(t *testing.T) {
	require.Equal(t, Superseding|Moved|Unsure, Intent(0).After(Erase|Reread|Moved|Unsure))
	require.Equal(t, Superseding|Moved|Unsure, Moved.After(Moved))
	require.Equal(t, Superseding|Reread, Reread.After(0))
}

// writeAtOnce gives a Sharing all the batches together, and returns the writes that reach the sink.
func writeAtOnce(t *testing.T, refuse func(context.Context, []*Change) error, batches ...[]*Change) (writes [][]*Change, failed int) {
	var (
		mu      sync.Mutex
		writers sync.WaitGroup
	)
	sharing := Share(WriteFunc(func(ctx context.Context, batch []*Change) ([]Result, error) {
		mu.Lock()
		defer mu.Unlock()
		writes = append(writes, batch)
		return echo(batch), refuse(ctx, batch)
	}), batching)
	for _, batch := range batches {
		writers.Go(func() {
			results, err := sharing.Write(t.Context(), batch)
			assert.Equal(t, echo(batch), results)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failed++
			}
		})
		synctest.Wait()
	}
	writers.Wait()
	return writes, failed
}

func TestShortBatchesShareAWriteThatIsNeverOverTheSizeAndHasNoUserTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writes, _ := writeAtOnce(t, func(context.Context, []*Change) error { return nil },
			changes(1, 2), changes(3), changes(3, 4), changes(5, 6, 7), changes(8, 9, 10, 11), changes(12, 13, 14, 15, 16, 17))
		require.ElementsMatch(t, [][]*Change{changes(1, 2, 3), changes(3, 4, 5, 6, 7, 8, 9, 10, 11), changes(12, 13, 14, 15, 16, 17)}, writes)
	})
}

func TestEachBatchOfASharedWriteThatFailsGetsItsOwnResultsAndTheError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writes, failed := writeAtOnce(t, func(context.Context, []*Change) error { return errDown }, changes(1), changes(2), changes(3))
		require.Len(t, writes, 1)
		require.Equal(t, 3, failed)
	})
}

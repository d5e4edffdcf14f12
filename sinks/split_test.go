package sinks

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"uuid"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
)

var (
	refused  = &events.Fault{Cause: events.CauseRefused}
	rejected = &events.Fault{Cause: events.CauseRejected}
)

// host is a Splitter before a sink that fails as it is told to, and counts its writes.
type host struct {
	*Splitter
	t      *testing.T
	fails  func([]*Change) error
	sizes  []int
	stored int
}

func newHost(t *testing.T, batching Batching, fails func([]*Change) error) *host {
	h := &host{t: t, fails: fails}
	h.Splitter = Split(WriteFunc(func(_ context.Context, batch []*Change) ([]Result, error) {
		h.sizes = append(h.sizes, len(batch))
		if err := h.fails(batch); err != nil {
			return nil, err
		}
		h.stored += len(batch)
		return echo(batch), nil
	}), batching)
	return h
}

func refusing(fault *events.Fault, users ...byte) func([]*Change) error {
	return func(batch []*Change) error {
		if len(users) == 0 || slices.ContainsFunc(users, func(user byte) bool { return has(batch, user) }) {
			return fault
		}
		return nil
	}
}

// attempt does what a pipeline does. It returns the changes that wait, and how many of them have evidence against them.
func (h *host) attempt(batch []*Change) (waiting []*Change, own int) {
	results, err := h.Write(h.t.Context(), batch)
	require.NoError(h.t, err)
	for i, result := range results {
		if result.Outcome == Waiting {
			if batch[i].Held, waiting = result.Hold, append(waiting, batch[i]); result.Hold.Own {
				own++
			}
		}
	}
	return waiting, own
}

func many(n int) []*Change {
	batch := make([]*Change, n)
	for i := range batch {
		batch[i] = &Change{User: events.User{ID: uuid.UUID{0xff, byte(i >> 8), byte(i)}}}
	}
	return batch
}

func TestARefusedUserWaitsAloneAndTheOthersAreWrittenOnceAcrossAnOutage(t *testing.T) {
	batch, down := changes(0, 1, 2, 3, 4, 5, 6, 7), true
	h := newHost(t, batching, func(batch []*Change) error {
		if down && has(batch, 7) && !has(batch, 2) {
			return errDown
		}
		return refusing(refused, 2)(batch)
	})
	results := make([]Result, len(batch))
	require.ErrorIs(t, Deliver(t.Context(), h, batch, results), errDown)
	down = false
	require.NoError(t, Deliver(t.Context(), h, batch, results))
	require.Equal(t, Waiting, results[2].Outcome)
	require.True(t, results[2].Hold.Own)
	require.Equal(t, 7, h.stored)
}

func TestThoseAfterARefusedUserGoInWholeParts(t *testing.T) {
	batch := many(64)
	batch[1] = changes(1)[0]
	h := newHost(t, Batching{Size: 1000}, refusing(refused, 1))
	waiting, _ := h.attempt(batch)
	require.Equal(t, batch[1:2], waiting)
	require.Equal(t, []int{64, 32, 16, 8, 4, 2, 1, 1, 31, 31}, h.sizes, "in parts of the halved size")
}

func TestAnOutageThatBeginsWhileAPartIsHalvedBlamesNobody(t *testing.T) {
	for _, culprit := range []int{3, 40, 99} {
		for writes := range 12 {
			batch := many(100)
			batch[culprit] = changes(7)[0]
			h := newHost(t, Batching{Size: 1000}, nil)
			h.fails = func(batch []*Change) error {
				if len(h.sizes) > writes {
					return refused
				}
				return refusing(refused, 7)(batch)
			}
			waiting := batch
			for range 3 {
				waiting, _ = h.attempt(waiting)
				for _, c := range waiting {
					require.True(t, !c.Held.Own || c == batch[culprit], "culprit %d, outage after %d writes", culprit, writes)
				}
			}
		}
	}
}

func TestALoneRefusalIsTheUsersOwnOnlyOnceSomeoneElseHasGoneThrough(t *testing.T) {
	h := newHost(t, batching, refusing(refused, 1))
	h.attempt(changes(2))
	waiting, own := h.attempt(changes(1))
	require.Zero(t, own, "one who went through before proves nothing")
	_, own = h.attempt(waiting)
	require.Zero(t, own)
	h.attempt(changes(2))
	_, own = h.attempt(waiting)
	require.Equal(t, 1, own)
}

func TestAFewRejectedValuesNeedNoWitnessAndManyDo(t *testing.T) {
	for users, want := range map[int]int{1: 1, fewRefusals: fewRefusals, fewRefusals + 1: 0} {
		h := newHost(t, batching, refusing(rejected))
		waiting, _ := h.attempt(many(users))
		_, own := h.attempt(waiting)
		require.Equal(t, want, own, users)
	}
}

func TestWhenEveryoneFailsNobodyIsBlamedAndTheSinkIsSpared(t *testing.T) {
	h, waiting := newHost(t, Batching{Size: 1000}, refusing(refused)), many(1000)
	for range 5 {
		var own int
		h.sizes = nil
		waiting, own = h.attempt(waiting)
		require.Len(t, waiting, 1000)
		require.Zero(t, own)
		require.Less(t, len(h.sizes), 50)
	}
	h.fails = func([]*Change) error { return nil }
	waiting, _ = h.attempt(waiting)
	require.Empty(t, waiting)
}

func TestALongRunOfRefusedUsersIsSortedOutOnceAnyoneGoesThrough(t *testing.T) {
	h := newHost(t, Batching{Size: 1000}, func(batch []*Change) error {
		if slices.ContainsFunc(batch, func(c *Change) bool { return c.User.ID[0] == 0xff }) {
			return refused
		}
		return nil
	})
	waiting, _ := h.attempt(append(many(200), changes(1)...))
	require.Len(t, waiting, 201)
	h.attempt(changes(2))
	waiting, own := h.attempt(waiting)
	require.Len(t, waiting, 200)
	require.Equal(t, 200, own)
}

func TestWritesShrinkUntilTheyFitAndGrowAgain(t *testing.T) {
	const limit, each = 2 * time.Second, 6 * time.Millisecond
	for name, tooMuch := range map[string]error{"a timeout in the sink": refused, "back-pressure": &Overload{errDown}} {
		synctest.Test(t, func(t *testing.T) {
			h := newHost(t, Batching{Size: 1000}, func(batch []*Change) error {
				if time.Sleep(min(limit, each*time.Duration(len(batch)))); each*time.Duration(len(batch)) > limit {
					return tooMuch
				}
				return nil
			})
			batch, results := many(1000), make([]Result, 1000)
			for try := 0; Deliver(t.Context(), h, batch, results) != nil; try++ {
				require.Less(t, try, 3, name)
			}
			require.Equal(t, echo(batch), results, name)

			h.fails = func([]*Change) error { return nil }
			for range 20 {
				h.attempt(many(1000))
			}
			require.Equal(t, 1000, h.sizes[len(h.sizes)-1], name)
		})
	}
}

func TestWritesAreKeptBrief(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, Batching{Size: 1000, Brief: 100 * time.Millisecond}, func(batch []*Change) error {
			time.Sleep(time.Duration(len(batch)) * time.Millisecond)
			return nil
		})
		h.attempt(many(3000))
		require.LessOrEqual(t, slices.Max(h.sizes[1:]), 120)
		require.GreaterOrEqual(t, slices.Min(h.sizes), 80)
	})
}

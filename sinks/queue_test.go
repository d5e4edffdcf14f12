package sinks

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/usersync/usersync/events"
)

func change(user byte, version, offset int64) *Change {
	return &Change{User: events.User{ID: uuid.UUID{user}, Version: version}, Position: Position{Offset: offset}, Received: time.Now()}
}

func queueOf(capacity, batchSize int) *Queue {
	return newQueue(capacity, batchSize, make(chan struct{}, 1))
}

// takeAny returns the next batch, however short, or nil.
func takeAny(q *Queue, linger time.Duration) []*Change {
	if taken, _ := q.take(0, linger); taken != nil {
		return taken.batch
	}
	return nil
}

func TestANewerSnapshotTakesThePlaceAndTheDutiesOfTheOlder(t *testing.T) {
	q := queueOf(10, 1)
	older, newer := change(1, 1, 5), change(1, 2, 7)
	older.Intent, newer.Vacated = Intent{Unsure: true, Vacated: []uuid.UUID{{0xa}}}, []uuid.UUID{{0xb}}
	q.Put(older)
	q.Put(change(2, 1, 6))
	require.True(t, q.Put(newer))

	require.EqualValues(t, 1, newer.User.Version, "it holds what was dropped")
	batch := takeAny(q, 0)
	require.EqualValues(t, 2, batch[0].User.Version)
	require.True(t, batch[0].Unsure && batch[0].Superseding)
	require.ElementsMatch(t, []uuid.UUID{{0xa}, {0xb}}, batch[0].Vacated)
	require.EqualValues(t, 5, q.FirstUnfinished(Live), "the dropped record waits for the write too")
	q.finish()
	require.EqualValues(t, 6, q.FirstUnfinished(Live))
}

func TestNoOffsetIsReleasedBeforeItsVersionOrALaterOneIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	q := queueOf(1000, 1)
	var (
		unfinished [streams][]Change
		next       [streams]int64
		inHand     []*Change
	)
	written := map[uuid.UUID]int64{}
	for version := range int64(20_000) {
		switch roll := random.IntN(10); {
		case roll < 8:
			stream := Stream(random.IntN(10) / 9)
			c := change(byte(random.IntN(30)), version+1, next[stream])
			c.Position.Stream = stream
			next[stream]++
			unfinished[stream] = append(unfinished[stream], *c)
			q.Put(c)
		case inHand == nil:
			q.batchSize = 1 + random.IntN(8)
			inHand = takeAny(q, 0)
		default:
			for _, c := range inHand {
				require.Greater(t, c.User.Version, written[c.User.ID], "each user's order")
				written[c.User.ID] = c.User.Version
			}
			inHand = nil
			q.finish()
		}
		for stream := range streams {
			for len(unfinished[stream]) > 0 && unfinished[stream][0].User.Version <= written[unfinished[stream][0].User.ID] {
				unfinished[stream] = unfinished[stream][1:]
			}
			want := int64(math.MaxInt64)
			if len(unfinished[stream]) > 0 {
				want = unfinished[stream][0].Position.Offset
			}
			require.Equal(t, want, q.FirstUnfinished(stream))
		}
	}
}

func TestAFullQueueBlocksItsFillerAndEndsTheLinger(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	q := queueOf(2, 10)
	q.Put(change(1, 1, 0))
	require.NoError(t, q.AwaitRoom(ended))
	require.Empty(t, takeAny(q, time.Hour))

	q.Put(change(2, 1, 1))
	require.ErrorIs(t, q.AwaitRoom(ended), context.Canceled)
	require.Len(t, takeAny(q, time.Hour), 2)
	require.NoError(t, q.AwaitRoom(ended))
}

func TestDeliverIsolatesTheChangeAtFault(t *testing.T) {
	var batch []*Change
	for user := range byte(37) {
		batch = append(batch, change(user, 1, 0))
	}
	fault := &events.Fault{Cause: events.CauseRejected}
	require.NoError(t, Deliver(t.Context(), WriteFunc(func(_ context.Context, part []*Change) error {
		if slices.Contains(part, batch[20]) {
			return fault
		}
		for _, c := range part {
			c.Result.Outcome = Updated
		}
		return nil
	}), batch))
	for i, c := range batch {
		if i == 20 {
			require.Equal(t, Result{Outcome: Failed, Fault: fault}, c.Result)
		} else {
			require.Equal(t, Updated, c.Result.Outcome)
		}
	}
}

func TestAChangeLeavesTheQueueAsItEntered(t *testing.T) {
	at := time.Date(2027, 3, 4, 10, 0, 0, 123e6, time.UTC)
	for _, c := range []Change{{}, {User: events.User{FirstName: strings.Repeat("я", events.MaxNameLength), Status: "g"}}, {
		User: events.User{
			ID: uuid.UUID{1}, Version: 2, FirstName: "a", LastName: "c", Phone: "d", Email: "e", Type: "f", Status: "g", CompanyID: uuid.UUID{3}, UpdatedAt: at,
		},
		MessageID: uuid.UUID{4}, SourceOffset: 5, Intent: Intent{true, true, true, []uuid.UUID{{6}}}, Superseding: true,
		Position: Position{Redrive, 7}, CreatedAt: at.Add(time.Hour), Span: trace.SpanFromContext(t.Context()),
	}} {
		c.Received = epoch.Add(time.Minute)
		q := queueOf(1, 1)
		q.Put(&c)
		require.Equal(t, []*Change{&c}, takeAny(q, 0))
		require.Empty(t, q.waiting.extras)
	}
}

func TestTheTextOfTheNewerSnapshotIsKeptWhateverItsLength(t *testing.T) {
	for size := range 2 * len(entry{}.text) {
		q, older, newer := queueOf(1, 1), change(1, 1, 0), change(1, 2, 1)
		name := strings.Repeat("b", size)
		older.User.LastName, newer.User.LastName = strings.Repeat("a", 2*len(entry{}.text)-size), name
		q.Put(older)
		q.Put(newer)
		require.Equal(t, name, takeAny(q, 0)[0].User.LastName)
	}
}

func TestAQueueThatWasFullDoesNotLingerUntilAQuarterIsFree(t *testing.T) {
	q := queueOf(8, 1)
	for user := range byte(8) {
		q.Put(change(user, 1, int64(user)))
	}
	for range 2 {
		require.Len(t, takeAny(q, time.Hour), 1)
		q.finish()
	}
	require.Empty(t, takeAny(q, time.Hour))
}

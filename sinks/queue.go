package sinks

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

// Limits on the dead letters that may wait in a queue.
const (
	maxLetters     = 1000
	maxLetterBytes = 1 << 20
)

// Queue holds one partition's unfinished work in the order it arrived, one
// change a user. One goroutine fills it and a Writer drains it.
type Queue struct {
	capacity, batchSize int
	ready               chan<- struct{} // there is work, a whole batch, or so much that the filler is blocked
	room                chan struct{}   // work has left

	mu          sync.Mutex
	waiting     line
	letters     []Letter
	letterBytes int
	used        [streams]bool
	// crowded is set from when the queue is full until a quarter of it is free. Lingering
	// then drops nothing more, and would leave the sink idle while a fetch is late.
	crowded bool
	// taken is the work in the writer's hands, which still holds its offsets.
	taken *load
	// changes is the memory of every batch in turn.
	changes []Change
}

// load is what a writer takes from a queue at once.
type load struct {
	batch   []*Change
	letters []Letter
	// first is its lowest offset in each stream.
	first     [streams]int64
	createdAt time.Time
}

func newQueue(capacity, batchSize int, ready chan<- struct{}) *Queue {
	return &Queue{capacity: capacity, batchSize: batchSize, ready: ready, room: make(chan struct{}, 1), waiting: newLine()}
}

// Put adds a change. If one for that user is still waiting, the two become
// one: Put reports true and leaves in c the snapshot that was dropped, without its text.
func (q *Queue) Put(c *Change) (merged bool) {
	var added packed
	added.pack(c)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used[added.stream] = true
	if q.waiting.add(&added) {
		added.unpack(c, false)
		return true
	}
	q.added()
	return false
}

// Reject adds a dead letter.
func (q *Queue) Reject(letter Letter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.letters = append(q.letters, letter)
	q.letterBytes += len(letter.Record.Value)
	q.added()
}

// AwaitRoom blocks while the queue is full.
func (q *Queue) AwaitRoom(ctx context.Context) error {
	for {
		q.mu.Lock()
		full := q.full()
		q.mu.Unlock()
		if !full {
			return nil
		}
		select {
		case <-q.room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// FirstUnfinished returns the lowest offset in stream that still waits for a
// write, or math.MaxInt64.
func (q *Queue) FirstUnfinished(stream Stream) int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	first := q.firstOffset(stream, q.waiting.len())
	if q.taken != nil {
		first = min(first, q.taken.first[stream])
	}
	return first
}

// firstOffset returns the lowest offset in stream among the letters and the first n changes.
func (q *Queue) firstOffset(stream Stream, n int) int64 {
	first := int64(math.MaxInt64)
	for i := 0; q.used[stream] && i < n; i++ {
		if holds := q.waiting.at(q.waiting.first + i).holds; holds[stream] > 0 {
			if first = min(first, holds[stream]-1); holds[streams-1-stream] == 0 {
				break // this stream's record put it in line, and all behind it came later
			}
		}
	}
	for i := range q.letters {
		if at := q.letters[i].Position; at.Stream == stream {
			first = min(first, at.Offset)
		}
	}
	return first
}

// OldestEvent returns when the first unfinished change was produced, or the zero time.
func (q *Queue) OldestEvent() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.taken != nil && len(q.taken.batch) > 0:
		return q.taken.createdAt
	case q.waiting.len() > 0:
		return time.UnixMilli(q.waiting.at(q.waiting.first).createdAt)
	}
	return time.Time{}
}

func (q *Queue) full() bool { return q.waiting.len() >= q.capacity || q.lettersFull() }

func (q *Queue) lettersFull() bool {
	return len(q.letters) >= maxLetters || q.letterBytes >= maxLetterBytes
}

func (q *Queue) added() {
	if n := q.waiting.len(); n+len(q.letters) == 1 || n == q.batchSize || q.full() {
		signal(q.ready)
	}
}

// take hands the writer a batch and every letter, unless it has a load already.
// It keeps back changes whose first has waited less than linger, until the queue is crowded,
// and a batch of fewer than least, if the queue could hold more. It reports whether it kept any work back.
func (q *Queue) take(least int, linger time.Duration) (taken *load, keptBack bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(q.batchSize, q.waiting.len())
	if q.taken != nil || n+len(q.letters) == 0 {
		return nil, false
	}
	q.crowded = q.waiting.len() >= q.capacity || q.crowded && q.waiting.len() > q.capacity*3/4
	if n > 0 && !q.crowded && time.Since(epoch)-q.waiting.at(q.waiting.first).since < linger {
		n = 0
	}
	if n+len(q.letters) == 0 || n < min(least, q.capacity) && !q.lettersFull() {
		return nil, true
	}

	q.taken = &load{batch: make([]*Change, n), letters: q.letters}
	for stream := range streams {
		q.taken.first[stream] = q.firstOffset(stream, n)
	}
	q.letters, q.letterBytes, q.changes = nil, 0, slices.Grow(q.changes[:0], n)[:n]
	var p packed
	for i := range q.changes {
		q.waiting.pop(&p)
		p.unpack(&q.changes[i], true)
		q.taken.batch[i] = &q.changes[i]
	}
	if n > 0 {
		q.taken.createdAt = q.changes[0].CreatedAt
	}
	signal(q.room)
	return q.taken, false
}

// finish releases the offsets of what was last taken, and the memory of its changes.
func (q *Queue) finish() {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.changes)
	q.taken = nil
	signal(q.ready)
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

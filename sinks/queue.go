package sinks

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
)

// Limits on the dead letters that may wait in a queue.
const (
	maxLetters     = 1000
	maxLetterBytes = 1 << 20
)

// Queue holds one partition's unfinished work in the order it arrived, one
// change a user. One goroutine fills it and one Writer drains it.
type Queue struct {
	capacity int
	ready    chan struct{} // there is work, or so much that the filler is blocked
	room     chan struct{} // work has left

	mu          sync.Mutex
	waiting     []*entry
	byUser      map[uuid.UUID]*entry
	letters     []Letter
	letterBytes int
	used        [streams]bool
	// The work in the writer's hands still holds its offsets.
	writing []*entry
	posting []Letter
}

// NewQueue returns a queue that blocks its filler at capacity users.
func NewQueue(capacity int) *Queue {
	return &Queue{
		capacity: capacity,
		ready:    make(chan struct{}, 1),
		room:     make(chan struct{}, 1),
		byUser:   make(map[uuid.UUID]*entry),
	}
}

// Put adds a change. If one for that user is still waiting, the two become
// one: Put reports true and leaves in c the snapshot that was dropped.
func (q *Queue) Put(c *Change) (merged bool) {
	added := pack(c)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used[added.stream] = true
	if kept, waits := q.byUser[added.user]; waits {
		kept.absorb(&added)
		added.unpack(c)
		return true
	}
	kept := new(added)
	q.byUser[kept.user], q.waiting = kept, append(q.waiting, kept)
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
	first := int64(math.MaxInt64)
	for _, entries := range [...][]*entry{q.writing, q.waiting} {
		for i := 0; q.used[stream] && i < len(entries); i++ {
			if holds := entries[i].holds; holds[stream] > 0 {
				if first = min(first, holds[stream]-1); holds[streams-1-stream] == 0 {
					break // this stream's record put it in line, and all behind it came later
				}
			}
		}
	}
	for _, letters := range [...][]Letter{q.posting, q.letters} {
		for i := range letters {
			if at := letters[i].Position; at.Stream == stream {
				first = min(first, at.Offset)
			}
		}
	}
	return first
}

// OldestEvent returns when the first unfinished change was produced, or the zero time.
func (q *Queue) OldestEvent() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, entries := range [...][]*entry{q.writing, q.waiting} {
		if len(entries) > 0 {
			return time.UnixMilli(entries[0].createdAt)
		}
	}
	return time.Time{}
}

func (q *Queue) full() bool { return len(q.waiting) >= q.capacity || q.lettersFull() }

func (q *Queue) lettersFull() bool {
	return len(q.letters) >= maxLetters || q.letterBytes >= maxLetterBytes
}

func (q *Queue) added() {
	if len(q.waiting)+len(q.letters) == 1 || q.full() {
		signal(q.ready)
	}
}

// take hands the writer up to limit changes, and every letter. While the queue
// has room, it keeps back the changes if the first has waited less than linger.
func (q *Queue) take(limit int, linger time.Duration) (changes []*Change, letters []Letter, more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(limit, len(q.waiting))
	if n > 0 && len(q.waiting) < q.capacity && time.Since(epoch)-q.waiting[0].since < linger {
		n = 0
	}
	q.writing = slices.Clone(q.waiting[:n])
	clear(q.waiting[:n])
	q.waiting = q.waiting[n:]
	unpacked := make([]Change, n)
	changes = make([]*Change, n)
	for i, e := range q.writing {
		delete(q.byUser, e.user)
		changes[i] = &unpacked[i]
		e.unpack(changes[i])
	}
	q.posting, q.letters, q.letterBytes = q.letters, nil, 0
	signal(q.room)
	return changes, q.posting, len(q.waiting) > 0
}

// finish releases the offsets of what was last taken.
func (q *Queue) finish() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.writing, q.posting = nil, nil
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

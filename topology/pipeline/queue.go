package pipeline

import (
	"cmp"
	"math"
	"slices"
	"uuid"

	"github.com/usersync/usersync/sinks"
)

// key names an unwritten change by its user and its record's offset.
type key struct {
	user   uuid.UUID
	offset int64
}

type place struct {
	input Input
	key
}

// entry is a key and an intent in 24 bytes, which is all that a backlog needs for a user.
type entry struct {
	user uuid.UUID
	word int64 // the offset, and the intent in the lowest byte
}

// droppedIntent is no change's.
const droppedIntent = 0xff

func (e entry) key() key             { return key{e.user, e.word >> 8} }
func (e entry) intent() sinks.Intent { return sinks.Intent(e.word) }
func (e entry) dropped() bool        { return e.intent() == droppedIntent }

// queue is one input's unwritten changes, in the order of their offsets.
type queue struct {
	entries []entry
	dropped int
	// buffer has the changes of some of them.
	buffer map[key]*sinks.Change
}

func newQueue() queue { return queue{buffer: map[key]*sinks.Change{}} }

func (q *queue) len() int { return len(q.entries) - q.dropped }

// push adds an entry, with its change unless that is nil.
func (q *queue) push(at key, intent sinks.Intent, c *sinks.Change) {
	if len(q.entries) == cap(q.entries) {
		q.entries, q.dropped = slices.DeleteFunc(q.entries, entry.dropped), 0
		// A backlog's entries are much of a replica's memory, so they get less spare room than append would give.
		if n := len(q.entries); cap(q.entries)-n <= n/16 {
			q.entries = append(make([]entry, 0, n+n/8+64), q.entries...)
		}
	}
	if q.entries = append(q.entries, entry{at.user, at.offset<<8 | int64(intent)}); c != nil {
		c.Intent, q.buffer[at] = intent, c
	}
}

func (q *queue) find(at key) *entry {
	i, _ := slices.BinarySearchFunc(q.entries, at.offset, func(e entry, offset int64) int { return cmp.Compare(e.key().offset, offset) })
	for ; i < len(q.entries) && q.entries[i].key().offset == at.offset; i++ {
		if e := &q.entries[i]; e.user == at.user && !e.dropped() {
			return e
		}
	}
	return nil
}

// drop removes an entry, if it is there, and returns its intent and any buffered change.
func (q *queue) drop(at key) (_ sinks.Intent, _ *sinks.Change, ok bool) {
	e := q.find(at)
	if e == nil {
		return 0, nil, false
	}
	intent, c := e.intent(), q.buffer[at]
	e.word, q.dropped = e.word|droppedIntent, q.dropped+1
	delete(q.buffer, at)
	return intent, c, true
}

// fill gives an entry its change, unless it has been dropped.
func (q *queue) fill(at key, c *sinks.Change) {
	if e := q.find(at); e != nil {
		c.Intent, q.buffer[at] = e.intent(), c
	}
}

// unbuffered returns the entries without a change among the first few batches, and how many of them are in the first one.
func (q *queue) unbuffered(batch int) (needed int, keys []key) {
	if len(q.buffer) == q.len() {
		return 0, nil
	}
	seen := 0
	for _, e := range q.entries {
		if seen == batch && needed == 0 || seen == 3*batch {
			break
		}
		if e.dropped() {
			continue
		}
		if seen++; q.buffer[e.key()] == nil {
			if keys = append(keys, e.key()); seen <= batch {
				needed++
			}
		}
	}
	return needed, keys
}

// front returns the oldest entry, with a nil change if that is not buffered. An empty queue has the highest offset.
func (q *queue) front() (key, *sinks.Change) {
	for len(q.entries) > 0 && q.entries[0].dropped() {
		q.entries, q.dropped = q.entries[1:], q.dropped-1
	}
	if len(q.entries) == 0 {
		q.entries = nil // a backlog's memory goes back
		return key{offset: math.MaxInt64}, nil
	}
	return q.entries[0].key(), q.buffer[q.entries[0].key()]
}

// pop removes the entry that front has just returned.
func (q *queue) pop() {
	delete(q.buffer, q.entries[0].key())
	q.entries = q.entries[1:]
}

func (q *queue) firstOffset() int64 {
	at, _ := q.front()
	return at.offset
}

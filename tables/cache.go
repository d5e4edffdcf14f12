package tables

import (
	"bytes"
	"slices"
	"uuid"
)

// slotBytes is about what a row takes in the cache's map.
const slotBytes = 40

// progress is how far a cached row has got on its way to the changelog and then to the disk.
type progress uint8

const (
	unpublished progress = iota
	published
	flushed
)

// slot is where a row lies in the arena.
type slot struct {
	start uint32
	size  uint16
	// spare is the bytes after the row into which it may grow.
	spare    uint8
	progress progress
}

// cache holds rows with no pointer to any of them, so the garbage collector never walks it.
type cache struct {
	slots map[uuid.UUID]slot
	arena []byte
	limit int
}

func newCache(bytes int) cache { return cache{slots: map[uuid.UUID]slot{}, limit: bytes} }

func (c *cache) full() bool { return len(c.slots)*slotBytes+len(c.arena) >= c.limit }

func (c *cache) clear() {
	clear(c.slots)
	c.arena = c.arena[:0]
}

// row is valid until the next change of the cache.
func (c *cache) row(s slot) []byte { return c.arena[s.start:][:s.size] }

func (c *cache) put(user uuid.UUID, row []byte, p progress) {
	s := c.slots[user]
	room := int(s.size) + int(s.spare)
	if len(row) > room || room-len(row) > 0xff {
		// A row gains a digest with each of its first messages.
		room = len(row) + (maxMessages-1)*digestSize
		s.start = uint32(len(c.arena))
		c.arena = append(c.arena, make([]byte, room)...)
	}
	s.size, s.spare, s.progress = uint16(len(row)), uint8(room-len(row)), p
	copy(c.row(s), row)
	c.slots[user] = s
}

func (c *cache) mark(user uuid.UUID, p progress) {
	s := c.slots[user]
	s.progress = p
	c.slots[user] = s
}

func (c *cache) count(p progress) (n int) {
	for _, s := range c.slots {
		if s.progress == p {
			n++
		}
	}
	return n
}

// Entry is a user's encoded row.
type Entry struct {
	User uuid.UUID
	Row  []byte
}

// at returns the rows that have got so far and no further, in key order. They are valid until the next put.
func (c *cache) at(p progress) []Entry {
	entries := make([]Entry, 0, c.count(p))
	for user, s := range c.slots {
		if s.progress == p {
			entries = append(entries, Entry{user, c.row(s)})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return bytes.Compare(a.User[:], b.User[:]) })
	return entries
}

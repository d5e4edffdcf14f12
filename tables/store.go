package tables

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"uuid"
)

const (
	// rowBytes is about what a row takes in the cache.
	rowBytes = 160
	// saveRows bounds what a recovery reads again after a crash.
	saveRows = 200_000
)

// stage is how far a cached row has got on its way to the table topic and then to the disk.
type stage uint8

const (
	saved stage = iota
	published
	publishing
	changed
)

type cached struct {
	facts
	stage stage
}

// Store is the local copy of one partition of the table topic, in bounded memory. Losing it costs only time.
//
// A row that is Put stays in memory until it has been published, so a backlog
// publishes few of a user's rows, and none reaches the disk before the topic has it.
//
// A replica that was frozen can append an old row behind its successor's newer
// one. So recovery keeps the newer row whatever the order, and has it published
// again before compaction could leave only the old one.
type Store struct {
	// OnDamage, if set before the first use, is told when the files turn out to be damaged. Closing the store then discards them.
	OnDamage func(error)

	mu    sync.Mutex
	disk  Disk
	cache map[uuid.UUID]cached
	// former has the rest of the few cached rows that have one.
	former map[uuid.UUID][]uuid.UUID
	limit  int
	// changed are the users whose rows are at that stage.
	changed []uuid.UUID
	// offset is how far the topic has been applied with no gap, or -1; the disk is at savedOffset, unsaved rows behind.
	offset, savedOffset int64
	unsaved             int
	// shadowed users have an old row last in the topic.
	shadowed map[uuid.UUID]bool
}

// NewStore returns a store on a disk that is at the offset. It is Full with limit rows in memory.
func NewStore(disk Disk, offset int64, limit int) *Store {
	return &Store{
		disk: disk, cache: map[uuid.UUID]cached{}, former: map[uuid.UUID][]uuid.UUID{},
		limit: max(1, limit), offset: offset, savedOffset: offset, shadowed: map[uuid.UUID]bool{},
	}
}

// Get returns the user's row, which is zero if there is none.
func (s *Store) Get(user uuid.UUID) (Row, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.get(user)
}

func (s *Store) get(user uuid.UUID) (row Row, err error) {
	if c, ok := s.cache[user]; ok {
		return Row{c.facts, s.former[user]}, nil
	}
	data, err := s.disk.Get(user)
	if data == nil {
		return row, err
	}
	if err = row.Decode(data); err == nil && len(s.cache) < s.limit {
		s.hold(user, row, saved)
	}
	return row, err
}

func (s *Store) hold(user uuid.UUID, row Row, at stage) {
	if s.cache[user] = (cached{row.facts, at}); len(row.Former) > 0 {
		s.former[user] = row.Former
	} else {
		delete(s.former, user)
	}
}

func (s *Store) entry(user uuid.UUID, c cached) Entry {
	return Entry{user, (&Row{c.facts, s.former[user]}).Encode()}
}

// Users returns up to limit users who have a row, in order, starting after the given one.
func (s *Store) Users(after uuid.UUID, limit int) ([]uuid.UUID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	users, err := s.disk.Users(after, limit)
	last := uuid.Max()
	if len(users) == limit {
		last = users[limit-1]
	}
	for user, c := range s.cache {
		if c.stage != saved && user.Compare(after) > 0 && user.Compare(last) <= 0 {
			users = append(users, user)
		}
	}
	slices.SortFunc(users, uuid.UUID.Compare)
	users = slices.Compact(users)
	return users[:min(len(users), limit)], err
}

// Put changes the user's row in memory.
func (s *Store) Put(user uuid.UUID, row Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(user, row)
}

func (s *Store) put(user uuid.UUID, row Row) {
	if s.cache[user].stage != changed {
		s.changed = append(s.changed, user)
	}
	s.hold(user, row, changed)
}

// Full reports that Put should wait until the changed rows have been published, which lets the store save them.
func (s *Store) Full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full()
}

func (s *Store) full() bool { return len(s.cache) >= s.limit || s.unsaved >= saveRows }

// Changed returns the rows that were Put since it was last called. The caller appends them to the topic, and then calls Published.
func (s *Store) Changed() []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := make([]Entry, len(s.changed))
	for i, user := range s.changed {
		c := s.cache[user]
		entries[i], s.cache[user] = s.entry(user, c), cached{c.facts, publishing}
	}
	s.changed = s.changed[:0]
	return entries
}

// Published takes the offsets that the entries from Changed got in the topic.
func (s *Store) Published(entries []Entry, offsets []int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, entry := range entries {
		if c := s.cache[entry.User]; c.stage == publishing {
			s.cache[entry.User] = cached{c.facts, published}
		}
		// The offset stops at the first row that someone else wrote, so that the next recovery reads it.
		if offsets[i] == s.offset+1 {
			s.offset++
		}
	}
	if s.unsaved += len(entries); !s.full() || len(s.changed) > 0 {
		return nil
	}
	return s.save()
}

// save writes the published rows to the disk. It does nothing while there is an
// unpublished one, which has taken the place of a row that the offset covers.
func (s *Store) save() error {
	var entries []Entry
	for user, c := range s.cache {
		switch {
		case c.stage > published:
			return nil
		case c.stage == published:
			entries = append(entries, s.entry(user, c))
		}
	}
	offset := s.offset
	if len(s.shadowed) > 0 {
		offset = s.savedOffset // an interrupted recovery must meet the old rows again
	}
	if len(entries) > 0 || offset != s.savedOffset {
		slices.SortFunc(entries, func(a, b Entry) int { return bytes.Compare(a.User[:], b.User[:]) }) // LevelDB takes them several times faster so
		if err := s.disk.Write(entries, offset); err != nil {
			return err
		}
	}
	if s.savedOffset, s.unsaved = offset, 0; len(s.cache) >= s.limit {
		clear(s.cache)
		clear(s.former)
		return nil
	}
	for _, entry := range entries {
		s.cache[entry.User] = cached{s.cache[entry.User].facts, saved}
	}
	return nil
}

// Offset returns the offset of the last record of the topic that the store has, or -1.
func (s *Store) Offset() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offset
}

// Restore applies a record of the topic during recovery; SetOffset follows. A null value, which only an operator writes, deletes the row.
// After ErrNoRow the store is as it was.
func (s *Store) Restore(user uuid.UUID, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if data == nil {
		delete(s.cache, user)
		delete(s.shadowed, user)
		return s.disk.Write([]Entry{{User: user}}, s.savedOffset)
	}
	var incoming Row
	if err := incoming.Decode(data); err != nil {
		return err
	}
	stored, err := s.get(user)
	if err != nil {
		return err
	}
	if incoming.Compare(&stored) < 0 {
		s.shadowed[user] = true
		return nil
	}
	delete(s.shadowed, user)
	s.hold(user, incoming, published)
	if s.unsaved++; !s.full() {
		return nil
	}
	return s.save()
}

// SetOffset notes how far recovery has got.
func (s *Store) SetOffset(offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offset = offset
}

// Recovered ends recovery. The rows that an older one hides in the topic count as changed.
func (s *Store) Recovered() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.save(); err != nil {
		return err
	}
	for user := range s.shadowed {
		row, err := s.get(user)
		if err != nil {
			return err
		}
		s.put(user, row)
	}
	clear(s.shadowed)
	return nil
}

// Close saves what it can. With unpublished rows it leaves the disk as it is, and the next recovery starts there.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.save(), s.disk.Close())
}

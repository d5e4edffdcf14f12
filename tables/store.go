package tables

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"uuid"

	"github.com/lovoo/goka/storage"
)

const (
	// flushRows bounds what a recovery reads again after a crash.
	flushRows = 200_000
	// publishRows bounds the memory of one call of Changelog.Publish.
	publishRows = 2000
)

var errNoIteration = errors.New("the table store cannot be iterated")

// Changelog is the partition of the table topic that a Store copies.
type Changelog interface {
	// End returns the offset that the next row will get.
	End() (int64, error)
	// Publish blocks until the rows are appended, and returns their offsets.
	Publish(entries []Entry) ([]int64, error)
}

// Store is goka's local copy of one table partition, in bounded memory. It is
// a cache of the changelog: losing it costs only time.
//
// A row that is Set stays in memory until Publish is asked for it, so only a
// user's newest row of a backlog is published. None reaches the disk unpublished.
//
// A replica that was frozen can append an old row behind its successor's newer
// one. So recovery keeps the newer row whatever the order, and publishes it
// again before compaction could leave only the old one.
type Store struct {
	changelog Changelog

	mu    sync.Mutex
	cache cache
	disk  disk
	// offset is how far the changelog has been applied with no gap; -1 before the first row.
	offset, flushedOffset int64
	// unflushed counts the changelog's rows since the last flush.
	unflushed int
	recovered bool
	// shadowed users have an old row last in the changelog.
	shadowed  map[uuid.UUID]bool
	boundKey  string
	boundUser uuid.UUID
}

// OpenStore opens the store in dir, with about memory bytes for its buffers.
// Files that are damaged, or ahead of the changelog, are discarded.
func OpenStore(dir string, memory int, changelog Changelog) (*Store, error) {
	end, err := changelog.End()
	if err != nil {
		return nil, err
	}
	disk, offset, err := openDisk(dir, memory/2, end)
	if err != nil {
		return nil, err
	}
	return &Store{
		changelog: changelog, cache: newCache(memory / 2), disk: disk,
		offset: offset, flushedOffset: offset, shadowed: map[uuid.UUID]bool{},
	}, nil
}

// Bind makes Get and Set take a record's key for the user, however the producer wrote it, until the next Bind.
func (s *Store) Bind(key string, user uuid.UUID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.boundKey, s.boundUser = key, user
}

// userOf needs the lock.
func (s *Store) userOf(key string) (uuid.UUID, error) {
	if key == s.boundKey && key != "" {
		return s.boundUser, nil
	}
	user, err := uuid.Parse(key)
	if err != nil {
		return user, errDamagedRow
	}
	return user, nil
}

// Get implements storage.Storage. It returns nil for a user who has no row.
func (s *Store) Get(key string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user, err := s.userOf(key)
	if err != nil {
		return nil, err
	}
	return s.get(user)
}

func (s *Store) get(user uuid.UUID) ([]byte, error) {
	if cached, ok := s.cache.slots[user]; ok {
		return bytes.Clone(s.cache.row(cached)), nil
	}
	row, err := s.disk.get(user)
	if row != nil && !s.cache.full() {
		s.cache.put(user, row, flushed)
	}
	return row, err
}

// Set implements storage.Storage. After recovery the cache grows until the next Publish.
func (s *Store) Set(key string, row []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	user, err := s.userOf(key)
	if err != nil {
		return err
	}
	if s.recovered {
		s.cache.put(user, row, unpublished)
		return nil
	}
	if older, err := s.isOlder(user, row); err != nil || older {
		s.shadowed[user] = true
		return err
	}
	delete(s.shadowed, user)
	s.cache.put(user, row, published)
	s.unflushed++
	return s.flushIfDue()
}

func (s *Store) isOlder(user uuid.UUID, data []byte) (bool, error) {
	var incoming, stored Row
	if err := incoming.UnmarshalBinary(data); err != nil {
		return false, err
	}
	data, err := s.get(user)
	if err != nil || data == nil {
		return false, err
	}
	err = stored.UnmarshalBinary(data)
	return incoming.Compare(&stored) < 0, err
}

// Publish blocks until the users' rows, as they stand now, are in the changelog.
func (s *Store) Publish(users []uuid.UUID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := make([]Entry, 0, len(users))
	for _, user := range users {
		if cached, ok := s.cache.slots[user]; ok && cached.progress == unpublished {
			entries = append(entries, Entry{user, s.cache.row(cached)})
		}
	}
	if err := s.publish(entries); err != nil {
		return err
	}
	return s.flushIfDue()
}

// publish keeps the lock, so no row changes meanwhile.
func (s *Store) publish(entries []Entry) error {
	for part := range slices.Chunk(entries, publishRows) {
		offsets, err := s.changelog.Publish(part)
		if err != nil {
			return err
		}
		for _, entry := range part {
			s.cache.mark(entry.User, published)
		}
		// The offset stops at the first row that someone else wrote, so that the next recovery reads it.
		for _, offset := range offsets {
			if offset == s.offset+1 {
				s.offset = offset
			}
		}
		s.unflushed += len(part)
	}
	return nil
}

func (s *Store) flushIfDue() error {
	full := s.cache.full()
	if !full && s.unflushed < flushRows {
		return nil
	}
	if err := s.publish(s.cache.at(unpublished)); err != nil {
		return err
	}
	err := s.flush()
	if err == nil && full {
		s.cache.clear()
	}
	return err
}

// flush needs every row to be published: an unpublished one has taken the place of a row that the offset covers.
func (s *Store) flush() error {
	entries, offset := s.cache.at(published), s.offset
	if len(s.shadowed) > 0 {
		offset = s.flushedOffset // an interrupted recovery must meet the old rows again
	}
	if len(entries) == 0 && offset == s.flushedOffset {
		return nil
	}
	if err := s.disk.write(entries, offset); err != nil {
		return err
	}
	for _, entry := range entries {
		s.cache.mark(entry.User, flushed)
	}
	s.flushedOffset, s.unflushed = offset, 0
	return nil
}

// MarkRecovered implements storage.Storage.
func (s *Store) MarkRecovered() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for user := range s.shadowed {
		row, err := s.get(user)
		if err != nil {
			return err
		}
		s.cache.put(user, row, unpublished)
	}
	if err := s.publish(s.cache.at(unpublished)); err != nil {
		return fmt.Errorf("publish rows that an older write hides: %w", err)
	}
	s.recovered, s.shadowed = true, nil
	return s.flush()
}

// Close implements storage.Storage. With unpublished rows it leaves the disk as
// the last flush did, and the next recovery starts there.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cache.count(unpublished) == 0 {
		err = s.flush()
	}
	return errors.Join(err, s.disk.db.Close())
}

// Delete implements storage.Storage. Only an operator's null value in the table topic gets here.
func (s *Store) Delete(key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	user, err := s.userOf(key)
	if err != nil {
		return nil // no row has such a key
	}
	delete(s.cache.slots, user)
	delete(s.shadowed, user)
	return s.disk.db.Delete(user[:], nil)
}

// GetOffset implements storage.Storage.
func (s *Store) GetOffset(none int64) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.offset < 0 {
		return none, nil
	}
	return s.offset, nil
}

// SetOffset implements storage.Storage. goka calls it during recovery.
func (s *Store) SetOffset(offset int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offset = offset
	return nil
}

// Open implements storage.Storage; OpenStore has done the work.
func (s *Store) Open() error { return nil }

// Has implements storage.Storage.
func (s *Store) Has(key string) (bool, error) {
	row, err := s.Get(key)
	return row != nil, err
}

// Iterator implements storage.Storage. Only goka's views and visitors iterate, and usersync has neither.
func (s *Store) Iterator() (storage.Iterator, error) { return nil, errNoIteration }

// IteratorWithRange implements storage.Storage.
func (s *Store) IteratorWithRange(_, _ []byte) (storage.Iterator, error) { return nil, errNoIteration }

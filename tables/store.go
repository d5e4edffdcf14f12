package tables

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/lovoo/goka/storage"
	"github.com/syndtr/goleveldb/leveldb"
	leveldberrors "github.com/syndtr/goleveldb/leveldb/errors"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/opt"
)

const (
	// cachedRowBytes is about what a row takes in the cache.
	cachedRowBytes = 128
	// flushWrites bounds what a recovery reads again after a crash.
	flushWrites = 200_000
)

type cachedRow struct {
	data []byte
	// unflushed rows are past the stored offset, so recovery reads them again after a crash.
	unflushed bool
}

// offsetKey cannot be a user's key, which has 16 bytes.
var offsetKey = []byte("offset")

var errNoIteration = errors.New("the table store cannot be iterated")

// Changelog is the partition of the table topic that a Store copies.
type Changelog interface {
	// End returns the offset that the next row will get.
	End() (int64, error)
	// Publish blocks until the rows are appended.
	Publish(rows map[uuid.UUID][]byte) error
}

// Store is goka's local copy of one table partition, in LevelDB and bounded
// memory. It is a cache of the changelog: losing it costs only time.
//
// A replica that was frozen can append an old row behind its successor's newer
// one. So recovery keeps the newer row whatever the order, and publishes it
// again before compaction could leave only the old one.
type Store struct {
	changelog Changelog

	mu sync.Mutex
	db *leveldb.DB
	// cache has the rows used since it was last full. LevelDB takes longer over a row than all the rest of its handling.
	cache             map[uuid.UUID]cachedRow
	cacheRows, writes int
	// offset is how far the changelog has been applied with no gap; -1 before the first row.
	offset    int64
	recovered bool
	// shadowed users have an old row last in the changelog.
	shadowed map[uuid.UUID]bool
}

// OpenStore opens the store in dir, with about memory bytes for its buffers.
// Files that are damaged, or ahead of the changelog, are discarded.
func OpenStore(dir string, memory int, changelog Changelog) (*Store, error) {
	end, err := changelog.End()
	if err != nil {
		return nil, err
	}
	s := &Store{changelog: changelog, cache: map[uuid.UUID]cachedRow{}, cacheRows: memory / 2 / cachedRowBytes, shadowed: map[uuid.UUID]bool{}}
	switch err := s.open(dir, memory); {
	case err == nil && s.offset < end:
		return s, nil
	case err == nil:
		_ = s.db.Close()
	case !leveldberrors.IsCorrupted(err):
		return nil, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return s, s.open(dir, memory)
}

func (s *Store) open(dir string, memory int) (err error) {
	s.db, err = leveldb.OpenFile(dir, &opt.Options{
		WriteBuffer:        memory / 10, // there are two
		BlockCacheCapacity: memory / 4,
		Filter:             filter.NewBloomFilter(10),
		Compression:        opt.NoCompression, // ids do not compress
		// A damaged journal must fail the open. By default its bad chunks are skipped, which leaves holes behind the offset.
		Strict: opt.StrictAll,
	})
	if err != nil {
		return err
	}
	switch stored, err := s.db.Get(offsetKey, nil); {
	case errors.Is(err, leveldb.ErrNotFound):
		s.offset = -1
	case err != nil:
		_ = s.db.Close()
		return err
	default:
		s.offset, _ = binary.Varint(stored)
	}
	return nil
}

// Get implements storage.Storage. It returns nil for a user who has no row.
func (s *Store) Get(key string) ([]byte, error) {
	id, err := uuid.Parse(key)
	if err != nil {
		return nil, errDamagedRow
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.get(id)
}

func (s *Store) get(id uuid.UUID) ([]byte, error) {
	if row, ok := s.cache[id]; ok {
		return row.data, nil
	}
	row, err := s.db.Get(bytes.Clone(id[:]), nil) // the copy keeps id off the heap in the case above
	if errors.Is(err, leveldb.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return row, s.remember(id, cachedRow{data: row})
}

func (s *Store) remember(id uuid.UUID, row cachedRow) error {
	s.cache[id] = row
	full := len(s.cache) >= s.cacheRows
	if !full && s.writes < flushWrites {
		return nil
	}
	err := s.flush()
	if err == nil && full {
		clear(s.cache)
	}
	return err
}

// Set implements storage.Storage.
func (s *Store) Set(key string, row []byte) error {
	id, err := uuid.Parse(key)
	if err != nil {
		return errDamagedRow
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.recovered {
		if older, err := s.isOlder(id, row); err != nil || older {
			s.shadowed[id] = true
			return err
		}
		delete(s.shadowed, id)
		row = bytes.Clone(row) // or it would keep a whole fetch response in memory
	}
	s.writes++
	return s.remember(id, cachedRow{row, true})
}

func (s *Store) isOlder(id uuid.UUID, data []byte) (bool, error) {
	var incoming, stored Row
	if err := incoming.UnmarshalBinary(data); err != nil {
		return false, err
	}
	data, err := s.get(id)
	if err != nil || data == nil {
		return false, err
	}
	err = stored.UnmarshalBinary(data)
	return incoming.Compare(&stored) < 0, err
}

// Delete implements storage.Storage. Only an operator's null value in the table topic gets here.
func (s *Store) Delete(key string) error {
	id, err := uuid.Parse(key)
	if err != nil {
		return nil // no row has such a key
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.cache, id)
	delete(s.shadowed, id)
	return s.db.Delete(id[:], nil)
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

// SetOffset implements storage.Storage. After recovery it stops at the first
// row that someone else wrote, so that the next recovery reads it.
func (s *Store) SetOffset(offset int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// goka does not report offset 0.
	if !s.recovered || offset == max(s.offset, 0)+1 {
		s.offset = offset
	}
	return nil
}

// MarkRecovered implements storage.Storage.
func (s *Store) MarkRecovered() error {
	s.mu.Lock()
	rows := make(map[uuid.UUID][]byte, len(s.shadowed))
	var err error
	for id := range s.shadowed {
		if rows[id], err = s.get(id); err != nil {
			break
		}
	}
	s.mu.Unlock()
	if err == nil && len(rows) > 0 {
		err = s.changelog.Publish(rows)
	}
	if err != nil {
		return fmt.Errorf("publish rows that an older write hides: %w", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.recovered, s.shadowed = true, nil
	return s.flush()
}

func (s *Store) flush() error {
	var unflushed []uuid.UUID
	for id, row := range s.cache {
		if row.unflushed {
			unflushed = append(unflushed, id)
		}
	}
	// LevelDB takes keys several times faster in order.
	slices.SortFunc(unflushed, func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	var batch leveldb.Batch
	for i, id := range unflushed {
		batch.Put(unflushed[i][:], s.cache[id].data)
	}
	// An interrupted recovery must meet the old rows again.
	if len(s.shadowed) == 0 {
		batch.Put(offsetKey, binary.AppendVarint(nil, s.offset))
	}
	if err := s.db.Write(&batch, nil); err != nil {
		return err
	}
	for _, id := range unflushed {
		s.cache[id] = cachedRow{data: s.cache[id].data}
	}
	s.writes = 0
	return nil
}

// Close implements storage.Storage.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.flush(), s.db.Close())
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

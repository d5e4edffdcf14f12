package tables

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"
	"uuid"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/syndtr/goleveldb/leveldb"
	leveldberrors "github.com/syndtr/goleveldb/leveldb/errors"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"
	"github.com/syndtr/goleveldb/leveldb/util"
)

// offsetKey cannot be a user's key, which has 16 bytes.
var offsetKey = []byte("offset")

// uncached leaves LevelDB's cache to its indexes and filters. Keys are random, so a block of rows is seldom read twice.
var uncached = &opt.ReadOptions{DontFillCache: true}

// Disk is a partition's rows, with the offset up to which they equal the table topic.
type Disk interface {
	// Get returns nil for a user who has no row.
	Get(user uuid.UUID) ([]byte, error)
	// Users returns up to limit users who have a row, in order, starting after the given one.
	Users(after uuid.UUID, limit int) ([]uuid.UUID, error)
	// Write stores the entries, which are in key order, and the offset, all or nothing. An entry with no row deletes it.
	Write(entries []Entry, offset int64) error
	Close() error
}

// Entry is a user's encoded row.
type Entry struct {
	User uuid.UUID
	Row  []byte
}

// Open returns the store in dir, with about memory bytes for its buffers. Files that are
// damaged, or not behind the offset at which the table topic ends, are discarded.
func Open(dir string, memory int, end int64) (*Store, error) {
	d, offset, err := openDisk(dir, memory/2, end)
	if err != nil {
		return nil, err
	}
	// Stores fill at one rate, and would all stop to save at one moment if they were of one size.
	store := NewStore(d, offset, memory/2/rowBytes*(85+rand.IntN(30))/100)
	d.report = func(err error) {
		if store.OnDamage != nil {
			store.OnDamage(err)
		}
	}
	return store, nil
}

// disk is a Disk in LevelDB.
type disk struct {
	db  *leveldb.DB
	dir string
	// damaged files are reported, and removed once they are closed.
	damaged bool
	report  func(error)
	// written, where the files were empty when opened, knows who cannot be in them. That spares a first load and a full recovery most reads.
	written *bloom.BloomFilter
}

// openDisk gives an empty disk the offset -1.
func openDisk(dir string, memory int, end int64) (*disk, int64, error) {
	d, offset, err := openFiles(dir, memory)
	switch {
	case err == nil && offset < end:
		return d, offset, nil
	case err == nil:
		if err := d.Close(); err != nil {
			return nil, 0, err
		}
	case !isDamage(err):
		return nil, 0, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, 0, err
	}
	return openFiles(dir, memory)
}

func openFiles(dir string, memory int) (*disk, int64, error) {
	db, err := leveldb.OpenFile(dir, &opt.Options{
		WriteBuffer:        memory / 4,
		BlockCacheCapacity: memory / 2,
		Filter:             filter.NewBloomFilter(10),
		Compression:        opt.NoCompression, // ids do not compress
		// Keys are random, so every flush overlaps all the files. Reads would have each one compacted at once.
		DisableSeeksCompaction: true,
		CompactionL0Trigger:    8, WriteL0SlowdownTrigger: 24, WriteL0PauseTrigger: 32,
		CompactionTotalSize: 2 << 20,
		// A damaged journal must fail the open. By default its bad chunks are skipped, which leaves holes behind the offset.
		Strict: opt.StrictAll,
	})
	if err != nil {
		return nil, 0, err
	}
	stored, err := db.Get(offsetKey, nil)
	if errors.Is(err, leveldb.ErrNotFound) {
		const hashes = 2
		return &disk{db: db, dir: dir, written: bloom.New(uint(memory), hashes)}, -1, nil // an eighth of the memory
	}
	if err != nil {
		return nil, 0, errors.Join(err, db.Close())
	}
	offset, _ := binary.Varint(stored)
	return &disk{db: db, dir: dir}, offset, nil
}

// isDamage tells what a fresh copy mends from what it would not, such as a full disk.
func isDamage(err error) bool {
	_, inFile := errors.AsType[*leveldberrors.ErrCorrupted](err)
	_, inList := errors.AsType[*storage.ErrCorrupted](err)
	return inFile || inList || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)
}

// check returns a call's error. LevelDB reads most of its files, and finds their damage, long after it has opened them.
func (d *disk) check(err error) error {
	if isDamage(err) {
		err, d.damaged = fmt.Errorf("the local copy of the table is damaged, and will be read again: %w", err), true
		d.report(err)
	}
	return err
}

func (d *disk) Close() error {
	if err := d.db.Close(); !d.damaged && !isDamage(err) {
		return err
	}
	return os.RemoveAll(d.dir)
}

func (d *disk) Get(user uuid.UUID) ([]byte, error) {
	if d.written != nil && !d.written.Test(user[:]) {
		return nil, nil
	}
	row, err := d.db.Get(user[:], uncached)
	if errors.Is(err, leveldb.ErrNotFound) {
		return nil, nil
	}
	return row, d.check(err)
}

func (d *disk) Users(after uuid.UUID, limit int) (users []uuid.UUID, _ error) {
	keys := d.db.NewIterator(&util.Range{Start: append(after[:], 0)}, uncached)
	defer keys.Release()
	for len(users) < limit && keys.Next() {
		if len(keys.Key()) == idSize {
			users = append(users, uuid.UUID(keys.Key()))
		}
	}
	return users, d.check(keys.Error())
}

func (d *disk) Write(entries []Entry, offset int64) error { return d.check(d.write(entries, offset)) }

func (d *disk) write(entries []Entry, offset int64) error {
	tx, err := d.db.OpenTransaction()
	if err != nil {
		return err
	}
	defer tx.Discard()
	for i := range entries {
		if d.written != nil {
			d.written.Add(entries[i].User[:])
		}
		if entries[i].Row == nil {
			err = tx.Delete(entries[i].User[:], nil)
		} else {
			err = tx.Put(entries[i].User[:], entries[i].Row, nil)
		}
		if err != nil {
			return err
		}
	}
	if err := tx.Put(offsetKey, binary.AppendVarint(nil, offset), nil); err != nil {
		return err
	}
	return tx.Commit()
}

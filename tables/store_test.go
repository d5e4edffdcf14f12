package tables

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"uuid"

	"github.com/stretchr/testify/require"
)

// log is a changelog in memory, replayed into a store the way goka does it.
type log struct {
	keys   []uuid.UUID
	rows   [][]byte
	outage error
}

func (l *log) End() (int64, error) { return int64(len(l.rows)), nil }

func (l *log) Publish(entries []Entry) (offsets []int64, _ error) {
	if l.outage != nil {
		return nil, l.outage
	}
	for _, entry := range entries {
		offsets = append(offsets, int64(len(l.rows)))
		l.keys, l.rows = append(l.keys, entry.User), append(l.rows, bytes.Clone(entry.Row))
	}
	return offsets, nil
}

func rowAt(version int64) []byte {
	row, _ := (&Row{Version: version, Offset: version, Former: make([]uuid.UUID, version%5)}).MarshalBinary()
	return row
}

// recover returns the store and how many rows it had to read.
func (l *log) recover(t *testing.T, dir string) (*Store, int) {
	t.Helper()
	store, err := OpenStore(dir, 1<<20, l)
	require.NoError(t, err)
	last, err := store.GetOffset(-1)
	require.NoError(t, err)
	read := len(l.rows) - int(last) - 1
	for offset := last + 1; offset < int64(len(l.rows)); offset++ {
		require.NoError(t, store.Set(l.keys[offset].String(), l.rows[offset]))
		require.NoError(t, store.SetOffset(offset))
	}
	require.NoError(t, store.MarkRecovered())
	return store, read
}

func write(t *testing.T, store *Store, user uuid.UUID, version int64) {
	t.Helper()
	require.NoError(t, store.Set(user.String(), rowAt(version)))
	require.NoError(t, store.Publish([]uuid.UUID{user}))
}

func versionIn(t *testing.T, store *Store, user uuid.UUID) int64 {
	t.Helper()
	data, err := store.Get(user.String())
	require.NoError(t, err)
	var row Row
	if data != nil {
		require.NoError(t, row.UnmarshalBinary(data))
	}
	return row.Version
}

func TestAStoreResumesWhereItStopped(t *testing.T) {
	changelog, dir := new(log), t.TempDir()
	store, _ := changelog.recover(t, dir)
	users := make([]uuid.UUID, 20_000) // more than its memory holds
	for i := range users {
		users[i] = uuid.New()
		write(t, store, users[i], 1)
	}
	for i, user := range users {
		require.EqualValues(t, 1, versionIn(t, store, user))
		write(t, store, user, int64(i+2))
	}
	require.NoError(t, store.Close())

	store, read := changelog.recover(t, dir)
	defer store.Close()
	require.Zero(t, read)
	for i, user := range users {
		require.EqualValues(t, i+2, versionIn(t, store, user))
	}
}

func TestALateOldRowLosesAndIsCoveredAgain(t *testing.T) {
	changelog, dir := new(log), t.TempDir()
	store, _ := changelog.recover(t, dir)
	write(t, store, id(1), 1)
	write(t, store, id(1), 7)
	_, err := changelog.Publish([]Entry{{id(1), rowAt(2)}}) // from a replica that was frozen
	require.NoError(t, err)
	write(t, store, id(2), 1)
	require.NoError(t, store.Close())

	store, _ = changelog.recover(t, dir)
	defer store.Close()
	require.EqualValues(t, 7, versionIn(t, store, id(1)))
	require.Equal(t, [][]byte{changelog.rows[1]}, changelog.rows[4:], "compaction will keep the newer row")
}

func TestFilesThatCannotBeTrustedAreDiscarded(t *testing.T) {
	for name, spoil := range map[string]func(*log, string){
		"ahead of the changelog": func(l *log, _ string) { l.keys, l.rows = l.keys[:1], l.rows[:1] },
		"damaged": func(_ *log, dir string) {
			journals, _ := filepath.Glob(filepath.Join(dir, "*.log"))
			require.NotEmpty(t, journals)
			require.NoError(t, os.WriteFile(journals[0], []byte("this is not a journal, though long enough for one"), 0o600))
		},
	} {
		changelog, dir := new(log), t.TempDir()
		store, _ := changelog.recover(t, dir)
		write(t, store, id(1), 1)
		write(t, store, id(1), 2)
		require.NoError(t, store.Close())
		spoil(changelog, dir)

		store, read := changelog.recover(t, dir)
		require.Equal(t, len(changelog.rows), read, name)
		require.EqualValues(t, len(changelog.rows), versionIn(t, store, id(1)), name)
		require.NoError(t, store.Close())
	}
}

func TestOnlyTheNewestRowIsPublishedHoweverItsKeyWasSpelled(t *testing.T) {
	changelog, user := new(log), uuid.New()
	store, _ := changelog.recover(t, t.TempDir())
	defer store.Close()
	require.NoError(t, store.Set(user.String(), rowAt(1)))
	store.Bind(string(user[:]), user)
	require.NoError(t, store.Set(string(user[:]), rowAt(2)))
	require.NoError(t, store.Set(id(2).String(), rowAt(1)))
	require.Empty(t, changelog.rows)
	for range 2 {
		require.NoError(t, store.Publish([]uuid.UUID{user}))
	}
	require.Equal(t, [][]byte{rowAt(2)}, changelog.rows)
}

// Otherwise a row that no other replica knows could veto a record whose offset is then committed.
func TestAfterAnyStopTheStoreEqualsTheChangelog(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	changelog, dir, users := new(log), t.TempDir(), make([]uuid.UUID, 10_000) // more than its memory holds
	for i := range users {
		users[i] = uuid.New()
	}
	var version int64
	for range 12 {
		store, _ := changelog.recover(t, dir)
		want := map[uuid.UUID][]byte{}
		for i, user := range changelog.keys {
			want[user] = changelog.rows[i]
		}
		for _, user := range users {
			row, err := store.Get(user.String())
			require.NoError(t, err)
			require.Equal(t, want[user], row)
		}

		var waiting []uuid.UUID
		for range random.IntN(20_000) {
			user := users[random.IntN(len(users))]
			version++
			require.NoError(t, store.Set(user.String(), rowAt(version)))
			if waiting = append(waiting, user); len(waiting) == 300 {
				require.NoError(t, store.Publish(waiting[:100]))
				waiting = waiting[100:]
			}
		}
		if random.IntN(2) == 0 {
			changelog.outage = errors.New("no leader")
		}
		require.ErrorIs(t, store.Publish(waiting), changelog.outage)
		require.NoError(t, store.Close())
		changelog.outage = nil
	}
}

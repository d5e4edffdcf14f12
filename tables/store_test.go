package tables

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

// log is a changelog in memory, replayed into a store the way goka does it.
type log struct {
	keys []uuid.UUID
	rows [][]byte
}

func (l *log) End() (int64, error) { return int64(len(l.rows)), nil }

func (l *log) Publish(rows map[uuid.UUID][]byte) error {
	for user, row := range rows {
		l.keys, l.rows = append(l.keys, user), append(l.rows, row)
	}
	return nil
}

func (l *log) append(user uuid.UUID, version int64) ([]byte, int64) {
	row, _ := (&Row{Version: version, Offset: version}).MarshalBinary()
	l.keys, l.rows = append(l.keys, user), append(l.rows, row)
	return row, int64(len(l.rows) - 1)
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

func (l *log) write(t *testing.T, store *Store, user uuid.UUID, version int64) {
	t.Helper()
	row, offset := l.append(user, version)
	require.NoError(t, store.Set(user.String(), row))
	if offset > 0 {
		require.NoError(t, store.SetOffset(offset))
	}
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
		changelog.write(t, store, users[i], 1)
	}
	for i, user := range users {
		require.EqualValues(t, 1, versionIn(t, store, user))
		changelog.write(t, store, user, int64(i+2))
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
	changelog.write(t, store, id(1), 1)
	changelog.write(t, store, id(1), 7)
	changelog.append(id(1), 2) // from a replica that was frozen
	changelog.write(t, store, id(2), 1)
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
		changelog.write(t, store, id(1), 1)
		changelog.write(t, store, id(1), 2)
		require.NoError(t, store.Close())
		spoil(changelog, dir)

		store, read := changelog.recover(t, dir)
		require.Equal(t, len(changelog.rows), read, name)
		require.EqualValues(t, len(changelog.rows), versionIn(t, store, id(1)), name)
		require.NoError(t, store.Close())
	}
}

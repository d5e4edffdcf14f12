package tables

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"uuid"

	"github.com/stretchr/testify/require"
)

// log is a partition of the table topic.
type log struct{ entries []Entry }

func rowAt(version int64) Row {
	row := Row{Version: version, Offset: version}
	for n := range byte(version % 5) {
		row.Former = append(row.Former, id(n))
	}
	return row
}

func (l *log) add(user uuid.UUID, row Row) { l.entries = append(l.entries, Entry{user, row.Encode()}) }

func (l *log) publish(t *testing.T, store *Store, entries []Entry) {
	t.Helper()
	var offsets []int64
	for _, entry := range entries {
		offsets, l.entries = append(offsets, int64(len(l.entries))), append(l.entries, entry)
	}
	require.NoError(t, store.Published(entries, offsets))
}

// recover returns the store and how many rows it had to read.
func (l *log) recover(t *testing.T, dir string) (*Store, int) {
	t.Helper()
	store, err := Open(dir, 1<<20, int64(len(l.entries)))
	require.NoError(t, err)
	read := len(l.entries) - int(store.Offset()) - 1
	for offset := store.Offset() + 1; offset < int64(len(l.entries)); offset++ {
		require.NoError(t, store.Restore(l.entries[offset].User, l.entries[offset].Row))
		store.SetOffset(offset)
	}
	require.NoError(t, store.Recovered())
	return store, read
}

func (l *log) write(t *testing.T, store *Store, user uuid.UUID, version int64) {
	t.Helper()
	store.Put(user, rowAt(version))
	l.publish(t, store, store.Changed())
}

func versionIn(t *testing.T, store *Store, user uuid.UUID) int64 {
	t.Helper()
	row, err := store.Get(user)
	require.NoError(t, err)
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
	changelog.add(id(1), rowAt(2)) // from a replica that was frozen
	changelog.write(t, store, id(2), 1)
	require.NoError(t, store.Close())

	store, _ = changelog.recover(t, dir)
	defer store.Close()
	require.EqualValues(t, 7, versionIn(t, store, id(1)))
	require.Equal(t, changelog.entries[1:2], store.Changed(), "compaction will keep the newer row")
}

func TestFilesThatCannotBeTrustedAreDiscarded(t *testing.T) {
	for name, spoil := range map[string]func(*log, string){
		"ahead of the changelog": func(l *log, _ string) { l.entries = l.entries[:1] },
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
		require.Equal(t, len(changelog.entries), read, name)
		require.EqualValues(t, len(changelog.entries), versionIn(t, store, id(1)), name)
		require.NoError(t, store.Close())
	}
}

func TestAFlippedBitInAnyFileNeverGivesAWrongRowAndEndsWithOneMoreRecovery(t *testing.T) {
	const users = 250
	changelog, sound := new(log), t.TempDir()
	store, _ := changelog.recover(t, sound)
	for n := range byte(users) {
		changelog.write(t, store, id(n), int64(n)+1)
	}
	require.NoError(t, store.Close())
	files, err := os.ReadDir(sound)
	require.NoError(t, err)

	random, foundLate := rand.New(rand.NewPCG(1, 1)), 0
	for trial := range 20 * len(files) {
		dir, name := t.TempDir(), files[trial%len(files)].Name()
		require.NoError(t, os.CopyFS(dir, os.DirFS(sound)))
		data, err := os.ReadFile(filepath.Join(dir, name))
		if require.NoError(t, err); len(data) == 0 {
			continue
		}
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))

		for opened, damaged := 0, true; damaged; opened++ {
			require.Less(t, opened, 2, name)
			store, _ := changelog.recover(t, dir)
			damaged, store.OnDamage = false, func(error) { damaged = true }
			for n := range byte(users) {
				row, err := store.Get(id(n))
				require.Equal(t, damaged, err != nil, name)
				if damaged {
					foundLate++
					break
				}
				require.EqualValues(t, int(n)+1, row.Version, name)
			}
			require.NoError(t, store.Close())
		}
	}
	require.Positive(t, foundLate)
}

func TestAValueThatIsNoRowLeavesTheStoreAsItWas(t *testing.T) {
	changelog := new(log)
	changelog.add(id(1), rowAt(3))
	store, _ := changelog.recover(t, t.TempDir())
	defer store.Close()
	for _, stray := range []string{"", "{}", "some text", "\x01\x00\x09\x00"} {
		require.ErrorIs(t, store.Restore(id(1), []byte(stray)), ErrNoRow)
	}
	require.EqualValues(t, 3, versionIn(t, store, id(1)))
}

func TestOnlyAUsersNewestRowIsPublishedAndOnlyOnce(t *testing.T) {
	store, _ := new(log).recover(t, t.TempDir())
	defer store.Close()
	newest := rowAt(2)
	store.Put(id(1), rowAt(1))
	store.Put(id(1), newest)
	require.Equal(t, []Entry{{id(1), newest.Encode()}}, store.Changed())
	require.Empty(t, store.Changed())
}

func TestANullValueInTheTopicDeletesTheRow(t *testing.T) {
	changelog, dir := new(log), t.TempDir()
	store, _ := changelog.recover(t, dir)
	changelog.write(t, store, id(1), 1)
	require.NoError(t, store.Close())
	changelog.entries = append(changelog.entries, Entry{User: id(1)})
	store, _ = changelog.recover(t, dir)
	defer store.Close()
	require.Zero(t, versionIn(t, store, id(1)))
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
		want := map[uuid.UUID]int64{}
		for _, entry := range changelog.entries {
			var row Row
			require.NoError(t, row.Decode(entry.Row))
			want[entry.User] = row.Version
		}
		for _, user := range users {
			require.Equal(t, want[user], versionIn(t, store, user))
		}

		var underWay []Entry
		for range random.IntN(20_000) {
			for store.Full() || random.IntN(300) == 0 {
				changelog.publish(t, store, underWay)
				underWay = store.Changed()
			}
			version++
			store.Put(users[random.IntN(len(users))], rowAt(version))
		}
		if random.IntN(2) == 0 {
			changelog.publish(t, store, append(underWay, store.Changed()...))
		}
		require.NoError(t, store.Close())
	}
}

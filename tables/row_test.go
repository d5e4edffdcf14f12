package tables

import (
	"encoding/hex"
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func id(n byte) uuid.UUID { return uuid.UUID{15: n} }

func TestVerdicts(t *testing.T) {
	var live Row
	live.Advance(Snapshot{MessageID: id(4), Version: 4, Offset: 5})
	live.Advance(Snapshot{MessageID: id(5), Version: 5, Offset: 10})
	erased := live
	require.True(t, erased.Erase(20))

	for name, c := range map[string]struct {
		row      Row
		snapshot Snapshot
		want     Verdict
	}{
		"an unseen user":                      {Row{}, Snapshot{MessageID: id(1), Version: 1}, Newer},
		"a higher version":                    {live, Snapshot{MessageID: id(6), Version: 6, Offset: 11}, Newer},
		"a lower version":                     {live, Snapshot{MessageID: id(3), Version: 3, Offset: 11}, Stale},
		"its own record":                      {live, Snapshot{MessageID: id(5), Version: 5, Offset: 10}, Reread},
		"its own version earlier":             {live, Snapshot{MessageID: id(9), Version: 5, Offset: 9}, Reread},
		"its own message later":               {live, Snapshot{MessageID: id(5), Version: 5, Offset: 11}, Duplicate},
		"an older message with a new version": {live, Snapshot{MessageID: id(4), Version: 6, Offset: 11}, Duplicate},
		"its own version in a new message":    {live, Snapshot{MessageID: id(9), Version: 5, Offset: 11}, Resent},
		"a redrive at an equal version":       {live, Snapshot{MessageID: id(5), Version: 5, Offset: 11, Redriven: true}, Reread},
		"a redrive at a lower version":        {live, Snapshot{MessageID: id(4), Version: 4, Offset: 5, Redriven: true}, Stale},
		"the erased version again":            {erased, Snapshot{MessageID: id(5), Version: 5, Offset: 10}, Stale},
		"a higher version before the erasure": {erased, Snapshot{MessageID: id(6), Version: 6, Offset: 15, Redriven: true}, Stale},
		"a higher version after the erasure":  {erased, Snapshot{MessageID: id(6), Version: 6, Offset: 21}, Newer},
	} {
		assert.Equal(t, c.want, c.row.Judge(c.snapshot), name)
	}
}

func TestANullValueErasesUnlessOvertaken(t *testing.T) {
	row := Row{Version: 5, Offset: 10, Routing: id(1)}
	require.False(t, row.Erase(9))
	require.True(t, row.Erase(11))
	require.True(t, row.Erase(11), "read again, it is repeated")
	require.Equal(t, Row{Version: 5, Offset: 11, Deleted: true, Former: []uuid.UUID{id(1)}}, row)
}

func TestNoReplayUndoesAnOverrule(t *testing.T) {
	wild := Snapshot{MessageID: id(1), Version: 1 << 60, Offset: 3}
	var row Row
	row.Advance(wild)
	before := row
	row.Overrule(5, id(9), 8)
	require.Positive(t, row.Compare(&before), "recovery keeps it, though its Version is lower")
	require.Equal(t, Stale, row.Judge(wild))
	require.Equal(t, Newer, row.Judge(Snapshot{MessageID: id(2), Version: 6, Offset: 8}))
}

func TestHistoryIsBoundedAndNeverListsTheCurrentRouting(t *testing.T) {
	var row Row
	for n := range byte(30) {
		row.Advance(Snapshot{MessageID: id(n), Version: int64(n) + 1, Routing: id(n%10 + 1)})
		require.NotContains(t, row.Former, row.Routing)
	}
	require.Equal(t, [...]uint64{digest(id(29)), digest(id(28)), digest(id(27)), digest(id(26))}, row.Messages)
	require.Len(t, row.Former, maxFormer)
	require.Equal(t, id(9), row.Former[0])
}

// Rows that users have stored must open in every later release: add cases here and change none.
func TestStoredFormatsStillOpen(t *testing.T) {
	for stored, want := range map[string]Row{
		"01010000" + "00" + "07": {Offset: 7, Deleted: true},
		"01020101" + "05" + "ac02" + "0102030405060708" + "000000000000000000000000000000aa" + "000000000000000000000000000000bb": {
			Version: 5, Offset: 300, Messages: [maxMessages]uint64{0x0102030405060708}, Routing: id(0xaa), Former: []uuid.UUID{id(0xbb)},
		},
		"02000000" + "04" + "07" + "01" + "08": {Version: 4, Offset: 7, Resets: 1, Floor: 8},
	} {
		data, err := hex.DecodeString(stored)
		require.NoError(t, err)
		var row Row
		require.NoError(t, row.Decode(data))
		require.Equal(t, want, row)
		require.Equal(t, data, row.Encode())
		for cut := range data {
			require.Error(t, row.Decode(data[:cut]))
		}
	}
	require.Equal(t, uint64(0x88201eb960ff62b2), digest(id(1)), "stored digests must keep their meaning")
	require.ErrorContains(t, new(Row).Decode([]byte{9, 0, 0, 0, 1, 1}), "format 9")
}

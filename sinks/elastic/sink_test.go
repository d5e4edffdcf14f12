package elastic_test

import (
	"testing"
	"uuid"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/tools/sinktest"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var change = sinktest.Change

// requireOnly requires that the index has the users' documents and no other copy.
func requireOnly(t *testing.T, index *elastic.Sink, users ...events.User) {
	t.Helper()
	var want, got []string
	for _, u := range users {
		want = append(want, u.CompanyID.String()+" "+document.Checksum(&u))
	}
	require.NoError(t, index.RefreshServing(t.Context()))
	require.NoError(t, index.Copies(t.Context(), elastic.Between(uuid.Nil(), uuid.Nil()), func(c *elastic.Copy) error {
		got = append(got, c.Routing+" "+c.Source.Checksum)
		return nil
	}))
	require.ElementsMatch(t, want, got)
}

func moved(u events.User, company uuid.UUID) events.User {
	return sinktest.Next(u, func(u *events.User) { u.CompanyID = company })
}

func TestAMoveLeavesOneCopyWhetherTheOldOneIsNamedOrLookedFor(t *testing.T) {
	s, u := sinktest.New(t), sinktest.NewUser()
	index := s.NewIndex()
	s.Write(index, change(u, 0))
	for i := range 8 { // companies fall on the same shard and on others
		next := moved(u, uuid.New())
		c := change(next, sinks.Unsure)
		if i%2 == 0 {
			c = change(next, sinks.Moved, u.CompanyID)
		}
		for range 2 {
			require.Equal(t, sinks.Updated, s.Write(index, c)[0].Outcome)
			requireOnly(t, index, next)
		}
		u = next
	}
}

func TestEachChangeOfABatchHasItsOwnResult(t *testing.T) {
	s := sinktest.New(t)
	index := s.NewIndex()
	late, same, leaves, erased := sinktest.NewUser(), sinktest.NewUser(), sinktest.NewUser(), sinktest.NewUser()
	newer := moved(late, late.CompanyID)
	s.Write(index, change(newer, 0), change(same, 0), change(leaves, 0), change(erased, 0))

	results := s.Write(index, change(late, 0), change(same, sinks.Reread|sinks.Unsure), change(moved(leaves, uuid.Nil()), sinks.Moved, leaves.CompanyID),
		change(events.User{ID: erased.ID}, sinks.Erase|sinks.Unsure), change(moved(sinktest.NewUser(), uuid.Nil()), sinks.Unsure))
	for i, want := range []sinks.Outcome{sinks.SkippedStale, sinks.SkippedDuplicate, sinks.Deleted, sinks.Deleted, sinks.NoMatch} {
		require.Equal(t, want, results[i].Outcome, i)
	}
	requireOnly(t, index, newer, same)
}

func TestAnOmittedFieldComesFromTheSourceAndTheChangeStaysAsItWas(t *testing.T) {
	s, known, unknown := sinktest.New(t), sinktest.NewUser(), sinktest.NewUser()
	index, status := s.NewIndex(), events.FieldStatus.Set()
	s.Save(known)
	batch := []*sinks.Change{change(known, 0), change(unknown, 0)}
	for _, c := range batch {
		c.User.Status, c.Omitted = "", events.Omissions{Absent: status, Doubtful: status}
	}
	results := s.Write(index, batch...)
	require.Equal(t, sinks.Result{Outcome: sinks.Updated, Lost: status}, results[0])
	require.Equal(t, events.CauseMissingField, results[1].Fault.Cause)
	require.Empty(t, batch[0].User.Status)
	requireOnly(t, index, known)
}

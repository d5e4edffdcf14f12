package heal_test

import (
	"context"
	"maps"
	"testing"
	"time"
	"uuid"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/tools/sinktest"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var change = sinktest.Change

func renamed(u events.User) events.User {
	return sinktest.Next(u, func(u *events.User) { u.LastName = "Орлова" })
}

func verify(s *sinktest.Site, check heal.Check) *heal.Report {
	s.T.Helper()
	reports, err := heal.Run(s.T.Context(), s.Source, func(int) {}, check)
	require.NoError(s.T, err)
	return reports[0]
}

// group is replicas that have no rows, and call it to catch up.
type group func() (obstacle string)

func (g group) CatchUp(context.Context, time.Time) (string, error) { return g(), nil }
func (group) Ask(context.Context, heal.Request) (string, error)    { return "", nil }

func some(counts map[heal.Kind]int) map[heal.Kind]int {
	maps.DeleteFunc(counts, func(_ heal.Kind, n int) bool { return n == 0 })
	return counts
}

func TestTheIndexIsComparedAndRepaired(t *testing.T) {
	s := sinktest.New(t)
	index := s.NewIndex()
	right, missing, stale, extra := sinktest.NewUser(), sinktest.NewUser(), sinktest.NewUser(), sinktest.NewUser()
	s.Save(right, missing, renamed(stale))
	s.Write(index, change(right, 0), change(stale, 0), change(extra, 0))

	want := map[heal.Kind]int{heal.Missing: 1, heal.Stale: 1, heal.Extra: 1}
	require.Equal(t, want, some(verify(s, heal.Check{Projection: heal.Index(index)}).Left))
	repaired := verify(s, heal.Check{Projection: heal.Index(index), Repair: true})
	require.Equal(t, want, some(repaired.Found))
	require.Zero(t, repaired.Standing())
	require.Empty(t, verify(s, heal.Check{Projection: heal.Index(index)}).Examples)
}

func TestCardsAreComparedAndRepaired(t *testing.T) {
	s, right, behind := sinktest.New(t), sinktest.NewUser(), sinktest.NewUser()
	for _, u := range []events.User{right, behind, sinktest.NewUser()} {
		s.AddCard(uuid.New(), u.ID, u.Phone)
		s.Write(s.Cards, change(u, 0))
	}
	s.Save(right, renamed(behind))
	report := verify(s, heal.Check{Projection: heal.Cards(s.Cards), Repair: true})
	require.Equal(t, map[heal.Kind]int{heal.Name: 1, heal.Version: 1}, some(report.Found))
	require.Equal(t, []int{0, 1}, []int{report.Standing(), report.Orphans})
}

func TestADifferenceIsDriftOnlyOnceItsEventMustHaveBeenApplied(t *testing.T) {
	s, u := sinktest.New(t), sinktest.NewUser()
	s.AddCard(uuid.New(), u.ID, u.Phone)
	s.Save(u)
	stopped := verify(s, heal.Check{Projection: heal.Cards(s.Cards), Group: group(func() string { return "it is stopped" })})
	require.Equal(t, []int{0, 1}, []int{stopped.Standing(), stopped.Unconfirmed})
	running := verify(s, heal.Check{Projection: heal.Cards(s.Cards), Group: group(func() string {
		s.Write(s.Cards, change(u, 0))
		return ""
	})})
	require.Equal(t, []int{0, 1}, []int{running.Standing(), running.InFlight})
}

func TestAPassMendsAnOldChangeWithoutWaitingAndLeavesEditsAlone(t *testing.T) {
	s, edited, lost := sinktest.New(t), sinktest.NewUser(), sinktest.NewUser()
	s.AddCard(uuid.New(), edited.ID, edited.Phone)
	s.AddCard(uuid.New(), lost.ID, lost.Phone)
	s.Write(s.Cards, change(edited, 0))
	s.Save(edited, lost)
	s.Exec("update identity.users set updated_at = now() - interval '1 day'; delete from crm.client_search_documents")
	report := verify(s, heal.Check{Projection: heal.Cards(s.Cards), Cause: heal.Pass, Repair: true, Group: group(func() string {
		t.Error("it waited")
		return ""
	})})
	require.Zero(t, report.Standing())
	require.Equal(t, map[heal.Kind]int{heal.SearchDocument: 1}, some(verify(s, heal.Check{Projection: heal.Cards(s.Cards)}).Left))
}

package crm_test

import (
	"testing"
	"time"
	"uuid"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/tools/sinktest"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var change = sinktest.Change

func cardOf(s *sinktest.Site, u events.User) crm.Card {
	s.T.Helper()
	cards, err := s.Cards.Cards(s.T.Context(), []uuid.UUID{u.ID})
	require.NoError(s.T, err)
	require.Len(s.T, cards, 1)
	return cards[0]
}

func renamed(u events.User, last string) events.User {
	return sinktest.Next(u, func(u *events.User) { u.LastName = last })
}

func TestEachChangeOfABatchHasItsOwnResult(t *testing.T) {
	s := sinktest.New(t)
	fresh, late, cardless, repeated, refused := sinktest.NewUser(), sinktest.NewUser(), sinktest.NewUser(), sinktest.NewUser(), sinktest.NewUser()
	cards := map[uuid.UUID][]uuid.UUID{}
	for _, u := range []events.User{fresh, fresh, late, repeated, refused} {
		cards[u.ID] = append(cards[u.ID], s.AddCard(uuid.New(), u.ID, u.Phone))
	}
	s.Exec("alter table crm.clients add check (last_name <> 'Нет')")
	first := change(repeated, 0)
	s.Write(s.Cards, change(renamed(late, "Орлова"), 0), first)
	again := *first
	again.SourceOffset++

	results := s.Write(s.Cards, change(fresh, 0), change(late, 0), change(cardless, 0), &again, change(renamed(refused, "Нет"), 0))
	for i, want := range []sinks.Outcome{sinks.Updated, sinks.SkippedStale, sinks.NoMatch, sinks.SkippedDuplicate, sinks.Waiting} {
		require.Equal(t, want, results[i].Outcome, i)
	}
	require.ElementsMatch(t, cards[fresh.ID], results[0].Targets.Written)
	require.Equal(t, cards[late.ID], results[1].Targets.Stale)
	require.Equal(t, events.CauseRejected, results[4].Fault.Cause)
	require.NotContains(t, results[4].Fault.Reason, "Нет")
	require.Equal(t, "Орлова", cardOf(s, late).LastName)
	require.Zero(t, cardOf(s, refused).Version)
}

func TestAHeldNumberWaitsUntilTheSweepFindsItFree(t *testing.T) {
	s, tenant, u := sinktest.New(t), uuid.New(), sinktest.NewUser()
	card, holder := s.AddCard(tenant, u.ID, sinktest.NewPhone()), s.AddCard(tenant, uuid.Nil(), u.Phone)
	require.Equal(t, []uuid.UUID{card}, s.Write(s.Cards, change(u, 0))[0].Targets.Partial)
	require.Equal(t, u.Phone, cardOf(s, u).AwaitedPhone)

	s.Exec("update crm.clients set deleted_at = now() where id = $1", holder.String())
	closed, err := s.Cards.Sweep(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, closed)
	require.Equal(t, crm.Card{ID: card, UserID: u.ID, Version: 1, FirstName: u.FirstName, LastName: u.LastName, Phone: u.Phone, DocumentAgrees: true}, cardOf(s, u))
}

func TestUsersWhoSwapNumbersInOneBatchHaveNoConflict(t *testing.T) {
	s, tenant, a, b := sinktest.New(t), uuid.New(), sinktest.NewUser(), sinktest.NewUser()
	s.AddCard(tenant, a.ID, b.Phone)
	s.AddCard(tenant, b.ID, a.Phone)
	for _, result := range s.Write(s.Cards, change(a, 0), change(b, 0)) {
		require.Empty(t, result.Targets.Partial)
	}
	require.Equal(t, []string{a.Phone, b.Phone}, []string{cardOf(s, a).Phone, cardOf(s, b).Phone})
}

func TestOnlyARepairUndoesAnAgentsEdit(t *testing.T) {
	s, u := sinktest.New(t), sinktest.NewUser()
	s.AddCard(uuid.New(), u.ID, u.Phone)
	s.Write(s.Cards, change(u, 0))
	s.Exec("update crm.clients set last_name = 'Орлова'")
	s.Write(s.Cards, change(u, sinks.Reread))
	require.Equal(t, "Орлова", cardOf(s, u).LastName)
	s.Write(s.Cards, change(u, sinks.Reread|sinks.Overwrite))
	require.Equal(t, u.LastName, cardOf(s, u).LastName)
}

func TestPruningTakesOnlyOldMarks(t *testing.T) {
	s := sinktest.New(t)
	s.Write(s.Cards, change(sinktest.NewUser(), 0))
	s.Exec("update usersync.inbox set processed_at = now() - interval '2 hours'")
	s.Write(s.Cards, change(sinktest.NewUser(), 0))
	pruned, err := s.Cards.PruneInbox(t.Context(), time.Hour)
	require.NoError(t, err)
	require.EqualValues(t, 1, pruned)
}

package crm_test

import (
	"context"
	"testing"
	"uuid"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tools/sinktest"
)

// hold runs SQL in a transaction of the host's, which stays open until release is called.
func hold(s *sinktest.Site, sql string, args ...any) (release func()) {
	tx, err := s.DB.Begin(s.T.Context())
	require.NoError(s.T, err)
	s.T.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(s.T.Context(), sql, args...)
	require.NoError(s.T, err)
	return func() { require.NoError(s.T, tx.Commit(s.T.Context())) }
}

func refuseWhere(s *sinktest.Site, condition string) {
	s.Exec(`create function refuse() returns trigger language plpgsql as $$ begin raise 'not %', new.last_name; end $$;
		create trigger refuse before update on crm.clients for each row when (` + condition + `) execute function refuse()`)
}

func TestALockedCardWaitsAloneEvenAmongItsUsersCards(t *testing.T) {
	s, u, other := sinktest.New(t), sinktest.NewUser(), sinktest.NewUser()
	locked, free := s.AddCard(uuid.New(), u.ID, u.Phone), s.AddCard(uuid.New(), u.ID, u.Phone)
	s.AddCard(uuid.New(), other.ID, other.Phone)
	release := hold(s, "update crm.clients set comment = 'edited' where id = $1", locked.String())

	c := change(u, 0)
	results, err := s.Cards.Write(t.Context(), []*sinks.Change{c, change(other, 0)})
	require.NoError(t, err)
	require.Equal(t, []sinks.Outcome{sinks.Waiting, sinks.Updated}, []sinks.Outcome{results[0].Outcome, results[1].Outcome})
	require.Equal(t, []uuid.UUID{free}, results[0].Targets.Written)

	release()
	c.Held = new(sinks.Hold)
	require.Equal(t, []uuid.UUID{locked}, s.Write(s.Cards, c)[0].Targets.Written)
}

func TestAnyOtherLockOfTheHostsLeavesOnlyItsUserWaiting(t *testing.T) {
	s, a, b := sinktest.New(t), sinktest.NewUser(), sinktest.NewUser()
	card := s.AddCard(uuid.New(), a.ID, a.Phone)
	s.AddCard(uuid.New(), b.ID, b.Phone)
	s.Write(s.Cards, change(a, 0))
	hold(s, "select from crm.client_search_documents where client_id = $1 for update", card.String())

	results := s.Write(s.Cards, change(b, 0), change(renamed(a, "Орлова"), 0))
	require.Equal(t, sinks.Updated, results[0].Outcome)
	require.Equal(t, events.CauseLocked, results[1].Fault.Cause)
}

func TestATriggersErrorIsNotTakenForABadValueAndIsNotQuoted(t *testing.T) {
	s, u := sinktest.New(t), sinktest.NewUser()
	s.AddCard(uuid.New(), u.ID, u.Phone)
	refuseWhere(s, "true")
	result := s.Write(s.Cards, change(u, 0))[0]
	require.Equal(t, events.CauseRefused, result.Fault.Cause)
	require.NotContains(t, result.Fault.Reason, u.LastName)
}

func TestTheSweepGoesOnPastAConflictThatIsRefusedOrLocked(t *testing.T) {
	s, tenant := sinktest.New(t), uuid.New()
	var (
		users []events.User
		cards []uuid.UUID
	)
	for range 5 {
		u := sinktest.NewUser()
		users, cards = append(users, u), append(cards, s.AddCard(tenant, u.ID, sinktest.NewPhone()))
		s.AddCard(tenant, uuid.Nil(), u.Phone)
		s.Write(s.Cards, change(u, 0))
	}
	s.Exec("delete from crm.clients where investor_user_id is null")
	refuseWhere(s, "new.phone_number = '"+users[0].Phone+"'")
	release := hold(s, "select from crm.clients where id = $1 for update", cards[1].String())

	closed, err := s.Cards.Sweep(t.Context())
	require.NoError(t, err)
	require.Equal(t, 3, closed)
	release()
	closed, err = s.Cards.Sweep(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, closed)
}

func TestACardThatRefusesEveryUpdateKeepsNoOtherAmongTheNewLinks(t *testing.T) {
	s := sinktest.New(t)
	frozen := s.AddCard(uuid.New(), uuid.New(), sinktest.NewPhone())
	for range 9 {
		s.AddCard(uuid.New(), uuid.New(), sinktest.NewPhone())
	}
	refuseWhere(s, "old.id = '"+frozen.String()+"'")
	links, err := s.Cards.NewLinks(t.Context(), 100)
	require.NoError(t, err)
	require.NoError(t, s.Cards.AcceptLinks(t.Context(), links))
	links, err = s.Cards.NewLinks(t.Context(), 100)
	require.NoError(t, err)
	require.Len(t, links, 1)
}

func TestASwapRespectsTheHostsConstraintOnNumbers(t *testing.T) {
	for pattern, left := range map[string]int{`^\+7\d{10}$`: 0, `^\+79\d{9}$`: 2} {
		t.Run(pattern, func(t *testing.T) {
			s, tenant, a, b := sinktest.New(t), uuid.New(), sinktest.NewUser(), sinktest.NewUser()
			s.Exec("alter table crm.clients add check (phone_number ~ '" + pattern + "')")
			s.AddCard(tenant, a.ID, b.Phone)
			s.AddCard(tenant, b.ID, a.Phone)
			s.Write(s.Cards, change(a, 0), change(b, 0))
			_, err := s.Cards.Sweep(t.Context())
			require.NoError(t, err)
			_, open, err := s.Cards.Conflicts(t.Context(), uuid.Nil(), 10)
			require.NoError(t, err)
			require.Equal(t, left, open)
			require.Equal(t, left == 0, cardOf(s, a).Phone == a.Phone)
		})
	}
}

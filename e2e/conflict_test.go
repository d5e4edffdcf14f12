package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

type listedConflict struct{ ClientID, UserID, Phone, HolderClientID string }

func conflicts(r *rig.Rig) []listedConflict {
	return rig.Report[[]listedConflict](r, "conflicts", "list")
}

// noSweep leaves conflicts to the writes themselves.
var noSweep = rig.Env{"SWEEP_INTERVAL": "1h"}

// agency returns users who each have a card with their phone in one tenant.
func agency(r *rig.Rig, size int) (users []rig.User, cards []string) {
	tenant := rig.NewID()
	for i := range size {
		u := rig.NewUserOn(int32(i%rig.Partitions), "")
		users, cards = append(users, u), append(cards, r.AddCard(tenant, u.ID, u.Phone))
	}
	return users, cards
}

func TestAPhoneHandoverEndsRightInEitherOrder(t *testing.T) {
	r, _ := running(t, rig.CRMOnly, noSweep)
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		users, cards := agency(r, 2)
		after := []rig.User{users[0].WithPhone(rig.NewPhone()), users[1].WithPhone(users[0].Phone)}
		for n, i := range order {
			r.Send(after[i])
			r.Settle(r.CRMGroup)
			if n == 0 && i == 1 {
				require.Equal(t, []listedConflict{{cards[1], users[1].ID, "+7***" + users[0].Phone[8:], cards[0]}}, conflicts(r))
			}
		}
		r.RequireCard(cards[0], after[0])
		r.RequireCard(cards[1], after[1])
		require.Empty(t, conflicts(r))
	}
}

func TestUsersWhoSwapPhonesAllGetTheirs(t *testing.T) {
	r, _ := running(t, rig.CRMOnly, noSweep)
	for _, size := range []int{2, 3, 13} {
		users, cards := agency(r, size)
		var after []rig.User
		for i, u := range users {
			after = append(after, u.WithPhone(users[(i+1)%size].Phone))
		}
		r.Send(after...)
		r.Settle(r.CRMGroup)
		for i, card := range cards {
			r.RequireCard(card, after[i])
		}
	}
	require.Zero(t, r.Count("select count(*) from usersync.phone_conflicts"))
}

func TestTheSweepClosesAConflictThatAnAgentFreed(t *testing.T) {
	r, _ := running(t, rig.CRMOnly)
	for _, edit := range []string{"deleted_at = now()", "phone_number = '+79990000000'"} {
		users, cards := agency(r, 2)
		wants := users[1].WithPhone(users[0].Phone)
		r.Send(wants)
		r.Settle(r.CRMGroup)
		require.Len(t, conflicts(r), 1)

		r.Exec("update crm.clients set "+edit+" where id = $1", cards[0])
		r.Await("the card has its number", func() bool { return r.Card(cards[1]).Phone == wants.Phone })
		r.RequireCard(cards[1], wants)
		require.Empty(t, conflicts(r))
	}
}

func TestANewerSnapshotEndsTheWaitForAnOlderNumber(t *testing.T) {
	r, _ := running(t, rig.CRMOnly, noSweep)
	users, cards := agency(r, 2)
	wants := users[1].WithPhone(users[0].Phone)
	givesUp := wants.WithPhone(users[1].Phone)
	for _, u := range []rig.User{wants, givesUp, users[0].WithPhone(rig.NewPhone())} {
		r.Send(u)
		r.Settle(r.CRMGroup)
	}
	r.RequireCard(cards[1], givesUp)
	require.Zero(t, r.Count("select count(*) from usersync.phone_conflicts"))
}

func TestOneOfSeveralCardsThatWantANumberGetsIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly, noSweep)
	tenant := rig.NewID()
	twins, rival, otherRival := rig.NewUserOn(0, ""), rig.NewUserOn(1, ""), rig.NewUserOn(1, "")
	otherRival.Phone = rival.Phone
	for _, u := range []rig.User{twins, twins, rival, otherRival} {
		r.AddCard(tenant, u.ID, rig.NewPhone())
	}
	elsewhere := r.AddCard(rig.NewID(), otherRival.ID, rig.NewPhone())
	r.Send(twins, rival, otherRival)
	r.Start()
	r.Settle(r.CRMGroup)

	require.Len(t, r.Cards("identity_user_version = 1"), 5)
	require.Len(t, r.Cards("phone_number = $1", twins.Phone), 1)
	require.Len(t, r.Cards("phone_number = $1 and c.tenant_id = $2", rival.Phone, tenant), 1)
	r.RequireCard(elsewhere, otherRival)
	require.Len(t, conflicts(r), 2)
	require.Empty(t, r.DeadLetters(r.CRMGroup))
}

func TestACardRaceIsTriedThreeTimes(t *testing.T) {
	r, _ := running(t, rig.CRMOnly, rig.Env{"BACKOFF_MIN": "1h", "BACKOFF_MAX": "1h"}) // so that the letter is not tried again
	r.Exec(`create sequence tries;
		create function lose_race() returns trigger language plpgsql as $$ begin
			if nextval('tries') <= new.comment::int then raise serialization_failure; end if;
			return new;
		end $$;
		create trigger lose_race before update of first_name on crm.clients for each row execute function lose_race()`)
	for losses, wantVersion := range map[string]int64{"2": 1, "3": 0} {
		users, cards := agency(r, 1)
		r.Exec("update crm.clients set comment = $2 where id = $1", cards[0], losses)
		r.Exec("alter sequence tries restart")
		r.Send(users[0])
		r.Settle(r.CRMGroup)
		require.Equal(t, wantVersion, r.Card(cards[0]).Version)
		require.Equal(t, 3, r.Count("select last_value from tries"))
	}
	letters := r.DeadLetters(r.CRMGroup)
	require.Len(t, letters, 1)
	require.Equal(t, "CRM_IDENTITY_SYNC_CARD_RACE", rig.Header(letters[0], "error-code"))
	require.Equal(t, 1, r.Count("select count(*) from usersync.inbox"), "a failed transaction leaves no mark")
}

func TestAConcurrentEditOfTheCardIsKept(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	users, cards := agency(r, 1)
	agent, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	_, err = agent.Exec(t.Context(), "update crm.clients set comment = 'edited', email = 'new@example.com'")
	require.NoError(t, err)

	r.Send(users[0])
	replica.AwaitLine("crm", "waiting")
	require.NoError(t, agent.Commit(t.Context()))
	r.Settle(r.CRMGroup)

	r.RequireCard(cards[0], users[0])
	require.Equal(t, "edited", r.Card(cards[0]).Comment)
	require.Equal(t, 1, r.Count("select count(*) from crm.client_search_documents where email = 'new@example.com'"))
}

func TestOldInboxMarksArePruned(t *testing.T) {
	r, _ := running(t, rig.CRMOnly, rig.Env{"INBOX_RETENTION": "1s"})
	r.Exec(`insert into usersync.inbox select gen_random_uuid(), n, now() + case when n = 1 then interval '1 hour' else '-1 hour' end
		from generate_series(1, 30000) n`)
	r.Await("only the recent mark is left", func() bool { return r.Count("select count(*) from usersync.inbox") == 1 })
	require.Equal(t, 1, r.Count("select source_offset from usersync.inbox"))
}

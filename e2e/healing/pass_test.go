package healing

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func TestSinksThatAreRestoredFromABackupAreRightAfterOnePass(t *testing.T) {
	r := setUp(t)
	backup, cards := staff(r, 90)
	p := r.Start(oftenPass)
	r.Start(oftenPass)
	r.Settle()
	r.Exec("create table backup as select * from crm.clients")
	other := *r
	other.Alias += "-backup"
	r.MustRun("migrate", "--only=search", "--es-alias", other.Alias)
	for _, u := range backup {
		other.Plant(u)
	}
	users, elsewhere := make([]rig.User, len(backup)), rig.NewID()
	for i, u := range backup {
		// More are erased than healing would remove on the source's word alone.
		if users[i] = u.Renamed("Орлова").MovedTo(elsewhere); i%3 == 0 {
			erase(r, u)
			r.Produce(u.Tombstone())
		} else {
			r.Publish(users[i])
		}
	}
	r.Settle()

	r.Exec("delete from crm.clients; insert into crm.clients select * from backup")
	r.MustEngine(http.MethodPost, "/_aliases", fmt.Sprintf(
		`{"actions":[{"remove_index":{"index":"%[1]s-v1"}},{"add":{"index":"%[1]s-backup-v1","alias":%[1]q}}]}`, r.Alias))
	awaitPass(r, p)
	for i, u := range users {
		if i%3 == 0 {
			r.RequireDoc(u.MovedTo(""))
		} else {
			r.RequireCard(cards[i], u)
			r.RequireDoc(u)
		}
	}
	r.Await("health is ok", func() bool { return health(r, p).Status == "ok" })
	require.Positive(t, mended(p, "crm", "pass"), "each replica mends its own users")
	require.Positive(t, p.Metric(`usersync_proved_timestamp_seconds{processor="search"}`))
}

func TestWithNoSourceThePassComparesTheCardsWithTheStreamAndSparesAnAgentsEdit(t *testing.T) {
	for name, env := range map[string]rig.Env{"no source": noSource, "source": rig.CRMOnly} {
		t.Run(name, func(t *testing.T) {
			r := setUp(t)
			users, cards := staff(r, 12)
			users[0] = users[0].Renamed("Орлова")
			r.Publish(users[0])
			p := r.Start(env, oftenPass)
			r.Settle(r.CRMGroup)
			r.Exec("update crm.clients set identity_user_version = 1, last_name = 'Щукина' where id = $1", cards[0])
			r.Exec("update crm.clients set last_name = 'Правленая', phone_number = '+79990000000' where id = $1", cards[1])
			awaitPass(r, p)
			r.RequireCard(cards[0], users[0])
			require.Equal(t, []string{"Правленая", "+79990000000"}, []string{r.Card(cards[1]).Last, r.Card(cards[1]).Phone})
			require.Equal(t, map[string]int{"pass": 1}, health(r, p).Processors["crm"].Healing.Mended)
		})
	}
}

func TestAnErasedUserWhomALateCopyRevivesAfterTheTablesAreDeletedIsGoneAfterOnePass(t *testing.T) {
	r := setUp(t)
	users, _ := staff(r, 6)
	erase(r, users[0])
	r.Produce(users[0].Tombstone())
	p := r.Start(oftenPass)
	r.Settle()
	_, err := r.Admin.DeleteTopics(t.Context(), r.CRMGroup+"-table", r.SearchGroup+"-table")
	require.NoError(t, err)
	p.AwaitLine("search", "the group's topics were created or extended")
	r.Await("the late copy is applied", func() bool {
		r.Send(users[0].Renamed("Орлова"))
		r.Settle()
		return len(p.Lines("search", "updated")) > 5
	})
	awaitPass(r, p)
	require.Empty(t, r.Docs(users[0].ID))
	require.Len(t, r.AllDocs(), 5)
}

func TestUsersWhoseEventsNeverCameAreFilledIn(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 2)
	unheard, lost := rig.NewUser(rig.NewID()), users[0].Renamed("Орлова").MovedTo(rig.NewID())
	p := r.Start(oftenPass)
	r.Settle()
	r.Save(unheard, lost)
	awaitPass(r, p)
	r.RequireDoc(unheard)
	r.RequireDoc(lost)
	r.RequireCard(cards[0], lost)
	r.Send(users[0].Renamed("Орлова"))
	r.Settle()
	r.RequireDoc(lost)
}

func TestASourceThatLacksManyUsersRemovesNothingUntilItIsForced(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 2000)
	p := r.Start(oftenPass)
	r.Settle()
	behind := users[1].Renamed("Орлова")
	r.Exec("delete from identity.users where id in (select id from identity.users where id <> $1 limit 800)", behind.ID)
	p.AwaitHealth("verify --repair --allow-shrink")
	r.Send(behind)
	r.Settle()
	require.Equal(t, "degraded", health(r, p).Status)
	require.EqualValues(t, 1, p.Metric(`usersync_healing_alarm{processor="search"}`))
	require.Len(t, r.AllDocs(), 2000)

	require.Contains(t, r.MustFail("verify", "--repair", "--only=search"), "--allow-shrink")
	require.Contains(t, r.MustFail("rebuild"), "--allow-shrink")
	require.Len(t, r.AllDocs(), 2000)
	r.RequireDoc(behind)

	r.MustRun("verify", "--repair", "--allow-shrink")
	require.Len(t, r.AllDocs(), 1200)
	r.RequireDoc(users[1])
	r.RequireCard(cards[1], users[1])
	r.Await("the alarm has ended", func() bool { return health(r, p).Status == "ok" })
}

func TestAnEmptySourceRemovesNothing(t *testing.T) {
	r := setUp(t)
	users, _ := staff(r, 2)
	r.Exec("delete from identity.users")
	r.Start(oftenPass).AwaitHealth("identity.users is empty")
	r.RequireDoc(users[0])
}

func TestAPassGoesOnWhereItWasAfterARestart(t *testing.T) {
	r := setUp(t)
	r.Exec(`insert into identity.users (id, first_name, last_name, phone_number, type, status, version)
		select gen_random_uuid(), 'Юлия', 'Щукина', '+79161234567', 'Agent', 'Active', 1 from generate_series(1, 11000)`)
	slow := rig.Env{"ONLY": "search", "RECONCILE_INTERVAL": "40s"}
	p := r.Start(slow)
	r.Await("the pass has done one page", func() bool { return health(r, p).Processors["search"].Healing.Pass.Done > 0 })
	p.Terminate()
	stopped := time.Now()

	p = r.Start(slow)
	r.Await("the pass has ended", func() bool { return !health(r, p).Processors["search"].Healing.ProvedAt.IsZero() })
	require.True(t, health(r, p).Processors["search"].Healing.ProvedAt.Before(stopped), "it is the same pass")
}

func TestResyncMakesTheNamedUsersRightAndNoOthers(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 3)
	p := r.Start()
	r.Send(at(1000, users[0].Renamed("Дикая")))
	r.Settle()
	r.Exec("update crm.clients set last_name = 'Правленая' where id <> $1", cards[0])
	r.MustRun("resync", users[0].ID, users[1].ID)
	r.RequireDoc(users[0])
	r.RequireCard(cards[0], users[0])
	r.RequireCard(cards[1], users[1])
	require.Equal(t, "Правленая", r.Card(cards[2]).Last)
	require.EqualValues(t, 2, mended(p, "crm", "command"))

	next := users[0].Renamed("Орлова")
	r.Publish(next)
	r.Settle()
	r.RequireCard(cards[0], next)
	require.Equal(t, 2, r.Run("resync", "Щукина").Code)
}

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

// history publishes three versions of each of some users, lets a replica apply
// them and stops it. It returns the newest versions.
func history(r *rig.Rig, groups ...string) (users []rig.User, state rig.Env) {
	r.T.Helper()
	for range 20 {
		first := rig.NewUser(rig.NewID())
		newest := first.Renamed("Белова").Next(func(u *rig.User) { u.Last, u.Company = "Орлова", rig.NewID() })
		r.Publish(first, first.Renamed("Белова"), newest)
		users = append(users, newest)
	}
	replica := r.Start()
	r.Settle(groups...)
	replica.Terminate()
	return users, rig.Env{"STATE_DIR": replica.StateDir}
}

func addCards(r *rig.Rig, users []rig.User) (cards []string) {
	for _, u := range users {
		cards = append(cards, r.AddCard(rig.NewID(), u.ID, rig.NewPhone()))
	}
	return cards
}

// requireHealed runs the CRM processor through a replay, and requires that the
// cards went straight to the newest snapshots.
func requireHealed(t *testing.T, r *rig.Rig, state rig.Env, users []rig.User, cards []string) {
	t.Helper()
	r.Exec(`create table shown (last_name text);
		create function note() returns trigger language plpgsql as $$ begin insert into shown values (new.last_name); return new; end $$;
		create trigger note after update on crm.clients for each row execute function note()`)
	r.Start(state)
	r.Settle(r.CRMGroup)
	for i, u := range users {
		r.RequireCard(cards[i], u)
	}
	require.Equal(t, len(users), r.Count("select count(*) from shown"))
	require.Zero(t, r.Count("select count(*) from shown where last_name <> 'Орлова'"), "an older name was shown")
}

func TestReplayHealsACardLinkedAfterTheLastEvent(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	users, state := history(r, r.CRMGroup)
	cards := addCards(r, users)
	r.MustRun("replay", "--processor", "crm")
	requireHealed(t, r, state, users, cards)
}

func TestReplayHealsADatabaseRestoredFromBackup(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	users, _ := history(r, r.CRMGroup)
	cards := addCards(r, users)
	r.Exec("update crm.clients set identity_user_version = 1, last_name = 'Щукина'; truncate usersync.inbox")
	r.MustRun("replay", "--processor", "crm")
	requireHealed(t, r, nil, users, cards) // on a new machine too
}

func TestAResetWithKafkasOwnToolReplaysTheSame(t *testing.T) {
	t.Parallel()
	kafka := testenv.ApacheKafka(t)
	brokers := strings.Join(kafka.Brokers(), ",")
	r := rig.New(t, rig.CRMOnly, rig.Env{"KAFKA_BROKERS": brokers})
	users, state := history(r, r.CRMGroup)
	cards := addCards(r, users)
	output, err := kafka.Tool(t.Context(), stack.ConsumerGroupsTool,
		"--bootstrap-server", brokers, "--group", r.CRMGroup, "--topic", r.Topic, "--reset-offsets", "--to-earliest", "--execute").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.EqualValues(t, 3*len(users), r.Lag(r.CRMGroup), "%s", output)
	requireHealed(t, r, state, users, cards)
}

func TestReplayHealsAnEmptiedIndex(t *testing.T) {
	for name, empty := range map[string]func(*rig.Rig){
		"recreated": func(r *rig.Rig) {
			r.MustEngine(http.MethodDelete, "/"+r.Alias+"-v1", "")
			r.MustRun("migrate")
		},
		// Each delete leaves a marker one version above the document, which the replay has to outlast.
		"deleted document by document": func(r *rig.Rig) {
			r.MustEngine(http.MethodPut, "/"+r.Alias+"/_settings", `{"gc_deletes":"4s"}`)
			for _, doc := range r.AllDocs() {
				r.MustEngine(http.MethodDelete, "/"+r.Alias+"/_doc/"+doc.ID+"?routing="+doc.Routing, "")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.SearchOnly)
			gone := rig.NewUser(rig.NewID())
			r.Produce(gone.Record(), gone.Tombstone())
			users, state := history(r, r.SearchGroup)
			empty(r)
			require.Empty(t, r.AllDocs())

			r.MustRun("replay", "--processor", "search")
			replica := r.Start(state)
			r.Settle(r.SearchGroup)
			for _, u := range users {
				r.RequireDoc(u)
			}
			require.Len(t, r.AllDocs(), len(users))
			require.Len(t, replica.Lines("search", "updated"), len(users), "only the newest snapshots were written")
		})
	}
}

type replayed struct {
	Records    int64
	Partitions []struct{ From, To int64 }
}

func TestReplayGoesToATimeAndNeverForward(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	u, now := rig.NewUserOn(0, ""), time.Now()
	at := func(u rig.User, age time.Duration) {
		record := u.Record()
		record.Timestamp = now.Add(-age)
		r.Produce(record)
	}
	at(u, 3*time.Hour)
	at(u.Renamed("Белова"), time.Hour)
	r.Settle(r.CRMGroup)

	refused := r.Run("replay", "--processor", "crm")
	require.Equal(t, 3, refused.Code)
	require.Contains(t, refused.Stderr, "has live members")
	require.Contains(t, refused.Stderr, "stop this processor on every replica")
	require.EqualValues(t, 2, rig.Report[replayed](r, "replay", "--processor", "crm", "--dry-run").Records)
	require.Zero(t, r.Lag(r.CRMGroup))
	replica.Terminate()

	at(rig.NewUserOn(0, ""), 30*time.Minute)
	require.Zero(t, rig.Report[replayed](r, "replay", "--processor", "crm", "--from", "1m").Records)
	require.EqualValues(t, 2, r.Committed(r.CRMGroup, 0), "the unread event is not skipped")

	r.MustRun("replay", "--processor", "crm", "--from", now.Add(-2*time.Hour).Format(time.RFC3339))
	require.EqualValues(t, 1, r.Committed(r.CRMGroup, 0))
	require.Contains(t, r.Run("replay", "--processor", "crm", "--from", "01/02/2027").Stderr, "2027-01-02")
}

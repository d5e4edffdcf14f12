package faults

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

// onUpdate gives the cards a trigger with that body, and returns the way to take it off.
func onUpdate(r *rig.Rig, body string) (drop func()) {
	r.Exec(`create or replace function host() returns trigger language plpgsql as $$ begin ` + body + `; return new; end $$;
		create trigger host before update of first_name on crm.clients for each row execute function host()`)
	return func() { r.Exec("drop trigger host on crm.clients") }
}

type listedLetter struct{ Code, UserID string }

func listed(r *rig.Rig) []listedLetter { return rig.Report[[]listedLetter](r, "dlq", "list") }

// awaitCards waits until the users' cards show these snapshots.
func awaitCards(r *rig.Rig, users ...rig.User) {
	r.T.Helper()
	r.Await("the cards show the snapshots", func() bool {
		cards := map[string]rig.Card{}
		for _, card := range r.Cards("true") {
			cards[card.UserID] = card
		}
		return !slices.ContainsFunc(users, func(u rig.User) bool { return cards[u.ID] != cards[u.ID].Showing(u) })
	})
}

func TestAUserWhomATriggerRefusesWaitsListedAndArrivesByThemselvesEvenAfterARestart(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	users := withCards(r, staffOn(0, 50))
	frozen, others := users[20], slices.Delete(slices.Clone(users), 20, 21)
	drop := onUpdate(r, "if new.investor_user_id = '"+frozen.ID+"' then raise 'under review: %', new.last_name; end if")
	r.Send(users...)
	p := r.Start()
	r.Settle(r.CRMGroup)
	awaitCards(r, others...)
	require.Equal(t, []listedLetter{{"CRM_IDENTITY_SYNC_REFUSED", frozen.ID}}, listed(r))
	p.AwaitHealth(frozen.ID)
	p.AwaitReady()
	require.Equal(t, "degraded", health(r, p).Status)
	require.EqualValues(t, 1, p.Metric(series("waiting_users", "crm")))
	require.NotContains(t, p.Logs(), frozen.Last)

	frozen = renamed(frozen)
	r.Send(frozen)
	r.Settle(r.CRMGroup)
	r.Await("only the newest is listed", func() bool { return len(listed(r)) == 1 })
	p.Kill()
	p = r.Start()
	p.AwaitHealth(frozen.ID)
	drop()
	awaitCards(r, frozen)
	r.Await("the letter is closed", func() bool { return len(listed(r)) == 0 })
	awaitHealthy(r, p)
}

func TestWhenEveryoneFailsItIsAnOutageWhateverTheCode(t *testing.T) {
	for code, spoil := range map[string]func(*rig.Rig) (mend func()){
		"P0001": func(r *rig.Rig) func() { return onUpdate(r, "raise 'closed for the night'") },
		"23514": func(r *rig.Rig) func() {
			r.Exec("create table audit (at timestamptz) partition by range (at)")
			onUpdate(r, "insert into audit values (now())")
			return func() { r.Exec("create table audit_rest partition of audit default") }
		},
		"clients closed": func(r *rig.Rig) func() {
			r.Exec("alter table crm.clients add constraint closed check (identity_user_version is null)")
			return func() { r.Exec("alter table crm.clients drop constraint closed") }
		},
	} {
		t.Run(code, func(t *testing.T) {
			r := migrated(t, rig.CRMOnly)
			users := withCards(r, staff(300))
			r.Exec("update crm.clients set identity_synced_user_id = investor_user_id") // or requests about new links would count as lag
			mend := spoil(r)
			r.Send(users...)
			p := r.Start()
			requirePaused(r, p, "crm", code, len(users))
			mend()
			r.Settle(r.CRMGroup)
			requireCards(r, users...)
			awaitHealthy(r, p)
		})
	}
}

func TestBatchesShrinkToFitASlowTriggerAndGrowAgain(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	users := withCards(r, staffOn(0, 1500))
	r.Exec("alter database " + strings.TrimPrefix(crmURL(r).Path, "/") + " set statement_timeout = '2s'")
	drop := onUpdate(r, "perform pg_sleep(0.003)")
	r.Send(users...)
	p := r.Start()
	r.Settle(r.CRMGroup)
	requireCards(r, users...)

	drop()
	large := func() float64 {
		return p.Metric(`usersync_batch_size_count{processor="crm"}`) - p.Metric(`usersync_batch_size_bucket{processor="crm",le="256"}`)
	}
	before := large()
	r.Await("batches are large again", func() bool {
		users = update(r, users)
		return large() > before
	})
}

func TestARefusedSnapshotDoesNotHideAnOlderGoodOne(t *testing.T) {
	r := migrated(t)
	engine := proxyEngine(r)
	users := applied(r, withCards(r, staffOn(0, 3)))
	r.Exec("alter table crm.clients add constraint no_belova check (last_name <> 'Белова')")
	good := users[0].Renamed("Орлова")
	bad := good.Renamed("Белова")
	worse := bad.WithPhone(rig.NewPhone())
	engine.onBulk(func(q request, engine func(request) answer) answer {
		if strings.Contains(strings.ToLower(string(q.body)), "белова") {
			return answer{status: http.StatusRequestEntityTooLarge}
		}
		return engine(q)
	})
	r.Save(worse)
	r.Send(good, bad, worse, renamed(users[1]))
	r.Start()
	r.Settle()
	awaitCards(r, good)
	require.Len(t, listed(r), 2)

	r.Exec("alter table crm.clients drop constraint no_belova")
	engine.heal()
	awaitCards(r, worse)
	r.Await("the letters are closed", func() bool { return len(listed(r)) == 0 })
	r.RequireDoc(worse)
}

// applied has the users' present snapshots applied by a replica that then stops.
func applied(r *rig.Rig, users []rig.User) []rig.User {
	p := r.Start()
	r.Publish(users...)
	r.Settle()
	p.Terminate()
	return users
}

func TestLockedCardsWaitAloneHoldNoOtherAndSurviveACrash(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	users := withCards(r, staff(300))
	held, others := users[100:104], slices.Delete(slices.Clone(users), 100, 104)
	agent := beginAgent(r)
	for _, u := range held {
		agent("update crm.clients set comment = 'edited' where investor_user_id = $1", u.ID)
	}
	r.Send(users...)
	p := r.Start()
	awaitCards(r, others...)
	p.AwaitHealth("users who wait for the sink: 4")
	p.AwaitReady()
	require.Equal(t, len(others), r.Count("select count(*) from (select from crm.clients for update skip locked) free"))
	others = each(others, renamed)
	r.Send(others...)
	awaitCards(r, others...)

	p.Kill()
	p = r.Start()
	p.AwaitHealth("CRM_IDENTITY_SYNC_LOCKED")
	agent("commit")
	r.Settle(r.CRMGroup)
	requireCards(r, slices.Concat(held, others)...)
	require.Len(t, r.Cards("comment = 'edited'"), len(held))
	awaitHealthy(r, p)
}

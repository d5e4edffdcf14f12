//go:build ostools

package observe

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

// onePerPartition returns a user with a card on each partition.
func onePerPartition(r *rig.Rig) (users []rig.User) {
	for partition := range int32(rig.Partitions) {
		u := rig.NewUserOn(partition, rig.NewID())
		r.AddCard(rig.NewID(), u.ID, u.Phone)
		users = append(users, u)
	}
	return users
}

// awaitShared waits until the page shows each group's partitions split with the other replica.
func awaitShared(b *browser, other *rig.Replica) {
	b.t.Helper()
	for _, owners := range []string{"#partitions-crm .owner", "#partitions-search .owner"} {
		b.await(owners, `(this replica.*){3}`)
		b.await(owners, fmt.Sprintf(`(-%d\b.*){3}`, other.PID()))
	}
	b.await("#summary", "Healthy")
}

func TestThePageShowsTheWholeGroupAndFollowsAUser(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	here, other := r.Start(), r.Start()
	b := openPage(t, here.AdminURL)
	awaitShared(b, other)

	users, invalid := onePerPartition(r), undialable()
	waiting, waitingCard := conflicted(r)
	r.Publish(append(users, invalid, waiting)...)
	b.await(".node.source .note", `[1-9].* events/s`)
	r.Settle()

	for _, name := range []string{r.Topic, r.Alias + "-v1"} {
		b.await("#nodes", name)
	}
	for _, group := range []string{r.CRMGroup, r.SearchGroup} {
		for _, topic := range []string{"-table", ".redrive", ".dlq"} {
			b.await("#nodes", group+topic)
		}
	}
	require.Equal(t, 10, evaluate[int](b, `document.querySelectorAll("#edges path").length`), "two inputs and three outputs for each group")
	b.await("#groups", `(caught up.*){12}`)
	b.await("#dead-letters", "CRM_IDENTITY_SYNC_INVALID_PHONE.*"+invalid.ID+".*None for search")
	b.await("#conflicts", waiting.ID+" card "+waitingCard)
	b.await("#indices", r.Alias+" serving → "+r.Alias+"-v1, 3 shards No rebuild")

	for partition, u := range users { // half of these rows are the other replica's
		b.lookUp(strings.ToUpper(u.ID))
		b.await("#user-crm", fmt.Sprintf("^crm right .* version 1, from partition %d, offset 0 .* at version 1$", partition))
		b.await("#user-search", "^search right .* Company "+u.Company)
	}
	b.screenshot("healthy")

	behind := r.AddCard(rig.NewID(), "", rig.NewPhone())
	r.Exec("update crm.clients set investor_user_id = $2, identity_synced_user_id = $2 where id = $1", behind, users[0].ID) // not a new link
	b.lookUp(users[0].ID)
	b.await("#user-crm", "^crm wrong.*never synchronised")
	b.lookUp(rig.NewID())
	b.await("#user", "crm absent.*search absent")
	b.lookUp("<b>Щукина</b>")
	b.await("#user", "^That is not a UserId")
	b.do(chromedp.Click("#dead-letters a"))
	b.await("#user", "crm refused.*INVALID_PHONE.*search right")
	b.do(chromedp.Click("#conflicts a"))
	b.await("#user-crm", waitingCard+" at version 1, waits for its phone")

	b.do(chromedp.EmulateViewport(360, 740))
	b.await("#partitions-crm thead", "^# Owner Lag State$")
	require.LessOrEqual(t, evaluate[int](b, "document.documentElement.scrollWidth"), 360, "nothing scrolls sideways on a phone")
	b.screenshot("narrow")

	for _, path := range []string{"/api/overview", "/api/user?id=" + waiting.ID, "/api/user?id=" + invalid.ID, "/query/" + r.SearchGroup + "-table/" + waiting.ID} {
		status, body := here.Get(path)
		require.Equal(t, http.StatusOK, status)
		requireNoPersonalData(t, body, waiting, invalid)
	}
	require.Empty(t, evaluate[[]string](b, `performance.getEntriesByType("resource").map(e => e.name).filter(url => !url.startsWith(location.origin))`))

	// Nobody has looked at this replica's page yet, so it has not read the dead letters.
	b.do(chromedp.Navigate(other.AdminURL + "/#" + invalid.ID))
	b.await("#user-crm", "^crm refused")
}

func TestThePageExplainsAnOutageAndOutlivesItsReplica(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	database, dsn := proxied(t, r.Env["CRM_DSN"])
	engine, engineURL := proxied(t, r.SearchURL)
	through := rig.Env{"CRM_DSN": dsn, "ES_URLS": engineURL}
	here, other := r.Start(through), r.Start(through)
	b := openPage(t, here.AdminURL)
	awaitShared(b, other)

	users := onePerPartition(r)
	database.Refuse()
	r.Publish(users...)
	b.await("#problems", `crm: partitions \d, \d, \d paused here. PostgreSQL`)
	b.await("#problems", fmt.Sprintf(`crm: partitions \d, \d, \d stalled. Their owner is .*-%d\b. The sink fails from here: .* They go on by themselves`, other.PID()))
	b.await("#partitions-crm tbody", `(this replica \S+ 1 paused.*){3}`)
	b.await("#partitions-search tbody", `(caught up.*){6}`)
	b.await("#conflicts", "No answer: PostgreSQL")
	b.lookUp(users[0].ID)
	b.await("#user", "crm behind.*PostgreSQL.*search right")
	b.atBothWidths("outage", "#problems", "stalled")

	database.Restore()
	engine.Swallow()
	b.await("#problems", "^The search engine does not answer. no answer in 5s$")
	engine.Restore()
	b.await("#summary", "Healthy")

	here.Kill()
	b.await("#problems", "^This replica does not answer")
	r.Start(rig.Env{"ADMIN_ADDR": strings.TrimPrefix(here.AdminURL, "http://")})
	b.await("#summary", "Healthy")
}

func TestThePageAndGokasMonitorOutlastABrokerOutage(t *testing.T) {
	t.Parallel()
	broker, network := testenv.ProxiedKafka(t)
	r := rig.New(t, rig.Env{"KAFKA_BROKERS": strings.Join(broker.Brokers(), ","), "ONLY": "crm"})
	replica := r.Start().AwaitReady()
	b := openPage(t, replica.AdminURL)
	b.await("#summary", "Healthy")

	network.Refuse()
	replica.AwaitLine("crm", "processor stopped")
	b.await("#summary", "problem")
	b.await("#partitions-crm", "No answer from Kafka")
	b.await("#dead-letters", "No answer")
	b.await("#nodes", r.CRMGroup+"-table")
	b.lookUp(rig.NewID())
	b.await("#user-crm", "^crm unknown")

	network.Restore()
	b.await("#summary", "Healthy")
	status, stats := replica.Get("/monitor/data/processor/0")
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, stats, r.Topic)
	for _, link := range evaluate[[]string](b, `[...document.querySelectorAll("nav a")].map(a => a.pathname)`) {
		status, _ := replica.Get(link)
		require.Equal(t, http.StatusOK, status, link)
	}
}

func TestThePageFollowsARebuild(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Publish(onePerPartition(r)...)
	b := openPage(t, r.Start(rig.Env{"ONLY": "search"}).AdminURL)

	// Through this view the rebuild can count the users, and read them only once the test lets go of a lock.
	r.Exec(`create function held(name text) returns text language sql stable as 'select pg_advisory_xact_lock_shared(1); select name'`)
	r.Exec(`create view identity.held as select id, company_id, held(first_name) as first_name, middle_name, last_name,
		phone_number, email, type, status, version, updated_at from identity.users`)
	lock, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	release := func() { _ = lock.Rollback(context.Background()) }
	defer release()
	_, err = lock.Exec(t.Context(), "select pg_advisory_xact_lock(1)")
	require.NoError(t, err)
	background(t, r.Command(rig.Env{"IDENTITY_USERS_TABLE": "identity.held"}, "rebuild"))

	b.await("#indices", "-next being built → .*-v2.* Rebuild, backfill: 0 of 6 users$")
	b.screenshot("rebuild")
	release()
	b.await("#indices", "serving → .*-v2.*-previous kept for rollback → .*-v1.* No rebuild")
}

func TestATokenClosesThePagesButNotTheProbes(t *testing.T) {
	t.Parallel()
	replica := rig.New(t, rig.Env{"ONLY": "crm", "ADMIN_TOKEN": "open-sesame"}).Start().AwaitReady()
	for path, want := range map[string]int{"/": 401, "/api/overview": 401, "/monitor/": 401, "/query/": 401, "/metrics": 200} {
		status, _ := replica.Get(path)
		require.Equal(t, want, status, path)
	}
	b := openPage(t, strings.Replace(replica.AdminURL, "://", "://anyone:open-sesame@", 1))
	b.await("#summary", "Healthy")
	require.NotContains(t, replica.Logs(), "open-sesame")
}

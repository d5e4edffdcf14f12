package rebuild

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

// withCards publishes users who have a card each, and returns the cards once they show them.
func withCards(r *rig.Rig, tenant string, users []rig.User) []string {
	cards := make([]string, len(users))
	for i, u := range users {
		cards[i] = r.AddCard(tenant, u.ID, rig.NewPhone())
	}
	r.Publish(users...)
	r.Settle()
	return cards
}

func TestVerifyFindsEachKindOfDriftInTheIndexAndRepairsIt(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	home, sameShard, otherShard := r.Companies()
	u := crowd(30, home)
	u[0].Company = ""
	r.Save(u...)
	r.MustRun("rebuild")
	require.Equal(t, 29, verify(r, 0).Index.Stored)

	in := func(u rig.User, company string) rig.User { u.Company = company; return u }
	remove := func(u rig.User) {
		r.MustEngine(http.MethodDelete, docPath(r.Alias, u)+"&version=1&version_type=external_gte", "")
	}
	stranger, newcomer := rig.NewUser(home), rig.NewUser(home)
	r.Plant(in(u[0], home))
	r.Plant(stranger)
	r.MustEngine(http.MethodPut, "/"+r.Alias+"/_doc/yulia@example.com?routing=x", `{"Status":"Active"}`)
	r.MustEngine(http.MethodPut, "/"+r.Alias+"/_doc/"+strings.ToUpper(u[9].ID)+"?routing="+home, fmt.Sprintf(`{"UserId":%q}`, u[9].ID))
	r.Save(newcomer)
	remove(u[1])
	u[2] = u[2].Renamed("Орлова")
	r.Save(u[2])
	u[3].Email = "other@example.com" // an unstored field, at the same version
	r.Exec("update identity.users set email = $2 where id = $1", u[3].ID, u[3].Email)
	r.Plant(in(u[4], otherShard))
	r.Plant(in(u[5], sameShard))
	remove(u[6])
	r.Plant(in(u[6], otherShard))

	planted := []finding{
		{"extra", u[0].ID, ""}, {"extra", stranger.ID, ""}, {"extra", "", ""}, {"extra", "", ""},
		{"missing", newcomer.ID, ""}, {"missing", u[1].ID, ""}, {"stale", u[2].ID, ""}, {"stale", u[3].ID, ""},
		{"duplicate", u[4].ID, ""}, {"wrong_company", u[5].ID, ""}, {"wrong_company", u[6].ID, ""},
	}
	found := verify(r, 1).Index
	require.ElementsMatch(t, planted, found.Examples)
	require.Equal(t, map[string]int{"extra": 4, "missing": 2, "stale": 2, "duplicate": 1, "wrong_company": 2}, found.Left)
	text := r.Run("verify").Stdout
	require.Contains(t, text, "2 missing, 2 stale, 4 extra, 1 duplicate, 2 wrong_company")
	require.NotContains(t, text, "example.com")

	require.Equal(t, found.Left, verify(r, 0, "--repair").Index.Found)
	require.Empty(t, verify(r, 0).Index.Found)
	require.Len(t, r.AllDocs(), 30)
	for _, user := range append(u[:7], newcomer) {
		r.RequireDoc(user)
	}
}

func TestVerifyFindsEachKindOfDriftOnCardsAndRepairsIt(t *testing.T) {
	r := setUp(t)
	r.Start()
	tenant, u := rig.NewID(), crowd(10, "")
	cards := withCards(r, tenant, u)
	require.Equal(t, 10, verify(r, 0).Cards.Stored)

	r.Exec("update crm.clients set last_name = 'Чужая' where id = $1", cards[0])
	r.Exec("update crm.client_search_documents set full_name = 'Чужая Юлия Сергеевна' where client_id = $1", cards[0])
	r.Exec("update crm.clients set phone_number = '+79990000000' where id = $1", cards[1])
	r.Exec("update crm.client_search_documents set phone_digits = '79990000000' where client_id = $1", cards[1])
	r.Exec("update crm.clients set identity_user_version = null where id = $1", cards[2])
	r.Exec("update crm.client_search_documents set full_name = 'x' where client_id = $1", cards[3])
	r.Exec("delete from crm.client_search_documents where client_id = $1", cards[4])
	r.Exec("update crm.clients set last_name = 'Чужая', deleted_at = now() where id = $1", cards[5])
	r.AddCard(tenant, "", rig.NewPhone())

	require.ElementsMatch(t, []finding{
		{"name", u[0].ID, cards[0]}, {"phone", u[1].ID, cards[1]}, {"version", u[2].ID, cards[2]},
		{"search_document", u[3].ID, cards[3]}, {"search_document", u[4].ID, cards[4]},
	}, verify(r, 1).Cards.Examples)
	verify(r, 0, "--only", "search")

	verify(r, 0, "--repair")
	require.Empty(t, verify(r, 0).Cards.Found)
	for i := range 5 {
		r.RequireCard(cards[i], u[i])
	}
	require.Equal(t, "Чужая", r.Card(cards[5]).Last, "a deleted card")
}

func TestConflictsAndUnwritableUsersAreNotDrift(t *testing.T) {
	r := setUp(t)
	r.Start()
	tenant, u := rig.NewID(), crowd(3, rig.NewID())
	u[1].Phone = "not a number"
	r.AddCard(tenant, "", u[0].Phone)
	withCards(r, tenant, u)

	v := verify(r, 0)
	require.Equal(t, []int{1, 1}, []int{v.Cards.Conflicts, v.Cards.Unwritable})

	// A repair that meets a taken number opens a conflict, as an event would.
	u[2] = u[2].WithPhone(rig.NewPhone())
	r.AddCard(tenant, "", u[2].Phone)
	r.Save(u[2])
	require.Equal(t, map[string]int{"phone": 1, "version": 1}, verify(r, 0, "--repair").Cards.Found)
	require.Equal(t, 2, verify(r, 0).Cards.Conflicts)
}

func TestRepairLowersWhatIsAheadOfTheSource(t *testing.T) {
	r := setUp(t)
	r.Start()
	u := rig.NewUser(rig.NewID())
	card := withCards(r, rig.NewID(), []rig.User{u})[0]
	r.Send(u.Renamed("Орлова"))
	r.Settle()

	forgetDeletesAtOnce(r, r.Alias)
	v := verify(r, 0, "--repair")
	require.Equal(t, map[string]int{"ahead": 1}, v.Index.Found)
	require.Equal(t, map[string]int{"ahead": 1}, v.Cards.Found)
	r.RequireDoc(u)
	r.RequireCard(card, u)
}

func TestEventsInFlightAreNotDrift(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	u := rig.NewUser(rig.NewID())
	writes := newGate(r, "/_bulk", 0)
	replica := r.Start(writes.Env)
	r.Publish(u)
	writes.AwaitHeld()

	lagging := r.Run("verify", "--json", "--wait", "1s")
	requireFailure(t, lagging, "did not catch up")
	require.Equal(t, 1, verdictOf(t, lagging, 3).Index.Unconfirmed)

	// By its second refresh, verify has seen that the user is missing.
	suspicion := newGate(r, "/_refresh", 1)
	waiting := start(r, suspicion.Env, "verify", "--json")
	suspicion.AwaitHeld()
	suspicion.Open()
	writes.Open()
	v := verdictOf(t, waiting.Wait(), 0).Index
	require.Equal(t, 1, v.InFlight)
	require.Empty(t, v.Found)

	replica.Terminate()
	u = u.Renamed("Орлова")
	r.Publish(u)
	requireFailure(t, r.Run("verify"), "is stopped with a lag of 1")
	verify(r, 0, "--repair")
	r.RequireDoc(u)
}

func TestARepairThatAManualDeleteBlocksIsNotCountedAsDone(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	u := rig.NewUser(rig.NewID())
	r.Save(u)
	r.MustRun("rebuild")
	r.MustEngine(http.MethodPut, "/"+r.Alias+"/_settings", `{"index.gc_deletes":"1h"}`)
	r.MustEngine(http.MethodDelete, docPath(r.Alias, u), "")
	require.Equal(t, map[string]int{"missing": 1}, verify(r, 1, "--repair", "--wait", "1s").Index.Left)

	retries := newGate(r, "/_bulk", 6)
	repair := start(r, retries.Env, "verify", "--repair", "--json")
	retries.AwaitHeld()
	forgetDeletesAtOnce(r, r.Alias)
	retries.Open()
	verdictOf(t, repair.Wait(), 0)
	r.RequireDoc(u)
}

func TestDriftBeyondOnePageOfResultsIsCountedInFullAndListedInPart(t *testing.T) {
	const size = 10_500
	r := setUp(t, rig.SearchOnly)
	r.Save(crowd(size, rig.NewID(), rig.NewID())...)
	r.MustRun("rebuild", "--rollback-window", "0")
	r.Exec("delete from identity.users")

	found := verify(r, 0, "--repair", "--allow-shrink").Index
	require.Equal(t, map[string]int{"extra": size}, found.Found)
	require.Len(t, found.Examples, 20)
	require.Empty(t, r.AllDocs())
}

func TestPeriodicVerifyExportsTheDrift(t *testing.T) {
	r := setUp(t)
	addr, err := stack.FreeAddr()
	require.NoError(t, err)
	firstRun := newGate(r, "/_refresh", 0)
	periodic := start(r, firstRun.Env, "verify", "--every", "200ms", "--admin-addr", addr)
	shows := func(path, line string) bool {
		response, err := http.Get("http://" + addr + path)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return strings.Contains(string(page), line+"\n")
	}
	const missing, neverRan = `usersync_drift{kind="missing",projection="index"} `, "usersync_verify_last_success_timestamp_seconds 0"
	r.Await("it is healthy", func() bool { return shows("/healthz", "ok") })
	for _, line := range []string{missing + "0", `usersync_drift{kind="search_document",projection="cards"} 0`, neverRan} {
		require.True(t, shows("/metrics", line), line)
	}

	r.Save(rig.NewUser(rig.NewID()))
	firstRun.Open()
	r.Await("the drift shows", func() bool { return shows("/metrics", missing+"1") && !shows("/metrics", neverRan) })
	verify(r, 0, "--repair")
	r.Await("the drift has gone", func() bool { return shows("/metrics", missing+"0") })
	require.NoError(t, periodic.Signal(syscall.SIGTERM))
	require.Zero(t, periodic.Wait().Code)
}

func TestMoreSuspectsThanFitInMemoryAreAllCounted(t *testing.T) {
	const size = 101_000
	r := setUp(t, rig.SearchOnly)
	r.Exec(`insert into identity.users (id, company_id, first_name, last_name, phone_number, type, status, version)
		select gen_random_uuid(), $1, 'Юлия', 'Щукина', '+79161234567', 'Agent', 'Active', 1 from generate_series(1, $2::int)`, rig.NewID(), size)
	found := verify(r, 1).Index
	require.Equal(t, map[string]int{"missing": size}, found.Left)
	require.Zero(t, found.InFlight)
}

func TestAnEmptySourceDoesNotEmptyTheIndex(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	r.Plant(rig.NewUser(rig.NewID()))
	require.Len(t, r.AllDocs(), 1)
	for _, command := range [][]string{{"rebuild"}, {"verify", "--repair"}} {
		refused := r.Run(command...)
		require.Equal(t, 3, refused.Code)
		require.Contains(t, refused.Stderr, "--allow-shrink")
		require.Len(t, r.AllDocs(), 1)
	}
	r.MustRun("rebuild", "--allow-shrink")
	require.Empty(t, r.AllDocs())
}

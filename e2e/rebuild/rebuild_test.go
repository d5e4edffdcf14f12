package rebuild

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func TestABackfillSlowerThanDeleteMarkersLosesAndRevivesNobody(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	home, sameShard, otherShard := r.Companies()
	users := crowd(5, home)
	r.Start()
	r.Publish(users...)
	r.Settle(r.SearchGroup)

	rebuild, gate := pausedRebuild(r)
	forgetDeletesAtOnce(r, r.Alias+"-next")
	erased := users[4]
	users = []rig.User{users[0].Renamed("Орлова"), users[1].MovedTo(otherShard), users[2].MovedTo(sameShard), users[3].MovedTo("")}
	r.Publish(users...)
	r.Exec("delete from identity.users where id = $1", erased.ID)
	r.Produce(erased.Tombstone())
	r.Settle(r.SearchGroup)
	r.Await("the engine has forgotten the deletes", func() bool {
		r.MustEngine(http.MethodPost, "/"+r.Alias+"-next/_refresh", "")
		// A delete below a marker's version is a conflict while that marker lasts.
		status, _ := r.Engine(http.MethodDelete, docPath(r.Alias+"-next", users[3].MovedTo(home))+"&version=0&version_type=external", "")
		return status == http.StatusNotFound
	})
	gate.Open()

	result := rebuild.Outcome()
	require.Equal(t, 3, result.Mended, "the late page brought back the mover's old copy, the leaver and the erased user")
	requireIndex := func() {
		for _, u := range append(users, erased.MovedTo("")) {
			r.RequireDoc(u)
		}
	}
	require.Equal(t, map[string]string{"-v2": "", "-v1": "-previous"}, roles(r))
	requireIndex()

	users[0] = users[0].Renamed("Соколова")
	r.Publish(users[0])
	r.Settle(r.SearchGroup)
	require.Zero(t, rig.Report[outcome](r, "rebuild", "--rollback").Mended, "the stream kept the previous index current")
	require.Equal(t, map[string]string{"-v1": "", "-v2": "-previous"}, roles(r))
	requireIndex()
}

func TestASecondRebuildIsRefusedWhileTheFirstLives(t *testing.T) {
	r := setUp(t)
	r.Save(crowd(3, rig.NewID())...)
	first, gate := pausedRebuild(r)

	requireFailure(t, r.Run("rebuild"), "another rebuild is running")
	gate.Open()
	require.Equal(t, 3, first.Outcome().Documents)
	require.Equal(t, map[string]string{"-v2": "", "-v1": "-previous"}, roles(r))
}

func TestOfTwoRebuildsThatClaimAtOnceOneWins(t *testing.T) {
	for name, rivalSeesAnOrphan := range map[string]bool{"the same number": false, "different numbers": true} {
		t.Run(name, func(t *testing.T) {
			r := setUp(t)
			r.Save(crowd(3, rig.NewID())...)
			creation := newGate(r, "-v2", 0)
			loser := start(r, creation.Env, "rebuild")
			creation.AwaitHeld()
			if rivalSeesAnOrphan {
				r.MustEngine(http.MethodPut, "/"+r.Alias+"-v7", "")
			}
			winner, backfill := pausedRebuild(r)

			creation.Open()
			requireFailure(t, loser.Wait(), "another rebuild has just started")
			backfill.Open()
			require.Equal(t, map[string]string{strings.TrimPrefix(winner.Outcome().Index, r.Alias): "", "-v1": "-previous"}, roles(r))
		})
	}
}

func TestAKilledRebuildIsReplacedByTheNext(t *testing.T) {
	r := setUp(t)
	r.Save(crowd(3, rig.NewID())...)
	killed, _ := pausedRebuild(r)
	killed.Kill()

	require.Equal(t, []string{r.Alias + "-v2"}, rig.Report[outcome](r, "rebuild").Deleted)
	require.Equal(t, map[string]string{"-v3": "", "-v1": "-previous"}, roles(r))
	require.Len(t, r.AllDocs(), 3)
}

func TestAFrozenRebuildThatWakesCannotTouchItsSuccessor(t *testing.T) {
	r := setUp(t)
	leaver := rig.NewUser(rig.NewID())
	r.Save(leaver)
	frozen, backfill := pausedRebuild(r)
	require.NoError(t, frozen.Signal(syscall.SIGSTOP))
	leaver = leaver.MovedTo("")
	r.Save(leaver)
	swap := newGate(r, "/_aliases", 1) // the first call is the takeover
	successor := start(r, swap.Env, "rebuild", "--json")
	swap.AwaitHeld()

	backfill.Open()
	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	requireFailure(t, frozen.Wait(), "another rebuild has replaced it")
	swap.Open()
	successor.Outcome()
	require.Equal(t, map[string]string{"-v3": "", "-v1": "-previous"}, roles(r))
	r.RequireDoc(leaver)
}

func TestASwapThatArrivesAfterATakeoverChangesNothing(t *testing.T) {
	r := setUp(t)
	r.Save(rig.NewUser(rig.NewID()))
	swap := newGate(r, "/_aliases", 0)
	late := start(r, swap.Env, "rebuild")
	swap.AwaitHeld()
	successor, backfill := pausedRebuild(r)

	swap.Open()
	requireFailure(t, late.Wait(), "the alias did not move")
	require.Empty(t, roles(r)["-v1"], "it still serves")
	backfill.Open()
	successor.Outcome()
	require.Equal(t, map[string]string{"-v3": "", "-v1": "-previous"}, roles(r))
}

func TestAnInterruptedRebuildRemovesItsIndex(t *testing.T) {
	r := setUp(t)
	r.Save(rig.NewUser(rig.NewID()))
	rebuild, _ := pausedRebuild(r)
	require.NoError(t, rebuild.Signal(syscall.SIGTERM))
	requireFailure(t, rebuild.Wait(), "interrupted")
	require.Equal(t, map[string]string{"-v1": ""}, roles(r))
}

func TestAFailedValidationLeavesTheAliasAlone(t *testing.T) {
	r := setUp(t)
	u := rig.NewUser(rig.NewID())
	r.Save(u)
	rebuild, gate := pausedRebuild(r)
	r.MustEngine(http.MethodPut, docPath(r.Alias+"-next", u)+"&version=9&version_type=external", fmt.Sprintf(`{"UserId":%q}`, u.ID))
	gate.Open()

	requireFailure(t, rebuild.Wait(), "failed validation (1 ahead)")
	require.Equal(t, map[string]string{"-v1": ""}, roles(r))
}

func TestReplicasRemoveThePreviousIndexWhenItsWindowEnds(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	r.Save(rig.NewUser(rig.NewID()))
	r.Start()
	r.MustRun("rebuild", "--rollback-window", "1s")
	r.Await("the previous index has gone", func() bool { return len(roles(r)) == 1 })

	require.Equal(t, map[string]string{"-v2": ""}, roles(r))
	requireFailure(t, r.Run("rebuild", "--rollback"), "there is no previous index")
}

func TestReplicasRemoveWhatADeadRebuildAndALateDeleteLeft(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	u := rig.NewUser(rig.NewID())
	r.Save(u)
	killed, _ := pausedRebuild(r)
	killed.Kill()
	r.MustEngine(http.MethodPut, "/"+r.Alias+"-next/_mapping", `{"_meta":{"rebuild":{"format":1,"owner":"gone","heartbeat":"2020-01-01T00:00:00Z"}}}`)
	r.Engine(http.MethodDelete, docPath(r.Alias+"-v8", u)+"&version=1&version_type=external", "")
	r.MustEngine(http.MethodPut, "/"+r.Alias+"-v9", `{"mappings":{"properties":{"UserId":{"type":"keyword"}}}}`)
	require.Len(t, roles(r), 4)

	r.Start()
	r.Await("two indices have gone", func() bool { return len(roles(r)) <= 2 })
	require.Equal(t, map[string]string{"-v1": "", "-v9": "none"}, roles(r))
}

func TestRebuildRemovesOnlyItsOwnOldIndices(t *testing.T) {
	r := setUp(t)
	r.MustRun("rebuild")
	r.MustEngine(http.MethodPut, "/"+r.Alias+"-v1-backup", "")
	r.MustEngine(http.MethodPut, "/"+r.Alias+"-v3", fmt.Sprintf(`{"aliases":{"%s-kept":{}}}`, r.Alias))

	r.MustRun("rebuild", "--rollback-window", "0")
	require.Equal(t, map[string]string{"-v4": "", "-v3": "-kept", "-v1-backup": "none"}, roles(r))
}

func TestRebuildRestoresAMissingAlias(t *testing.T) {
	r := setUp(t)
	u := rig.NewUser(rig.NewID())
	r.Save(u)
	r.MustEngine(http.MethodDelete, "/"+r.Alias+"-v1/_alias/"+r.Alias, "")

	r.MustRun("rebuild")
	require.Equal(t, map[string]string{"-v2": ""}, roles(r))
	r.RequireDoc(u)
}

func TestRebuildReplacesAWrongMappingAndRollbackRefusesIt(t *testing.T) {
	r := setUp(t, rig.SearchOnly)
	r.MustEngine(http.MethodPut, "/"+r.Alias+"/_mapping", `{"_meta":{"schema_version":0}}`)
	replica := r.Start()
	u := rig.NewUser(rig.NewID())
	r.Publish(u)
	replica.AwaitHealth("wrong mapping")

	r.MustRun("rebuild")
	u = u.Renamed("Орлова")
	r.Publish(u)
	r.Settle(r.SearchGroup)
	r.RequireDoc(u)
	requireFailure(t, r.Run("rebuild", "--rollback"), "has another mapping")
}

func TestTheNewIndexHasDefaultDurabilityAndShrinksOnlyOnRequest(t *testing.T) {
	r := setUp(t)
	settingsAfter := func(args ...string) string {
		require.Zero(t, r.RunWith(rig.Env{"ES_SHARDS": ""}, args...).Code)
		return string(r.MustEngine(http.MethodGet, "/"+r.Alias+"/_settings", ""))
	}
	settings := settingsAfter("rebuild")
	require.Contains(t, settings, `"number_of_shards":"3"`)
	require.Contains(t, settings, `"refresh_interval":"500ms"`)
	require.NotContains(t, settings, "durability")
	require.Contains(t, string(r.MustEngine(http.MethodGet, "/"+r.Alias+"/_mapping", "")), `"dynamic":"strict"`)
	require.Contains(t, settingsAfter("rebuild", "--es-shards", "1"), `"number_of_shards":"1"`)
}

func TestRebuildRepeatsUntilItIsStopped(t *testing.T) {
	r := setUp(t)
	r.Save(rig.NewUser(rig.NewID()))
	rebuild := start(r, nil, "rebuild", "--every", "1s")
	r.Await("the second rebuild has ended", func() bool { return strings.Contains(rebuild.Output("stdout"), "points to "+r.Alias+"-v3") })
	require.NoError(t, rebuild.Signal(syscall.SIGTERM))
	require.Zero(t, rebuild.Wait().Code)
	require.Len(t, r.AllDocs(), 1)
}

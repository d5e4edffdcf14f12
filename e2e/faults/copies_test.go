package faults

import (
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

// shortenMarkers has the engine forget each delete after a second.
func shortenMarkers(r *rig.Rig) {
	r.MustEngine(http.MethodPut, "/"+r.Alias+"/_settings", `{"index.gc_deletes":"1s"}`)
}

// awaitMarkersGone waits until the engine has forgotten a delete made now, and so every earlier one.
func awaitMarkersGone(r *rig.Rig) {
	probe := "/" + r.Alias + "/_doc/" + rig.NewID() + "?routing=probe&version_type=external&version="
	r.Engine(http.MethodDelete, probe+"2", "")
	r.Await("the delete markers have expired", func() bool {
		status, _ := r.Engine(http.MethodDelete, probe+"1", "")
		return status == http.StatusNotFound
	})
}

func TestMovesLeaveOneDocumentThroughKillsAndRedelivery(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	engine := proxyEngine(r)
	home, sameShard, otherShard := r.Companies()
	near, far := rig.NewUserOn(0, home), rig.NewUserOn(1, home)
	p := r.Start()
	step := func(nearCompany, farCompany string) []rig.User {
		near, far = near.MovedTo(nearCompany), far.MovedTo(farCompany)
		r.Publish(near, far)
		return []rig.User{near, far}
	}
	// crash lets only the other half of each move through, and then kills the replica.
	crash := func(lost string, move func() []rig.User, copiesOfFar int) []rig.User {
		engine.refuseItems(func(verb, _ string) refusal { return map[string]refusal{lost: unavailable}[verb] })
		users := move()
		r.Await("both moves are half done", func() bool { return p.Metric(series("paused_partitions", "search")) == 2 })
		p.Kill()
		require.Len(t, r.Docs(far.ID), copiesOfFar)
		engine.heal()
		p = r.Start()
		return users
	}
	// settle also delivers all the steps so far again, at new offsets and at their own.
	settle := func(users ...rig.User) {
		requireIndexed(r, users...)
		p.Terminate()
		for _, record := range r.Read(r.Topic) {
			r.Produce(rig.Copy(record))
		}
		r.MustRun("replay", "--processor", "search")
		p = r.Start()
		requireIndexed(r, users...)
	}

	r.Publish(near, far)
	settle(near, far)
	settle(crash("index", func() []rig.User { return step(sameShard, otherShard) }, 0)...)
	settle(crash("delete", func() []rig.User { return step(home, home) }, 2)...)
	step("", "")
	settle()
}

func TestAnOldSnapshotStaysOutAfterTheEngineHasForgottenTheDelete(t *testing.T) {
	t.Parallel()
	options := testenv.Options().Search
	options.HeapMB = 512
	node, err := stack.StartSearch(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	r := rig.New(t, rig.SearchOnly, rig.Env{"ES_URLS": node.URL()})
	shortenMarkers(r)
	home, _, elsewhere := r.Companies()
	leaver, mover := at(5, rig.NewUser(home)), at(5, rig.NewUser(home))
	p := r.Start()
	r.Publish(leaver, mover)
	requireIndexed(r, leaver, mover)
	r.Publish(leaver.MovedTo(""), mover.MovedTo(elsewhere))
	requireIndexed(r, mover.MovedTo(elsewhere))

	awaitMarkersGone(r)
	p.Terminate()
	node.Stop()
	require.NoError(t, node.Start(t.Context()))
	p = r.Start()
	r.Send(leaver, mover)
	requireIndexed(r, mover.MovedTo(elsewhere))
	require.EqualValues(t, 2, outcomes(p, "search", "skipped-stale"))
}

func TestAFrozenReplicaUndoesTheBatchThatItHadInHand(t *testing.T) {
	r := migrated(t, rig.SearchOnly, rig.Env{"WRITE_TIMEOUT": "10m"})
	shortenMarkers(r)
	engine := proxyEngine(r)
	home, _, elsewhere := r.Companies()
	leaver, mover := rig.NewUserOn(0, home), rig.NewUserOn(0, home)

	// The first bulk waits until both users have been read, so that the second has them both.
	first, opener := engine.holdNextBulk(), rig.NewUserOn(0, home)
	frozen := r.Start()
	r.Publish(opener)
	first.await()
	r.Publish(leaver, mover)
	r.Await("the users have been read", func() bool { return len(frozen.Lines("search", "consumed")) == 3 })
	held := engine.holdNextBulk()
	first.deliver()
	held.await()
	require.NoError(t, frozen.Signal(syscall.SIGSTOP))

	r.Start()
	r.Publish(leaver.MovedTo(""), mover.MovedTo(elsewhere))
	right := []rig.User{opener, mover.MovedTo(elsewhere)}
	requireIndexed(r, right...)
	awaitMarkersGone(r)
	held.deliver()
	requireIndex(r, slices.Concat(right, []rig.User{leaver, mover})...)

	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	r.Await("the late copies are gone", func() bool { return len(r.AllDocs()) == len(right) })
	awaitOwned(r, frozen, "search", rig.Partitions/2)
	requireIndexed(r, right...)
}

func TestABulkThatTimedOutAndLandsAfterItsUserHasGoneIsUndone(t *testing.T) {
	for name, remove := range map[string]func(*rig.Rig, rig.User){
		"erased": func(r *rig.Rig, u rig.User) {
			r.Exec("delete from identity.users")
			r.Produce(u.Tombstone())
		},
		"out of the company": func(r *rig.Rig, u rig.User) { r.Publish(u.MovedTo("")) },
		"out of the company, which the event leaves out": func(r *rig.Rig, u rig.User) {
			r.Save(u.MovedTo(""))
			r.Produce(u.MovedTo("").Record(func(_, payload rig.Object) { delete(payload, "CompanyId") }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := migrated(t, rig.SearchOnly, rig.Env{"WRITE_TIMEOUT": "2s"})
			shortenMarkers(r)
			held, u := proxyEngine(r).holdNextBulk(), rig.NewUser(rig.NewID())
			p := r.Start()
			r.Publish(u)
			requireIndexed(r, u)
			remove(r, u)
			requireIndexed(r)
			awaitMarkersGone(r)
			held.deliver()
			r.Await("the late copy is mended", func() bool { return p.Metric(`usersync_mended_total{cause="uncertain-write",processor="search"}`) == 1 })
			requireIndexed(r)
		})
	}
}

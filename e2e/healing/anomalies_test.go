package healing

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

func TestAWildVersionIsOverruledAndNoReplayBringsItBack(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 3)
	p := r.Start()
	r.Send(at(638712000000000000, users[0].Renamed("Дикая")))
	r.Settle()
	u := at(3, users[0]).Renamed("Белова")
	r.Publish(u, u.Renamed("Орлова"))
	u = u.Renamed("Орлова")
	awaitCard(r, cards[0], u)
	awaitDoc(r, u)
	for _, processor := range []string{"crm", "search"} {
		require.Equal(t, "WARN", p.AwaitLine(processor, "the source has overruled the stream").Level)
	}

	r.Settle()
	p.Terminate()
	r.MustRun("replay", "--processor=crm")
	r.MustRun("replay", "--processor=search")
	p = r.Start()
	r.Settle()
	r.RequireCard(cards[0], u)
	r.RequireDoc(u)
	u = u.Renamed("Карпова")
	r.Publish(u)
	r.Settle()
	r.RequireCard(cards[0], u)
	r.RequireDoc(u)
	require.Zero(t, mended(p, "search", "late-version"))
}

func TestAUserWhoIsErasedAndCreatedAgainComesBack(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 3)
	r.Publish(at(5, users[0]))
	r.Start()
	r.Settle()
	erase(r, users[0])
	r.Produce(users[0].Tombstone())
	r.Settle()
	again := at(1, users[0].Renamed("Орлова"))
	r.Publish(again)
	awaitCard(r, cards[0], again)
	awaitDoc(r, again)
}

func TestALateEventIsNeverApplied(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 2)
	newest := users[0].Renamed("Орлова")
	r.Publish(newest, at(5, users[1]))
	p := r.Start()
	r.Send(users[0])
	// The second user's mend comes from the same look at the anomalies or a later one.
	r.Save(at(6, users[1]))
	r.Send(users[1])
	awaitCard(r, cards[1], at(6, users[1]))
	awaitDoc(r, at(6, users[1]))
	p.Terminate()
	awaitPass(r, r.Start(oftenPass))
	r.RequireCard(cards[0], newest)
	r.RequireDoc(newest)
}

func TestAnErasureAtTheStartOfARecreatedTopicIsApplied(t *testing.T) {
	for name, running := range map[string]bool{"under a running replica": true, "between two replicas": false} {
		t.Run(name, func(t *testing.T) {
			r := setUp(t)
			r.Env["RECONCILE_INTERVAL"] = "0" // the stream alone must do it
			users, cards := staff(r, 18)
			p := r.Start()
			r.Settle()
			if !running {
				p.Terminate()
			}
			recreate(r, r.Topic)
			gone, changed := users[12], []rig.User{users[6].Renamed("Орлова")}
			for range 5 { // the new topic ends past the old commit
				changed = append(changed, changed[len(changed)-1].Renamed("Белова"))
			}
			r.Produce(gone.Tombstone())
			r.Publish(changed...)
			if !running {
				p = r.Start()
			}
			awaitDoc(r, gone.MovedTo(""))
			awaitDoc(r, changed[5])
			awaitCard(r, cards[6], changed[5])
			p.AwaitHealth("deleted and created again")
		})
	}
}

func TestAUserWhoLeavesOnAnAddedPartitionDuringALagHasNoDocument(t *testing.T) {
	r := setUp(t)
	users, _ := staff(r, 3)
	p := r.Start()
	r.Settle()
	p.Terminate()
	leaves, erased := users[0].Renamed("Орлова"), users[1].Renamed("Орлова")
	r.Publish(leaves, erased)

	r.Grow(8)
	r.Kafka.PurgeTopicsFromClient(r.Topic)
	departure, erasure := leaves.MovedTo("").Record(), erased.Tombstone()
	departure.Partition, erasure.Partition = 6, 7
	r.Save(leaves.MovedTo(""))
	erase(r, erased)
	r.ProduceTo(r.Topic, departure, erasure)

	// A replay of the old partitions is the lag at its worst: they come last.
	for range 2 {
		p = r.Start(rig.Env{"RECONCILE_INTERVAL": "0"})
		r.Settle()
		r.Await("the old partitions' rows have followed", func() bool { return len(r.Read(r.SearchGroup+"-table")) >= 9 })
		awaitDoc(r, leaves.MovedTo(""))
		awaitDoc(r, erased.MovedTo(""))
		r.Settle()
		p.Terminate()
		var offsets kadm.Offsets
		offsets.AddOffset(r.Topic, 0, 0, -1)
		offsets.AddOffset(r.Topic, 1, 0, -1)
		require.NoError(t, r.Admin.CommitAllOffsets(t.Context(), r.SearchGroup, offsets))
	}
	r.RequireDoc(users[2])
}

func TestAGroupThatWasDownForLongerThanOffsetsAndRecordsAreKeptRaisesTheAlarmAndAPass(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 6)
	p := r.Start()
	r.Settle()
	p.Terminate()
	missed := users[0].Renamed("Орлова")
	r.Publish(missed)
	var offsets kadm.Offsets
	offsets.AddOffset(r.Topic, 0, 2, -1)
	_, err := r.Admin.DeleteRecords(t.Context(), offsets)
	require.NoError(t, err)
	deleted, err := r.Admin.DeleteGroups(t.Context(), r.CRMGroup, r.SearchGroup)
	require.NoError(t, errors.Join(err, deleted.Error()))

	p = r.Start(rig.Env{"RECONCILE_INTERVAL": "1000h"})
	p.AwaitHealth("offsets had expired")
	awaitCard(r, cards[0], missed)
	awaitDoc(r, missed)
}

func TestALateEventDoesNotLetALaggingSourceLowerAVersion(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 100)
	var newer []rig.User
	for _, u := range users[:40] {
		newer = append(newer, u.Renamed("Орлова"))
	}
	r.Send(newer...)
	p := r.Start()
	r.Send(users[0])
	p.AwaitHealth("verify --repair --allow-shrink")
	r.RequireCard(cards[0], newer[0])
	r.RequireDoc(newer[0])
}

func TestAReplicaThatStopsInMidWriteNamesItsUsersToTheOthers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.SearchOnly)
	engine := testenv.Proxy(t, strings.TrimPrefix(r.SearchURL, "http://"))
	replica := r.Start(rig.Env{"ES_URLS": "http://" + engine.Addr()}).AwaitReady()
	engine.Swallow()
	r.Publish(rig.NewUser(rig.NewID()))
	replica.AwaitLine("search", "consumed")
	time.Sleep(time.Second) // several rounds, so the write has begun
	replica.Terminate()

	requests := r.Read(r.SearchGroup + ".redrive")
	require.NotEmpty(t, requests)
	require.Contains(t, string(requests[0].Value), "uncertain-write")
}

package faults

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

func left(u rig.User) rig.User { return u.MovedTo("") }

// requireVetoed sends old snapshots of users who have left, once nothing but the table can stop them.
func requireVetoed(r *rig.Rig, p *rig.Replica, old []rig.User) {
	r.T.Helper()
	awaitMarkersGone(r)
	r.Send(old...)
	requireIndexed(r)
	require.EqualValues(r.T, len(old), outcomes(p, "search", "skipped-stale"))
}

// recreateTable replaces the search group's table topic with an empty one.
func recreateTable(r *rig.Rig, partitions int32) {
	topic, ctx := table(r.SearchGroup), r.T.Context()
	_, err := r.Admin.DeleteTopic(ctx, topic)
	require.NoError(r.T, err)
	r.Await("the topic can be created again", func() bool {
		_, err := r.Admin.CreateTopic(ctx, partitions, 1, map[string]*string{"cleanup.policy": new("compact")}, topic)
		return err == nil
	})
	r.Kafka.PurgeTopicsFromClient(topic)
	r.Await("the new topic is served", func() bool {
		ends, err := r.Admin.ListEndOffsets(ctx, topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

func TestRowsAreRecoveredWhateverPartitionerTheProducerUses(t *testing.T) {
	r := migrated(t, rig.SearchOnly, rig.Env{"SWEEP_INTERVAL": "1h"}) // or the letter would close before its redrive
	shortenMarkers(r)
	home, _, elsewhere := r.Companies()
	users := each(staff(100), func(u rig.User) rig.User { u.Company = home; return u })
	r.Publish(users...)
	p := r.Start()
	r.Settle(r.SearchGroup)
	p.Terminate()
	letter := users[0].Record()
	letter.Partition = rig.PartitionOf(users[0].ID)
	for key, value := range map[string]string{"source-topic": r.Topic, "source-partition": fmt.Sprint(letter.Partition), "source-offset": "0"} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	letter.Headers = slices.Insert(letter.Headers, 0, kgo.RecordHeader{Key: "dead-letter-format", Value: []byte("1")})
	r.ProduceTo(r.SearchGroup+".dlq", letter)
	for _, row := range r.Read(table(r.SearchGroup)) {
		require.Equal(t, rig.PartitionOf(string(row.Key)), row.Partition, "a row is in the partition of its user's events")
	}

	p = r.Start()
	moved := each(users, func(u rig.User) rig.User { return u.MovedTo(elsewhere) })
	r.Publish(moved...)
	r.Settle(r.SearchGroup)
	requireIndex(r, moved...)
	p.Terminate()

	p = r.Start()
	awaitMarkersGone(r)
	r.MustRun("dlq", "redrive", "--processor", "search")
	require.EqualValues(t, 1, size(r, r.SearchGroup+".redrive"))
	r.Send(users...)
	r.Settle(r.SearchGroup)
	requireIndex(r, moved...)
	require.EqualValues(t, len(users)+1, p.Metric("identity_user_search_stale_total"))
	require.Zero(t, p.Metric(`usersync_batch_size_count{processor="search"}`), "the recovered rows stopped them all before the engine")
}

func TestALateOldRowLosesToTheNewerOneWhichIsPublishedAgain(t *testing.T) {
	for name, keepState := range map[string]bool{"on the same disk": true, "on an empty disk": false} {
		t.Run(name, func(t *testing.T) {
			r := migrated(t, rig.SearchOnly)
			shortenMarkers(r)
			users, topic := staffOn(3, 1), table(r.SearchGroup)
			p := r.Start()
			r.Publish(users[0])
			requireIndexed(r, users...)
			r.Publish(left(users[0]))
			requireIndexed(r)
			rows := r.Read(topic)
			require.Len(t, rows, 2)
			r.ProduceTo(topic, &kgo.Record{Partition: 3, Key: rows[0].Key, Value: rows[0].Value})
			// The owner writes on behind the late row, and must not take that for having read it.
			r.Publish(rig.NewUserOn(3, ""))
			r.Settle(r.SearchGroup)
			p.Terminate()

			env := rig.Env{}
			if keepState {
				env["STATE_DIR"] = p.StateDir
			}
			p = r.Start(env).AwaitReady()
			r.Await("the newer row is published again", func() bool { return size(r, topic) == 5 })
			after := r.Read(topic)
			require.Equal(t, rows[1].Key, after[4].Key)
			require.Equal(t, rows[1].Value, after[4].Value, "compaction will keep the newer row")
			requireVetoed(r, p, users)
		})
	}
}

func TestAStaleStateDirectoryCatchesUp(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	shortenMarkers(r)
	users := staff(30)
	early := r.Start()
	r.Publish(users...)
	requireIndexed(r, users...)
	early.Terminate()

	p := r.Start()
	users = each(users, renamed)
	r.Publish(append(users, each(users, left)...)...)
	requireIndexed(r)
	p.Terminate()

	requireVetoed(r, r.Start(rig.Env{"STATE_DIR": early.StateDir}), users)
}

func TestAStateDirectoryLeftOverARecreatedTableIsNotTrusted(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	shortenMarkers(r)
	users := staffOn(0, 10)
	early := r.Start()
	r.Publish(users...)
	requireIndexed(r, users...)
	early.Terminate()

	// The users' new rows land at offsets that the old directory thinks it has read, and others follow.
	recreateTable(r, rig.Partitions)
	p := r.Start()
	users = each(users, renamed)
	r.Publish(each(users, left)...)
	r.Publish(each(staffOn(0, 20), left)...)
	requireIndexed(r)
	p.Terminate()

	requireVetoed(r, r.Start(rig.Env{"STATE_DIR": early.StateDir}), users)
}

func TestAnUnfitTableTopicIsRefusedAtTheStartWithTheRemedy(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	requireRefused := func(cause, step string) {
		t.Helper()
		result := r.RunWith(rig.Env{"STATE_DIR": t.TempDir(), "ADMIN_ADDR": "127.0.0.1:0"}, "run")
		require.NotZero(t, result.Code)
		require.Contains(t, result.Stderr, table(r.SearchGroup)+" "+cause)
		require.Contains(t, result.Stderr, step)
	}
	setCleanupPolicy(r, table(r.SearchGroup), "delete")
	requireRefused("has cleanup.policy=delete", "set its cleanup.policy to compact")
	recreateTable(r, 8)
	requireRefused("has 8 partitions", "delete it, then run `usersync migrate`")
	recreateTable(r, 2)
	requireRefused("has 2 partitions", "run `usersync migrate`")

	r.MustRun("migrate")
	r.Start().AwaitReady()
}

package faults

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

// expire does what retention does to a partition of the source topic.
func expire(r *rig.Rig, partition int32, below int64) {
	r.T.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(r.Topic, partition, below, -1)
	deleted, err := r.Admin.DeleteRecords(r.T.Context(), offsets)
	require.NoError(r.T, err)
	require.NoError(r.T, deleted.Error())
}

func setCleanupPolicy(r *rig.Rig, topic, policy string) {
	r.T.Helper()
	altered, err := r.Admin.AlterTopicConfigs(r.T.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, topic)
	require.NoError(r.T, err)
	require.NoError(r.T, altered[0].Err)
	r.Await("the broker has the new policy", func() bool {
		described, err := r.Admin.DescribeTopicConfigs(r.T.Context(), topic)
		require.NoError(r.T, err)
		for _, config := range described[0].Configs {
			if config.Key == "cleanup.policy" {
				return config.MaybeValue() == policy
			}
		}
		return false
	})
}

func requireGapReported(r *rig.Rig, gap string) {
	r.T.Helper()
	require.Contains(r.T, r.Run("status").Stdout, gap)
	doctor := r.Run("doctor")
	require.Equal(r.T, 1, doctor.Code)
	require.Contains(r.T, doctor.Stdout, gap)
	require.Contains(r.T, doctor.Stdout, "usersync rebuild")
}

func TestARetentionGapIsLoudEverywhereAndOutlivesTheReplica(t *testing.T) {
	const gap = "offsets 10 to 49 were deleted before they were read"
	r := migrated(t, rig.SearchOnly)
	setCleanupPolicy(r, r.Topic, "delete")
	users := staffOn(0, 100)
	r.Publish(users[:10]...)
	p := r.Start()
	requireIndexed(r, users[:10]...) // a new group starts at the oldest record
	p.Terminate()
	r.Publish(users[10:]...)
	expire(r, 0, 50)
	requireGapReported(r, gap)

	p = r.Start()
	requireIndexed(r, append(users[:10:10], users[50:]...)...)
	require.Equal(t, "ERROR", p.AwaitLine("search", "records lost to retention").Level)
	for range 2 {
		p.AwaitHealth(gap)
		p.AwaitHealth("usersync rebuild")
		require.EqualValues(t, 1, p.Metric(series("retention_gaps", "search")))
		r.Publish(rig.NewUserOn(0, "")) // a later commit keeps the alarm
		r.Settle(r.SearchGroup)
		p.Terminate()
		requireGapReported(r, gap)
		p = r.Start()
	}
}

func TestAGapIsNoticedInAPartitionThatHadNoRecordsYet(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	setCleanupPolicy(r, r.Topic, "delete")
	p := r.Start()
	r.Await("the group has a position", func() bool {
		commits, _ := r.Admin.FetchOffsets(t.Context(), r.CRMGroup)
		commit, found := commits.Lookup(r.Topic, 2)
		return found && commit.At == 0
	})
	p.Terminate()
	r.Send(staffOn(2, 5)...)
	expire(r, 2, 5)
	r.Start().AwaitHealth("partition 2: gap: offsets 0 to 4")
}

func TestRetentionThatOvertakesAPausedPartitionIsAGap(t *testing.T) {
	r := migrated(t, rig.CRMOnly, rig.Env{"BUFFER": "600"})
	setCleanupPolicy(r, r.Topic, "delete")
	database, users := proxyDatabase(r), withCards(r, staffOn(0, 16000))
	database.Refuse()
	p := r.Start()
	// Far more than the replica reads ahead, in batches that it cannot fetch all at once.
	for i := 0; i < len(users); i += 200 {
		r.Send(users[i : i+200]...)
	}
	p.AwaitHealth("PostgreSQL")
	expire(r, 0, 15900)
	database.Restore()
	p.AwaitHealth("to 15899 were deleted before they were read")
	r.Settle(r.CRMGroup)
	requireCards(r, users[15900:]...)
}

func TestAbortedRecordsAreNotAppliedAndLeaveNoLag(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	setCleanupPolicy(r, r.Topic, "delete")
	producer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Env["KAFKA_BROKERS"], ",")...), kgo.TransactionalID(r.Alias),
		kgo.DefaultProduceTopic(r.Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(8<<10))
	require.NoError(t, err)
	defer producer.Close()
	transact := func(end kgo.TransactionEndTry, users []rig.User) {
		require.NoError(t, producer.BeginTransaction())
		records := make([]*kgo.Record, len(users))
		for i, u := range users {
			records[i] = u.Record()
			records[i].Partition = rig.PartitionOf(u.ID)
		}
		require.NoError(t, producer.ProduceSync(t.Context(), records...).FirstErr())
		require.NoError(t, producer.EndTransaction(t.Context(), end))
	}
	users := append(staffOn(0, 3), staffOn(1, 3)...)
	p := r.Start()
	transact(kgo.TryAbort, staffOn(0, 40))
	transact(kgo.TryCommit, users)
	// Partition 0 ends in a long aborted transaction, 1 in a commit marker, and 2 has nothing but aborted records.
	transact(kgo.TryAbort, append(each(users[:3], renamed), append(staffOn(0, 300), staffOn(2, 40)...)...))

	requireIndexed(r, users...)
	type status struct{ Processors []struct{ Lag int64 } }
	r.Await("status shows no lag", func() bool { return rig.Report[status](r, "status").Processors[0].Lag == 0 })

	r.Settle(r.SearchGroup)
	p.Terminate()
	expire(r, 1, -1)
	r.MustRun("doctor") // the marker that retention took is no gap
}

func TestAReplayChangesNothingAndMakesNoDeadLetter(t *testing.T) {
	r := migrated(t)
	first := withCards(r, staff(500))
	users := each(first, renamed)
	r.Publish(append(first, users...)...)
	p := r.Start()
	r.Settle()
	p.Terminate()
	cards, docs := r.Cards("true"), r.AllDocs()

	r.MustRun("replay", "--processor", "crm")
	r.MustRun("replay", "--processor", "search")
	p = r.Start()
	r.Settle()
	require.Equal(t, cards, r.Cards("true"))
	require.Equal(t, docs, r.AllDocs())
	requireCards(r, users...)
	requireIndexed(r, users...)
	for _, processor := range []string{"crm", "search"} {
		require.EqualValues(t, 1000, outcomes(p, processor, "skipped-duplicate")+outcomes(p, processor, "skipped-stale"), processor)
	}
}

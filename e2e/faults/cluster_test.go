package faults

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/usersync/usersync/e2e/rig"
)

// threeBrokers returns a CRM rig on an embedded cluster, whatever KAFKA says: only that one refuses requests to order.
func threeBrokers(t *testing.T) (*rig.Rig, *kfake.Cluster) {
	t.Helper()
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return rig.New(t, rig.CRMOnly, rig.Env{"KAFKA_BROKERS": strings.Join(cluster.ListenAddrs(), ",")}), cluster
}

func refuse(cluster *kfake.Cluster, request kmsg.Key, topic string, with *kerr.Error) *kfake.FaultHandle {
	return cluster.Fault(kfake.Fault{Keys: []kmsg.Key{request}, Topic: topic, Err: with, Count: -1})
}

// requireRows requires that the table topic has a row for each user.
func requireRows(r *rig.Rig, users []rig.User) {
	r.T.Helper()
	rows := map[string]bool{}
	for _, row := range r.Read(table(r.CRMGroup)) {
		rows[string(row.Key)] = true
	}
	require.Equal(r.T, len(users), len(rows))
}

func TestNothingIsCommittedUntilItsRowIsInTheTableTopic(t *testing.T) {
	r, cluster := threeBrokers(t)
	users := withCards(r, staff(600))
	fault := refuse(cluster, kmsg.Produce, table(r.CRMGroup), kerr.NotEnoughReplicas)
	r.Send(users...)
	p := r.Start()
	p.AwaitHealth("fewer in-sync replicas")
	awaitRestarts(r, p, 2)
	require.Zero(t, outcomes(p, "crm", "updated"), "the table is never behind the sink")
	require.EqualValues(t, len(users), r.Lag(r.CRMGroup))
	for line := range strings.Lines(p.Logs()) {
		require.Less(t, len(line), 2000, "one error stands for all the rows")
	}

	fault.Remove()
	r.Settle(r.CRMGroup)
	requireCards(r, users...)
	requireRows(r, users)
}

func TestNothingIsCommittedPastADeadLetterThatIsNotStored(t *testing.T) {
	r, cluster := threeBrokers(t)
	users := withCards(r, staffOn(0, 3))
	users[0].Phone = "none"
	fault := refuse(cluster, kmsg.Produce, r.CRMGroup+".dlq", kerr.TopicAuthorizationFailed)
	r.Send(users...)
	requirePaused(r, r.Start(), "crm", "grant the ACLs", len(users))

	fault.Remove()
	r.Settle(r.CRMGroup)
	require.Len(t, r.DeadLetters(r.CRMGroup), 1)
	require.Len(t, r.Cards("identity_user_version = 1"), 2)
}

func TestARefusedFetchOrCommitShowsAsAStall(t *testing.T) {
	for _, request := range []kmsg.Key{kmsg.Fetch, kmsg.OffsetCommit} {
		t.Run(request.Name(), func(t *testing.T) {
			r, cluster := threeBrokers(t)
			p := r.Start()
			users := each(update(r, withCards(r, staffOn(1, 2))), renamed)
			fault := refuse(cluster, request, r.Topic, kerr.TopicAuthorizationFailed)
			r.Await("the broker refuses", func() bool { return request != kmsg.Fetch || fault.Hits() > 2*rig.Partitions })
			r.Send(users...)
			p.AwaitHealth("stalled: partitions [1]")
			require.True(t, slices.ContainsFunc(p.Lines("crm", "goka"), func(l rig.Line) bool { return l.Level == "WARN" }))

			fault.Remove()
			r.Settle(r.CRMGroup)
			requireCards(r, users...)
			awaitHealthy(r, p)
		})
	}
}

func TestMovingLeadersAndCoordinatorsLoseNothing(t *testing.T) {
	r, cluster := threeBrokers(t)
	r.Start()
	p := r.Start()
	users := update(r, withCards(r, staff(300)))
	for range 4 {
		users = each(users, renamed)
		r.Send(users...)
		cluster.ShufflePartitionLeaders()
		cluster.RehashCoordinators()
		users = update(r, users)
	}
	requireRows(r, users)
	awaitHealthy(r, p)
	awaitCommitKnown(r, p)
}

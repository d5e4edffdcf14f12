package secured

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/usersync/usersync/e2e/rig"
)

const thirtyDays = "2592000000"

func TestCreatedTopicsSuitTheClustersSize(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		brokers, replicas int
		inSync, retention string
		env               rig.Env
	}{
		"two brokers":   {2, 2, "1", thirtyDays, nil},
		"three brokers": {3, 3, "2", thirtyDays, nil},
		"five brokers":  {5, 3, "2", thirtyDays, nil},
		"as set":        {5, 4, "2", "7200000", rig.Env{"KAFKA_REPLICATION": "4", "DEAD_LETTER_RETENTION": "2h"}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, err := kfake.NewCluster(kfake.NumBrokers(c.brokers))
			require.NoError(t, err)
			t.Cleanup(cluster.Close)
			r := rig.New(t, rig.CRMOnly, c.env, rig.Env{"KAFKA_BROKERS": strings.Join(cluster.ListenAddrs(), ",")})
			requireSafeTopics(r, c.replicas, c.inSync, c.retention)
		})
	}
}

func requireSafeTopics(r *rig.Rig, replicas int, inSync, retention string) {
	t := r.T
	t.Helper()
	letters := map[string]string{"cleanup.policy": "delete", "retention.ms": retention, "retention.bytes": "-1"}
	for topic, want := range map[string]map[string]string{
		r.Topic:                 {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
		r.CRMGroup + "-table":   {"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000", "segment.bytes": "67108864"},
		r.CRMGroup + ".dlq":     letters,
		r.CRMGroup + ".redrive": letters,
	} {
		topics, err := r.Admin.ListTopics(t.Context(), topic)
		require.NoError(t, err)
		require.Len(t, topics[topic].Partitions, rig.Partitions, topic)
		assert.Equal(t, replicas, topics[topic].Partitions.NumReplicas(), topic)

		described, err := r.Admin.DescribeTopicConfigs(t.Context(), topic)
		require.NoError(t, err)
		got := map[string]string{}
		for _, config := range described[0].Configs {
			got[config.Key] = config.MaybeValue()
		}
		assert.Subset(t, got, want, topic)
		assert.Equal(t, inSync, got["min.insync.replicas"], topic)
	}
}

package faults

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

func TestADamagedLocalTableIsDroppedAndReadAgain(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	shortenMarkers(r)
	users := staffOn(0, 600)
	p := r.Start()
	r.Publish(append(users, each(users, left)...)...)
	requireIndexed(r)
	p.Terminate()

	flipped := 0
	require.NoError(t, filepath.WalkDir(p.StateDir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); filepath.Ext(path) == ".ldb" && len(data) > 10_000 {
			data[len(data)/4], flipped = data[len(data)/4]^1, flipped+1
			return os.WriteFile(path, data, 0o600)
		}
		return err
	}))
	require.Positive(t, flipped)
	p = r.Start(rig.Env{"STATE_DIR": p.StateDir})
	awaitMarkersGone(r)
	r.Send(users...)
	requireIndexed(r)
	require.Contains(t, p.Logs(), "the local copy of the table is damaged")
	require.EqualValues(t, 1, p.Metric(series("restarts_total", "search")))
	awaitHealthy(r, p)
}

func TestAStrayRecordInTheTableTopicIsSkippedCountedAndNotQuoted(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	shortenMarkers(r)
	users := staffOn(0, 3)
	p := r.Start()
	r.Publish(append(users, each(users, left)...)...)
	requireIndexed(r)
	p.Terminate()

	r.ProduceTo(table(r.SearchGroup), users[0].Record(), &kgo.Record{Key: []byte(users[1].Phone), Value: []byte(users[1].Last)})
	p = r.Start()
	requireVetoed(r, p, users)
	require.EqualValues(t, 2, p.Metric(series("stray_rows_total", "search")))
	require.NotRegexp(t, users[1].Phone[1:]+"|"+users[1].Last, p.Logs())
	awaitHealthy(r, p)
}

func TestAProducersOpenTransactionIsNamed(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	users := withCards(r, staffOn(2, 2))
	producer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Env["KAFKA_BROKERS"], ",")...), kgo.TransactionalID(r.Topic), kgo.TransactionTimeout(5*time.Minute),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic(r.Topic))
	require.NoError(t, err)
	defer producer.Close()
	require.NoError(t, producer.BeginTransaction())
	first := users[0].Record()
	first.Partition = 2
	require.NoError(t, producer.ProduceSync(t.Context(), first).FirstErr())
	r.Send(users[1])

	p := r.Start()
	p.AwaitHealth("partitions [2]: a producer's transaction is open")
	require.Contains(t, r.MustRun("status"), "partition 2: 2 more records wait")
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	r.Settle(r.CRMGroup)
	requireCards(r, users...)
	awaitHealthy(r, p)
}

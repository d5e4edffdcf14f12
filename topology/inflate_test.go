package topology

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAFetchIsBoundedAfterDecompressionAndLosesNothing(t *testing.T) {
	const records, size = 60, 100 << 10
	for name, codec := range map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) {
			x := newTrial(t)
			producer, err := kgo.NewClient(kgo.SeedBrokers(x.kafka.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(0))
			require.NoError(t, err)
			defer producer.Close()
			for i := range records {
				require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: x.group.Source, Value: bytes.Repeat([]byte{byte(i)}, size)}).FirstErr())
			}

			for offset := int64(0); offset < records; {
				messages, next, err := x.cluster.fetch(t.Context(), x.group.Source, 0, offset, offset+1000)
				require.NoError(t, err)
				require.NotEmpty(t, messages)
				require.LessOrEqual(t, len(messages)*size, fetchBytes)
				for _, message := range messages {
					require.Equal(t, bytes.Repeat([]byte{byte(offset)}, size), message.Value)
					offset++
				}
				require.Equal(t, offset, next)
			}
			x.start()
			x.awaitCommit(records)
		})
	}
}

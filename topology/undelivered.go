package topology

import (
	"cmp"
	"slices"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/pause"
)

// passUndelivered moves an idle input past transaction markers and aborted
// records, until the session ends. sarama never delivers those, so they would
// count as lag for ever, and as a gap once retention had taken them.
func (s *session) passUndelivered(in *input, claim sarama.ConsumerGroupClaim) {
	before := in.next.Load()
	pause.Every(s.Context(), watchInterval, func() {
		next := in.next.Load()
		idle := next == before && len(in.originals) == 0
		for idle && next < claim.HighWaterMarkOffset() && s.Context().Err() == nil {
			reached := s.member.cluster.undeliveredUpTo(claim.Topic(), claim.Partition(), next)
			idle = reached > next && in.next.CompareAndSwap(next, reached)
			next = reached
		}
		before = next
	})
}

// undeliveredUpTo returns how far from an offset one fetch shows nothing that a
// consumer of committed records would get. On a failure that is no way at all.
func (c *Cluster) undeliveredUpTo(topic string, partition int32, offset int64) int64 {
	leader, err := c.client.Leader(topic, partition)
	if err != nil {
		return offset
	}
	// Version 10 is the first that may carry zstd.
	request := &sarama.FetchRequest{Version: 10, SessionEpoch: -1, MaxBytes: 256 << 10, Isolation: sarama.ReadCommitted}
	request.AddBlock(topic, partition, offset, request.MaxBytes, -1)
	response, err := leader.Fetch(request)
	if err != nil {
		_ = leader.Close()
		return offset
	}
	block := response.GetBlock(topic, partition)
	if block == nil || block.Err != sarama.ErrNoError {
		return offset
	}
	aborts := block.AbortedTransactions
	slices.SortFunc(aborts, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborting := map[int64]bool{} // by producer, from its transaction's first offset to its marker
	for _, records := range block.RecordsSet {
		batch := records.RecordBatch
		if batch == nil || batch.PartialTrailingRecord {
			break
		}
		for ; len(aborts) > 0 && aborts[0].FirstOffset <= batch.LastOffset(); aborts = aborts[1:] {
			aborting[aborts[0].ProducerID] = true
		}
		if batch.Control {
			delete(aborting, batch.ProducerID)
		} else if len(batch.Records) > 0 && (!batch.IsTransactional || !aborting[batch.ProducerID]) {
			break
		}
		offset = max(offset, batch.LastOffset()+1)
	}
	return offset
}

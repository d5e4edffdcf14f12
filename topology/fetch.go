package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/events"
)

// fetchBytes is the most that one fetch outside a group asks for, at usualBytes a record. The broker sends a larger batch whole.
const fetchBytes, usualBytes = 512 << 10, 1 << 10

// fetch returns what one request brings of a partition's committed records, from an offset on, if need be as far as last.
// There are no others before next, which is the offset itself if the partition ends there.
func (c *Cluster) fetch(ctx context.Context, topic string, partition int32, offset, last int64) (messages []*sarama.ConsumerMessage, next int64, err error) {
	size := int32(min(last-offset+1, fetchBytes/usualBytes) * usualBytes)
	block, err := await(ctx, func() (*sarama.FetchResponseBlock, error) { return c.fetchBlock(topic, partition, offset, size) })
	if err != nil {
		return nil, offset, fmt.Errorf("read %s/%d: %w", topic, partition, explainRefusal(err))
	}
	aborts := block.AbortedTransactions
	slices.SortFunc(aborts, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborting := map[int64]bool{} // by producer, from its transaction's first offset to its marker
	next = offset
	for _, records := range block.RecordsSet {
		batch := records.RecordBatch
		if batch == nil && next == offset {
			return nil, offset, fmt.Errorf("read %s/%d: its records are in the format of Kafka before 0.11", topic, partition)
		}
		if batch == nil || batch.PartialTrailingRecord {
			break
		}
		for ; len(aborts) > 0 && aborts[0].FirstOffset <= batch.LastOffset(); aborts = aborts[1:] {
			aborting[aborts[0].ProducerID] = true
		}
		if batch.Control {
			delete(aborting, batch.ProducerID)
		} else if !batch.IsTransactional || !aborting[batch.ProducerID] {
			messages = appendMessages(messages, batch, partition, offset)
		}
		next = max(next, batch.LastOffset()+1)
	}
	return messages, next, nil
}

func appendMessages(messages []*sarama.ConsumerMessage, batch *sarama.RecordBatch, partition int32, from int64) []*sarama.ConsumerMessage {
	for _, r := range batch.Records {
		at := batch.FirstTimestamp.Add(r.TimestampDelta)
		if batch.LogAppendTime {
			at = batch.MaxTimestamp
		}
		if offset := batch.FirstOffset + r.OffsetDelta; offset >= from {
			messages = append(messages, &sarama.ConsumerMessage{Key: r.Key, Value: r.Value, Headers: r.Headers, Partition: partition, Offset: offset, Timestamp: at})
		}
	}
	return messages
}

// fetchBlock leaves the client ready for another try after a failure.
func (c *Cluster) fetchBlock(topic string, partition int32, offset int64, size int32) (*sarama.FetchResponseBlock, error) {
	leader, err := c.client.Leader(topic, partition)
	if err != nil {
		return nil, err
	}
	// Version 10 is the first that may carry zstd.
	request := &sarama.FetchRequest{Version: 10, SessionEpoch: -1, MaxBytes: size, Isolation: sarama.ReadCommitted}
	request.AddBlock(topic, partition, offset, size, -1)
	response, err := leader.Fetch(request)
	if err != nil {
		return nil, errors.Join(err, leader.Close(), c.client.RefreshMetadata(topic))
	}
	switch block := response.GetBlock(topic, partition); {
	case block == nil:
		return nil, sarama.ErrIncompleteResponse
	case block.Err != sarama.ErrNoError:
		return nil, errors.Join(block.Err, c.client.RefreshMetadata(topic))
	default:
		return block, nil
	}
}

func recordOf(message *sarama.ConsumerMessage) events.Record {
	record := events.Record{Key: message.Key, Value: message.Value}
	if len(message.Headers) > 0 {
		record.Headers = make(events.Headers, len(message.Headers))
		for i, h := range message.Headers {
			record.Headers[i] = events.Header(*h)
		}
	}
	return record
}

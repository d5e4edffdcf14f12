package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v7"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/remedy"
)

// scanTimeout is how long a scan tries for a record that the broker has said is there.
const scanTimeout = 20 * time.Second

// SourceRecord is a record of the source topic.
type SourceRecord struct {
	events.Record
	Partition int32
	Offset    int64
	Time      time.Time
}

// ReadSource reads the source topic outside any group, one partition after another: all
// of each, or its newest offsets if that is above zero. It stops at visit's first error.
func (c *Cluster) ReadSource(ctx context.Context, topic string, newest int64, visit func(SourceRecord) error) error {
	extents, err := await(ctx, func() ([]extent, error) {
		if _, err := c.describeSource(Group{Source: topic}); err != nil {
			return nil, err
		}
		return c.extents(topic)
	})
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for partition, e := range extents {
		if newest > 0 {
			e.start = max(e.start, e.end-newest)
		}
		if err == nil && e.start < e.end {
			err = c.scan(ctx, topic, int32(partition), e.start, e.end, func(m *sarama.ConsumerMessage) {
				if ctx.Err() != nil {
					return
				}
				if err := visit(SourceRecord{recordOf(m), m.Partition, m.Offset, m.Timestamp}); err != nil {
					stop(err)
				}
			})
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

// ReadKey reads one user's records in a stretch of a partition, the end excluded.
func (c *Cluster) ReadKey(ctx context.Context, topic string, partition int32, from, to int64, user uuid.UUID, visit func(SourceRecord)) error {
	return c.scan(ctx, topic, partition, from, to, func(m *sarama.ConsumerMessage) {
		if users := events.UsersOfKey(m.Key); slices.Contains(users[:], user) {
			visit(SourceRecord{recordOf(m), m.Partition, m.Offset, m.Timestamp})
		}
	})
}

// Newest returns up to perPartition of each partition's newest records, oldest first.
func (c *Cluster) Newest(ctx context.Context, topic string, perPartition int64) (records []SourceRecord, err error) {
	const mostBytes = 64 << 20
	size := 0
	err = c.ReadSource(ctx, topic, perPartition, func(r SourceRecord) error {
		for records, size = append(records, r), size+len(r.Value); size > mostBytes; {
			size -= len(records[0].Value)
			records[0], records = SourceRecord{}, records[1:]
		}
		return nil
	})
	slices.SortStableFunc(records, func(a, b SourceRecord) int { return a.Time.Compare(b.Time) })
	return records, err
}

// scanTopic reads a topic up to its present end, one partition after another, apart from those in skip.
func (c *Cluster) scanTopic(ctx context.Context, topic string, skip map[int32]bool, visit func(*sarama.ConsumerMessage)) error {
	extents, err := await(ctx, func() ([]extent, error) { return c.extents(topic) })
	if err != nil {
		return err
	}
	for partition, e := range extents {
		if e.start < e.end && !skip[int32(partition)] {
			if err := c.scan(ctx, topic, int32(partition), e.start, e.end, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// scan reads a partition from one offset up to another, outside any group.
func (c *Cluster) scan(ctx context.Context, topic string, partition int32, from, to int64, visit func(*sarama.ConsumerMessage)) error {
	for from < to {
		messages, next, err := c.scanStep(ctx, topic, partition, from, to)
		if err != nil {
			return err
		}
		for _, message := range messages {
			if message.Offset < to {
				visit(message)
			}
		}
		from = next
	}
	return nil
}

// scanStep is a fetch that outlasts a change of leader, from an offset before the partition's end.
func (c *Cluster) scanStep(ctx context.Context, topic string, partition int32, from, to int64) (messages []*sarama.ConsumerMessage, next int64, err error) {
	_, err = backoff.Retry(ctx, func() (_ struct{}, err error) {
		switch messages, next, err = c.fetch(ctx, topic, partition, from, to); {
		case errors.Is(err, sarama.ErrOffsetOutOfRange) || remedy.Has(err):
			err = backoff.Permanent(err)
		case err == nil && next == from:
			err = fmt.Errorf("read %s/%d: %w", topic, partition, sarama.ErrRequestTimedOut)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(scanTimeout))
	return messages, next, backoff.LastError(err)
}

// extent is the offsets that a partition holds, the end excluded.
type extent struct{ start, end int64 }

// extents returns them by partition.
func (c *Cluster) extents(topic string) ([]extent, error) {
	starts, err := c.offsetsAt(topic, sarama.OffsetOldest)
	if err != nil {
		return nil, err
	}
	ends, err := c.offsetsAt(topic, sarama.OffsetNewest)
	if err != nil {
		return nil, err
	}
	extents := make([]extent, min(len(starts), len(ends)))
	for i := range extents {
		extents[i] = extent{starts[i], ends[i]}
	}
	return extents, nil
}

// offsetsAt returns, by partition, the first offset at or after a time in Unix
// milliseconds, or -1, or the offset that one of sarama's two constants names.
func (c *Cluster) offsetsAt(topic string, at int64) ([]int64, error) {
	return c.listOffsets(topic, at, sarama.ReadCommitted)
}

func (c *Cluster) listOffsets(topic string, at int64, isolation sarama.IsolationLevel) ([]int64, error) {
	partitions, err := c.client.Partitions(topic)
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic, explainRefusal(err))
	}
	request := make(map[int32]int64, len(partitions))
	for _, partition := range partitions {
		request[partition] = at
	}
	response, err := c.admin.ListOffsets(map[string]map[int32]int64{topic: request}, &sarama.ListOffsetsOptions{IsolationLevel: isolation})
	offsets := make([]int64, len(partitions))
	for _, partition := range partitions {
		switch result := response[topic][partition]; {
		case result == nil:
			err = cmp.Or[error](err, sarama.ErrIncompleteResponse)
		case result.Err != nil && !errors.Is(result.Err, sarama.ErrNoError):
			err = result.Err
		default:
			offsets[partition] = result.Offset
		}
	}
	if err != nil {
		err = errors.Join(err, c.client.RefreshMetadata(topic)) // a leader may have moved
		return nil, fmt.Errorf("list offsets of %s: %w", topic, explainRefusal(err))
	}
	return offsets, nil
}

package rig

import (
	"context"
	"hash/crc32"
	"math"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partitions is the size of the source topic.
const Partitions = 6

// PartitionOf is the CRC32 partitioner of .NET's Kafka client, which is not goka's.
func PartitionOf(key string) int32 { return int32(crc32.ChecksumIEEE([]byte(key)) % Partitions) }

// NewUserOn returns a NewUser whose events go to the partition.
func NewUserOn(partition int32, company string) User {
	u := NewUser(company)
	for PartitionOf(u.ID) != partition {
		u.ID = NewID()
	}
	return u
}

// Produce appends records to the source topic, each on its key's partition, and sets their offsets.
func (r *Rig) Produce(records ...*kgo.Record) {
	r.T.Helper()
	for _, record := range records {
		record.Partition = PartitionOf(string(record.Key))
	}
	r.ProduceTo(r.Topic, records...)
}

// ProduceTo appends records to a topic, on the partitions that they name.
func (r *Rig) ProduceTo(topic string, records ...*kgo.Record) {
	r.T.Helper()
	for _, record := range records {
		record.Topic = topic
	}
	require.NoError(r.T, r.Kafka.ProduceSync(r.T.Context(), records...).FirstErr())
}

// Copy returns a record to produce again: the same message at a later offset.
func Copy(record *kgo.Record) *kgo.Record {
	return &kgo.Record{Key: record.Key, Value: record.Value, Headers: record.Headers}
}

// Committed returns a group's offset in a partition of the source topic, 0 if it has none.
func (r *Rig) Committed(group string, partition int32) int64 {
	r.T.Helper()
	commits, _ := r.Admin.FetchOffsets(r.T.Context(), group) // a group that has not run yet is an error to some brokers
	commit, _ := commits.Lookup(r.Topic, partition)
	return max(0, commit.At)
}

// Lag returns how many records of the source topic a group has not committed, or -1 if the broker cannot tell.
func (r *Rig) Lag(group string) int64 { return r.uncommitted(group, r.Topic) }

// Backlog is Lag with the redrive topic, to which healing adds requests at any moment.
func (r *Rig) Backlog(group string) int64 { return r.uncommitted(group, r.Topic, group+".redrive") }

func (r *Rig) uncommitted(group string, topics ...string) int64 {
	ctx := r.T.Context()
	ends, err := r.Admin.ListEndOffsets(ctx, topics...)
	if err != nil || ends.Error() != nil {
		return -1
	}
	commits, _ := r.Admin.FetchOffsets(ctx, group)
	var lag int64
	for topic, partitions := range ends {
		for partition, end := range partitions {
			commit, _ := commits.Lookup(topic, partition)
			lag += end.Offset - max(0, commit.At)
		}
	}
	return lag
}

// Settle waits until the groups, both by default, have committed everything.
func (r *Rig) Settle(groups ...string) {
	r.T.Helper()
	if len(groups) == 0 {
		groups = []string{r.CRMGroup, r.SearchGroup}
	}
	for _, group := range groups {
		// Patience is for each step forward, since a long backlog on a busy machine takes longer.
		for least := int64(math.MaxInt64); least > 0; {
			r.Await(group+" has committed everything", func() bool {
				left := r.Backlog(group)
				if left < 0 || left >= least {
					return false
				}
				least = left
				return true
			})
		}
	}
}

// Read returns all the records of a topic.
func (r *Rig) Read(topic string) []*kgo.Record {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), Patience)
	defer cancel()
	ends, err := r.Admin.ListEndOffsets(ctx, topic)
	require.NoError(r.T, err)
	require.NoError(r.T, ends.Error())
	unread := map[int32]int64{}
	for partition, end := range ends[topic] {
		if end.Offset > 0 {
			unread[partition] = end.Offset
		}
	}
	consumer, err := kgo.NewClient(r.seeds(), kgo.ConsumeTopics(topic))
	require.NoError(r.T, err)
	defer consumer.Close()
	var records []*kgo.Record
	for len(unread) > 0 {
		fetches := consumer.PollFetches(ctx)
		require.NoError(r.T, fetches.Err())
		for _, record := range fetches.Records() {
			if records = append(records, record); record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return records
}

// DeadLetters returns all the records of a group's dead letter topic.
func (r *Rig) DeadLetters(group string) []*kgo.Record {
	r.T.Helper()
	return r.Read(group + ".dlq")
}

// Header returns a record's last header of that name, or "".
func Header(record *kgo.Record, name string) (value string) {
	for _, header := range record.Headers {
		if header.Key == name {
			value = string(header.Value)
		}
	}
	return value
}

// Grow adds partitions to the source topic, and waits until the broker tells of them.
func (r *Rig) Grow(partitions int) {
	r.T.Helper()
	_, err := r.Admin.UpdatePartitions(r.T.Context(), partitions, r.Topic)
	require.NoError(r.T, err)
	r.Await("the topic has grown", func() bool {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: &r.Topic}}
		answer, err := request.RequestWith(r.T.Context(), r.Kafka)
		return err == nil && len(answer.Topics[0].Partitions) == partitions
	})
}

package topology

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/topology/pipeline"
)

// Receipt is where each partition of a redrive topic ended after a Broadcast.
type Receipt map[int32]int64

// Broadcast sends requests to the owner of every partition, since the producer's partitioner is unknown.
func (c *Cluster) Broadcast(ctx context.Context, g Group, requests [][]byte) (_ Receipt, err error) {
	topic, err := c.identify(g.Redrive())
	if err != nil {
		return nil, err
	}
	out, err := c.newPublisher(g.Redrive())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, out.close()) }()
	var messages []*sarama.ProducerMessage
	for _, request := range requests {
		letter := sinks.Letter{Record: events.Record{Value: request}, Code: pipeline.RequestCode}
		for partition := range int32(topic.partitions) {
			messages = append(messages, messageOf(g.Redrive(), partition, letter.Encode()))
		}
	}
	if err := out.publish(ctx, messages); err != nil {
		return nil, err
	}
	receipt := Receipt{}
	for _, message := range messages {
		receipt[message.Partition] = max(receipt[message.Partition], message.Offset+1)
	}
	return receipt, nil
}

// Answered reports whether every owner has dealt with the requests.
func (c *Cluster) Answered(ctx context.Context, g Group, receipt Receipt) (bool, error) {
	commits, err := await(ctx, func() (*sarama.OffsetFetchResponse, error) { return c.committed(g) })
	if err != nil {
		return false, err
	}
	for partition, end := range receipt {
		if commit := commits.GetBlock(g.Redrive(), partition); commit == nil || commit.Offset < end {
			return false, nil
		}
	}
	return true, nil
}

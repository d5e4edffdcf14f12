package topology

import (
	"context"
	"sync/atomic"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/events"
)

// input is one partition of one input topic during a session.
type input struct {
	// originals has each record that goka has been given, in the same order.
	// goka's own view of a record drops repeated headers and null keys.
	originals chan *sarama.ConsumerMessage
	handover  int
	// next is the offset after the last record that was handed over in full, or -1 before the claim starts.
	next atomic.Int64
	// end is the partition's high-water mark.
	end atomic.Int64
	gap atomic.Pointer[Gap]
}

func newInput(handover int) *input {
	// Room for all that goka's channels and goroutines can hold, so that the relay blocks in one place.
	in := &input{originals: make(chan *sarama.ConsumerMessage, 2*handover+8), handover: handover}
	in.next.Store(-1)
	return in
}

type relayedClaim struct {
	sarama.ConsumerGroupClaim
	messages chan *sarama.ConsumerMessage
}

func (c relayedClaim) Messages() <-chan *sarama.ConsumerMessage { return c.messages }

// relay returns the claim for goka, and keeps each record that passes.
func (in *input) relay(ctx context.Context, claim sarama.ConsumerGroupClaim) sarama.ConsumerGroupClaim {
	relayed := relayedClaim{claim, make(chan *sarama.ConsumerMessage, in.handover)}
	go func() {
		defer close(relayed.messages)
		for message := range claim.Messages() {
			in.end.Store(claim.HighWaterMarkOffset())
			if !send(ctx, in.originals, message) || !send(ctx, relayed.messages, message) {
				return
			}
		}
	}()
	return relayed
}

func send(ctx context.Context, to chan<- *sarama.ConsumerMessage, message *sarama.ConsumerMessage) bool {
	select {
	case to <- message: // much cheaper than the select below
		return true
	default:
	}
	select {
	case to <- message:
		return true
	case <-ctx.Done():
		return false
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

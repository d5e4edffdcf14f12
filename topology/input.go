package topology

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/events"
)

// input is one partition of one input topic during a session.
type input struct {
	// originals has each record that goka has been given, in the same order.
	// goka's own view of a record drops repeated headers and null keys.
	originals chan *sarama.ConsumerMessage
	// next is the offset after the last record that was handed over in full, or -1 before the claim starts.
	next atomic.Int64
	// end is the partition's high-water mark.
	end atomic.Int64
	gap atomic.Pointer[Gap]

	mu sync.Mutex
	// unsaved are the offsets whose table write is not acknowledged yet.
	unsaved map[int64]struct{}
}

func newInput() *input {
	// Room for all that goka's channels and goroutines can hold, so that the relay blocks in one place.
	in := &input{originals: make(chan *sarama.ConsumerMessage, 2*handoverBuffer+8), unsaved: map[int64]struct{}{}}
	in.next.Store(-1)
	return in
}

type relayedClaim struct {
	sarama.ConsumerGroupClaim
	messages chan *sarama.ConsumerMessage
}

func (c relayedClaim) Messages() <-chan *sarama.ConsumerMessage { return c.messages }

// relay returns the claim as goka should see it: with every UserId spelled one
// way, since the key is the row's key.
func (in *input) relay(ctx context.Context, claim sarama.ConsumerGroupClaim) sarama.ConsumerGroupClaim {
	relayed := relayedClaim{claim, make(chan *sarama.ConsumerMessage, handoverBuffer)}
	go func() {
		defer close(relayed.messages)
		for message := range claim.Messages() {
			in.end.Store(claim.HighWaterMarkOffset())
			if !send(ctx, in.originals, message) || !send(ctx, relayed.messages, withRowKey(message)) {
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

func withRowKey(message *sarama.ConsumerMessage) *sarama.ConsumerMessage {
	id, _ := events.UserKey(message.Key)
	if key := id.String(); key != string(message.Key) {
		respelled := *message
		respelled.Key = []byte(key)
		return &respelled
	}
	return message
}

func (in *input) rowSent(offset int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.unsaved[offset] = struct{}{}
}

func (in *input) rowSaved(offset int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.unsaved, offset)
}

// savedUpTo returns the first offset below limit whose row is not saved yet, or limit.
func (in *input) savedUpTo(limit int64) int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	for offset := range in.unsaved {
		limit = min(limit, offset)
	}
	return limit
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

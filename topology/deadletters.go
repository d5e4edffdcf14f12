package topology

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"
	"uuid"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// letterOffsetHeader says which dead letter a record of the redrive topic answers.
const letterOffsetHeader = "dead-letter-offset"

// DeadLetter describes a record that waits for a person. Personal data in it is masked.
type DeadLetter struct {
	Source    sinks.Origin `json:"source"`
	Code      string       `json:"code"`
	Message   string       `json:"message"`
	Time      time.Time    `json:"time"`
	Truncated bool         `json:"truncated"`
	// These are set as far as the record could be read.
	UserID    uuid.UUID `json:"userId,omitzero"`
	MessageID uuid.UUID `json:"messageId,omitzero"`
	Version   int64     `json:"version,omitzero"`
	Name      string    `json:"name,omitempty"`
	Phone     string    `json:"phone,omitempty"`

	partition int32
	offset    int64
}

// DeadLetters returns a group's dead letters that have not been redriven since
// they were written, oldest first. A record that failed more than once, as it
// does in a replay, is listed once.
func (c *Cluster) DeadLetters(ctx context.Context, g Group, decoder *events.Rules) ([]DeadLetter, error) {
	latest := map[sinks.Origin]DeadLetter{}
	err := c.scanTopic(ctx, g.DeadLetters(), nil, func(message *sarama.ConsumerMessage) {
		letter, ok := sinks.DecodeLetter(recordOf(message))
		if !ok {
			return
		}
		event := decoder.Decode(letter.Record)
		if event.User.ID == uuid.Nil() {
			event.User.ID = events.UsersOfKey(letter.Record.Key)[0]
		}
		latest[letter.Origin] = DeadLetter{
			Source: letter.Origin, Code: letter.Code, Message: letter.Message, Time: message.Timestamp.UTC(), Truncated: letter.Cut,
			UserID: event.User.ID, MessageID: event.MessageID, Version: event.User.Version,
			Name: events.MaskName(event.User.FirstName), Phone: events.MaskPhone(event.User.Phone),
			partition: message.Partition, offset: message.Offset,
		}
	})
	if err != nil || len(latest) == 0 {
		return nil, err
	}
	err = c.scanTopic(ctx, g.Redrive(), nil, func(message *sarama.ConsumerMessage) {
		record := recordOf(message)
		letter, ok := sinks.DecodeLetter(record)
		answered, err := strconv.ParseInt(record.Headers.Get(letterOffsetHeader), 10, 64)
		if ok && err == nil && latest[letter.Origin].offset <= answered {
			delete(latest, letter.Origin)
		}
	})
	return slices.SortedFunc(maps.Values(latest), func(a, b DeadLetter) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	}), err
}

// Redrive sends dead letters from DeadLetters back to their group, each to its
// source partition, and returns how many it sent. Truncated ones are left.
func (c *Cluster) Redrive(ctx context.Context, g Group, letters []DeadLetter) (sent int, err error) {
	const sendBytes = 1 << 20
	type place struct {
		partition int32
		offset    int64
	}
	chosen := make(map[place]bool, len(letters))
	for _, l := range letters {
		chosen[place{l.partition, l.offset}] = !l.Truncated
	}
	out, err := c.newPublisher(g.Redrive())
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, out.close()) }()

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var (
		pending []*sarama.ProducerMessage
		size    int
	)
	flush := func() {
		if err := out.publish(ctx, pending); err != nil {
			abort(err)
		} else {
			sent += len(pending)
		}
		pending, size = nil, 0
	}
	err = c.scanTopic(ctx, g.DeadLetters(), nil, func(message *sarama.ConsumerMessage) {
		if !chosen[place{message.Partition, message.Offset}] {
			return
		}
		letter, _ := sinks.DecodeLetter(recordOf(message))
		letter.Code, letter.Message = "", "" // which makes room for the header below
		record := letter.Encode()
		record.Headers = append(record.Headers, events.Header{Key: []byte(letterOffsetHeader), Value: strconv.AppendInt(nil, message.Offset, 10)})
		pending = append(pending, messageOf(g.Redrive(), letter.Origin.Partition, record))
		if size += len(record.Value); size >= sendBytes {
			flush()
		}
	})
	if err != nil {
		return sent, err
	}
	flush()
	return sent, context.Cause(ctx)
}

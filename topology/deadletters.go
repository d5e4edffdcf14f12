package topology

import (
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
	"github.com/usersync/usersync/topology/pipeline"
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
}

// Letters are a group's dead letters that have not been redriven or closed since they were written. A record
// that failed more than once, as it does in a replay, counts once. Only their offsets are in memory.
type Letters struct {
	cluster *Cluster
	group   Group
	// open has each partition's, in order.
	open [][]int64
}

// DeadLetters finds them.
func (c *Cluster) DeadLetters(ctx context.Context, g Group) (Letters, error) {
	return c.findLetters(ctx, g, func(int32) bool { return true }, func(*sinks.Letter) bool { return true })
}

// DeadLettersOf finds one user's.
func (c *Cluster) DeadLettersOf(ctx context.Context, g Group, decoder *events.Rules, user uuid.UUID) (Letters, error) {
	return c.findLetters(ctx, g, func(int32) bool { return true }, func(letter *sinks.Letter) bool {
		return describe(decoder, new(sarama.ConsumerMessage), *letter).UserID == user
	})
}

func (c *Cluster) findLetters(ctx context.Context, g Group, in func(partition int32) bool, wanted func(*sinks.Letter) bool) (Letters, error) {
	stored, err := await(ctx, func() ([]extent, error) { return c.extents(g.DeadLetters()) })
	if err != nil {
		return Letters{}, err
	}
	var answers []extent
	found := Letters{c, g, make([][]int64, len(stored))}
	for i, e := range stored {
		partition, latest := int32(i), map[string]map[int64]int64{}
		if !in(partition) {
			continue
		}
		// A letter is in the partition of its record, and so is whatever answers it.
		of := func(o sinks.Origin) map[int64]int64 {
			if latest[o.Topic] == nil {
				latest[o.Topic] = map[int64]int64{}
			}
			return latest[o.Topic]
		}
		err := c.scan(ctx, g.DeadLetters(), partition, e.start, e.end, func(message *sarama.ConsumerMessage) {
			if letter, ok := sinks.DecodeLetter(recordOf(message)); ok && wanted(&letter) {
				of(letter.Origin)[letter.Origin.Offset] = message.Offset
			}
		})
		if err == nil && len(latest) > 0 && answers == nil {
			answers, err = await(ctx, func() ([]extent, error) { return c.extents(g.Redrive()) })
		}
		if err == nil && len(latest) > 0 && i < len(answers) {
			err = c.scan(ctx, g.Redrive(), partition, answers[i].start, answers[i].end, func(message *sarama.ConsumerMessage) {
				record := recordOf(message)
				letter, ok := sinks.DecodeLetter(record)
				answered, err := strconv.ParseInt(record.Headers.Get(letterOffsetHeader), 10, 64)
				if ok && err == nil && of(letter.Origin)[letter.Origin.Offset] <= answered {
					delete(of(letter.Origin), letter.Origin.Offset)
				}
			})
		}
		if err != nil {
			return Letters{}, err
		}
		for _, offsets := range latest {
			found.open[i] = slices.AppendSeq(found.open[i], maps.Values(offsets))
		}
		slices.Sort(found.open[i])
	}
	return found, nil
}

// Len returns how many there are.
func (l Letters) Len() (n int) {
	for _, offsets := range l.open {
		n += len(offsets)
	}
	return n
}

// Each reads them, oldest first. It stops at visit's first error.
func (l Letters) Each(ctx context.Context, decoder *events.Rules, visit func(DeadLetter) error) error {
	return l.read(ctx, func(message *sarama.ConsumerMessage, letter sinks.Letter) error {
		return visit(describe(decoder, message, letter))
	})
}

func describe(decoder *events.Rules, message *sarama.ConsumerMessage, letter sinks.Letter) DeadLetter {
	event := decoder.Decode(letter.Record)
	if event.User.ID == uuid.Nil() {
		event.User.ID = events.UsersOfKey(letter.Record.Key)[0]
	}
	return DeadLetter{
		Source: letter.Origin, Code: letter.Code, Message: letter.Message, Time: message.Timestamp.UTC(), Truncated: letter.Cut,
		UserID: event.User.ID, MessageID: event.MessageID, Version: event.User.Version,
		Name: events.MaskName(event.User.FirstName), Phone: events.MaskPhone(event.User.Phone),
	}
}

// read merges the partitions by time, with one fetch of each in memory.
func (l Letters) read(ctx context.Context, visit func(*sarama.ConsumerMessage, sinks.Letter) error) error {
	unread, fetched := slices.Clone(l.open), make([][]*sarama.ConsumerMessage, len(l.open))
	for {
		oldest := -1
		for i := range unread {
			for len(fetched[i]) == 0 && len(unread[i]) > 0 {
				last := unread[i][min(len(unread[i]), scale(500, len(unread)))-1]
				messages, next, err := l.cluster.scanStep(ctx, l.group.DeadLetters(), int32(i), unread[i][0], last)
				if err != nil {
					return err
				}
				fetched[i] = slices.DeleteFunc(messages, func(message *sarama.ConsumerMessage) bool {
					_, open := slices.BinarySearch(unread[i], message.Offset)
					return !open
				})
				passed, _ := slices.BinarySearch(unread[i], next)
				unread[i] = unread[i][passed:]
			}
			if len(fetched[i]) > 0 && (oldest < 0 || fetched[i][0].Timestamp.Before(fetched[oldest][0].Timestamp)) {
				oldest = i
			}
		}
		if oldest < 0 {
			return nil
		}
		message := fetched[oldest][0]
		fetched[oldest][0], fetched[oldest] = nil, fetched[oldest][1:]
		letter, _ := sinks.DecodeLetter(recordOf(message))
		if err := visit(message, letter); err != nil {
			return err
		}
	}
}

// Redrive sends those that are chosen back to their group, each to its source partition, and returns how many it sent.
func (l Letters) Redrive(ctx context.Context, decoder *events.Rules, chosen func(DeadLetter) bool) (int, error) {
	return l.answerAnew(ctx, decoder, chosen, func(letter sinks.Letter) sinks.Letter {
		letter.Code, letter.Message = "", "" // which makes room for one more header
		letter.Detach()
		return letter
	})
}

// Dismiss takes those that are chosen off the list, and returns how many. They stay in their topic.
func (l Letters) Dismiss(ctx context.Context, decoder *events.Rules, chosen func(DeadLetter) bool) (int, error) {
	return l.answerAnew(ctx, decoder, chosen, closing)
}

// closing returns the note that closes a letter. A replica that does not know its code takes the value for an event to ignore.
func closing(letter sinks.Letter) sinks.Letter {
	return sinks.Letter{Record: events.Record{Value: []byte(`{"EventType":"usersync.closed"}`)}, Origin: letter.Origin, Code: pipeline.ClosedCode}
}

func (l Letters) answerAnew(ctx context.Context, decoder *events.Rules, chosen func(DeadLetter) bool, with func(sinks.Letter) sinks.Letter) (int, error) {
	out, err := l.cluster.newPublisher(l.group.Redrive())
	if err != nil {
		return 0, err
	}
	sent, err := l.answerEach(ctx, decoder, out, with, chosen)
	return sent, errors.Join(err, out.close())
}

func (l Letters) answerEach(ctx context.Context, decoder *events.Rules, out *publisher, with func(sinks.Letter) sinks.Letter, chosen func(DeadLetter) bool) (sent int, err error) {
	const sendBytes = 1 << 20
	var (
		pending []*sarama.ProducerMessage
		size    int
	)
	flush := func() error {
		if err := out.publish(ctx, pending); err != nil {
			return err
		}
		sent, pending, size = sent+len(pending), nil, 0
		return nil
	}
	err = l.read(ctx, func(message *sarama.ConsumerMessage, letter sinks.Letter) error {
		if !chosen(describe(decoder, message, letter)) {
			return nil
		}
		letter = with(letter)
		pending = append(pending, l.group.answer(letter, message.Offset))
		if size += len(letter.Record.Value) + 1<<10; size < sendBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return sent, err
	}
	err = flush()
	return sent, err
}

// answer returns a record for the redrive topic that takes off the list the origin's letters up to an offset.
func (g Group) answer(letter sinks.Letter, upTo int64) *sarama.ProducerMessage {
	record := letter.Encode()
	record.Headers = append(record.Headers, events.Header{Key: []byte(letterOffsetHeader), Value: strconv.AppendInt(nil, upTo, 10)})
	return messageOf(g.Redrive(), letter.Origin.Partition, record)
}

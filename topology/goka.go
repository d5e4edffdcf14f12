package topology

// This file is all that leans on how goka works inside. goka_test.go holds each assumption against the library.

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"log/slog"
	"strings"
	"time"
	"uuid"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/storage"

	"github.com/usersync/usersync/tables"
)

// newProcessor returns the member's goka processor. goka joins the group, recovers the table
// and calls consume; the pipelines publish the rows and decide what is committed.
func (m *member) newProcessor() (*goka.Processor, error) {
	kafka := m.settings.Kafka
	topics := goka.NewTopicManagerConfig()
	topics.NoCreate = true
	allTopics := kafka.config()
	allTopics.Metadata.Full = true // goka's topic manager looks for its topics in the full list
	return goka.NewProcessor(kafka.Brokers, m.Group.Graph(m.consume),
		goka.WithNilHandling(goka.NilProcess),
		goka.WithPartitionChannelSize(m.channelSize()),
		goka.WithLogger(gokaLogger{m.recorder.Log}),
		goka.WithStorageBuilder(func(_ string, id int32) (storage.Storage, error) {
			store, err := m.session.Load().partitions[id].open()
			return gokaStorage{store, m.recorder.Stray}, err
		}),
		goka.WithTopicManagerBuilder(goka.TopicManagerBuilderWithConfig(allTopics, topics)),
		goka.WithConsumerSaramaBuilder(func(brokers []string, _ string) (sarama.Consumer, error) {
			return sarama.NewConsumer(brokers, scaleFetches(kafka.config(), m.table.partitions))
		}),
		goka.WithProducerBuilder(func([]string, string, func() hash.Hash32) (goka.Producer, error) { return noProducer{}, nil }),
		goka.WithConsumerGroupBuilder(func(brokers []string, group, _ string) (sarama.ConsumerGroup, error) {
			config := scaleFetches(kafka.groupConfig(m.settings.SessionTimeout), m.table.partitions)
			config.ChannelBufferSize = 0 // it counts records, whatever their size: the relay reads ahead instead
			inner, err := sarama.NewConsumerGroup(brokers, group, boundFetches(config))
			return &consumerGroup{ConsumerGroup: inner, member: m}, err
		}),
	)
}

// channelSize is how many records may wait at each step between sarama and goka's callback, and readAhead how many bytes in all.
func (m *member) channelSize() int { return scale(768, m.table.partitions) }
func (m *member) readAhead() int64 { return int64(scale(1<<20, m.table.partitions)) }

// CallbackPanic is in the error, and so in the log, when goka has caught a panic in its callback. The processor then starts afresh.
const CallbackPanic = "panic in callback"

var errOutOfStep = errors.New("goka has skipped or reordered a record")

// consume is goka's callback for both inputs. Its own view of a record
// drops repeated headers and null keys, so the record is taken from the relay.
func (m *member) consume(ctx goka.Context, _ any) {
	p := m.session.Load().partitions[ctx.Partition()]
	input := m.Group.input(string(ctx.Topic()))
	if message := <-p.claims[input].relayed; message.Offset == ctx.Offset() {
		p.accept(input, message)
	} else {
		p.session.fail(errOutOfStep)
	}
}

type relayedClaim struct {
	sarama.ConsumerGroupClaim
	messages chan *sarama.ConsumerMessage
}

func (c relayedClaim) Messages() <-chan *sarama.ConsumerMessage { return c.messages }

// relay returns the claim for goka, and passes each record to consume as well. It takes no more while the records on their way have so many bytes.
func (c *claim) relay(ctx context.Context, from sarama.ConsumerGroupClaim, size int, bytes int64) sarama.ConsumerGroupClaim {
	to := relayedClaim{from, make(chan *sarama.ConsumerMessage, size)}
	go func() {
		defer close(to.messages)
		for message := range from.Messages() {
			c.end.Store(from.HighWaterMarkOffset())
			if c.held.Add(sizeOf(message)); !send(ctx, c.relayed, message) || !send(ctx, to.messages, message) {
				return
			}
			for c.held.Load() > bytes {
				select {
				case <-c.released:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return to
}

func (c *claim) release(message *sarama.ConsumerMessage) {
	c.held.Add(-sizeOf(message))
	select {
	case c.released <- struct{}{}:
	default:
	}
}

func sizeOf(message *sarama.ConsumerMessage) int64 {
	size := len(message.Key) + len(message.Value)
	for _, header := range message.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return int64(size)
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

// gokaSession is the session as goka gets it. goka marks each record's offset as soon as the callback has returned, which says nothing of the sink.
type gokaSession struct{ sarama.ConsumerGroupSession }

func (gokaSession) MarkOffset(string, int32, int64, string)     {}
func (gokaSession) MarkMessage(*sarama.ConsumerMessage, string) {}

// consumerGroup puts a session of ours between sarama and goka.
type consumerGroup struct {
	sarama.ConsumerGroup
	member *member
}

// Consume goes from one generation to the next itself, where goka would sleep for five seconds.
func (g *consumerGroup) Consume(ctx context.Context, topics []string, processor sarama.ConsumerGroupHandler) error {
	const rejoinPause = 100 * time.Millisecond
	for {
		generation, end := context.WithCancelCause(ctx)
		err := g.ConsumerGroup.Consume(generation, topics, &session{member: g.member, goka: processor, end: end})
		end(nil)
		if ctx.Err() != nil {
			return nil
		}
		if failure, failed := errors.AsType[*sessionError](context.Cause(generation)); failed {
			err = failure
		}
		if err != nil {
			g.member.cause = explainRefusal(firstOf(err))
			g.member.health.failed(g.member.cause) // now, since closing can take long in an outage
			return g.member.cause
		}
		time.Sleep(rejoinPause)
	}
}

// firstOf returns the first of goka's list of errors, which can have one for each partition.
func firstOf(err error) error {
	if list, ok := err.(interface{ WrappedErrors() []error }); ok && len(list.WrappedErrors()) > 0 {
		return firstOf(list.WrappedErrors()[0])
	}
	return err
}

var errNotThroughGoka = errors.New("rows are read and written by the pipeline, not through goka")

// gokaStorage lets goka recover a store: it calls Set or Delete and then SetOffset for each record, and at last MarkRecovered.
type gokaStorage struct {
	*tables.Store
	// stray is told of each record that is no row.
	stray func()
}

func (s gokaStorage) Set(key string, row []byte) error {
	user, err := uuid.Parse(key)
	if err != nil {
		err = tables.ErrNoRow
	} else {
		err = s.Restore(user, row)
	}
	if !errors.Is(err, tables.ErrNoRow) {
		return err
	}
	if row != nil {
		s.stray()
	}
	return nil
}

func (s gokaStorage) Delete(key string) error { return s.Set(key, nil) }
func (s gokaStorage) MarkRecovered() error    { return s.Recovered() }

func (s gokaStorage) GetOffset(none int64) (int64, error) {
	if offset := s.Offset(); offset >= 0 {
		return offset, nil
	}
	return none, nil
}

func (s gokaStorage) SetOffset(offset int64) error {
	s.Store.SetOffset(offset)
	return nil
}

func (gokaStorage) Open() error                         { return nil }
func (gokaStorage) Has(string) (bool, error)            { return false, errNotThroughGoka }
func (gokaStorage) Get(string) ([]byte, error)          { return nil, errNotThroughGoka }
func (gokaStorage) Iterator() (storage.Iterator, error) { return nil, errNotThroughGoka }
func (gokaStorage) IteratorWithRange(_, _ []byte) (storage.Iterator, error) {
	return nil, errNotThroughGoka
}

// noProducer spares goka a connection. It would publish a row for every event, to the partition of its own hash of the key.
type noProducer struct{}

func (noProducer) Close() error { return nil }

func (n noProducer) Emit(topic, key string, value []byte) *goka.Promise {
	return n.EmitWithHeaders(topic, key, value, nil)
}

func (noProducer) EmitWithHeaders(string, string, []byte, goka.Headers) *goka.Promise {
	_, finish := goka.NewPromiseWithFinisher()
	return finish(nil, errNotThroughGoka)
}

// gokaLogger shows goka's errors as warnings and its narration at debug level. It sees no record's value.
type gokaLogger struct{ log *slog.Logger }

func (l gokaLogger) Print(args ...any)   { l.Printf("%s", fmt.Sprint(args...)) }
func (l gokaLogger) Println(args ...any) { l.Print(args...) }

func (l gokaLogger) Printf(format string, args ...any) {
	level := slog.LevelDebug
	if strings.Contains(strings.ToLower(format), "error") {
		level = slog.LevelWarn
	}
	l.log.Log(context.Background(), level, "goka", "detail", fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...)))
}

package topology

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/sinks"
)

// publisher writes records to chosen partitions and waits for every replica.
type publisher struct {
	producer sarama.SyncProducer
	// open is held for reading by each send, since closing the producer under one panics.
	open   sync.RWMutex
	closed bool
}

// newPublisher returns a publisher that takes records as large as topic does.
func (c *Cluster) newPublisher(topic string) (*publisher, error) {
	limit, err := c.topicSetting(topic, "max.message.bytes")
	if err != nil {
		return nil, err
	}
	config := c.kafka.config()
	if config.Producer.MaxMessageBytes, err = strconv.Atoi(limit); err != nil {
		return nil, fmt.Errorf("max.message.bytes of topic %s: %w", topic, err)
	}
	config.Producer.MaxMessageBytes = min(config.Producer.MaxMessageBytes, int(sarama.MaxRequestSize)/2)
	return c.kafka.newPublisher(config)
}

func (k Kafka) newPublisher(config *sarama.Config) (*publisher, error) {
	producer, err := sarama.NewSyncProducer(k.Brokers, config)
	if err != nil {
		return nil, err
	}
	return &publisher{producer: producer}, nil
}

func (p *publisher) close() error {
	p.open.Lock()
	defer p.open.Unlock()
	p.closed = true
	return p.producer.Close()
}

// send returns the messages that failed.
func (p *publisher) send(ctx context.Context, messages []*sarama.ProducerMessage) (sarama.ProducerErrors, error) {
	return await(ctx, func() (sarama.ProducerErrors, error) {
		p.open.RLock()
		defer p.open.RUnlock()
		if p.closed {
			return nil, sarama.ErrShuttingDown
		}
		err := p.producer.SendMessages(messages)
		if failed, ok := errors.AsType[sarama.ProducerErrors](err); ok {
			return failed, nil
		}
		return nil, err
	})
}

func (p *publisher) publish(ctx context.Context, messages []*sarama.ProducerMessage) error {
	failed, err := p.send(ctx, messages)
	if len(failed) > 0 {
		return explainRefusal(failed[0])
	}
	return err
}

// postLetters stores dead letters. One that is too large for the topic is cut until it fits.
func (p *publisher) postLetters(ctx context.Context, topic string, partition int32, letters []sinks.Letter) error {
	messages := make([]*sarama.ProducerMessage, len(letters))
	for i := range letters {
		messages[i] = messageOf(topic, partition, letters[i].Encode())
		messages[i].Metadata = letters[i]
	}
	failed, err := p.send(ctx, messages)
	for _, failure := range failed {
		letter := failure.Msg.Metadata.(sinks.Letter)
		// It goes alone and whole first: the broker refuses a batch for the sake of one record.
		for err = failure; isTooLarge(err); {
			err = p.publish(ctx, []*sarama.ProducerMessage{messageOf(topic, partition, letter.Encode())})
			if isTooLarge(err) && !letter.Halve() {
				break
			}
		}
		if err != nil {
			return explainRefusal(err)
		}
	}
	return err
}

// isTooLarge knows the broker's refusals, and sarama's own, which is a ConfigurationError.
func isTooLarge(err error) bool {
	_, local := errors.AsType[sarama.ConfigurationError](err)
	return local || errors.Is(err, sarama.ErrMessageSizeTooLarge) || errors.Is(err, sarama.ErrMessageSetSizeTooLarge)
}

func messageOf(topic string, partition int32, record events.Record) *sarama.ProducerMessage {
	message := &sarama.ProducerMessage{Topic: topic, Partition: partition, Key: sarama.ByteEncoder(record.Key), Value: sarama.ByteEncoder(record.Value)}
	for _, header := range record.Headers {
		message.Headers = append(message.Headers, sarama.RecordHeader(header))
	}
	return message
}

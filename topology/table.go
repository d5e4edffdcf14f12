package topology

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/storage"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/tables"
)

// pinHeader names the partition that a row belongs in. goka would choose it by
// its own hash of the key, and a row is recovered only from the partition
// that the producer, with its hash, chose for the user's events.
const pinHeader = "p"

func pinTo(partition int32) goka.ContextOption {
	return goka.WithCtxEmitHeaders(goka.Headers{pinHeader: []byte(strconv.Itoa(int(partition)))})
}

type pinnedPartitioner struct{}

func (pinnedPartitioner) RequiresConsistency() bool { return true }

func (pinnedPartitioner) Partition(message *sarama.ProducerMessage, _ int32) (int32, error) {
	for _, header := range message.Headers {
		if string(header.Key) == pinHeader {
			partition, err := strconv.ParseInt(string(header.Value), 10, 32)
			return int32(partition), err
		}
	}
	return 0, errors.New("a table row names no partition")
}

// openStore is goka's storage builder.
func (m *member) openStore(_ string, id int32) (storage.Storage, error) {
	s := m.session.Load()
	p := s.partitions[id]
	store, err := tables.OpenStore(filepath.Join(m.tableDir, strconv.Itoa(int(id))), m.settings.TableMemory/len(s.partitions), changelog{p})
	if err != nil {
		return nil, err
	}
	p.store.Store(store)
	return store, nil
}

// changelog is a partition's part of the table topic.
type changelog struct{ *partition }

func (c changelog) End() (int64, error) {
	m := c.session.member
	return m.cluster.client.GetOffset(m.Group.Table(), c.id, sarama.OffsetNewest)
}

func (c changelog) Publish(rows map[uuid.UUID][]byte) error {
	m, ctx := c.session.member, c.session.Context()
	if !c.session.holds(time.Now()) {
		return context.Cause(ctx)
	}
	messages := make([]*sarama.ProducerMessage, 0, len(rows))
	for id, row := range rows {
		messages = append(messages, messageOf(m.Group.Table(), c.id, events.Record{Key: []byte(id.String()), Value: row}))
	}
	return m.publisher.publish(ctx, messages)
}

// UserRow is a user's row with the partition that holds it.
type UserRow struct {
	Partition int32
	tables.Row
}

// Row returns a user's table row, or nil. The producer's partitioner is unknown,
// so it looks in every owned partition and then reads through the others' topics.
func (r *Runner) Row(ctx context.Context, user uuid.UUID) (*UserRow, error) {
	m := r.member.Load()
	if m == nil {
		return nil, errNotConnected
	}
	var (
		newest *UserRow
		damage error
	)
	consider := func(partition int32, data []byte) {
		if data == nil {
			return
		}
		row := &UserRow{Partition: partition}
		if err := row.UnmarshalBinary(data); err != nil {
			damage = err
		} else if newest == nil || row.Compare(&newest.Row) >= 0 {
			newest = row
		}
	}

	key, searched := user.String(), map[int32]bool{}
	if s := m.session.Load(); s != nil && s.recovered.Load() {
		for id, p := range s.partitions {
			if store := p.store.Load(); store != nil {
				data, err := store.Get(key)
				searched[id] = err == nil
				consider(id, data)
			}
		}
	}
	if newest != nil {
		return newest, damage
	}
	err := m.cluster.scanTopic(ctx, r.Group.Table(), searched, func(message *sarama.ConsumerMessage) {
		if string(message.Key) == key {
			consider(message.Partition, message.Value)
		}
	})
	return newest, errors.Join(err, damage)
}

package topology

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"
	"uuid"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/storage"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/tables"
)

// heldRows is goka's producer, and sends nothing. goka would publish a row for
// every event, to the partition of its own hash of the key. The store publishes
// a user's newest row before the sink is written, to the partition of the user's events.
type heldRows struct{}

func (h heldRows) Emit(topic, key string, row []byte) *goka.Promise {
	return h.EmitWithHeaders(topic, key, row, nil)
}

func (heldRows) EmitWithHeaders(string, string, []byte, goka.Headers) *goka.Promise {
	_, finish := goka.NewPromiseWithFinisher()
	return finish(nil, nil)
}

func (heldRows) Close() error { return nil }

// tableError ends a session whose rows could not be stored. The processor then starts afresh.
type tableError struct{ error }

func (e *tableError) Unwrap() error { return e.error }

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

func (c changelog) Publish(entries []tables.Entry) ([]int64, error) {
	m, ctx := c.session.member, c.session.Context()
	if !c.session.holds(time.Now()) {
		return nil, context.Cause(ctx)
	}
	topic, messages := m.Group.Table(), make([]*sarama.ProducerMessage, len(entries))
	for i, entry := range entries {
		key, _ := entry.User.MarshalText()
		// The producer can outlast this call, and so the entry's bytes.
		messages[i] = messageOf(topic, c.id, events.Record{Key: key, Value: bytes.Clone(entry.Row)})
	}
	if err := m.rows.publish(ctx, messages); err != nil {
		return nil, err
	}
	offsets := make([]int64, len(messages))
	for i, message := range messages {
		offsets[i] = message.Offset
	}
	return offsets, nil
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

package topology

import (
	"context"
	"errors"
	"uuid"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/tables"
)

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
		unread error
	)
	consider := func(partition int32, row tables.Row) {
		if row.Exists() && (newest == nil || row.Compare(&newest.Row) >= 0) {
			newest = &UserRow{partition, row}
		}
	}

	key, searched := user.String(), map[int32]bool{}
	if s := m.session.Load(); s != nil && s.recovered.Load() {
		for id, p := range s.partitions {
			row, err := p.pipeline.Load().Table.Get(user)
			searched[id] = err == nil // or else the topic tells
			consider(id, row)
		}
	}
	if newest != nil {
		return newest, nil
	}
	err := m.cluster.scanTopic(ctx, r.Group.Table(), searched, func(message *sarama.ConsumerMessage) {
		if string(message.Key) == key && message.Value != nil {
			var row tables.Row
			if err := row.Decode(message.Value); err == nil {
				consider(message.Partition, row)
			} else if !errors.Is(err, tables.ErrNoRow) {
				unread = err
			}
		}
	})
	return newest, errors.Join(err, unread)
}

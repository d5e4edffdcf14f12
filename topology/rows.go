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
	var newest *UserRow
	searched := map[int32]bool{}
	if s := m.session.Load(); s != nil && s.recovered.Load() {
		for id, p := range s.partitions {
			row, err := p.pipeline.Load().Table.Get(user)
			searched[id] = err == nil // or else the topic tells
			newest = newest.orNewer(id, row)
		}
	}
	if newest != nil {
		return newest, nil
	}
	return m.cluster.findRow(ctx, r.Group, searched, user)
}

// Row is Runner.Row outside a replica. It reads all of the table's topic.
func (c *Cluster) Row(ctx context.Context, g Group, user uuid.UUID) (*UserRow, error) {
	return c.findRow(ctx, g, nil, user)
}

func (c *Cluster) findRow(ctx context.Context, g Group, skip map[int32]bool, user uuid.UUID) (newest *UserRow, unread error) {
	key := user.String()
	err := c.scanTopic(ctx, g.Table(), skip, func(message *sarama.ConsumerMessage) {
		if string(message.Key) == key && message.Value != nil {
			var row tables.Row
			if err := row.Decode(message.Value); err == nil {
				newest = newest.orNewer(message.Partition, row)
			} else if !errors.Is(err, tables.ErrNoRow) {
				unread = err
			}
		}
	})
	return newest, errors.Join(err, unread)
}

func (u *UserRow) orNewer(partition int32, row tables.Row) *UserRow {
	if row.Exists() && (u == nil || row.Compare(&u.Row) >= 0) {
		return &UserRow{partition, row}
	}
	return u
}

package topology

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
)

// member is the life of one goka processor, with its connections.
type member struct {
	*Runner
	// shutdown ends a while after the runner is told to stop.
	shutdown context.Context
	cluster  *Cluster
	// heartbeats carries only the lease's heartbeats, which must wait behind nothing.
	heartbeats    sarama.Client
	letters, rows *publisher
	tableDir      string
	// partitions is how many the topic has.
	partitions int
	goka       *goka.Processor
	// cause is why the last generation failed. goka would list it after every error of its closing.
	cause error

	session atomic.Pointer[session]
}

func newMember(ctx, shutdown context.Context, r *Runner, state *stateDir) (_ *member, err error) {
	m := &member{Runner: r, shutdown: shutdown}
	kafka := r.settings.Kafka
	if m.cluster, err = kafka.Connect(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	if err := m.cluster.CheckTopics(r.Group); err != nil {
		return nil, err
	}
	table, err := m.cluster.describe(r.Group.Table())
	if err != nil {
		return nil, err
	}
	if m.tableDir, err = state.forTopic(table.Uuid); err != nil {
		return nil, err
	}
	if m.letters, err = m.cluster.newPublisher(r.Group.DeadLetters()); err != nil {
		return nil, err
	}
	if m.rows, err = kafka.newPublisher(kafka.tableConfig()); err != nil {
		return nil, err
	}
	heartbeats := kafka.config()
	heartbeats.Net.ReadTimeout = r.settings.SessionTimeout / 3
	if m.heartbeats, err = sarama.NewClient(kafka.Brokers, heartbeats); err != nil {
		return nil, err
	}

	m.partitions = len(table.Partitions)
	m.goka, err = m.newProcessor()
	return m, err
}

func (m *member) run(ctx context.Context) error {
	defer m.close()
	err := m.goka.Run(ctx)
	return cmp.Or(m.cause, err)
}

// close does not wait, since closing a connection waits for the calls on it.
func (m *member) close() {
	go func() {
		var err error
		for _, p := range [...]*publisher{m.letters, m.rows} {
			if p != nil {
				err = errors.Join(err, p.close())
			}
		}
		if m.heartbeats != nil {
			err = errors.Join(err, m.heartbeats.Close())
		}
		if err = errors.Join(err, m.cluster.Close()); err != nil {
			m.recorder.Log.Debug("connections closed", "error", err)
		}
	}()
}

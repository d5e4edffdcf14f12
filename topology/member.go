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
	cluster *Cluster
	// heartbeats carries only the lease's heartbeats, which must wait behind nothing.
	heartbeats    sarama.Client
	letters, rows *publisher
	tableDir      string
	table         topicIdentity
	goka          *goka.Processor
	// cause is why the last generation failed. goka would list it after every error of its closing.
	cause error

	session atomic.Pointer[session]
}

func newMember(ctx context.Context, r *Runner, state *stateDir) (_ *member, err error) {
	m := &member{Runner: r}
	kafka := r.settings.Kafka
	if m.cluster, err = kafka.Connect(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	if err := m.checkTopics(); err != nil {
		return nil, err
	}
	if m.table, err = m.cluster.identify(r.Group.Table()); err != nil {
		return nil, err
	}
	if m.tableDir, err = state.forTopic(m.table.id); err != nil {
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

	m.goka, err = m.newProcessor()
	return m, err
}

// checkTopics does what `migrate` would for a group that has run before and has lost a topic, or whose source has gained partitions.
func (m *member) checkTopics() error {
	unfit := m.cluster.CheckTopics(m.Group)
	if !errors.Is(unfit, ErrTopics) {
		return unfit
	}
	source, err := m.cluster.describeSource(m.Group)
	if err != nil {
		return err
	}
	if commits, err := m.cluster.committed(m.Group); err != nil || len(commits.Blocks) == 0 {
		return cmp.Or(err, unfit)
	}
	policy := TopicPolicy{Replication: int16(len(source.Partitions[0].Replicas)), DeadLetterRetention: DefaultLetterRetention}
	if err := m.cluster.CreateTopics(m.Group, policy); err != nil {
		m.recorder.Log.Warn("the group's topics could not be mended", "error", err)
		return m.cluster.CheckTopics(m.Group) // another replica may have been first
	}
	m.recorder.Log.Warn("the group's topics were created or extended", "cause", unfit)
	return nil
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

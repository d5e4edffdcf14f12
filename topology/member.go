package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
)

// member is the life of one goka processor, with its connections.
type member struct {
	*Runner
	// patience ends a while after the runner is told to stop.
	patience context.Context
	cluster  *Cluster
	// pulse carries only the lease's heartbeats, which must wait behind nothing.
	pulse         sarama.Client
	letters, rows *publisher
	tableDir      string
	// handover is how many records may wait between sarama and goka's callback, for each partition.
	handover int
	goka     *goka.Processor
	// cause is why the last generation failed. goka would list it after every error of its closing.
	cause error

	session atomic.Pointer[session]
}

func newMember(ctx, patience context.Context, r *Runner, state *stateDir) (_ *member, err error) {
	m := &member{Runner: r, patience: patience}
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
	pulse := kafka.config()
	pulse.Net.ReadTimeout = r.settings.SessionTimeout / 3
	if m.pulse, err = sarama.NewClient(kafka.Brokers, pulse); err != nil {
		return nil, err
	}

	partitions := len(table.Partitions)
	m.handover = share(256, partitions)
	topics := goka.NewTopicManagerConfig()
	topics.NoCreate = true
	allTopics := kafka.config()
	allTopics.Metadata.Full = true // goka's topic manager looks for its topics in the full list
	m.goka, err = goka.NewProcessor(kafka.Brokers, r.Group.Graph(m.consume),
		goka.WithNilHandling(goka.NilProcess),
		goka.WithPartitionChannelSize(m.handover),
		goka.WithLogger(gokaLogger{r.recorder.Log}),
		goka.WithStorageBuilder(m.openStore),
		goka.WithTopicManagerBuilder(goka.TopicManagerBuilderWithConfig(allTopics, topics)),
		goka.WithConsumerSaramaBuilder(func(brokers []string, _ string) (sarama.Consumer, error) {
			return sarama.NewConsumer(brokers, sharingReads(kafka.config(), partitions))
		}),
		goka.WithProducerBuilder(func([]string, string, func() hash.Hash32) (goka.Producer, error) { return heldRows{}, nil }),
		goka.WithConsumerGroupBuilder(func(brokers []string, group, _ string) (sarama.ConsumerGroup, error) {
			inner, err := sarama.NewConsumerGroup(brokers, group, sharingReads(kafka.groupConfig(r.settings.SessionTimeout), partitions))
			return &consumerGroup{ConsumerGroup: inner, member: m}, err
		}),
	)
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
		for _, p := range [...]*publisher{m.letters, m.rows} {
			if p != nil {
				p.close()
			}
		}
		if m.pulse != nil {
			_ = m.pulse.Close()
		}
		_ = m.cluster.Close()
	}()
}

// consume is goka's callback for both inputs.
func (m *member) consume(ctx goka.Context, _ any) {
	m.session.Load().partitions[ctx.Partition()].consume(ctx)
}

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
		err := g.ConsumerGroup.Consume(generation, topics, &session{member: g.member, processor: processor, end: end})
		end(nil)
		if ctx.Err() != nil {
			return nil
		}
		if failure, failed := errors.AsType[*tableError](context.Cause(generation)); failed {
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

package topology

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology/pipeline"
)

// backlogUsers is how many users' places a processor may keep while it catches up.
const backlogUsers = 1_100_000

// partition is one owned partition during a session, and its pipeline's Log.
type partition struct {
	id      int32
	session *session
	claims  [2]claim // by pipeline.Input
	marks   marks
	// pipeline is nil until goka has asked for the table's store.
	pipeline atomic.Pointer[pipeline.Pipeline]
}

// claim is one partition of one input topic.
type claim struct {
	// relayed has each record that goka has been given, in the same order.
	relayed chan *sarama.ConsumerMessage
	// held is their bytes, and released tells the relay that it has fallen.
	held     atomic.Int64
	released chan struct{}
	// end is the high-water mark.
	end atomic.Int64
	gap atomic.Pointer[Gap]
}

func newPartition(s *session, id int32) *partition {
	p := &partition{id: id, session: s, marks: marks{offset: -1}}
	for i := range p.claims {
		// Room for all that goka's channels and goroutines can hold, so that the relay blocks in one place.
		p.claims[i].relayed = make(chan *sarama.ConsumerMessage, 2*s.member.channelSize()+8)
		p.claims[i].released = make(chan struct{}, 1)
	}
	return p
}

// open opens the table's store, and builds the pipeline on it.
func (p *partition) open() (*tables.Store, error) {
	m, owned := p.session.member, len(p.session.partitions)
	end, err := m.cluster.client.GetOffset(m.Group.Table(), p.id, sarama.OffsetNewest)
	if err != nil {
		return nil, err
	}
	store, err := tables.Open(filepath.Join(m.tableDir, strconv.Itoa(int(p.id))), m.settings.TableMemory/owned, end)
	if err != nil {
		return nil, err
	}
	store.OnDamage = p.session.fail // the next session reads the table topic anew
	p.pipeline.Store(pipeline.New(pipeline.Config{
		Topics: [...]string{m.Group.Source, m.Group.Redrive()}, Partition: p.id, Grown: p.session.hasGrown(),
		Decoder: m.settings.Decoder, Rules: m.Rules,
		Log: p, Table: store, Sink: p.session.sink, Recorder: m.recorder, Backoff: m.settings.Backoff,
		Limits: pipeline.Limits{Batch: scale(m.Rules.Batching.Size, owned), Buffer: max(1, m.settings.Buffer/owned), Backlog: max(backlogUsers, m.settings.Buffer) / owned},
	}))
	return store, nil
}

// accept hands a record to the pipeline. Where it does not, the session has ended, and takes no later one either.
func (p *partition) accept(input pipeline.Input, message *sarama.ConsumerMessage) {
	unread := p.claims[input].end.Load() - message.Offset - 1
	defer p.claims[input].release(message)
	if err := p.pipeline.Load().Accept(p.session.Context(), p.recordOf(input, message), unread); err != nil {
		p.session.fail(err)
	}
}

func (p *partition) recordOf(input pipeline.Input, message *sarama.ConsumerMessage) pipeline.Record {
	return pipeline.Record{Record: recordOf(message), Input: input, Partition: p.id, Offset: message.Offset}
}

// skipUndelivered moves an idle input past transaction markers and aborted
// records, until the session ends. sarama never delivers those, so they would
// count as lag for ever, and as a gap once retention had taken them.
func (p *partition) skipUndelivered(input pipeline.Input, from sarama.ConsumerGroupClaim) {
	ctx, line, before := p.session.Context(), p.pipeline.Load(), int64(-1)
	pause.Every(ctx, watchInterval, func() {
		next := line.Position(input)
		for idle := next == before && len(p.claims[input].relayed) == 0; idle && next < from.HighWaterMarkOffset(); {
			// A failure shows as a stall, if it lasts.
			messages, reached, err := p.session.member.cluster.fetch(ctx, from.Topic(), p.id, next, from.HighWaterMarkOffset())
			if idle = err == nil && len(messages) == 0 && reached > next; idle {
				next = reached
				line.Skip(input, next)
			}
		}
		before = next
	})
}

// Fetch implements pipeline.Log. Records that retention has taken are a gap.
func (p *partition) Fetch(ctx context.Context, input pipeline.Input, offset, last int64) ([]pipeline.Record, int64, error) {
	cluster, topic := p.session.member.cluster, p.session.member.Group.topic(input)
	messages, next, err := cluster.fetch(ctx, topic, p.id, offset, last)
	if errors.Is(err, sarama.ErrOffsetOutOfRange) {
		if next, err = cluster.client.GetOffset(topic, p.id, sarama.OffsetOldest); next > offset && offset >= p.pipeline.Load().Finished() {
			p.noteGap(input, Gap{From: offset, To: next})
		}
	}
	if err == nil && next <= offset {
		err = errors.New("a record that was read is no longer in the topic, which was truncated or recreated")
		p.session.fail(err)
	}
	records := make([]pipeline.Record, len(messages))
	for i, message := range messages {
		records[i] = p.recordOf(input, message)
	}
	return records, next, err
}

// AppendRows implements pipeline.Log. A failure ends the session, since the producer may have lost its sequence.
func (p *partition) AppendRows(ctx context.Context, rows []pipeline.Record) ([]int64, error) {
	if !p.session.holds(time.Now()) {
		return nil, context.Cause(ctx)
	}
	m := p.session.member
	topic, messages, offsets := m.Group.Table(), make([]*sarama.ProducerMessage, len(rows)), make([]int64, len(rows))
	for i, row := range rows {
		messages[i] = messageOf(topic, row.Partition, row.Record)
	}
	if err := m.rows.publish(ctx, messages); err != nil {
		p.session.fail(err)
		return nil, err
	}
	for i, message := range messages {
		offsets[i] = message.Offset
	}
	return offsets, nil
}

// AppendLetters implements pipeline.Log.
func (p *partition) AppendLetters(ctx context.Context, letters []sinks.Letter) error {
	m := p.session.member
	if !p.session.holds(time.Now()) {
		return context.Cause(ctx)
	}
	ctx, stop := afterGrace(ctx, writeGrace)
	defer stop()
	return m.letters.postLetters(ctx, m.Group.DeadLetters(), p.id, letters)
}

// CloseLetters implements pipeline.Log.
func (p *partition) CloseLetters(ctx context.Context, origins []sinks.Origin) error {
	m := p.session.member
	end, err := await(ctx, func() (int64, error) {
		return m.cluster.client.GetOffset(m.Group.DeadLetters(), p.id, sarama.OffsetNewest)
	})
	if err != nil {
		return err
	}
	messages := make([]*sarama.ProducerMessage, len(origins))
	for i, origin := range origins {
		messages[i] = m.Group.answer(closing(sinks.Letter{Origin: origin}), end-1)
	}
	return m.letters.publish(ctx, messages)
}

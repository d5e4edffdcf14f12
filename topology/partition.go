package topology

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// partition is one owned partition during a session. goka's goroutine fills its
// queue through consume, and a sinks.Writer drains it through the other methods.
type partition struct {
	id      int32
	session *session
	inputs  [2]*input // by sinks.Stream
	queue   *sinks.Queue

	store atomic.Pointer[tables.Store]
	pause atomic.Pointer[Pause]
	// event is consume's, kept here to spare an allocation.
	event events.Event
}

func newPartition(s *session, id int32, writer *sinks.Writer, owned int) *partition {
	m := s.member
	p := &partition{id: id, session: s, inputs: [...]*input{newInput(m.handover), newInput(m.handover)}}
	p.queue = writer.Serve(p, max(1, m.settings.Buffer/owned), share(m.Batching.Size, owned))
	return p
}

// consume takes one record as far as the queue. Where it returns early the
// session has ended, and neither this offset nor a later one is committed.
func (p *partition) consume(ctx goka.Context) {
	m := p.session.member
	stream := m.Group.stream(string(ctx.Topic()))
	in := p.inputs[stream]
	message := <-in.originals
	if p.queue.AwaitRoom(ctx.Context()) != nil {
		return
	}
	now := time.Now()
	if !p.session.holds(now) {
		return
	}

	record, origin := p.unwrap(stream, message)
	event := &p.event
	*event = m.settings.Rules.Decode(record)
	if stream == sinks.Live {
		m.input.See(event, now)
	}
	for _, user := range [...]uuid.UUID{event.User.ID, event.OrUser} {
		if event.User.ID = user; !p.accept(ctx, event, record, origin, sinks.Position{Stream: stream, Offset: message.Offset}, now) {
			return
		}
		if event.OrUser == uuid.Nil() || m.Processor.Screen(event).Outcome != sinks.Pending {
			break
		}
	}
	in.next.Store(message.Offset + 1)
}

// accept reports false if the session has ended.
func (p *partition) accept(ctx goka.Context, event *events.Event, record events.Record, origin sinks.Origin, at sinks.Position, now time.Time) bool {
	m := p.session.member
	change := sinks.Change{
		User: event.User, MessageID: event.MessageID, Omitted: event.Omitted, CreatedAt: event.CreatedAt, Received: now,
		SourceOffset: origin.Offset, Position: at, Result: m.Processor.Screen(event),
	}
	if change.Result.Outcome != sinks.Pending {
		event.Notes &= events.NoteContractMismatch // the others say how a record was applied
	}
	m.recorder.StartSpans(&change, origin, record.Headers)
	m.recorder.Consumed(&change, p.id, event.Notes)

	if change.Result.Outcome == sinks.Pending && !p.decide(ctx, event, &change) {
		return false
	}
	switch change.Result.Outcome {
	case sinks.Pending:
		if p.queue.Put(&change) {
			change.Result.Outcome = sinks.Superseded
			m.recorder.Finished(&change, p.id, now)
		}
	case sinks.Failed:
		m.input.Lost(change.Result.Fault.Lost, now)
		p.queue.Reject(p.letter(&change, record, origin))
		fallthrough
	default:
		m.recorder.Finished(&change, p.id, now)
	}
	return true
}

// decide has the processor judge the event against the user's row, and saves the row.
// After a cancellation goka's table calls fail silently, so it reports whether they can be trusted.
func (p *partition) decide(ctx goka.Context, event *events.Event, change *sinks.Change) bool {
	p.store.Load().Bind(ctx.Key(), event.User.ID)
	row, known := ctx.Value().(*tables.Row)
	if ctx.Context().Err() != nil {
		return false
	}
	if !known {
		row = new(tables.Row)
	}
	decision := p.session.member.Processor.Decide(event, processors.Place{Offset: change.SourceOffset, Redriven: change.Position.Stream == sinks.Redrive}, row)
	change.Intent, change.Result.Outcome = decision.Intent, decision.Skipped
	change.User = event.User
	if decision.SaveRow {
		ctx.SetValue(row)
	}
	return ctx.Context().Err() == nil
}

// unwrap returns the producer's record and its place in the source topic, which for a redriven one are inside it.
func (p *partition) unwrap(stream sinks.Stream, message *sarama.ConsumerMessage) (events.Record, sinks.Origin) {
	record := recordOf(message)
	if stream == sinks.Redrive {
		if letter, ok := sinks.DecodeLetter(record); ok {
			return letter.Record, letter.Origin
		}
		record.Value = []byte{} // not from `dlq redrive`, so without a place to be judged by: unreadable
		record.Headers = nil
	}
	return record, sinks.Origin{Topic: message.Topic, Partition: p.id, Offset: message.Offset}
}

func (p *partition) letter(c *sinks.Change, record events.Record, origin sinks.Origin) sinks.Letter {
	fault := c.Result.Fault
	letter := sinks.Letter{Record: record, Origin: origin, Code: p.session.member.recorder.Code(fault.Cause), Message: fault.Reason, Position: c.Position}
	letter.Detach()
	return letter
}

// finishedUpTo returns the offset to commit: that of the first record whose
// table write, sink write or dead letter is not durable yet.
func (p *partition) finishedUpTo(stream sinks.Stream) (int64, bool) {
	// Read first: a record enters the queue before it counts here.
	next := p.inputs[stream].next.Load()
	return min(next, p.queue.FirstUnfinished(stream)), next >= 0
}

// Unread implements sinks.Partition.
func (p *partition) Unread() int64 {
	live := p.inputs[sinks.Live]
	return live.end.Load() - live.next.Load()
}

// Prepare implements sinks.Partition. It publishes the batch's rows, so the table is never behind the sink.
func (p *partition) Prepare(batch []*sinks.Change) error {
	err := p.store.Load().Publish(usersOf(batch))
	if err != nil && p.session.Context().Err() == nil {
		p.session.end(&tableError{err})
	}
	return err
}

func usersOf(batch []*sinks.Change) []uuid.UUID {
	users := make([]uuid.UUID, len(batch))
	for i, c := range batch {
		users[i] = c.User.ID
	}
	return users
}

// Letter implements sinks.Partition. Sinks refuse few records, so none is kept in memory for the case.
func (p *partition) Letter(ctx context.Context, c *sinks.Change) (sinks.Letter, error) {
	m, at := p.session.member, c.Position
	var letter sinks.Letter
	err := m.cluster.scan(ctx, m.Group.topic(at.Stream), p.id, at.Offset, at.Offset+1, func(message *sarama.ConsumerMessage) {
		record, origin := p.unwrap(at.Stream, message)
		letter = p.letter(c, record, origin)
	})
	if letter.Code == "" && (err == nil || errors.Is(err, sarama.ErrOffsetOutOfRange)) {
		// Retention or compaction has taken the record since it was read.
		letter = p.letter(c, events.Record{Key: []byte(c.User.ID.String()), Value: []byte{}}, sinks.Origin{Topic: m.Group.Source, Partition: p.id, Offset: c.SourceOffset})
		letter.Cut, err = true, nil
	}
	return letter, err
}

// Post implements sinks.Partition.
func (p *partition) Post(ctx context.Context, letters []sinks.Letter) error {
	m := p.session.member
	if !p.session.holds(time.Now()) {
		return context.Cause(ctx)
	}
	ctx, stop := afterGrace(ctx, writeGrace)
	defer stop()
	err := m.letters.postLetters(ctx, m.Group.DeadLetters(), p.id, letters)
	if err == nil {
		m.recorder.Posted(letters)
	}
	return err
}

// Finished implements sinks.Partition.
func (p *partition) Finished(batch []*sinks.Change) {
	recorder, now := p.session.member.recorder, time.Now()
	if p.pause.Swap(nil) != nil {
		recorder.Log.Info("partition resumed", "partition", p.id)
	}
	for _, c := range batch {
		p.session.member.input.Lost(c.Lost, c.Received)
		recorder.Finished(c, p.id, now)
	}
}

// Paused implements sinks.Partition.
func (p *partition) Paused(cause error, pause time.Duration) {
	since := time.Now()
	if earlier := p.pause.Load(); earlier != nil {
		since = earlier.Since
	}
	p.pause.Store(&Pause{Cause: cause.Error(), Since: since, RetryAt: time.Now().Add(pause)})
	p.session.member.recorder.Paused(p.id, cause, pause)
}

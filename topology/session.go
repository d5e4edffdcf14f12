package topology

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks"
)

const (
	commitInterval = 100 * time.Millisecond
	// writeGrace is how long a write that is under way may go on after its session has ended.
	writeGrace = time.Second
)

// session is one generation of the consumer group. sarama calls it, and it calls goka.
type session struct {
	sarama.ConsumerGroupSession
	member *member
	goka   sarama.ConsumerGroupHandler
	end    context.CancelCauseFunc

	lease      lease
	sink       sinks.Sink
	partitions map[int32]*partition
	source     topicIdentity
	committed  *sarama.OffsetFetchResponse
	recovered  atomic.Bool
	pipelines  sync.WaitGroup
}

// sessionError ends a session that cannot go on. The processor then starts afresh.
type sessionError struct{ error }

func (e *sessionError) Unwrap() error { return e.error }

// fail ends the session, unless its end is why something has failed.
func (s *session) fail(cause error) {
	if s.Context().Err() == nil {
		s.end(&sessionError{cause})
	}
}

// Setup implements sarama.ConsumerGroupHandler. It returns once goka has recovered the table.
func (s *session) Setup(inner sarama.ConsumerGroupSession) (err error) {
	m := s.member
	s.ConsumerGroupSession = inner
	owned := inner.Claims()[m.Group.Source]
	s.partitions = make(map[int32]*partition, len(owned))
	s.sink = sinks.Share(sinks.Split(sinks.WriteFunc(s.write), m.Rules.Batching), m.Rules.Batching)
	for _, id := range owned {
		s.partitions[id] = newPartition(s, id)
	}
	s.committed, err = await(s.Context(), func() (*sarama.OffsetFetchResponse, error) {
		if err := s.renewLease(); err != nil {
			return nil, err
		}
		return m.cluster.committed(m.Group)
	})
	if err == nil {
		s.source, err = await(s.Context(), func() (topicIdentity, error) { return m.cluster.identify(m.Group.Source) })
	}
	if s.Context().Err() != nil {
		return nil // the next rebalance has begun, and sarama starts no claim
	}
	if err != nil {
		return err
	}
	m.session.Store(s)
	m.recorder.Log.Info("partitions assigned", "generation", inner.GenerationID(), "partitions", owned)

	go s.keepLease()
	err = s.goka.Setup(gokaSession{inner})
	for _, p := range s.partitions {
		if err == nil && s.Context().Err() == nil {
			err = p.takeOver(s.Context())
		}
	}
	if s.Context().Err() != nil {
		return nil // goka has cut the recovery short
	}
	if err != nil {
		return err
	}
	for _, p := range s.partitions {
		s.pipelines.Go(func() { p.pipeline.Load().Run(s.Context()) })
	}
	go pause.Every(s.Context(), 2*watchInterval, s.checkTopics)
	go s.watchLetters()
	s.recovered.Store(true)
	m.health.failed(nil)
	return nil
}

// ConsumeClaim implements sarama.ConsumerGroupHandler.
func (s *session) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	p, ok := s.partitions[claim.Partition()]
	if !ok {
		return errors.New("the group's topics have different numbers of partitions")
	}
	input := s.member.Group.input(claim.Topic())
	if !s.recovered.Load() {
		return nil // the session ended during its Setup
	}
	if err := p.seek(input, claim); err != nil {
		return err
	}
	go p.skipUndelivered(input, claim)
	return s.goka.ConsumeClaim(gokaSession{s.ConsumerGroupSession}, p.claims[input].relay(s.Context(), claim, s.member.channelSize(), s.member.readAhead()))
}

// Cleanup implements sarama.ConsumerGroupHandler. goka closes the stores, and sarama then commits the last marks.
func (s *session) Cleanup(inner sarama.ConsumerGroupSession) error {
	s.recovered.Store(false)
	s.pipelines.Wait()
	defer s.member.session.Store(nil)
	return s.goka.Cleanup(gokaSession{inner})
}

// write is the way to the sink: only under the lease, and for a limited time.
func (s *session) write(ctx context.Context, batch []*sinks.Change) ([]sinks.Result, error) {
	m := s.member
	if !s.holds(time.Now()) {
		return nil, context.Cause(s.Context())
	}
	ctx, stop := afterGrace(ctx, writeGrace)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, m.settings.WriteTimeout)
	defer cancel()
	results, err := m.recorder.Write(ctx, m.Sink, batch)
	if _, refused := errors.AsType[*events.Fault](err); err != nil && !refused || s.lease.expired(time.Now()) {
		m.uncertain.add(sinks.Users(batch))
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = &sinks.Overload{Err: err}
	}
	return results, err
}

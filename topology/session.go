package topology

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks"
)

const (
	commitInterval = 100 * time.Millisecond
	// writeGrace is how long a write that is under way may go on after its session has ended.
	writeGrace = time.Second
)

// session is one generation of the consumer group. To sarama it is the
// handler, and to goka the session.
//
// goka marks each record's offset as soon as the callback has returned. The
// session ignores those marks, and commits up to the first unfinished record.
type session struct {
	sarama.ConsumerGroupSession
	member    *member
	processor sarama.ConsumerGroupHandler
	end       context.CancelCauseFunc

	lease      lease
	partitions map[int32]*partition
	committed  *sarama.OffsetFetchResponse
	recovered  atomic.Bool
	workers    sync.WaitGroup
}

// Setup implements sarama.ConsumerGroupHandler. It returns once goka has recovered the table.
func (s *session) Setup(inner sarama.ConsumerGroupSession) (err error) {
	m := s.member
	s.ConsumerGroupSession = inner
	owned := inner.Claims()[m.Group.Source]
	s.partitions = make(map[int32]*partition, len(owned))
	writer := sinks.NewWriter(s, m.Batching, m.settings.Backoff)
	for _, id := range owned {
		s.partitions[id] = newPartition(s, id, writer, len(owned))
	}
	s.committed, err = await(s.Context(), func() (*sarama.OffsetFetchResponse, error) {
		if err := s.renewLease(); err != nil {
			return nil, err
		}
		return m.cluster.committed(m.Group)
	})
	if s.Context().Err() != nil {
		return nil // the next rebalance has begun, and sarama starts no claim
	}
	if err != nil {
		return err
	}
	m.session.Store(s)
	m.recorder.Log.Info("partitions assigned", "generation", inner.GenerationID(), "partitions", owned)

	go s.keepLease()
	s.workers.Go(s.keepCommitting)
	s.workers.Go(func() { writer.Run(s.Context()) })
	err = s.processor.Setup(s)
	if s.Context().Err() != nil {
		return nil // goka has cut the recovery short
	}
	if err != nil {
		return err
	}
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
	in := p.inputs[s.member.Group.stream(claim.Topic())]
	if err := s.position(in, claim); err != nil {
		return err
	}
	go s.passUndelivered(in, claim)
	return s.processor.ConsumeClaim(s, in.relay(s.Context(), claim))
}

// Cleanup implements sarama.ConsumerGroupHandler. sarama commits the last marks after it.
func (s *session) Cleanup(sarama.ConsumerGroupSession) error {
	s.recovered.Store(false)
	err := s.processor.Cleanup(s)
	s.workers.Wait()
	s.commit()
	s.member.session.Store(nil)
	return err
}

// MarkOffset implements sarama.ConsumerGroupSession for goka, whose marks say nothing of the sink.
func (s *session) MarkOffset(string, int32, int64, string) {}

// Write implements sinks.Sink for the session's writer.
func (s *session) Write(ctx context.Context, batch []*sinks.Change) error {
	m := s.member
	if !s.holds(time.Now()) {
		return context.Cause(s.Context())
	}
	ctx, stop := afterGrace(ctx, writeGrace)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, m.settings.WriteTimeout)
	defer cancel()
	err := m.recorder.Write(ctx, m.Sink, batch)
	if s.lease.expired(time.Now()) {
		m.recheck(m.patience, batch)
	}
	return err
}

func (s *session) keepCommitting() {
	pause.Every(s.Context(), commitInterval/4, func() {
		if s.holds(time.Now()) {
			s.commit()
		}
	})
}

func (s *session) commit() {
	for id, p := range s.partitions {
		for stream, in := range p.inputs {
			if next, ok := p.finishedUpTo(sinks.Stream(stream)); ok {
				s.ConsumerGroupSession.MarkOffset(s.member.Group.topic(sinks.Stream(stream)), id, next, in.gap.Load().metadata())
			}
		}
	}
}

package topology

// This file is what an owner does with its partitions' open dead letters.

import (
	"context"
	"time"
	"uuid"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks"
)

// ownLetters returns those that the sink has caused, or the others, which are faults in the record.
func (s *session) ownLetters(ctx context.Context, bySink bool) (Letters, error) {
	m := s.member
	return m.cluster.findLetters(ctx, m.Group, func(id int32) bool { return s.partitions[id] != nil }, func(letter *sinks.Letter) bool {
		_, retried := m.Rules.SinkCause(letter.Code)
		return retried == bySink && letter.Origin.Topic == m.Group.Source
	})
}

// watchLetters gives each pipeline the letters that it retries, and then looks now and again for others that have been corrected.
func (s *session) watchLetters() {
	const restPerWork = 50 // so that a full topic takes a small share of the time
	m, ctx := s.member, s.Context()
	_ = m.settings.Backoff.Retry(ctx, func() error { // it fails only once the session has ended
		letters, err := s.ownLetters(ctx, true)
		if err != nil {
			return err
		}
		return letters.read(ctx, func(message *sarama.ConsumerMessage, letter sinks.Letter) error {
			return s.partitions[message.Partition].pipeline.Load().Resume(ctx, letter)
		})
	}, func(cause error, _ time.Duration) {
		m.recorder.Log.Warn("the open dead letters could not be read", "error", cause)
	})
	for rest, last := m.settings.LetterInterval, int64(0); pause.For(ctx, rest) == nil; {
		started, progress := time.Now(), int64(0)
		for _, p := range s.partitions {
			progress += p.pipeline.Load().Finished()
		}
		if progress == last {
			continue
		}
		if err := s.closeCorrected(ctx); err == nil {
			last = progress
		} else if ctx.Err() == nil {
			m.recorder.Log.Warn("dead letters that are out of date stay listed", "error", err)
		}
		rest = max(m.settings.LetterInterval, restPerWork*time.Since(started))
	}
}

func (s *session) closeCorrected(ctx context.Context) error {
	m := s.member
	letters, err := s.ownLetters(ctx, false)
	if err != nil {
		return err
	}
	_, err = letters.answerEach(ctx, m.settings.Decoder, m.letters, closing, func(l DeadLetter) bool {
		p := s.partitions[l.Source.Partition]
		if p == nil {
			return false
		}
		rows, err := p.pipeline.Load().Rows([]uuid.UUID{l.UserID})
		row := rows[l.UserID]
		return err == nil && row.Corrects(l.Source.Offset, l.Version) && row.Offset < p.pipeline.Load().Finished()
	})
	return err
}

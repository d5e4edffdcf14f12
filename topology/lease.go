package topology

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/pause"
)

var errLapsed = errors.New("the group's coordinator has not confirmed this replica's session in time")

// lease is the time until which no other replica can have been given the
// session's partitions. sarama learns of a lost session only from its next
// heartbeat, which is too late for a process that was frozen or cut off.
type lease struct {
	until atomic.Pointer[time.Time]
}

// expired also asks the wall clock, since the monotonic one stops while a virtual machine is suspended.
func (l *lease) expired(now time.Time) bool {
	until := l.until.Load()
	return until == nil || now.After(*until) || now.UnixNano() > until.UnixNano()
}

// holds reports whether a write may start. Once false it stays false, for it ends the session.
func (s *session) holds(now time.Time) bool {
	if s.Context().Err() != nil {
		return false
	}
	if s.lease.expired(now) {
		s.lapse()
		return false
	}
	return true
}

func (s *session) lapse() {
	s.lease.until.Store(nil)
	s.member.health.failed(errLapsed)
	s.end(errLapsed)
}

// keepLease also ends a session whose heartbeat hangs, though it writes nothing.
func (s *session) keepLease() {
	go pause.Every(s.Context(), commitInterval, func() { s.holds(time.Now()) })
	pause.Every(s.Context(), heartbeatInterval(s.member.settings.SessionTimeout), func() {
		if err := s.renewLease(); err != nil {
			s.member.recorder.Log.Debug("heartbeat failed", "error", err) // the lease runs out, loudly, if that lasts
		}
	})
}

// renewLease sends a heartbeat of its own. The coordinator keeps the member for
// a session timeout after hearing it; a fifth of that is kept as a margin.
func (s *session) renewLease() error {
	m, sent := s.member, time.Now()
	coordinator, err := m.heartbeats.Coordinator(m.Group.Name)
	if err != nil {
		return err
	}
	response, err := coordinator.Heartbeat(&sarama.HeartbeatRequest{Version: 2, GroupId: m.Group.Name, MemberId: s.MemberID(), GenerationId: s.GenerationID()})
	if err != nil {
		return errors.Join(err, coordinator.Close(), m.heartbeats.RefreshCoordinator(m.Group.Name))
	}
	switch response.Err {
	case sarama.ErrNoError:
		s.lease.until.Store(new(sent.Add(m.settings.SessionTimeout * 4 / 5)))
		m.health.inContact()
		return nil
	case sarama.ErrRebalanceInProgress:
		s.end(response.Err)
	case sarama.ErrUnknownMemberId, sarama.ErrIllegalGeneration:
		if s.Context().Err() == nil {
			s.lapse()
		}
	default:
		return errors.Join(response.Err, m.heartbeats.RefreshCoordinator(m.Group.Name))
	}
	return response.Err
}

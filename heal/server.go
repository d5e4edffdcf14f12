package heal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/tables"
	"github.com/usersync/usersync/topology"
	"github.com/usersync/usersync/topology/pipeline"
)

const (
	// A mend that fails or is blocked is tried every retryPause, for retryLife. That outlasts the engine's memory of a delete.
	retryPause = 2 * time.Second
	retryLife  = 3 * time.Minute
	// anomalyPause gathers anomalies, so that they share their questions to the source.
	anomalyPause = time.Second
)

var causeOf = map[pipeline.Anomaly]Cause{
	pipeline.LateVersion: LateVersion, pipeline.LateErasure: LateErasure, pipeline.SinkAhead: SinkAhead,
	pipeline.Arrival: SecondPartition, pipeline.ErasedArrival: ErasedElsewhere,
}

// server mends the users of one owned partition: those that requests name, and those that its anomalies do.
type server struct {
	*Healer
	partition topology.Owned
	owned     []topology.Owned
	later     []task
}

// task is a request that waits for its time.
type task struct {
	Request
	due, expires time.Time
	// rows is set for a dispute in its grace: the version of each user's row when it began.
	rows versions
}

func (s *server) run(ctx context.Context) {
	lastAnomalies := time.Now()
	pause.Every(ctx, pollInterval/2, func() {
		s.answerRequests(ctx)
		if time.Since(lastAnomalies) > anomalyPause {
			s.takeAnomalies(ctx)
			lastAnomalies = time.Now()
		}
		tasks := s.later
		s.later = nil
		for _, t := range tasks {
			if time.Now().Before(t.due) {
				s.later = append(s.later, t)
			} else if err := s.carryOut(ctx, t); err != nil {
				s.warn(ctx, "users could not be mended", err)
				s.retry(t)
			}
		}
	})
}

func (s *server) retry(t task) {
	const mostTasks = 500
	if t.due = time.Now().Add(retryPause); t.due.Before(t.expires) && len(s.later) < mostTasks {
		s.later = append(s.later, t)
	}
}

func newTask(r Request) task { return task{Request: r, expires: time.Now().Add(retryLife)} }

// answerRequests tells the sender only once it has mended the users, or has tried for as long as the sender would wait.
func (s *server) answerRequests(ctx context.Context) {
	for _, request := range s.requests(ctx) {
		for t := newTask(request); time.Now().Before(t.expires); {
			err := s.carryOut(ctx, t)
			if err == nil {
				break
			}
			if s.warn(ctx, "users could not be mended", err); pause.For(ctx, retryPause) != nil {
				return
			}
		}
	}
	s.partition.Answer()
}

// requests returns those that have come, with like neighbours joined: each names few of one partition's users.
func (s *server) requests(ctx context.Context) (joined []Request) {
	for _, value := range s.partition.Requests() {
		r, err := decodeRequest(value, time.Now())
		if err != nil {
			s.warn(ctx, "a request is skipped", err)
		} else if last := len(joined) - 1; last >= 0 && joined[last].joins(r) {
			joined[last].Users = append(joined[last].Users, r.Users...)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

func (s *server) takeAnomalies(ctx context.Context) {
	byCause := map[Cause][]uuid.UUID{}
	for user, anomaly := range s.partition.Anomalies() {
		byCause[causeOf[anomaly]] = append(byCause[causeOf[anomaly]], user)
	}
	if s.Source == nil {
		return
	}
	for cause, users := range byCause {
		switch request := (Request{Cause: cause, Users: users}); {
		case cause != SecondPartition && cause != ErasedElsewhere:
			s.later = append(s.later, newTask(request))
		case s.Projection.erases(): // elsewhere version guards settle which of two partitions is further on
			// The user's earlier partition may still have records to write. Its owner mends once it has.
			if err := s.Replicas.send(ctx, request); err != nil {
				s.warn(ctx, "users who have changed partition could not be named", err)
			}
		}
	}
}

func (s *server) carryOut(ctx context.Context, t task) error {
	if len(t.Users) == 0 {
		return nil
	}
	if err := s.partition.AwaitCaughtUp(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, retryLife)
	defer cancel()
	if t.rows != nil {
		if err := s.confirm(ctx, &t); err != nil || !t.Confirmed {
			return err
		}
	}
	o, err := mender{s.Projection, s.Source, s.partition.Pipeline}.mend(ctx, t.Request)
	s.count(t.Cause, len(o.mended))
	if n := len(o.overruled); n > 0 {
		s.Log.Warn("the source has overruled the stream", "cause", t.Cause, "users", n, "UserIds", o.overruled[:min(n, examplesOfAKind)])
	}
	if t.Users, t.rows = o.blocked, nil; len(o.blocked) > 0 {
		s.retry(t)
	}
	if len(o.disputed) == 0 || t.Cause != LateVersion && t.Cause != LateErasure && t.Cause != SinkAhead {
		return err // whoever has counted all disputes asks again
	}
	rows, rowsErr := s.partition.Rows(o.disputed)
	t.Users, t.rows, t.due = o.disputed, versions{}, time.Now().Add(s.Replicas.Grace)
	for user, row := range rows {
		t.rows[user] = row.Version
	}
	s.later = append(s.later, t)
	return errors.Join(err, rowsErr)
}

// confirm lets the source overrule the rows that have held still through the grace, unless it is unfit to.
// No one has counted the disputes, so it compares a sample of the replica's rows with the source.
func (s *server) confirm(ctx context.Context, t *task) error {
	const sampleSize = 3000
	var disputed, compared int
	for _, partition := range s.owned {
		users, err := sample(partition, sampleSize/len(s.owned))
		if err != nil {
			return err
		}
		rows, err := partition.Rows(users)
		if err != nil {
			return err
		}
		truths, err := s.Source.ByID(ctx, users)
		if err != nil {
			return err
		}
		for id, row := range rows {
			// Only a sink that erases has rows which know of erasures.
			if u, exists := truths[id]; !row.Deleted && u.Version < row.Version && (exists || s.Projection.erases() && !partition.Grown) {
				disputed++
			}
		}
		compared += len(rows)
	}
	reason, err := refusal(ctx, s.Source, max(disputed, len(t.Users)), int64(compared))
	if reason != "" {
		s.refuse(reason)
	}
	rows, rowsErr := s.partition.Rows(t.Users)
	maps.DeleteFunc(rows, func(id uuid.UUID, row tables.Row) bool { return row.Version != t.rows[id] })
	t.Users, t.Confirmed = slices.Collect(maps.Keys(rows)), reason == ""
	return errors.Join(err, rowsErr)
}

// sample returns a run of a partition's users from a random place on, going round at the end.
func sample(partition topology.Owned, size int) ([]uuid.UUID, error) {
	users, err := partition.Table.Users(uuid.New(), size)
	if err != nil || len(users) == size {
		return users, err
	}
	first, err := partition.Table.Users(uuid.Nil(), size-len(users))
	return append(users, first...), err
}

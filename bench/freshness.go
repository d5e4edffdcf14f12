package main

import (
	"context"
	"encoding/json/v2"
	"math"
	"os/exec"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/internal/postgres"
)

const (
	// streamGap makes 1,000 events a second.
	streamGap = time.Millisecond
	// One event in probeEvery is watched for. A delay reads too long by up to one poll.
	probeEvery = 10
	cardsPoll  = 5 * time.Millisecond
	indexPoll  = 50 * time.Millisecond
)

// look returns the versions that a reader sees of the users.
type look func(ctx context.Context, users []uuid.UUID) (map[uuid.UUID]int64, error)

// measureFreshness lets a replica work off the backlog, and then times a steady stream from outside.
func (s *site) measureFreshness(ctx context.Context) (sample, error) {
	cmd, _, err := s.replica(ctx, "state")
	if err != nil {
		return nil, err
	}
	return s.whileRunning(ctx, []*exec.Cmd{cmd}, func(ctx context.Context, pids []int) (sample, error) {
		if err := s.awaitCommits(ctx, s.groups(), s.data.ends(), func(float64) {}); err != nil {
			return nil, err
		}
		return s.timeStream(ctx, pids)
	})
}

// timeStream sends the dataset's stream to a replica that has caught up.
func (s *site) timeStream(ctx context.Context, pids []int) (sample, error) {
	conn, err := pgx.Connect(ctx, s.dsn(s.name))
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	m, err := s.startMeter()
	if err == nil {
		err = m.restart(pids...)
	}
	if err != nil {
		return nil, err
	}

	var toCards, toIndex []float64
	group, streaming := errgroup.WithContext(ctx)
	group.Go(func() error {
		return s.produce(streaming, s.topic, s.data.traffic, s.data.stream, func(i int) { time.Sleep(time.Until(due(m.start, i))) })
	})
	group.Go(func() (err error) {
		toCards, err = s.delays(streaming, m.start, cardsPoll, lookAtCards(conn))
		return err
	})
	group.Go(func() (err error) {
		toIndex, err = s.delays(streaming, m.start, indexPoll, s.index.look)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := s.awaitCommits(ctx, s.groups(), s.data.ends(s.data.stream...), func(float64) {}); err != nil {
		return nil, err
	}
	result, err := m.read(len(s.data.stream))
	result[crmP50], result[crmP99] = quantile(toCards, 0.5), quantile(toCards, 0.99)
	result[searchP50], result[searchP99] = quantile(toIndex, 0.5), quantile(toIndex, 0.99)
	return result, err
}

// due is when an event of the stream is to be sent. Delays count from then, so a producer that falls behind hides nothing.
func due(start time.Time, i int) time.Time { return start.Add(time.Duration(i) * streamGap) }

// delays returns how many milliseconds each watched event took to be seen.
func (s *site) delays(ctx context.Context, start time.Time, interval time.Duration, at look) (delays []float64, err error) {
	stream := s.data.stream
	var (
		next    int
		pending []int
	)
	err = poll(ctx, interval, func() (bool, error) {
		for ; next < len(stream) && time.Now().After(due(start, next)); next += probeEvery {
			pending = append(pending, next)
		}
		if len(pending) == 0 {
			return next >= len(stream), nil
		}
		users := make([]uuid.UUID, len(pending))
		for i, place := range pending {
			users[i] = userID(stream[place].user)
		}
		versions, err := at(ctx, users)
		now := time.Now()
		pending = slices.DeleteFunc(pending, func(place int) bool {
			arrived := versions[userID(stream[place].user)] >= stream[place].version
			if arrived {
				delays = append(delays, now.Sub(due(start, place)).Seconds()*1000)
			}
			return arrived
		})
		return false, err
	})
	return delays, err
}

func lookAtCards(conn *pgx.Conn) look {
	return func(ctx context.Context, users []uuid.UUID) (map[uuid.UUID]int64, error) {
		var (
			versions = map[uuid.UUID]int64{}
			user     uuid.UUID
			version  int64
		)
		rows, _ := conn.Query(ctx, `select investor_user_id, min(coalesce(identity_user_version, 0)) from crm.clients
			where investor_user_id = any ($1) and deleted_at is null group by 1`, postgres.IDs(users))
		_, err := pgx.ForEachRow(rows, []any{&user, &version}, func() error {
			versions[user] = version
			return nil
		})
		return versions, err
	}
}

// look searches, and so sees only what the engine has refreshed by itself.
func (x index) look(ctx context.Context, users []uuid.UUID) (map[uuid.UUID]int64, error) {
	const pageLimit = 10_000
	ids, err := json.Marshal(users)
	if err != nil {
		return nil, err
	}
	found, err := x.search(ctx, "/"+x.name+"/_search",
		`{"size":%d,"_source":false,"version":true,"query":{"ids":{"values":%s}}}`, min(len(users), pageLimit), ids)
	versions := map[uuid.UUID]int64{}
	for _, h := range found.Hits.Hits {
		versions[h.ID] = h.Version
	}
	return versions, err
}

// quantile returns the value at the nearest rank.
func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

package heal

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/topology"
)

const pollInterval = 100 * time.Millisecond

// Group is the replicas that run a projection, wherever they are. Where a
// method cannot have what it waits for, it returns the obstacle and no error.
type Group interface {
	// CatchUp blocks until they have applied the events of every change made in the source up to a time.
	CatchUp(ctx context.Context, changed time.Time) (obstacle string, err error)
	// Ask blocks until each partition's owner has mended those of the users whom it has a row for.
	Ask(ctx context.Context, r Request) (obstacle string, err error)
}

// Replicas is a Group that is reached through Kafka.
type Replicas struct {
	Kafka topology.Kafka
	Group topology.Group
	// Grace is how long the identity service may take to publish a change that it has committed.
	Grace time.Duration
	// Limit is how long the group may take to commit what was published by then.
	Limit time.Duration
}

// CatchUp implements Group.
func (g Replicas) CatchUp(ctx context.Context, changed time.Time) (obstacle string, err error) {
	if err := pause.For(ctx, min(g.Grace, time.Until(changed.Add(g.Grace)))); err != nil {
		return "", err
	}
	var goal []topology.PartitionState
	return g.await(ctx, func(_ *topology.Cluster, state topology.GroupState) (bool, error) {
		if goal == nil {
			goal = state.Partitions
		}
		// Lag is zero, too, before a tail that holds nothing to read.
		return !slices.ContainsFunc(state.Partitions[:min(len(goal), len(state.Partitions))], func(now topology.PartitionState) bool {
			return now.Lag > 0 && now.Position() < goal[now.Partition].End
		}), nil
	})
}

// Ask implements Group. It sends nothing to a group that is stopped.
func (g Replicas) Ask(ctx context.Context, r Request) (obstacle string, err error) {
	var receipt topology.Receipt
	return g.await(ctx, func(cluster *topology.Cluster, state topology.GroupState) (_ bool, err error) {
		if receipt == nil && len(state.Members) > 0 {
			receipt, err = g.broadcast(ctx, cluster, r)
		}
		if receipt == nil {
			return false, err
		}
		return cluster.Answered(ctx, g.Group, receipt)
	})
}

// send is Ask for an owner, who must not wait for its own answer.
func (g Replicas) send(ctx context.Context, r Request) error {
	_, err := g.await(ctx, func(cluster *topology.Cluster, _ topology.GroupState) (bool, error) {
		_, err := g.broadcast(ctx, cluster, r)
		return true, err
	})
	return err
}

func (g Replicas) broadcast(ctx context.Context, cluster *topology.Cluster, r Request) (topology.Receipt, error) {
	requests, err := r.encode(time.Now())
	if err != nil {
		return nil, err
	}
	return cluster.Broadcast(ctx, g.Group, requests)
}

func (g Replicas) await(ctx context.Context, done func(*topology.Cluster, topology.GroupState) (bool, error)) (obstacle string, err error) {
	cluster, err := g.Kafka.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer cluster.Close()
	for deadline := time.Now().Add(g.Limit); ; {
		state, err := cluster.GroupState(ctx, g.Group)
		if err != nil {
			return "", err
		}
		switch finished, err := done(cluster, state); {
		case finished || err != nil:
			return "", err
		case len(state.Members) == 0:
			return fmt.Sprintf("group %s is stopped with a lag of %d", g.Group.Name, state.Lag), nil
		case time.Now().After(deadline):
			return fmt.Sprintf("group %s has a lag of %d and did not catch up in %v", g.Group.Name, state.Lag, g.Limit), nil
		}
		if err := pause.For(ctx, pollInterval); err != nil {
			return "", err
		}
	}
}

const (
	// requestFormat is the version of a request in the redrive topic.
	requestFormat = 1
	// requestLife keeps an old request from being carried out again after its offset is reset.
	requestLife = 15 * time.Minute
)

// storedRequest reads as an event of a type that is to be ignored, to a replica that knows no requests.
type storedRequest struct {
	EventType            string
	Format               int
	Sent                 time.Time
	Cause                Cause
	Overwrite, Confirmed bool
	// IDs has 16 bytes for each user.
	IDs []byte
}

func (r Request) encode(now time.Time) (values [][]byte, _ error) {
	for users := range slices.Chunk(r.Users, chunkSize) {
		stored := storedRequest{EventType: "usersync.mend", Format: requestFormat, Sent: now, Cause: r.Cause, Overwrite: r.Overwrite, Confirmed: r.Confirmed}
		for _, user := range users {
			stored.IDs = append(stored.IDs, user[:]...)
		}
		value, err := json.Marshal(stored)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// decodeRequest returns a request for nobody if it is too old.
func decodeRequest(value []byte, now time.Time) (Request, error) {
	var stored storedRequest
	if json.Unmarshal(value, &stored) != nil || stored.Format != requestFormat || len(stored.IDs)%len(uuid.UUID{}) != 0 || !slices.Contains(Causes, stored.Cause) {
		return Request{}, fmt.Errorf("a request in the redrive topic is not in format %d", requestFormat)
	}
	r := Request{Cause: stored.Cause, Overwrite: stored.Overwrite, Confirmed: stored.Confirmed}
	if now.Sub(stored.Sent) < requestLife {
		for id := range slices.Chunk(stored.IDs, len(uuid.UUID{})) {
			r.Users = append(r.Users, uuid.UUID(id))
		}
	}
	return r, nil
}

package heal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/topology"
)

const pollInterval = 250 * time.Millisecond

// Follower waits for a processor's group.
type Follower struct {
	Kafka topology.Kafka
	Group topology.Group
	// Grace is how long the identity service may take to publish a change that it has committed.
	Grace time.Duration
	// Limit is how long the group may take to commit what was published by then.
	Limit time.Duration
}

// CatchUp is a Check's CatchUp. It is the only use that a verification has for Kafka.
func (f Follower) CatchUp(ctx context.Context) (obstacle string, err error) {
	if err := pause.For(ctx, f.Grace); err != nil {
		return "", err
	}
	cluster, err := f.Kafka.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer cluster.Close()
	deadline := time.Now().Add(f.Limit)
	var goal []topology.PartitionState
	for {
		state, err := cluster.GroupState(ctx, f.Group)
		if err != nil {
			return "", err
		}
		if goal == nil {
			goal = state.Partitions
		}
		// Lag is zero, too, before a tail that holds nothing to read.
		behind := slices.ContainsFunc(goal, func(p topology.PartitionState) bool {
			now := state.Partitions[p.Partition]
			return now.Lag > 0 && now.Position() < p.End
		})
		switch {
		case !behind:
			return "", nil
		case len(state.Members) == 0:
			return fmt.Sprintf("group %s is stopped with a lag of %d", f.Group.Name, state.Lag), nil
		case time.Now().After(deadline):
			return fmt.Sprintf("group %s has a lag of %d and did not catch up in %v", f.Group.Name, state.Lag, f.Limit), nil
		}
		if err := pause.For(ctx, pollInterval); err != nil {
			return "", err
		}
	}
}

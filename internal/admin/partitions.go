package admin

import (
	"slices"
	"sync"
	"time"

	"github.com/usersync/usersync/topology"
)

// stallAfter is well past the longest that a healthy partition waits between two commits.
const stallAfter = 10 * time.Second

// partition joins the broker's view of a partition with this replica's.
type partition struct {
	topology.PartitionState
	// Paused is known only for this replica's own partitions.
	Paused *topology.Pause `json:"paused,omitempty"`
	// Stalled says that records wait and the commit stands still, whoever the owner is.
	Stalled bool `json:"stalled"`
}

// stalls remembers since when each lagging partition's commit has stood still.
type stalls struct {
	mu    sync.Mutex
	still map[int32]standstill
}

type standstill struct {
	committed int64
	since     time.Time
}

// observe returns the whole group's partitions, or none while the broker does not answer.
func (s *stalls) observe(status topology.Status, now time.Time) []partition {
	partitions := []partition{}
	if status.Group == nil {
		return partitions
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	still := map[int32]standstill{}
	for _, state := range status.Group.Partitions {
		p := partition{PartitionState: state}
		if i := slices.IndexFunc(status.Partitions, func(own topology.PartitionStatus) bool { return own.Partition == p.Partition }); i >= 0 {
			p.Paused = status.Partitions[i].Paused
		}
		if p.Lag > 0 {
			seen, ok := s.still[p.Partition]
			if !ok || seen.committed != p.Committed {
				seen = standstill{p.Committed, now}
			}
			still[p.Partition], p.Stalled = seen, now.Sub(seen.since) >= stallAfter
		}
		partitions = append(partitions, p)
	}
	s.still = still
	return partitions
}

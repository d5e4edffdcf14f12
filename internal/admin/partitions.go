package admin

import (
	"slices"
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

// partitionsOf returns the whole group's partitions, or none while the broker does not answer.
func partitionsOf(status topology.Status) []partition {
	partitions := []partition{}
	if status.Group == nil {
		return partitions
	}
	for _, state := range status.Group.Partitions {
		p := partition{PartitionState: state, Stalled: state.Still >= stallAfter}
		if i := slices.IndexFunc(status.Partitions, func(own topology.PartitionStatus) bool { return own.Partition == p.Partition }); i >= 0 {
			p.Paused = status.Partitions[i].Paused
		}
		partitions = append(partitions, p)
	}
	return partitions
}

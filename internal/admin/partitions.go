package admin

import (
	"slices"

	"github.com/usersync/usersync/topology"
	"github.com/usersync/usersync/topology/pipeline"
)

// partition joins the broker's view of a partition with this replica's.
type partition struct {
	topology.PartitionState
	// Paused is known only for this replica's own partitions.
	Paused *pipeline.Pause `json:"paused,omitempty"`
}

// partitionsOf returns the whole group's partitions, or none while the broker does not answer.
func partitionsOf(status topology.Status) []partition {
	partitions := []partition{}
	if status.Group == nil {
		return partitions
	}
	for _, state := range status.Group.Partitions {
		p := partition{PartitionState: state}
		if i := slices.IndexFunc(status.Partitions, func(own topology.PartitionStatus) bool { return own.Partition == p.Partition }); i >= 0 {
			p.Paused = status.Partitions[i].Paused
		}
		partitions = append(partitions, p)
	}
	return partitions
}

package topology

import "time"

// standstills remembers since when each lagging partition has stayed at its position.
type standstills map[int32]standstill

type standstill struct {
	position int64
	since    time.Time
}

// observe sets Still on each partition.
func (s standstills) observe(partitions []PartitionState, now time.Time) {
	for i := range partitions {
		p := &partitions[i]
		last, seen := s[p.Partition]
		switch {
		case p.Lag == 0:
			delete(s, p.Partition)
		case !seen || last.position != p.Position():
			s[p.Partition] = standstill{p.Position(), now}
		default:
			p.Still = now.Sub(last.since)
		}
	}
}

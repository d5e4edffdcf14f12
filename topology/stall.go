package topology

import "time"

// stallSessions is how many session timeouts a partition with a lag may go without a commit. No takeover lasts so long.
const stallSessions = 3

// stalls remembers since when each lagging partition has had its position and its owner.
type stalls map[int32]stall

type stall struct {
	position int64
	owner    string
	since    time.Time
}

// observe marks the partitions that have had a lag, one owner and no commit for longer
// than limit. The time starts again for as long as a partition is excused by a known cause.
func (s stalls) observe(partitions []PartitionState, now time.Time, limit time.Duration, excused func(PartitionState) bool) {
	for i := range partitions {
		p := &partitions[i]
		if excused(*p) {
			delete(s, p.Partition)
		}
		p.Stalled = s.standing(p.Partition, p.Lag > 0, stall{p.Position(), p.Owner, now}) > limit
	}
}

// standing returns for how long a partition has had work to do and has stayed as it is now.
func (s stalls) standing(partition int32, hasWork bool, now stall) time.Duration {
	last, seen := s[partition]
	switch {
	case !hasWork:
		delete(s, partition)
	case !seen || last.position != now.position || last.owner != now.owner:
		s[partition] = now
	default:
		return now.since.Sub(last.since)
	}
	return 0
}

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
		switch last, seen := s[p.Partition]; {
		case p.Lag == 0:
			delete(s, p.Partition)
		case !seen || last.position != p.Position() || last.owner != p.Owner || excused(*p):
			s[p.Partition] = stall{p.Position(), p.Owner, now}
		default:
			p.Stalled = now.Sub(last.since) > limit
		}
	}
}

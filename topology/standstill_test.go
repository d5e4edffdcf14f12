package topology

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAPartitionStandsStillOnlyWhileItHasLagAndCommitsNothing(t *testing.T) {
	s, now := standstills{}, time.Time{}
	for i, step := range []struct {
		committed, lag int64
		still          time.Duration
	}{
		{5, 0, 0}, {5, 0, 0}, // idle
		{5, 3, 0}, {5, 4, time.Second}, {5, 4, 2 * time.Second}, // records come and wait
		{6, 9, 0}, {7, 9, 0}, // slow
		{7, 9, time.Second}, {16, 0, 0},
	} {
		now = now.Add(time.Second)
		partitions := []PartitionState{{Committed: step.committed, End: step.committed + step.lag, Lag: step.lag}}
		s.observe(partitions, now)
		require.Equal(t, step.still, partitions[0].Still, "step %d", i)
	}
}

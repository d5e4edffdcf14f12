package topology

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAPartitionStallsWhenItHasALagAndNothingChanges(t *testing.T) {
	watched, now := stalls{}, time.Now()
	for i, step := range []struct {
		committed, lag   int64
		owner            string
		excused, stalled bool
	}{
		{5, 0, "a", false, false}, {5, 0, "a", false, false},
		{5, 3, "a", false, false}, {5, 4, "a", false, true},
		{6, 3, "a", false, false}, {6, 3, "b", false, false}, {6, 3, "b", true, false}, {6, 3, "b", false, true},
	} {
		now = now.Add(time.Minute)
		partitions := []PartitionState{{Committed: step.committed, End: step.committed + step.lag, Lag: step.lag, Owner: step.owner}}
		watched.observe(partitions, now, 30*time.Second, func(PartitionState) bool { return step.excused })
		require.Equal(t, step.stalled, partitions[0].Stalled, "step %d", i)
	}
}

package main

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/topology"
)

// tableMemory is what a replica's table stores may use between them, however many users there are.
const tableMemory = 40 << 20

// walkMemory is far more than rebuild and verify hold at once.
const walkMemory = 120 << 20

// replicaMemory is what a replica with full buffers needs.
func replicaMemory(buffer int, runners []*topology.Runner) int64 {
	const (
		base         = 134 << 20 // tableMemory, batches in flight and Kafka's buffers
		perUser      = 300       // an entry in a queue
		perPartition = 384 << 10 // goroutines, LevelDB's fixed buffers and a producer's batch
	)
	need := base + int64(buffer)*perUser
	for _, runner := range runners {
		need += int64(len(runner.Status().Partitions)) * perPartition
	}
	return need
}

// keepTuningGC follows the assignment: under too low a limit the collector takes half the CPU.
func keepTuningGC(ctx context.Context, buffer int, runners []*topology.Runner) {
	tune := func() { tuneGC(replicaMemory(buffer, runners)) }
	tune()
	pause.Every(ctx, time.Second, tune)
}

// tuneGC lets the heap grow freely up to limit, and no further. GOGC or GOMEMLIMIT in the environment turns this off.
func tuneGC(limit int64) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(limit)
}

package main

import (
	"os"
	"runtime/debug"
)

// tableMemory is what a replica's table stores may use between them, however many users there are.
const tableMemory = 40 << 20

// walkMemory is far more than rebuild and verify hold at once.
const walkMemory = 120 << 20

// replicaMemory is what a replica with full buffers needs.
func replicaMemory(buffer int) int64 {
	const (
		base      = 172 << 20 // tableMemory, a backlog's places, batches in flight and Kafka's buffers
		perChange = 450
	)
	return base + int64(buffer)*perChange
}

// limitMemory lets the heap grow freely up to limit, and no further. GOGC or GOMEMLIMIT in the environment turns this off.
func limitMemory(limit int64) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(limit)
}

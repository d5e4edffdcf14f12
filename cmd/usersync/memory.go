package main

import (
	"os"
	"runtime/debug"
)

// tableMemory is what a replica's table stores may use between them, however many users there are.
const tableMemory = 40 << 20

// tuneGC lets the heap grow freely up to what a replica with full buffers
// needs, and no further. GOGC or GOMEMLIMIT in the environment turns this off.
func tuneGC(buffer int) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const (
		base    = 140 << 20 // tableMemory, batches in flight and Kafka's buffers
		perUser = 300       // an entry in a queue
	)
	debug.SetGCPercent(200)
	debug.SetMemoryLimit(base + int64(buffer)*perUser)
}

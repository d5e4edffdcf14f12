package main

import (
	"os"
	"runtime/debug"
)

// tuneGC lets the heap grow freely up to what a replica with full buffers
// needs, and no further. GOGC or GOMEMLIMIT in the environment turns this off.
func tuneGC(buffer int) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const (
		base    = 120 << 20 // two table caches, batches in flight and Kafka's buffers
		perUser = 700       // an entry in each processor's queue
	)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(base + int64(buffer)*perUser)
}

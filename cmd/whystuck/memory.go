package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage may gather between two collections.
// Go's default, the whole live heap, collects too often while that is small, and doubles the memory of a large cluster.
func headroom(liveHeap uint64) uint64 {
	// A healthy cluster of 1,000 nodes stays below this. Above it, each collection takes long enough to delay the answer.
	const largeHeap = 200 << 20
	if liveHeap < largeHeap {
		return max(64<<20, liveHeap/2)
	}
	return max(256<<20, liveHeap/2)
}

// paceCollector keeps to that after every collection, unless the user has a setting of their own.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	liveHeap := max(1, live[0].Value.Uint64())
	debug.SetGCPercent(int(min(800, 100*headroom(liveHeap)/liveHeap)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector() }, struct{}{})
}

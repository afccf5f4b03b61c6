package node

import (
	"runtime/debug"
	"slices"
)

// budget is the split of a node's memory. The rest is headroom for
// garbage and for what no part counts.
type budget struct{ walBytes, brokerBytes, readerBytes, writerBytes, registryBytes int64 }

func split(memoryBytes int64) budget {
	eighth := memoryBytes / 8
	return budget{walBytes: 3 * eighth, brokerBytes: eighth, readerBytes: eighth / 2, writerBytes: 2 * eighth, registryBytes: eighth / 2}
}

// RuntimeLimitBytes is the soft limit to give the Go runtime of a process that
// runs one node. It leaves an eighth for what the runtime does not count.
func RuntimeLimitBytes(memoryBytes int64) int64 {
	// Half of the WAL's share is buffers that it maps by itself.
	limit := memoryBytes - memoryBytes/8 - split(memoryBytes).walBytes/2
	// With cgo, Pebble takes its memtables and cache, the other half, from malloc.
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		limit -= split(memoryBytes).walBytes / 2
	}
	return limit
}

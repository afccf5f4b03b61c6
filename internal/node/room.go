package node

import "lakeward/internal/config"

const (
	takeoversMax = 4
	// takenMemoryBytesMin is the memory that earns room for another taken-over lane.
	takenMemoryBytesMin = 8 << 20
	// takenFiles is the least that a log takes as its bound.
	takenFiles = 80
)

// room is the split of the WAL's budgets between the node's own lane and those that it takes over.
type room struct {
	memoryBytes, diskBytes int64
	takeovers              int
	// takenMemoryBytes is for each taken-over lane, and takenDiskBytes for all together.
	takenMemoryBytes, takenDiskBytes int64
}

// splitRoom takes the files of taken-over lanes from the doors. In a pool the own lane has half
// the disk, so that the other half holds the whole lane of any node with the same settings.
func splitRoom(c *config.Config, pooled bool, f *files) room {
	memory := split(c.MemoryBytes).walBytes
	if !pooled {
		// What a pool has left behind is drained one lane at a time, out of the headroom.
		return room{memoryBytes: memory, diskBytes: c.DiskBytes, takenMemoryBytes: memory / 16}
	}
	r := room{memoryBytes: memory - memory/4, diskBytes: c.DiskBytes / 2, takenDiskBytes: c.DiskBytes / 2}
	r.takeovers = max(1, min(takeoversMax, int(memory/4/takenMemoryBytesMin), f.doors/(2*takenFiles)))
	r.takenMemoryBytes = memory / 4 / int64(r.takeovers)
	f.doors = max(f.doors/4, f.doors-r.takeovers*takenFiles)
	return r
}

package wal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"lakeward/wal/internal/bulk"
)

const (
	memtableBytesMax = 64 << 20
	// memtablesMax is one being filled and one being flushed. A third share of
	// Pebble's half of the memory is left for the cache and for a memtable that a reader pins.
	memtablesMax = 2
	// sublevelsCongested is where Usage asks for a pause. Pebble's own stall,
	// which nothing can cancel, is set out of reach.
	sublevelsCongested = 48
	// filesOwn are open beside those that Pebble counts: the lock, the witness,
	// a directory being synced and the bulk files.
	filesDefault, filesOwn = 320, 6 + bulk.FilesMax
)

func (l *Log) memtableBytes() int64 {
	return min(l.options.MemoryBytes/2/(memtablesMax+1), memtableBytesMax)
}

func (l *Log) bulkCacheBytes() int64 {
	return l.options.MemoryBytes / 2
}

// pebbleOptions tunes Pebble for a queue: values are often compressed
// already, read once and deleted within seconds, so any rewriting is waste.
func (l *Log) pebbleOptions() *pebble.Options {
	memtableBytes := l.memtableBytes()
	o := &pebble.Options{
		FS:         l.disk,
		Logger:     pebbleLogger{l},
		DisableWAL: l.options.Replica != nil,
		// The newest that Pebble has, named so that an upgrade of the library
		// cannot change the stored format. Its log records say how far it
		// was synced, which helps the witness to tell damage from a torn tail.
		FormatMajorVersion:          pebble.FormatValueSeparation,
		MemTableSize:                uint64(memtableBytes),
		MemTableStopWritesThreshold: memtablesMax,
		// Pebble charges its memtables to the cache.
		CacheSize:             memtablesMax*memtableBytes + memtableBytes/4,
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 1 << 20,
		LBaseMaxBytes:         8 * memtableBytes,
		MaxOpenFiles:          cmp.Or(l.options.FilesMax, filesDefault) - filesOwn,
		EventListener: &pebble.EventListener{
			WriteStallBegin: func(pebble.WriteStallBeginInfo) { l.stalled.Store(true) },
			WriteStallEnd:   func() { l.stalled.Store(false) },
			DataCorruption:  func(info pebble.DataCorruptionInfo) { l.failure.set(info.Details) },
			BackgroundError: func(err error) {
				if !errors.Is(err, pebble.ErrCancelledCompaction) && !errors.Is(err, context.Canceled) {
					pebbleLogger{l}.Errorf("background work: %v", err)
				}
			},
		},
	}
	for i := range o.Levels {
		o.Levels[i].BlockSize = 64 << 10
		o.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
		o.TargetFileSizes[i] = max(memtableBytes/4, 1<<20)
	}
	o.Experimental.ReadSamplingMultiplier = -1
	// Columnar blocks copy each value twice more, and help only many small keys.
	o.Experimental.EnableColumnarBlocks = func() bool { return false }
	// Counters and state change with every flush. In files of their own they
	// don't drag entries into their compactions, nor memos.
	o.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		for _, end := range [][]byte{{entryPrefix + 1}, {memoPrefix}} {
			if bytes.Compare(start, end) < 0 {
				return pebble.SpanPolicy{}, end, nil
			}
		}
		return pebble.SpanPolicy{}, nil, nil
	}
	return o
}

type pebbleLogger struct{ log *Log }

func (pebbleLogger) Infof(string, ...any) {}

func (p pebbleLogger) Errorf(format string, args ...any) {
	if p.log.Err() == nil {
		p.log.options.Logger.Warn("WAL storage error", "error", fmt.Sprintf(format, args...))
	}
}

// Fatalf may return, because the failure cuts Pebble off from the disk.
func (p pebbleLogger) Fatalf(format string, args ...any) {
	p.log.failure.set(fmt.Errorf(format, args...))
}

// Usage is what admission needs to know of the storage.
type Usage struct {
	// DiskBytes is the size of the log's files, retained and expired entries included.
	DiskBytes int64
	// FreeBytes and CapacityBytes describe the file system. Both are 0 if it
	// does not tell.
	FreeBytes, CapacityBytes int64
	// HeadroomBytes is the free space that flushes and compactions may need
	// even if nothing more is appended.
	HeadroomBytes int64
	// RetainedHeadroomBytes is what they may need besides for retained entries.
	RetainedHeadroomBytes int64
	// Congested says that flushes or compactions are behind the appends, that a
	// write is waiting for room, or that the replica is not keeping up.
	Congested bool
}

// Usage measures the storage. It is too slow to call for each append.
func (l *Log) Usage() (Usage, error) {
	if err := l.enter(); err != nil {
		return Usage{}, err
	}
	defer l.users.Done()
	var u Usage
	if space, err := l.options.FS.GetDiskUsage(l.dir); err == nil {
		u.FreeBytes, u.CapacityBytes = int64(space.AvailBytes), int64(space.TotalBytes)
	}
	if l.room.waiting.Load() > 0 {
		// Pebble's metrics need locks that the waiting write may hold.
		u.DiskBytes, u.Congested = l.diskBytes.Load(), true
		return u, nil
	}
	m := l.db.Metrics()
	// A flush writes out the memtables' live entries, and a compaction
	// copies live entries before it frees its input.
	l.mu.Lock()
	backlogBytes, retainedBytes := l.backlogBytes, l.retainedBytes
	l.mu.Unlock()
	u.RetainedHeadroomBytes = min(retainedBytes, m.Total().TablesSize+memtablesMax*l.memtableBytes())
	u.DiskBytes = int64(m.DiskSpaceUsage()) + l.bulkBytes.Load() + l.bulk.SpareBytes()
	u.HeadroomBytes = min(backlogBytes, memtablesMax*l.memtableBytes()) + min(backlogBytes, m.Levels[0].TablesSize+memtablesMax*l.memtableBytes())
	u.HeadroomBytes += min(l.memoBytes.Load(), 8*l.memtableBytes())
	u.Congested = l.stalled.Load() || m.Levels[0].Sublevels >= sublevelsCongested || l.options.Replica != nil && l.options.Replica.Congested()
	l.diskBytes.Store(u.DiskBytes)
	return u, nil
}

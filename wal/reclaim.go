package wal

import (
	"context"
	"errors"
	"math"
	"time"
)

const (
	reclaimIntervalDefault = 5 * time.Second
	// reclaimPatience is how many intervals, an hour's worth, a busy log may keep
	// trimmed entries. Data that was erased from its table must leave the disk too.
	reclaimPatience = 720
)

// reclaimLoop gives the space of trimmed entries back to the file system.
// Pebble does that only as a side effect of further writes.
func (l *Log) reclaimLoop(ctx context.Context) {
	ticker := time.NewTicker(l.options.reclaimInterval)
	defer ticker.Stop()
	var entriesSeen int64
	// waited counts the intervals for which files have held trimmed entries.
	waited := 0
	// Moving entries out of bulk files waits for trimming to pause too, or a backlog
	// that is being worked off would be moved again and again.
	vacatingOwed := 0
	var backlogSeenBytes int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.Failed():
			return
		case <-l.sweeps:
			l.warnOfReclaim(ctx, l.sweep(ctx))
			continue
		case <-ticker.C:
			l.warnOfReclaim(ctx, l.sweep(ctx))
			l.measureMemos()
		}

		var spans []span
		var idle bool
		var backlogBytes int64
		err := l.Append(func(*Tx) {
			idle, entriesSeen, backlogBytes = entriesSeen == l.entriesAdded, l.entriesAdded, l.backlogBytes
			for _, t := range l.topics {
				if t.reclaimed < t.extent.Start || t.holdsReclaimed < t.holdsDeleted {
					spans = append(spans, span{t, t.extent.Start, t.holdsDeleted})
				}
			}
		}).Wait(ctx)
		if waited > 0 || len(spans) > 0 {
			waited++
		}
		due := waited > 0 && idle || waited >= reclaimPatience
		if vacatingOwed > 0 || len(spans) > 0 {
			vacatingOwed++
		}
		all := vacatingOwed > 0 && idle && backlogBytes == backlogSeenBytes || vacatingOwed >= reclaimPatience
		if backlogSeenBytes = backlogBytes; all {
			vacatingOwed = 0
		}
		if err == nil {
			l.warnOfReclaim(ctx, l.vacate(ctx, all))
		}
		if idle {
			l.bulk.Shed()
		}

		// A busy log is left alone while there is little to gain: a forced
		// flush writes out entries that would have been trimmed in memory.
		if err == nil && len(spans) > 0 && (due || l.tableBytes()-backlogBytes > l.garbageBytesMax()) {
			err = l.reclaim(ctx, spans)
		}
		if err == nil && due {
			if err = l.shedLogs(); err == nil {
				waited = 0
			}
		}
		l.warnOfReclaim(ctx, err)
	}
}

func (l *Log) warnOfReclaim(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && l.Err() == nil && !errors.Is(err, ErrClosed) {
		l.options.Logger.Warn("cannot free the space of trimmed WAL entries; will try again", "error", err)
	}
}

// span is a topic's offsets below end, and its holds that were deleted by then.
type span struct {
	topic             *topic
	end, holdsDeleted int64
}

// garbageBytesMax is how much trimmed data a busy log leaves in its tables, and in its bulk files. Each
// reclaim also rewrites the backlog beside it, so a roomy disk earns fewer of them.
func (l *Log) garbageBytesMax() int64 {
	space, _ := l.options.FS.GetDiskUsage(l.dir) // Unknown counts as none.
	return min(max(int64(space.AvailBytes/8), 2*l.memtableBytes()), 16*l.memtableBytes())
}

func (l *Log) tableBytes() int64 {
	return l.db.Metrics().Total().TablesSize - l.memoBytes.Load()
}

func (l *Log) reclaim(ctx context.Context, spans []span) error {
	err := l.Append(func(*Tx) {
		for _, s := range spans {
			l.deleteTrimmed(s.topic)
		}
	}).Wait(ctx)
	if err != nil {
		return err
	}
	if err := l.db.Flush(); err != nil {
		return err
	}
	for _, s := range spans {
		t := s.topic // Only this goroutine uses its reclaimed fields.
		if t.reclaimed < s.end {
			if err := l.db.Compact(ctx, appendEntryKey(nil, t.name, 0), appendEntryKey(nil, t.name, s.end), false); err != nil {
				return err
			}
		}
		if t.holdsReclaimed < s.holdsDeleted {
			from, to := appendEntryKey(nil, holdName(t.name, 0), 0), appendEntryKey(nil, holdName(t.name, math.MaxInt64), 0)
			if err := l.db.Compact(ctx, from, to, false); err != nil {
				return err
			}
		}
		t.reclaimed, t.holdsReclaimed = s.end, s.holdsDeleted
	}
	return nil
}

// shedLogs empties the log files that Pebble keeps for reuse, by rotating
// through all of them.
func (l *Log) shedLogs() error {
	l.disk.shedLogs.Store(true)
	defer l.disk.shedLogs.Store(false)
	for range memtablesMax + 3 {
		if err := l.db.Flush(); err != nil {
			return err
		}
	}
	return nil
}

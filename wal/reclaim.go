package wal

import (
	"context"
	"errors"
	"time"
)

const reclaimIntervalDefault = 5 * time.Second

// reclaimLoop gives the space of trimmed entries back to the file system.
// Pebble does that only as a side effect of further writes.
func (l *Log) reclaimLoop(ctx context.Context) {
	ticker := time.NewTicker(l.options.reclaimInterval)
	defer ticker.Stop()
	var entriesSeen int64
	logsHoldTrimmed := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.Failed():
			return
		case <-ticker.C:
		}

		var spans []span
		var idle bool
		var backlogBytes int64
		err := l.Append(func(*Tx) {
			idle, entriesSeen, backlogBytes = entriesSeen == l.entriesAdded, l.entriesAdded, l.backlogBytes
			for _, t := range l.topics {
				if t.reclaimed < t.extent.Start {
					spans = append(spans, span{t, t.extent.Start})
				}
			}
		}).Wait(ctx)
		logsHoldTrimmed = logsHoldTrimmed || len(spans) > 0

		// A busy log is left alone while there is little to gain: a forced
		// flush writes out entries that would have been trimmed in memory.
		if err == nil && len(spans) > 0 && (idle || l.tableBytes()-backlogBytes > l.garbageBytesMax()) {
			err = l.reclaim(ctx, spans)
		}
		if err == nil && idle && logsHoldTrimmed {
			err, logsHoldTrimmed = l.shedLogs(), false
		}
		if err != nil && ctx.Err() == nil && l.Err() == nil && !errors.Is(err, ErrClosed) {
			l.options.Logger.Warn("cannot free the space of trimmed WAL entries; will try again", "error", err)
		}
	}
}

// span is a topic's offsets below end.
type span struct {
	topic *topic
	end   int64
}

// garbageBytesMax is how much trimmed data a busy log leaves in its tables. Each
// reclaim also rewrites the backlog beside it, so a roomy disk earns fewer of them.
func (l *Log) garbageBytesMax() int64 {
	space, _ := l.options.FS.GetDiskUsage(l.dir) // Unknown counts as none.
	return min(max(int64(space.AvailBytes/8), 2*l.memtableBytes()), 16*l.memtableBytes())
}

func (l *Log) tableBytes() int64 {
	return l.db.Metrics().Total().TablesSize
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
		from, to := appendEntryKey(nil, s.topic.name, 0), appendEntryKey(nil, s.topic.name, s.end)
		if err := l.db.Compact(ctx, from, to, false); err != nil {
			return err
		}
		s.topic.reclaimed = s.end // Only this goroutine uses the field.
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

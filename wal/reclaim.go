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
	// expired entries. Data that was erased from its table must leave the disk too.
	reclaimPatience = 720
	// retainedPerExpiredMax bounds the retained bytes that a reclaim may rewrite for
	// each one that it frees, unless it is owed or the patience has run out.
	retainedPerExpiredMax = 4
)

// debt is expired entries that one kind of file still holds.
type debt struct {
	// waited counts the intervals since the first of them expired.
	waited int
	// settledBytes is the log's expiredBytes as of the last payment.
	settledBytes int64
	erasure      bool
}

// survey is what the reclaimer knows of the log at one moment.
type survey struct {
	spans                                                   []span
	entriesAdded, backlogBytes, retainedBytes, expiredBytes int64
}

// worthwhile keeps a trickle of expiries from rewriting what is retained again and again.
func (s *survey) worthwhile(settledBytes int64) bool {
	return (s.expiredBytes-settledBytes)*retainedPerExpiredMax >= s.retainedBytes
}

// due counts an interval, and says whether to pay now.
func (d *debt) due(s *survey, idle bool) bool {
	if d.waited > 0 || len(s.spans) > 0 || d.erasure {
		d.waited++
	}
	return d.waited > 0 && idle && (d.erasure || s.worthwhile(d.settledBytes)) || d.waited >= reclaimPatience
}

// survey requires mu.
func (l *Log) survey() survey {
	s := survey{nil, l.entriesAdded, l.backlogBytes, l.retainedBytes, l.expiredBytes}
	for _, t := range l.topics {
		if t.reclaimed < t.extent.Kept || t.holdsReclaimed < t.holdsDeleted {
			s.spans = append(s.spans, span{t, t.extent.Kept, t.holdsDeleted})
		}
	}
	return s
}

// reclaimLoop gives the space of expired entries back to the file system.
// Pebble does that only as a side effect of further writes.
func (l *Log) reclaimLoop(ctx context.Context) {
	ticker := time.NewTicker(l.options.reclaimInterval)
	defer ticker.Stop()
	var seen survey
	var inPebble, inBulk debt
	var compactedBytes int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.Failed():
			return
		case <-l.sweeps:
			l.warnOfReclaim(ctx, l.sweep(ctx))
			continue
		case <-l.reclaims:
			l.warnOfReclaim(ctx, l.reclaimNow(ctx))
			continue
		case <-ticker.C:
			l.warnOfReclaim(ctx, l.sweep(ctx))
			l.measureMemos()
		}

		var s survey
		err := l.Append(func(*Tx) {
			if s = l.survey(); l.erasureOwed {
				inPebble.erasure, inBulk.erasure, l.erasureOwed = true, true, false
			}
		}).Wait(ctx)
		idle := s.entriesAdded == seen.entriesAdded
		due := inPebble.due(&s, idle)
		// Moving entries out of bulk files waits for trimming to pause too, or a backlog
		// that is being worked off would be moved again and again.
		all := inBulk.due(&s, idle && s.backlogBytes == seen.backlogBytes)
		if seen = s; all {
			inBulk = debt{settledBytes: s.expiredBytes}
		}
		if err == nil {
			l.warnOfReclaim(ctx, l.vacate(ctx, all))
		}
		if idle {
			l.bulk.Shed()
		}

		// A busy log is left alone while there is little to gain: a forced
		// flush writes out entries that would have expired in memory.
		if err == nil && len(s.spans) > 0 && (due || s.worthwhile(compactedBytes) && l.tableBytes()-s.backlogBytes-s.retainedBytes > l.garbageBytesMax()) {
			err, compactedBytes = l.reclaim(ctx, s.spans), s.expiredBytes
		}
		if err == nil && due {
			if err = l.shedLogs(); err == nil {
				inPebble = debt{settledBytes: s.expiredBytes}
			}
		}
		l.warnOfReclaim(ctx, err)
	}
}

// Reclaim has the space of what has expired so far given back to the file system
// without the usual delay, spare files too. The channel is closed when that has been
// tried, and perhaps never once the log has failed or is closed.
func (l *Log) Reclaim() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reclaimed == nil {
		l.reclaimed = make(chan struct{})
		offer(l.reclaims, struct{}{})
	}
	return l.reclaimed
}

// reclaimNow takes the steps that need no space before those that do.
func (l *Log) reclaimNow(ctx context.Context) error {
	l.mu.Lock()
	defer close(l.reclaimed)
	l.reclaimed = nil
	l.mu.Unlock()
	if err := l.sweep(ctx); err != nil {
		return err
	}
	if _, err := l.purgeBulk(ctx); err != nil {
		return err
	}
	var s survey
	if err := errors.Join(l.retireFree(ctx), l.Append(func(*Tx) { s = l.survey() }).Wait(ctx)); err != nil {
		return err
	}
	return errors.Join(l.vacateFiles(ctx, 0, l.worthFreeing), l.retireFree(ctx), l.reclaim(ctx, s.spans))
}

func (l *Log) warnOfReclaim(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && l.Err() == nil && !errors.Is(err, ErrClosed) {
		l.options.Logger.Warn("cannot free the space of expired WAL entries; will try again", "error", err)
	}
}

// span is a topic's offsets below end, and its holds that were deleted by then.
type span struct {
	topic             *topic
	end, holdsDeleted int64
}

// garbageBytesMax is how much expired data a busy log leaves in its tables, and in its bulk files. Each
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
			l.deleteExpired(s.topic)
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

package wal

import (
	"encoding/binary"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Each group costs a replica a request, whatever its size. So while it has unansweredTarget
// of them, the next gathers until one is durable: for up to stretchFactor times the
// replica's interval, and no longer than stretchedMax.
const (
	unansweredTarget = 2
	stretchFactor    = 10
	stretchedMax     = 50 * time.Millisecond
)

// Replica keeps a log elsewhere. A group is durable once the replica has it, and the
// directory is only a working copy: it is never synced, and Open starts it anew.
type Replica interface {
	// Pace returns the least time between two groups, and the size at which a
	// group waits no longer.
	Pace() (interval time.Duration, groupBytes int)
	// Send is called for one group at a time, in order, and must be done with the
	// group when it returns. The channel yields nil once the group is durable. Up
	// to 18 are in flight; they are acknowledged in order. An error fails the log.
	Send(*Changes) <-chan error
	// Congested reports that groups are not becoming durable as they should.
	Congested() bool
	// StopWaiting asks that from now on no group stays in flight for long.
	StopWaiting()
}

// Changes is what a group does to the log, with nothing that is peculiar to its directory.
type Changes struct {
	// ClockMicros is below the time of no entry so far.
	ClockMicros int64
	// BacklogBytes is the log's after the group.
	BacklogBytes int64

	group *group
}

// SizeBytes is no less than what AppendTo adds.
func (c *Changes) SizeBytes() int {
	return c.group.batch.Len() + c.group.bulkBytes + len(c.group.values)*binary.MaxVarintLen32
}

// AppendTo adds the changes in the form that Options.Restore takes.
func (c *Changes) AppendTo(dst []byte) []byte {
	c.group.each(func(op byte, key, value []byte) bool {
		dst = appendOp(dst, op, key, value)
		return true
	})
	return dst
}

// each visits a group's operations. An entry in a bulk file comes with its data, and
// not at all if it was only moved.
func (g *group) each(visit func(op byte, key, value []byte) bool) {
	values := g.values
	for reader := g.batch.Reader(); ; {
		kind, key, value, ok, _ := reader.Next() // The batch is our own.
		op := byte(opSet)
		switch {
		case !ok:
			return
		case !portable(key):
			continue
		case kind == pebble.InternalKeyKindDelete:
			op = opDelete
		case kind == pebble.InternalKeyKindRangeDelete:
			op = opDeleteRange
		case key[0] == entryPrefix && integerAt(value[4:], 0)&bulkBit != 0:
			if value, values = values[0], values[1:]; value == nil {
				continue
			}
		}
		if !visit(op, key, value) {
			return
		}
	}
}

// Prove makes the append fail if another server has taken the log, even if it stores
// nothing: only a write finds that out. Nobody can take a log that has no replica, so
// there it does nothing and returns false.
func (tx *Tx) Prove() (writes bool) {
	if tx.log.options.Replica == nil {
		return false
	}
	tx.log.group().forced = true
	return true
}

// replicate hands a group to the replica, unless it only concerns the directory.
func (l *Log) replicate(g *group) {
	needed := g.forced
	g.each(func(_ byte, key, _ []byte) bool {
		needed = needed || key[0] != markKey
		return !needed
	})
	if !needed {
		return
	}
	l.sentAt = time.Now()
	l.unanswered.Add(1)
	result := l.options.Replica.Send(&Changes{ClockMicros: g.mark.clockMicros, BacklogBytes: g.backlogBytes, group: g})
	g.wait = func() error {
		select {
		case err := <-result:
			if err != nil {
				l.Fail(err)
			}
		case <-l.Failed():
		}
		if l.unanswered.Add(-1) == unansweredTarget-1 {
			offer(l.pressed, struct{}{})
		}
		return nil
	}
}

// pace lets the open group gather appends until the replica is due another.
func (l *Log) pace() {
	for {
		l.mu.Lock()
		pressing := len(l.sealed) > 0 || l.closed
		l.mu.Unlock()
		interval := l.groupInterval
		if l.unanswered.Load() >= unansweredTarget {
			interval = max(interval, min(stretchFactor*interval, stretchedMax))
		}
		wait := interval - time.Since(l.sentAt)
		if pressing || wait <= 0 {
			return
		}
		timer := time.NewTimer(wait)
		select {
		case <-timer.C:
		case <-l.pressed:
			timer.Stop()
		}
	}
}

// Fail stops the log for a cause that lies outside it. Nothing more is acknowledged.
func (l *Log) Fail(cause error) { l.failure.stop(cause, cause) }

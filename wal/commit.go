package wal

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"lakeward/wal/internal/bulk"
)

const (
	// groupBytesTarget keeps a group's buffer small enough to be reused.
	groupBytesTarget   = 2 << 20
	groupBytesRetained = 4 * groupBytesTarget
	// groupBulkBytesTarget is large beside the cost of a sync, and soon written.
	groupBulkBytesTarget = 8 << 20
	// groupsInFlightMax groups may be with Pebble at once, which covers as
	// many as it can with one sync.
	groupsInFlightMax = 16
)

// group is a run of whole appends that becomes one Pebble batch.
type group struct {
	batch   *pebble.Batch
	outcome *outcome
	changes []change
	// The stretches must be durable before Pebble gets their addresses.
	stretches []bulk.Stretch
	bulkBytes int
	claims    []*claim
	mark      mark
	// For a replica: the values of the bulk records, nil for those that were only moved;
	// the backlog after the group; and whether it is sent even if it changes no key.
	values       [][]byte
	backlogBytes int64
	forced       bool

	wait func() error // nil if the group never reached Pebble
}

type change struct {
	topic *topic
	// These are filled in by seal.
	extent Extent
	reach  reach
}

// group returns the open group. It requires mu.
func (l *Log) group() *group {
	if l.open == nil {
		l.open = &group{
			batch:   l.db.NewBatch(pebble.WithMaxRetainedSizeBytes(groupBytesRetained)),
			outcome: &outcome{done: make(chan struct{})},
		}
	}
	return l.open
}

// touch has the open group store t's counters. It requires mu.
func (l *Log) touch(t *topic) {
	if !t.dirty {
		t.dirty = true
		g := l.group()
		g.changes = append(g.changes, change{topic: t})
	}
}

// seal ends the open group. It requires mu.
func (l *Log) seal() {
	g := l.open
	for i := range g.changes {
		t := g.changes[i].topic
		t.dirty = false
		g.changes[i].extent, g.changes[i].reach = t.extent, reach{t.stable(), t.next}
		key := append(append(l.tx.scratch[:0], topicPrefix), t.name...)
		l.tx.scratch = counters{t.extent, l.clockMicros, t.next}.append(key)
		l.check(g.batch.Set(l.tx.scratch[:len(key)], l.tx.scratch[len(key):], nil))
	}
	l.sealBulk(g)
	l.groups++
	g.mark, g.backlogBytes = mark{l.groups, l.clockMicros}, l.backlogBytes
	l.tx.scratch = g.mark.append(append(l.tx.scratch[:0], markKey))
	l.check(g.batch.Set(l.tx.scratch[:1], l.tx.scratch[1:], nil))
	l.sealed = append(l.sealed, g)
	l.open, l.newest = nil, g.outcome
}

// nextGroup returns nil once the log is closed and drained.
func (l *Log) nextGroup() *group {
	if l.options.Replica != nil {
		l.pace()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.sealed) == 0 {
		switch {
		case l.open != nil:
			l.seal()
		case l.closed:
			return nil
		default:
			l.work.Wait()
		}
	}
	g := l.sealed[0]
	l.sealed = append(l.sealed[:0], l.sealed[1:]...)
	return g
}

// apply is Pebble's only writer, so a write stall blocks no caller of Append.
func (l *Log) apply(inFlight chan<- *group) {
	defer close(inFlight)
	for g := l.nextGroup(); g != nil; g = l.nextGroup() {
		if l.Err() == nil {
			l.check(l.write(g))
		} else {
			l.bulk.Discard(g.stretches)
		}
		inFlight <- g
	}
}

func (l *Log) write(g *group) error {
	if l.options.Replica != nil {
		l.replicate(g)
	}
	// Behind the fuse, a failed write looks like a good one.
	if err := cmp.Or(l.bulk.Write(g.stretches), l.Err()); err != nil {
		return err
	}
	if l.options.Replica != nil {
		return l.db.Apply(g.batch, pebble.NoSync)
	}
	if err := l.db.ApplyNoSyncWait(g.batch, pebble.Sync); err != nil {
		return err
	}
	g.wait = g.batch.SyncWait
	return nil
}

func (l *Log) publish(inFlight <-chan *group) {
	marks, finished := make(chan mark, 1), make(chan struct{})
	if l.options.Replica == nil {
		l.users.Go(func() { l.witness(marks, finished) })
	}
	defer close(l.waiters.closed)
	defer close(finished)
	defer close(marks)

	var moved []string
	for g := range inFlight {
		if g.wait != nil {
			l.check(g.wait())
		}
		// Behind the fuse, a failed sync looks like a good one.
		if g.outcome.err = l.Err(); g.outcome.err == nil {
			moved = l.moveWatermarks(g, moved[:0])
			l.notify(moved)
			offer(marks, g.mark)
		}
		close(g.outcome.done)
		l.waiters.wake(g.changes)
		l.check(g.batch.Close())
	}
}

func (l *Log) moveWatermarks(g *group, moved []string) []string {
	l.publishedMu.Lock()
	defer l.publishedMu.Unlock()
	for _, c := range g.changes {
		if l.published[c.topic.name].End != c.extent.End {
			moved = append(moved, c.topic.name)
		}
		l.published[c.topic.name], l.reached[c.topic.name] = c.extent, c.reach
	}
	return moved
}

func (l *Log) notify(topics []string) {
	l.watchersMu.Lock()
	defer l.watchersMu.Unlock()
	for notify := range l.watchers {
		for _, name := range topics {
			(*notify)(name)
		}
	}
}

// Watch calls notify after a topic's watermark has moved, and never after stop
// has returned. Acknowledgements wait for notify, so it must not block, nor
// call Watch or stop.
func (l *Log) Watch(notify func(topic string)) (stop func()) {
	l.watchersMu.Lock()
	defer l.watchersMu.Unlock()
	l.watchers[&notify] = struct{}{}
	return func() {
		l.watchersMu.Lock()
		defer l.watchersMu.Unlock()
		delete(l.watchers, &notify)
	}
}

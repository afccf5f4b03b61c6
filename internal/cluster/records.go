package cluster

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"
)

// Nodes ask each other for their records. They change all the time, and
// would fill an etcd that is not set to compact its history.

const (
	// RecordBytesMax bounds what a node publishes.
	RecordBytesMax = 1 << 10
	// recordCall is the name that no handler has.
	recordCall = ""
	// askedMax bounds the nodes that are asked in one beat.
	askedMax = 64
)

// heard is what this node knows of another's record.
type heard struct {
	record      []byte
	storeSteady bool
	asked       time.Time
	// misses counts the tries that have failed in a row.
	misses int
}

// Publish sets the record that other nodes see of this one, a beat or two later.
// It does not wait. A record above RecordBytesMax is left out.
func (m *Member) Publish(record []byte) {
	if len(record) > RecordBytesMax {
		m.warnings.Warn("publish", "this node's record is too large to publish", "bytes", len(record), "limit", RecordBytesMax)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.record = bytes.Clone(record)
}

// answerRecord puts one byte before the record, which is 1 if the store is steadily in reach.
func (m *Member) answerRecord() []byte {
	answer := []byte{answerDone, 0}
	if m.storeSteady.Load() {
		answer[1] = 1
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return append(answer, m.record...)
}

// keepHearing also finds a node that cannot be called, before a producer has to move from it.
func (m *Member) keepHearing() {
	for began := time.Now().Add(-m.beat); pause(m.alive, m.beat-time.Since(began), nil); {
		began = time.Now()
		m.mu.Lock()
		known, others := map[string]heard{}, slices.DeleteFunc(slices.Clone(m.view.nodes), func(n Node) bool { return n.Self })
		for _, n := range others {
			known[n.ID] = m.heard[n.ID]
		}
		m.heard = known
		slices.SortFunc(others, func(a, b Node) int { return known[a.ID].asked.Compare(known[b.ID].asked) })
		m.mu.Unlock()
		var asking sync.WaitGroup
		for _, n := range others[:min(len(others), askedMax)] {
			asking.Go(func() { m.hear(n) })
		}
		asking.Wait()
	}
}

func (m *Member) hear(n Node) {
	ctx, cancel := context.WithTimeout(m.alive, m.beat)
	defer cancel()
	answer, err := m.options.Transport.Call(ctx, n.address, encodeCall(n.Lane, recordCall, nil))
	m.mu.Lock()
	h := heard{record: m.heard[n.ID].record, asked: time.Now(), misses: m.heard[n.ID].misses + 1}
	if err == nil && len(answer) >= 2 && answer[0] == answerDone && len(answer) <= 2+RecordBytesMax {
		h.record, h.storeSteady, h.misses = append([]byte(nil), answer[2:]...), answer[1] == 1, 0
	} else if h.misses >= freshBeats {
		h.record = nil
	}
	m.heard[n.ID] = h
	// A node that has died is gone from etcd by then.
	unreachable := h.misses > 2*beatsPerLease && m.sure()
	m.mu.Unlock()
	if unreachable {
		m.warnings.Warn("peer", "cannot call a live node, so its producers cannot move here; let the nodes reach each other, or give --peer", "lane", n.Lane, "cause", err)
	}
}

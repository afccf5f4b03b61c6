package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"lakeward/wal"
)

// probeKey is never set. Deleting it makes a segment that changes nothing.
var probeKey = []byte("cluster/probe")

// keepStore lets go of the lane when the store has been out of reach for most of a
// lease, so that producers wait no longer than they would for a dead node.
func (m *Member) keepStore() {
	var acknowledged atomic.Bool
	defer m.own.Log().Watch(func(string) { acknowledged.Store(true) })()
	const failuresMax = beatsPerLease - 2
	// Failures are counted, not timed: a process that was stopped has not tried the store meanwhile.
	for failures := 0; ; {
		began := time.Now()
		var err error
		if !acknowledged.Swap(false) || m.Ready() != nil {
			err = m.probeStore()
		}
		switch {
		case m.own.Log().Err() != nil, m.alive.Err() != nil:
			return
		case err == nil || acknowledged.Load():
			failures = 0
		default:
			if failures++; failures == failuresMax {
				m.options.Metrics.storeOutages.Inc()
				m.lose(fmt.Errorf("the lake has been out of reach for %v: %w", failuresMax*m.beat, err))
				return
			}
		}
		if !pause(m.alive, m.beat-time.Since(began), nil) {
			return
		}
	}
}

// probeStore waits for what has been appended, and reads a small object. Only a write
// finds a seal, so a node whose lease is in doubt writes, even if it has no records.
func (m *Member) probeStore() error {
	ctx, cancel := context.WithTimeout(m.alive, m.beat)
	defer cancel()
	inDoubt := m.Ready() != nil
	if err := m.own.Log().Append(func(tx *wal.Tx) {
		if inDoubt {
			tx.Delete(probeKey)
		}
	}).Wait(ctx); err != nil || inDoubt {
		return err
	}
	_, err := m.options.Lake.Get(ctx, poolName)
	return err
}

package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"lakeward/wal"
)

var errSilent = errors.New("it does not answer")

// silentBeatsMax is how long the store may be out of reach. It is less than a
// lease, so that producers wait no longer than they would for a dead node.
const silentBeatsMax = beatsPerLease - 2

// keepStore lets go of the lane when neither records nor probes get through to the store,
// unless no other node does better: joining again would only add to the store's trouble.
// Probes overlap, so that neither a slow store nor one lost request is taken for an outage.
func (m *Member) keepStore() {
	var acknowledged, probed atomic.Bool
	var trouble atomic.Pointer[error]
	defer m.own.Log().Watch(func(string) { acknowledged.Store(true) })()
	// Beats are counted, not timed: a process that was stopped has not tried the store meanwhile.
	for silent, steady := -1, 0; pause(m.alive, m.beat, nil) && m.own.Log().Err() == nil; {
		busy := acknowledged.Swap(false)
		if silent++; probed.Swap(false) || busy {
			silent, steady = 0, steady+1
			trouble.Store(nil)
		} else {
			steady = 0
		}
		m.storeSteady.Store(steady >= silentBeatsMax)
		if silent >= silentBeatsMax && m.otherMayServe() {
			m.options.Metrics.storeOutages.Inc()
			m.lose(fmt.Errorf("the lake has been out of reach for %v: %w", time.Duration(silent)*m.beat, *cmp.Or(trouble.Load(), &errSilent)))
			// Closing the lanes can wait long for the store, and others must not wait for that.
			m.end()
			m.revoke()
			return
		}
		m.keepers.Go(func() {
			if err := m.probeStore(); err != nil {
				trouble.Store(&err)
			} else {
				probed.Store(true)
			}
		})
	}
}

// otherMayServe reports whether some other node reaches the store, or has long not said.
func (m *Member) otherMayServe() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, h := range m.heard {
		if h.storeSteady || h.misses >= silentBeatsMax {
			return true
		}
	}
	return false
}

// probeStore waits for what has been appended, and reads a small object. Only a write
// finds a seal, so a node whose lease is in doubt writes, even if it has no records.
func (m *Member) probeStore() error {
	ctx, cancel := context.WithTimeout(m.alive, silentBeatsMax*m.beat)
	defer cancel()
	inDoubt := m.Ready() != nil
	if err := m.own.Log().Append(func(tx *wal.Tx) {
		if inDoubt {
			tx.Prove()
		}
	}).Wait(ctx); err != nil || inDoubt {
		return err
	}
	_, err := m.options.Lake.Get(ctx, poolName)
	return err
}

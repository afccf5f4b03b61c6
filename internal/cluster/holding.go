package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lakeward/internal/cluster/coordination"
	"lakeward/wal"
)

// holding is a lane from the moment that this node asks for it until it has let go.
type holding struct {
	number int
	// ctx ends when the lane is to be given up without draining, and with it the lane's calls.
	ctx  context.Context
	drop context.CancelCauseFunc
	// These are set before open, and never after.
	claimed       Claimed
	stateRevision int64
	calls         sync.WaitGroup

	// These require the member's mu.
	holderRevision int64
	// open admits calls.
	open bool
	// sizeBytes is what the lane was expected to bring, until it is open.
	sizeBytes int64
	// used is when the lane was opened, or when its last call ended.
	opened, used time.Time
	calling      int
}

func (m *Member) newHolding(number int) *holding {
	h := &holding{number: number}
	h.ctx, h.drop = context.WithCancelCause(m.alive)
	return h
}

func (h *holding) Log() *wal.Log { return h.claimed.Log() }
func (h *holding) Number() int   { return h.number }
func (h *holding) Epoch() int64  { return h.claimed.Epoch() }

func (h *holding) backlogBytes() int64 {
	_, total := h.Log().Backlog("")
	return total
}

// claim opens the lane, and tells etcd that it may have records from now on.
func (m *Member) claim(ctx context.Context, h *holding, own bool) error {
	claimed, err := m.options.Claim(ctx, h.number, own)
	if err != nil {
		return err
	}
	mine := state{Epoch: claimed.Epoch()}
	record, err := m.get(ctx, stateKey(h.number))
	for swapped := false; err == nil && !swapped; {
		if parseState(record).Epoch > mine.Epoch {
			// Either another node has claimed since, or the lane's folder was replaced and its epochs began again.
			err = m.stillHolds(ctx, h)
		}
		if err == nil {
			record, swapped, err = m.swap(ctx, stateKey(h.number), record.Revision, mine, coordination.Forever)
		}
	}
	if err != nil {
		claimed.Abandon(err)
		_ = claimed.Close() // It returns err.
		return fmt.Errorf("claiming lane %d: %w", h.number, err)
	}
	h.claimed, h.stateRevision = claimed, record.Revision
	return nil
}

func (m *Member) stillHolds(ctx context.Context, h *holding) error {
	record, err := m.get(ctx, holderKey(h.number))
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil && record.Revision != h.holderRevision {
		return errOvertaken
	}
	return err
}

// shut admits no more calls, and waits for those in flight.
func (m *Member) shut(h *holding) {
	m.mu.Lock()
	h.open = false
	m.announce()
	m.mu.Unlock()
	// A call that waits for another node must not hold this one up.
	timer := time.AfterFunc(m.beat, func() { h.drop(errLeaving) })
	defer timer.Stop()
	h.calls.Wait()
}

// close closes the lane, and tells etcd if it has no records left. If that
// fails, another node takes the lane over only to find it drained.
func (m *Member) close(h *holding) error {
	defer h.drop(errors.New("it is closed"))
	drained := h.backlogBytes() == 0
	err := h.claimed.Close()
	if err == nil && drained {
		_, _, _ = m.swap(m.alive, stateKey(h.number), h.stateRevision, state{Epoch: h.claimed.Epoch(), Drained: true}, coordination.Forever)
	}
	return err
}

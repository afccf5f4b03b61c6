package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakeward/internal/cluster/coordination"
)

const (
	// quietLeases is how long a drained lane is kept for producers that have yet to move.
	quietLeases = 2
	// turnLeases is how long a lane that does not drain keeps its place while others wait for one.
	turnLeases = 12
)

var (
	errHeld    = errors.New("another node holds it")
	errNoRoom  = errors.New("this node has no room for another lane")
	errShunned = errors.New("this node has just failed to take it over")
	errEvicted = errors.New("another lane needs its room")
)

// shunning is when this node may next take a lane over: unasked, and for a call.
type shunning struct{ unasked, called time.Time }

// adoptOrphan begins to take over the lane that has waited longest. Taking one at a
// time leaves the others to other nodes. It requires mu.
func (m *Member) adoptOrphan() {
	oldest := -1
	for number, keys := range m.view.lanes {
		if keys.orphaned() && m.held[number] == nil && !time.Now().Before(m.shunned[number].unasked) &&
			(oldest < 0 || keys.state.revision < m.view.lanes[oldest].state.revision) {
			oldest = number
		}
	}
	for _, h := range m.held {
		if !h.open {
			return
		}
	}
	if oldest >= 0 && time.Now().After(m.reticentUntil) {
		_ = m.takeOver(oldest, turnLeases*m.options.Lease) // The next look tries again.
	}
}

// takeOver begins to take a lane that is not held. If there is no room, it evicts one
// that is drained or has had the given turn, for a later try. It requires mu.
func (m *Member) takeOver(number int, turn time.Duration) error {
	switch {
	case !isClosed(m.started):
		return errors.New("this node is starting")
	case isClosed(m.leaving) || m.own.Log().Err() != nil:
		return errLeaving
	case !m.sure():
		return errInDoubt
	case len(m.held) > m.options.TakeoversMax:
		m.evict(turn, false)
		return errNoRoom
	}
	h := m.newHolding(number)
	m.held[number] = h
	m.takers.Go(func() { m.hold(h, turn) })
	return nil
}

// evict gives up the lane that has gone longest without a call, a drained one for choice. It requires mu.
func (m *Member) evict(turn time.Duration, needsDisk bool) {
	var choice *holding
	var choiceDrained bool
	for _, h := range m.held {
		if h != m.own && h.ctx.Err() != nil {
			return // Room is on its way.
		}
		if h == m.own || !h.open || h.calling > 0 {
			continue
		}
		drained := h.backlogBytes() == 0
		// Even a drained lane stays until the calls that waited for it have had their chance.
		if age := time.Since(h.opened); drained && needsDisk || age < m.beat/4 || !drained && age < turn {
			continue
		}
		if choice == nil || drained && !choiceDrained || drained == choiceDrained && h.used.Before(choice.used) {
			choice, choiceDrained = h, drained
		}
	}
	if choice != nil {
		choice.drop(errEvicted)
	}
}

// hold is the whole life of a taken-over lane.
func (m *Member) hold(h *holding, turn time.Duration) {
	began, metrics := time.Now(), m.options.Metrics
	hooks, err := m.acquire(h, turn)
	if err == nil {
		metrics.takeoverSeconds.Observe(time.Since(began).Seconds())
		m.options.Logger.Info("took a lane over", "lane", h.number, "epoch", h.Epoch(), "backlog_bytes", h.backlogBytes())
		m.awaitDrained(h)
	}
	if h.claimed != nil {
		err = errors.Join(err, m.release(h, hooks))
	}
	h.drop(err)

	var wait, rest time.Duration
	switch cause := context.Cause(h.ctx); {
	case errors.Is(err, errHeld):
	case errors.Is(err, errNoRoom):
		wait, rest = m.beat/2, m.options.Lease
	case errors.Is(cause, errOvertaken) || errors.Is(err, errOvertaken):
		metrics.takeovers.WithLabelValues("yielded").Inc()
	case err == nil && h.backlogBytes() == 0:
		metrics.takeovers.WithLabelValues("drained").Inc()
		m.options.Logger.Info("let a drained lane go", "lane", h.number)
	case errors.Is(cause, errEvicted) || isClosed(m.leaving):
		rest = 2 * m.options.Lease // The lane that it made room for comes first.
		metrics.takeovers.WithLabelValues("yielded").Inc()
	default:
		// Another node may do better.
		if wait = 2 * m.beat; m.options.Damaged(err) {
			wait = turnLeases * m.options.Lease
		}
		metrics.takeovers.WithLabelValues("failed").Inc()
		m.warnings.Warn("takeover", "cannot take a lane over; its records are safe, and it is tried again", "lane", h.number, "cause", err)
	}
	m.mu.Lock()
	revision := h.holderRevision
	m.mu.Unlock()
	if revision != 0 {
		m.free(h.number, revision)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.held, h.number)
	m.shunned[h.number] = shunning{unasked: time.Now().Add(max(wait, rest)), called: time.Now().Add(wait)}
	m.announce()
}

// acquire returns the hooks that have accepted the lane.
func (m *Member) acquire(h *holding, turn time.Duration) (hooks []Hooks, err error) {
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	m.takers.Go(func() {
		select {
		case <-m.leaving:
			cancel()
		case <-ctx.Done():
		}
	})
	if err := m.reserveDisk(ctx, h, turn); err != nil {
		return nil, err
	}
	record, swapped, err := m.swap(ctx, holderKey(h.number), 0, holder{Address: m.options.Transport.Address()}, m.currentLease())
	if err != nil {
		return nil, err
	} else if !swapped {
		return nil, errHeld
	}
	m.mu.Lock()
	h.holderRevision = record.Revision
	m.mu.Unlock()
	if err := m.claim(ctx, h, false); err != nil {
		return nil, err
	}
	for i, hook := range m.hooks {
		if hook.Acquired != nil {
			if err := hook.Acquired(h); err != nil {
				h.drop(err)
				return m.hooks[:i], err
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	h.open, h.opened, h.used = true, time.Now(), time.Now()
	m.announce()
	m.adoptOrphan()
	return m.hooks, nil
}

// reserveDisk asks the lake for the lane's size only if other lanes take up room.
func (m *Member) reserveDisk(ctx context.Context, h *holding, turn time.Duration) error {
	others := func() (bytes int64, unknown bool) {
		for _, other := range m.held {
			switch {
			case other == h || other == m.own:
			case other.open:
				bytes += other.backlogBytes()
			default:
				bytes, unknown = bytes+other.sizeBytes, unknown || other.sizeBytes == unsized
			}
		}
		return max(bytes, 0), unknown
	}
	m.mu.Lock()
	bytes, unknown := others()
	if bytes == 0 && !unknown {
		h.sizeBytes = unsized
	}
	m.mu.Unlock()
	if bytes == 0 && !unknown {
		return nil
	}
	sizes, err := m.options.Survey(ctx)
	if err != nil {
		return fmt.Errorf("measuring it: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for number, other := range m.held {
		if other.sizeBytes == unsized {
			other.sizeBytes = sizes[number]
		}
	}
	if bytes, _ = others(); bytes > 0 && sizes[h.number] > 0 && bytes+sizes[h.number] > m.options.TakeoverBytes {
		m.evict(turn, true)
		return errNoRoom
	}
	h.sizeBytes = sizes[h.number]
	return nil
}

// unsized is the sizeBytes of a lane that was taken on without being measured.
const unsized = -1

// awaitDrained returns once the lane is drained and quiet, or must be given up.
func (m *Member) awaitDrained(h *holding) {
	for pause(h.ctx, m.beat, m.leaving) && !isClosed(m.leaving) && h.Log().Err() == nil {
		m.mu.Lock()
		quiet := h.calling == 0 && time.Since(h.used) >= quietLeases*m.options.Lease
		m.mu.Unlock()
		if quiet && h.backlogBytes() == 0 {
			return
		}
	}
}

func (m *Member) release(h *holding, hooks []Hooks) (err error) {
	cause := context.Cause(h.ctx)
	if errors.Is(cause, errOvertaken) {
		h.claimed.Abandon(cause)
	}
	if lost := m.own.Log().Err(); lost != nil {
		h.claimed.Abandon(lost)
	}
	m.shut(h)
	ctx, cancel := context.WithCancel(m.alive)
	defer cancel()
	if cause != nil || h.Log().Err() != nil {
		cancel()
	}
	// Once the node is leaving, its limit holds, whenever the release began.
	m.takers.Go(func() {
		select {
		case <-m.leaving:
			select {
			case <-m.releasing.Done():
				cancel()
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
	})
	h.Log().StopWaiting()
	for _, hook := range slices.Backward(hooks) {
		if hook.Releasing != nil {
			err = errors.Join(err, hook.Releasing(ctx, h))
		}
	}
	return errors.Join(err, m.close(h))
}

// recall tells etcd of lanes with records that it does not know of, as after it
// was emptied or restored from a backup.
func (m *Member) recall() {
	for m.recallOnce() != nil {
		if !pause(m.alive, m.options.Lease, nil) {
			return
		}
	}
}

func (m *Member) recallOnce() error {
	sizes, err := m.options.Survey(m.alive)
	if err != nil {
		if m.alive.Err() == nil {
			m.warnings.Warn("survey", "cannot look for forgotten lanes in the lake", "cause", err)
		}
		return err
	}
	lanes, _, err := m.listLanes(m.alive)
	for number, size := range sizes {
		if keys := lanes[number]; err == nil && size > 0 && (keys.state.revision == 0 || keys.state.Drained) {
			_, _, err = m.swap(m.alive, stateKey(number), keys.state.revision, state{Epoch: keys.state.Epoch}, coordination.Forever)
		}
	}
	return err
}

package homes

import (
	"context"
	"errors"
	"fmt"

	"lakeward/internal/sleep"
	"lakeward/wal"
)

const (
	// flightsMax bounds the moves that a node makes at once.
	flightsMax = 4096
	// A failed attempt is repeated after this share of a lease.
	retryShare = 50
)

// Want says what to do about a unit that may or may not have a home.
type Want struct {
	// Existing asks for ErrAbsent in place of a first claim, and New for ErrExists in place of a move.
	Existing, New bool
	// Seed is the keys with which a first claim starts.
	Seed []Pair
}

// flight is an attempt at a move. A unit has one at a time on each node.
type flight struct {
	done chan struct{}
	err  error
}

var errUnderWay = errors.New("its move is still under way")

// Bring makes the own lane a unit's home, and tries until ctx ends. The unit may
// have been called away again by the time it returns, so Here has the last word.
func (h *Homes) Bring(ctx context.Context, u Unit, want Want) error {
	for last := errUnderWay; ; {
		f, mine, err := h.join(ctx, u, want)
		if err != nil {
			return err
		}
		select {
		case <-f.done:
		case <-ctx.Done():
			return last
		}
		switch verdict := errors.Is(f.err, ErrAbsent) || errors.Is(f.err, ErrExists); {
		case !mine && f.err == nil && want.New:
			return ErrExists
		case f.err == nil, verdict && mine, errors.Is(f.err, ErrFull):
			return f.err
		case verdict:
			continue // It answers what another wanted.
		}
		if last = f.err; sleep.For(ctx, h.options.Lease/retryShare) != nil {
			return last
		}
	}
}

func (h *Homes) join(ctx context.Context, u Unit, want Want) (f *flight, mine bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch f = h.flights[u]; {
	case h.running.Err() != nil:
		return nil, false, errors.New("this node is stopping")
	case f != nil:
		return f, false, nil
	case len(h.flights) >= flightsMax:
		return nil, false, fmt.Errorf("%w: %d moves are under way", ErrFull, flightsMax)
	}
	f = &flight{done: make(chan struct{})}
	h.flights[u] = f
	h.workers.Go(func() {
		// A move outlasts its request, or a client with a short time-out would never see one end.
		attempt, cancel := context.WithCancel(h.running)
		defer cancel()
		if u.Kind == Stream {
			// But a release ends a stream's connection, which its client may have made since it gave up here.
			defer context.AfterFunc(ctx, cancel)()
		}
		if f.err = h.move(attempt, u, want); f.err != nil && attempt.Err() == nil && !errors.Is(f.err, ErrAbsent) {
			h.failures.WithLabelValues(string(u.Kind)).Inc()
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.flights, u)
		close(f.done)
	})
	return f, true, nil
}

// move is one attempt: release, adopt, swap, admit.
func (h *Homes) move(ctx context.Context, u Unit, want Want) error {
	l := h.own
	resident := false
	err := l.sequence(func(*wal.Tx) error {
		r := l.records[u]
		if resident = r != nil && r.resident; r == nil && l.counts[u.Kind] >= h.limit(u.Kind) {
			return h.full(u.Kind)
		}
		return nil
	})
	switch {
	case resident && want.New:
		return ErrExists
	case resident || err != nil:
		return err
	}

	lookUp := h.lookUp
	if want.New {
		lookUp = h.entry // No lane has a name that was just made up.
	}
	old, err := lookUp(ctx, u)
	released := answer{Pairs: want.Seed}
	switch {
	case err != nil:
	case old.absent() && want.Existing:
		err = ErrAbsent
	case old.absent():
	case want.New:
		err = ErrExists
	default:
		released, err = h.callPaged(ctx, old.Lane, request{Verb: verbRelease, Unit: u.String(), Generation: old.Generation})
	}
	if err != nil {
		return err
	}

	// A lane that is the home already swaps too: another may hold the copy that it released.
	pairs := released.Pairs
	if !old.in(l) {
		if pairs, err = l.adopt(ctx, u, old.Generation, released); err != nil {
			return err
		}
	}
	var adopted *record
	var fence int64
	if err := l.sequence(func(*wal.Tx) error {
		if adopted = l.records[u]; adopted == nil {
			return errRaced
		}
		fence = adopted.fence
		return nil
	}); err != nil {
		return err
	}
	generation, err := h.swap(ctx, u, old, l, fence)
	if err != nil {
		return err
	}
	if err = l.admit(u, adopted, generation, pairs); err == nil && !old.absent() && !old.in(l) {
		h.moves.WithLabelValues(string(u.Kind)).Inc()
	}
	return err
}

// limit leaves it to the keeper to bound the streams and cursors that are in use, and to make room among them.
func (h *Homes) limit(kind Kind) int {
	if kind == Producer {
		return h.options.UnitsMax
	}
	return 2 * h.options.UnitsMax
}

func (h *Homes) full(kind Kind) error {
	select {
	case h.crowded <- struct{}{}:
	default:
	}
	return fmt.Errorf("%w: the limit is %d of the kind %q; reuse them, or wait until some have been idle for %v", ErrFull, h.limit(kind), kind, evictableAfter)
}

// Read returns a unit's keys as they were a moment ago, wherever it is, and moves nothing.
func (h *Homes) Read(ctx context.Context, u Unit) ([]Pair, error) {
	for {
		pairs, err := h.read(ctx, u)
		if err == nil || sleep.For(ctx, h.options.Lease/retryShare) != nil {
			return pairs, err
		}
	}
}

func (h *Homes) read(ctx context.Context, u Unit) ([]Pair, error) {
	read, here := request{Verb: verbRead, Unit: u.String()}, false
	if h.own.log.Append(func(tx *wal.Tx) { here = h.Here(tx, u) }); here {
		if a, err := h.callPaged(ctx, h.own.number, read); err != nil || len(a.Pairs) > 0 {
			return a.Pairs, err
		}
	}
	before, err := h.lookUp(ctx, u)
	if err != nil || before.absent() {
		return nil, err
	}
	a, err := h.callPaged(ctx, before.Lane, read)
	if err != nil {
		return nil, err
	}
	after, err := h.lookUp(ctx, u)
	if err == nil && after != before {
		err = errRaced // The lane may have dropped its copy.
	}
	return a.Pairs, err
}

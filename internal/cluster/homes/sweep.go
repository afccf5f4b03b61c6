package homes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"lakeward/internal/sleep"
	"lakeward/wal"
)

const (
	sweepInterval = time.Minute
	// poolInterval is how often the lanes that nobody holds, and the lake's claims, are looked after.
	poolInterval = 6 * time.Hour
	// evictableAfter is how long a producer must be quiet before a full lane may forget it.
	evictableAfter = 15*time.Minute + usedPrecision
	// settledAfter spares a unit whose first claim is still under way.
	settledAfter = 2 * usedPrecision
	// A lane that is this near its limit makes that much room.
	roomShare = 8
	// freezesMax bounds the time spent under the sequencer.
	freezesMax = 1024
)

// sighting is a record as it was before the directory was read. What the directory
// said is acted on only if no move has touched the record since.
type sighting struct {
	unit   Unit
	at     *record
	record record
	// spent says that the unit should be forgotten by the pool.
	spent bool
	home  home
	pairs []Pair
}

func (s *sighting) stands(l *lane) bool {
	return l.records[s.unit] == s.at && s.at.changes == s.record.changes && s.at.usedMillis == s.record.usedMillis
}

func (l *lane) sight(wanted func(Unit, *record) bool) (all []sighting) {
	l.log.Append(func(*wal.Tx) {
		for u, r := range l.records {
			if wanted(u, r) {
				all = append(all, sighting{unit: u, at: r, record: *r})
			}
		}
	})
	return all
}

// tend looks after the own lane, which may have inherited units that the directory lacks.
func (h *Homes) tend(ctx context.Context, enrolled bool) {
	for ticks := time.Tick(sweepInterval); ; {
		var err error
		if !enrolled {
			err = h.enrol(ctx, h.own, inherited)
			enrolled = err == nil
		}
		if err = cmp.Or(err, h.sweep(ctx, h.own)); err != nil && ctx.Err() == nil {
			h.Warn("sweep", "cannot expire the homes of producers; will try again", "error", err)
		}
		if sleep.For(ctx, h.options.Lease) != nil {
			return
		}
		if !enrolled {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-h.crowded:
		}
	}
}

// sweep drops a lane's copies of units that have left, and forgets the units that are spent.
func (h *Homes) sweep(ctx context.Context, l *lane) error {
	now := h.options.Now()
	idle := func(r *record) time.Duration { return now.Sub(time.UnixMilli(r.usedMillis)) }
	empty := func(u Unit, r *record) bool {
		return u.Kind != Producer && r.resident && l.keeper != nil && !l.keeper.Has(u)
	}
	excess := 0
	seen := l.sight(func(u Unit, r *record) bool {
		excess = l.counts[Producer] - (h.options.UnitsMax - max(h.options.UnitsMax/roomShare, 1))
		switch {
		case !r.resident:
			return true
		case empty(u, r):
			return idle(r) >= settledAfter
		}
		return u.Kind == Producer && (idle(r) > h.options.Expiry || excess > 0 && idle(r) > evictableAfter)
	})
	slices.SortFunc(seen, func(a, b sighting) int { return cmp.Compare(a.record.usedMillis, b.record.usedMillis) })
	for i := range seen {
		s := &seen[i]
		if s.unit.Kind != Producer {
			s.spent = s.record.resident
		} else if s.spent = idle(&s.record) > h.options.Expiry || excess > 0 && idle(&s.record) > evictableAfter; s.spent {
			excess--
		}
	}
	seen = slices.DeleteFunc(seen, func(s sighting) bool { return s.record.resident && !s.spent })

	for chunk := range slices.Chunk(seen, freezesMax) {
		if err := h.drop(ctx, l, chunk); err != nil {
			return err
		}
	}
	return nil
}

// drop deletes the copies that no move can come to need, and the spent units with their homes.
func (h *Homes) drop(ctx context.Context, l *lane, seen []sighting) (err error) {
	var dropped []*sighting
	sighted := l.log.Append(func(*wal.Tx) {})
	for i := range seen {
		s := &seen[i]
		if s.home, err = h.lookUp(ctx, s.unit); err != nil {
			return err
		}
		if s.pairs, _, err = l.read(ctx, sighted, s.unit, nil, allBytes); err != nil {
			return err
		}
		switch settled := h.options.Now().Sub(time.UnixMilli(s.record.usedMillis)) >= settledAfter; {
		case s.home.in(l) || s.record.resident:
			if !s.spent && (s.unit.Kind == Producer || !settled || len(s.pairs) > 0) {
				continue
			}
		case s.home.absent() && !settled, !s.home.absent() && s.home.Generation == s.record.generation:
			continue // The swap that followed its adoption may still land.
		}
		dropped = append(dropped, s)
	}

	// This is a release: it keeps out an admission whose swap came before the look-up,
	// and fails if the lane has been sealed, and its next owner may be using the unit.
	frozen := l.log.Append(func(tx *wal.Tx) {
		dropped = slices.DeleteFunc(dropped, func(s *sighting) bool { return !s.stands(l) })
		for _, s := range dropped {
			s.record = *l.freeze(tx, s.unit, s.home.Generation)
		}
	})
	if err := frozen.Wait(ctx); err != nil {
		return err
	}
	for _, s := range dropped {
		if s.home.in(l) {
			if removed, err := h.remove(ctx, s.unit, s.home); err != nil {
				return err
			} else if !removed {
				continue
			}
		}
		l.log.Append(func(tx *wal.Tx) {
			if s.stands(l) {
				for _, p := range s.pairs {
					tx.Delete(p.Key)
				}
				tx.Delete([]byte(recordPrefix + s.unit.String()))
				delete(l.records, s.unit)
				l.counts[s.unit.Kind]--
			}
		})
	}
	return nil
}

func (h *Homes) tendPool(ctx context.Context) {
	// The first turn comes soon, or a pool whose nodes are often replaced would never have one.
	for wait := evictableAfter; sleep.For(ctx, wait) == nil; wait = poolInterval {
		if !h.options.Leads() {
			continue
		}
		if err := errors.Join(h.sweepOthers(ctx), h.sweepClaims(ctx)); err != nil && ctx.Err() == nil {
			h.Warn("sweep", "cannot expire the homes of producers and idempotency keys; will try again", "error", err)
		}
	}
}

// sweepOthers reaches the lanes that a shrunken pool no longer holds, if producers may have expired there.
func (h *Homes) sweepOthers(ctx context.Context) error {
	listed, err := h.list(ctx)
	due, lanes := h.options.Now().Add(-h.options.Expiry).UnixMicro(), map[int]bool{}
	for u, e := range listed {
		if u.Kind == Producer && e.Generation < due {
			lanes[e.Lane] = true
		}
	}
	for number := range lanes {
		bounded, cancel := context.WithTimeout(ctx, evictableAfter)
		_, failure := h.call(bounded, number, request{Verb: verbSweep})
		cancel()
		err = errors.Join(err, failure)
	}
	return err
}

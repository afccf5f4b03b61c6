package lakewriter

import (
	"cmp"
	"slices"
	"time"
)

const (
	// slotUsual is each lane's share of a round of commits, so a table gets at most ten a
	// second from any number of lanes. A shorter commit interval shortens it.
	slotUsual = 100 * time.Millisecond
	// A contested commit takes a put and a read. On a slow store a slot is longer than
	// both, or lanes would queue up without end, and the unlucky ones starve.
	slotPuts = 2.5
	// A lane has a slot until it has missed activeRounds rounds, and at least for activeSpan.
	activeRounds, activeSpan = 3, 30 * time.Second
)

// slot is a lane's place in the rounds in which a table's lanes commit. Each lane works it out
// from the table's txns and its own clock. If they disagree, more races are lost, and no more.
// The zero value is that of a lane which is alone.
type slot struct {
	round, start, length time.Duration
	// put is how long the store was last known to take for one.
	put time.Duration
}

// next returns when the range after one that ends now is due. It is never more than about a round away.
func (s slot) next(now time.Time, interval time.Duration) time.Time {
	if s.round == 0 {
		return now.Add(interval)
	}
	// Half a slot on, so that a timer which is early does not get the same slot again.
	from := now.Add(s.length / 2)
	return from.Add(s.round - (time.Duration(from.UnixNano())-s.start)%s.round)
}

func (t *table) currentSlot() slot {
	if s := t.slot.Load(); s != nil {
		return *s
	}
	return slot{}
}

// stretched returns the time between two commits of a busy lane.
func (t *table) stretched(interval time.Duration) time.Duration {
	return max(interval, t.currentSlot().round)
}

// takeSlot follows the session's snapshot.
func (s *session) takeSlot() {
	if s.cluster == nil {
		return
	}
	next, interval := s.currentSlot(), s.settings.CommitInterval
	next.put = cmp.Or(s.snapshot.PutTime(), next.put)
	usual := max(min(slotUsual, interval), time.Millisecond)
	// In whole steps, on which lanes with about the same times agree.
	next.length = max(usual, time.Duration(slotPuts*float64(next.put)).Round(usual/2))
	lanes := s.snapshot.ActiveSources(sourcePrefix, s.now().Add(-max(activeRounds*s.stretched(interval), activeSpan)))
	rank, active := slices.BinarySearch(lanes, s.source)
	count := time.Duration(len(lanes))
	if !active {
		count++
	}
	if next.round = 0; count > 1 {
		next.round = max(interval, count*next.length)
		next.start = next.round / count * time.Duration(rank)
	}
	s.slot.Store(&next)
}

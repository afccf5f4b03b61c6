package lakewriter

import (
	"slices"
	"time"
)

const (
	// slotUsual is each lane's share of a round of commits, so a table gets at most ten a
	// second from any number of lanes. A shorter commit interval shortens it.
	slotUsual = 100 * time.Millisecond
	// A contested commit takes a put and a read, so on a slow store a slot is as long as
	// slotPuts puts. The quickest of the last putsKept counts, to pass over a busy moment.
	slotPuts, putsKept = 2, 8
	// A lane has a slot until it has missed activeRounds rounds, and at least for activeSpanMin.
	activeRounds, activeSpanMin = 3, 30 * time.Second
)

// slot is a lane's place in the rounds in which a table's lanes commit. Each lane works it out
// from the table's txns and its own clock. If they disagree, more races are lost, and no more.
// The zero value is that of a lane which is alone.
type slot struct {
	round, start, length time.Duration
	puts                 [putsKept]time.Duration
	commits              int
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

// takeSlot follows the session's snapshot. put is how long its last commit's put took, if it has made one.
func (s *session) takeSlot(put time.Duration) {
	if s.cluster == nil {
		return
	}
	next, interval := s.currentSlot(), s.settings.CommitInterval
	if put > 0 {
		next.puts[next.commits%putsKept] = put
		next.commits++
	}
	next.length = max(min(slotUsual, interval), time.Millisecond)
	if next.commits >= putsKept/2 {
		// In whole steps, on which lanes with about the same times agree.
		step := next.length / 2
		next.length = max(next.length, (slotPuts * slices.Min(next.puts[:min(next.commits, putsKept)])).Round(step))
	}
	lanes := s.snapshot.ActiveSources(sourcePrefix, s.now().Add(-max(activeRounds*s.stretched(interval), activeSpanMin)))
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

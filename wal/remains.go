package wal

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// Remains is what an inspection found of one topic.
type Remains struct {
	Name string
	// Start and End bound the offsets that are not trimmed.
	Start, End int64
	// Lost lists, in order, the offsets among them that the log does not hold.
	Lost []Loss
	// Unretained counts the offsets that readers lose to damage although they are
	// safe elsewhere: the damaged ones, and all that were retained before them.
	Unretained int64

	kept, floor int64
	runs        []run // sorted and disjoint, and none has offsets on both sides of Start
	next        int64
	holds       []*heldRemains
}

// heldRemains is what was found of a hold. Its offsets number its entries.
type heldRemains struct {
	*Remains
	hold
	// release is its offset, or open if the hold still has its owner.
	release, owner int64
}

const open = math.MaxInt64

// attachHolds moves what was found of the holds that are open or released to
// their topics, and forgets that of the others.
func attachHolds(found map[string]*Remains, openHolds map[string][]byte) {
	held := map[string]*Remains{}
	for name, t := range found {
		if isHoldName(name) {
			held[name] = t
			delete(found, name)
		}
	}
	for key, value := range openHolds {
		name, owner, h, ok := parseOpen([]byte(key), value)
		if !ok {
			continue
		}
		t := cmp.Or(found[name], &Remains{Name: name})
		found[name] = t
		// Damage may have taken the write that ended it.
		if !slices.ContainsFunc(t.holds, func(released *heldRemains) bool { return released.id == h.id }) {
			t.holds = append(t.holds, &heldRemains{hold: h, release: open, owner: owner})
		}
	}
	for _, t := range found {
		for _, h := range t.holds {
			name := holdName(t.Name, h.id)
			h.Remains = cmp.Or(held[name], &Remains{Name: name})
			h.End = max(h.End, h.entries)
			t.next = max(t.next, h.id+h.End)
		}
	}
}

// LostHeld counts the damaged or missing entries in the holds that are open, or
// were released at or after an offset.
func (t *Remains) LostHeld(from int64) (entries int64) {
	for _, h := range t.holds {
		for _, loss := range h.Lost {
			if h.release >= from {
				entries += loss.To - loss.From
			}
		}
	}
	return entries
}

// Loss is the offsets from From up to, but not including, To.
type Loss struct {
	From, To int64
	// They were appended between these times. AfterMicros is 0 if no earlier entry is left.
	AfterMicros, BeforeMicros int64
}

// run is consecutive sound entries. It ends at position, and holds sizeBytes.
type run struct {
	from, to                int64
	firstMicros, lastMicros int64
	position, sizeBytes     int64
}

// ReadableBytes returns the size of the sound entries that are not trimmed.
func (t *Remains) ReadableBytes() (sizeBytes int64) {
	for _, r := range t.runs[t.find(t.Start):] {
		sizeBytes += r.sizeBytes
	}
	return sizeBytes
}

// Forgo declares that the offsets below a bound are safe elsewhere. They are no
// longer lost, and will not be given out again.
func (t *Remains) Forgo(below int64) {
	if below > t.End {
		t.Lost = append(t.Lost, Loss{From: t.End, To: below})
		t.End = below
	}
	shown := max(t.kept, t.floor)
	for len(t.Lost) > 0 && t.Lost[0].From < below {
		t.kept = min(t.Lost[0].To, below)
		if t.Lost[0].From = t.kept; t.kept == t.Lost[0].To {
			t.Lost = t.Lost[1:]
		}
	}
	t.Start = max(t.Start, t.kept)
	t.runs = t.runs[t.find(t.kept):]
	t.holds = slices.DeleteFunc(t.holds, func(h *heldRemains) bool { return h.release < t.kept })
	for _, h := range t.holds {
		if h.release < below && len(h.Lost) > 0 {
			t.floor = max(t.floor, h.release+1) // No reader must get its fillers.
		}
	}
	t.Unretained += max(t.kept, t.floor) - shown
}

// find returns the index of the first run that ends beyond an offset.
func (t *Remains) find(offset int64) int {
	return sort.Search(len(t.runs), func(i int) bool { return t.runs[i].to > offset })
}

// add reports false if any of the entry's offsets is taken.
func (t *Remains) add(e *stored) bool {
	r := run{e.Offset, e.Offset + int64(e.Count), e.TimeMicros, e.TimeMicros, e.Position, e.sizeBytes()}
	first := t.find(r.from)
	end := first
	if end < len(t.runs) {
		switch next := t.runs[end]; {
		case next.from < r.to:
			return false
		case next.from == r.to && r.to != t.Start:
			r, end = r.join(next), end+1
		}
	}
	if first > 0 && t.runs[first-1].to == r.from && r.from != t.Start {
		r, first = t.runs[first-1].join(r), first-1
	}
	t.runs = slices.Replace(t.runs, first, end, r)
	if e.released.entries > 0 {
		t.holds = append(t.holds, &heldRemains{hold: e.released, release: e.Offset})
	}
	return true
}

func (r run) join(next run) run {
	return run{r.from, next.to, r.firstMicros, next.lastMicros, next.position, r.sizeBytes + next.sizeBytes}
}

func (t *Remains) findLosses(clockMicros int64) {
	last := run{to: t.kept}
	for _, r := range append(slices.Clone(t.runs), run{from: t.End}) {
		if r.from > last.to {
			t.Lost = append(t.Lost, Loss{last.to, r.from, last.lastMicros, cmp.Or(r.firstMicros, clockMicros)})
		}
		last = r
	}
	for _, h := range t.holds {
		h.findLosses(clockMicros)
	}
}

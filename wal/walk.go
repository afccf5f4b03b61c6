package wal

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"
)

// step is what lies at a topic's next offsets. Its slices are valid until the next step.
type step struct {
	from, to int64
	// gap says that holds took the offsets and their entries are gone.
	gap bool
	// stored lies under name, which is a hold's if held is set.
	stored
	name string
	held bool
}

// dataHead returns the start of the entry's data, or nil if it is not at hand.
func (s *step) dataHead() []byte {
	head := s.Data
	if s.inBulk() {
		head = s.head
	}
	if s.held {
		return head[min(heldHeaderBytes, len(head)):]
	}
	return head
}

// walk goes through a topic's keys in the order of the offsets, in one view of
// Pebble. It reads no bulk file, and opens only one iterator unless it meets a hold.
type walk struct {
	topic string
	// The topic's own entries end at ownEnd, and holds have the offsets from there to end.
	at, ownEnd, end int64
	// heldEnd ends the run of held offsets in which the walk is, if it is in one.
	heldEnd int64

	own, pointers, held *pebble.Iterator
	started             bool
	key                 []byte
}

func (w *walk) ownBounds() *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: appendEntryKey(nil, w.topic, w.at), UpperBound: appendEntryKey(nil, w.topic, max(w.at, w.ownEnd))}
}

// fork returns a walk with the same view, from where this one is.
func (w *walk) fork() (f *walk, err error) {
	f = &walk{topic: w.topic, at: w.at, ownEnd: w.ownEnd, end: w.end}
	f.own, err = w.own.Clone(pebble.CloneOptions{IterOptions: f.ownBounds()})
	return f, err
}

func (w *walk) close() {
	for _, iter := range [...]*pebble.Iterator{w.own, w.pointers, w.held} {
		if iter != nil {
			_ = iter.Close() // It repeats an error that a step has returned.
		}
	}
}

// next requires that the walk is not at its end.
func (w *walk) next(s *step) (err error) {
	for w.at >= w.heldEnd {
		if w.at >= w.ownEnd {
			w.heldEnd = w.end
			break
		}
		if w.started && !w.own.Next() || !w.started && !w.own.First() {
			return cmp.Or(w.own.Error(), errMissing)
		}
		w.started = true
		*s = step{name: w.topic}
		if s.stored, err = storedAt(w.own); err != nil {
			return err
		}
		if s.from, s.to = s.Offset, s.Offset+int64(s.Count); s.from > w.at {
			return errMissing
		}
		if !s.own || s.released.entries > 0 {
			w.at = s.to
			return nil
		}
		w.heldEnd = s.to
	}
	if err := w.nextHeld(s); err != nil {
		return err
	}
	w.at = s.to
	return nil
}

func (w *walk) nextHeld(s *step) (err error) {
	if w.pointers == nil {
		if w.pointers, err = w.own.Clone(pebble.CloneOptions{IterOptions: pointersBetween(w.topic, w.at, w.end)}); err != nil {
			return err
		}
		if w.held, err = w.own.Clone(pebble.CloneOptions{}); err != nil {
			return err
		}
		w.pointers.First()
	}
	*s = step{from: w.at, to: w.heldEnd, gap: true}
	var p pointer
	for ; ; w.pointers.Next() {
		if !w.pointers.Valid() {
			return w.pointers.Error()
		}
		if p, err = pointerAt(w.pointers); err != nil {
			return err
		} else if p.end() > w.at {
			break
		}
	}
	if p.offset > w.at {
		s.to = min(s.to, p.offset)
		return nil
	}
	s.from, s.to, s.name, s.held = p.offset, p.end(), holdName(w.topic, p.hold), true
	// Without tight bounds, a seek would go on through all that dropped holds have left.
	w.key = append(appendEntryKey(w.key[:0], s.name, p.number), 0)
	if w.held.SetBounds(w.key[:len(w.key)-1], w.key); !w.held.First() {
		return w.held.Error()
	}
	s.gap = false
	s.stored, err = storedAt(w.held)
	return err
}

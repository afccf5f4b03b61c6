package sessions

import (
	"container/list"
	"slices"
	"time"

	"lakeward/broker"
)

// Session belongs to whoever opened it, until Close. In between, the table
// touches nothing of it but holder.
type Session struct {
	table *Table
	key   string
	// ExpirySeconds is how long it outlives its connection.
	ExpirySeconds uint32
	// durable says that the WAL has it.
	durable bool
	// unreleased has the digest of each QoS 2 message that is stored and awaits its PUBREL.
	unreleased map[uint16]uint32
	// steps are the changes to unreleased since the last Keep or Undo.
	steps []step

	holder *holder // nil while it is idle
	// These are set while it is idle.
	left  time.Time
	will  *Will
	queue *list.List
	place *list.Element
}

type step struct {
	id            uint16
	before, after mark
}

type mark struct {
	digest uint32
	set    bool
}

// Will is a message to store unless its client is back within the delay.
type Will struct {
	Delay time.Duration
	Bytes int
	Store func()
}

// Receive notes a QoS 2 message, and reports whether it is stored already. One
// with other content is new: its client has lost its own half of the session.
func (s *Session) Receive(id uint16, digest uint32) (repeat bool) {
	return !s.change(id, mark{digest, true})
}

// Release lets an id stand for a new message, and reports whether it stood for one.
func (s *Session) Release(id uint16) (known bool) { return s.change(id, mark{}) }

func (s *Session) change(id uint16, to mark) (changed bool) {
	var from mark
	if from.digest, from.set = s.unreleased[id]; from == to {
		return false
	}
	s.steps = append(s.steps, step{id, from, to})
	s.put(id, to)
	return true
}

func (s *Session) put(id uint16, m mark) {
	before := len(s.unreleased)
	switch {
	case !m.set:
		delete(s.unreleased, id)
	case s.unreleased == nil:
		s.unreleased = map[uint16]uint32{id: m.digest}
	default:
		s.unreleased[id] = m.digest
	}
	s.table.unreleased.Add(int64(len(s.unreleased) - before))
}

// Full reports that there is no room to receive a message: the session has had
// its sure share of unreleased ones, and all sessions together their limit.
func (s *Session) Full(id uint16) bool {
	o := &s.table.options
	if len(s.unreleased) < o.UnreleasedSure || s.table.unreleased.Load() < int64(o.UnreleasedMax) {
		return false
	}
	_, known := s.unreleased[id]
	return !known
}

// Changes returns what must be appended with the messages, before Keep.
func (s *Session) Changes() []broker.SessionChange {
	if !s.durable {
		return nil
	}
	changes := make([]broker.SessionChange, len(s.steps))
	for i, step := range s.steps {
		changes[i] = messageChange(s.key, step.id, step.after)
	}
	return changes
}

// Keep settles what Receive and Release have done.
func (s *Session) Keep() {
	if s.steps = nil; len(s.unreleased) == 0 {
		s.unreleased = nil // A map never shrinks.
	}
}

// Undo takes that back, since the messages were not stored.
func (s *Session) Undo() {
	for _, step := range slices.Backward(s.steps) {
		s.put(step.id, step.before)
	}
	s.Keep()
}

// wipe empties the session, and returns the changes that take it out of the WAL.
func (s *Session) wipe() []broker.SessionChange {
	for id := range s.unreleased {
		s.Release(id)
	}
	changes := s.Changes()
	if s.Keep(); s.durable {
		changes = append(changes, broker.SessionChange{Key: s.key})
	}
	s.durable = false
	return changes
}

func (s *Session) expiry() time.Duration { return time.Duration(s.ExpirySeconds) * time.Second }

func (s *Session) expired(now time.Time) bool { return now.Sub(s.left) >= s.expiry() }

// idleBytes is about the memory that the session takes.
func (s *Session) idleBytes() int64 {
	const fixedBytes, messageBytes, willFixedBytes = 320, 24, 1024
	size := fixedBytes + len(s.key) + messageBytes*len(s.unreleased)
	if s.will != nil {
		size += willFixedBytes + s.will.Bytes
	}
	return int64(size)
}

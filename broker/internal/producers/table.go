package producers

import (
	"container/list"
	"fmt"
	"strings"
	"time"

	"lakeward/wal"
)

const (
	// evictableAfter is how long a producer must be quiet before a full table
	// may forget it. Clients give up retrying a batch sooner by default.
	evictableAfter = 15 * time.Minute
	// expiriesPerCall bounds the time spent under the sequencer.
	expiriesPerCall = 16
)

// Key names a producer on one partition.
type Key struct {
	ID int64
	// Topic is its name, and after a deletion also a slash and a number.
	Topic     string
	Partition int32
}

// State is a producer's state on one partition.
type State struct {
	window
	key        Key
	usedMillis int64
	place      *list.Element
}

// Table holds all producers' state. It has no lock of its own: its methods,
// and those of its states, are called only under the WAL's sequencer.
type Table struct {
	statesMax int
	expiry    time.Duration
	states    map[Key]*State
	byUse     list.List // of *State, least recently used first
	ids       ids
	scratch   []byte
}

// Len returns the number of states.
func (t *Table) Len() int { return len(t.states) }

// Acquire returns a producer's state, for use until the append ends.
//
// It must be called for refused batches too. A new state expects the sequence
// that it was first seen with, so that a pipelined successor of a refused
// batch cannot pass as the start and leave a hole.
func (t *Table) Acquire(tx *wal.Tx, key Key, s Sequence, now time.Time) (*State, error) {
	for range expiriesPerCall {
		if !t.dropOldest(tx, now, t.expiry) {
			break
		}
	}
	state := t.states[key]
	if state != nil && state.idle(now) > t.expiry {
		t.drop(tx, state)
		state = nil
	}
	if state == nil {
		// A negative start is an overflow only if the state may have expired.
		if s.First < 0 && (key.ID > t.ids.forgotten || s.First == -1) {
			return nil, ErrBadSequence
		}
		if len(t.states) >= t.statesMax && !t.dropOldest(tx, now, evictableAfter) {
			return nil, fmt.Errorf("%w: the limit is %d producer-partitions; reuse producers, or wait until some have been idle for %v", ErrTooMany, t.statesMax, evictableAfter)
		}
		state = &State{key: key, window: window{epoch: s.Epoch}}
		// A producer that outlives its topic may go on counting in the next of that name, or start again.
		if !t.ids.remembered(key.ID) || strings.Contains(key.Topic, "/") {
			state.expected = s.First & sequenceMask
		}
		t.insert(state)
	}
	state.usedMillis = max(state.usedMillis, now.UnixMilli())
	t.byUse.MoveToBack(state.place)
	return state, nil
}

// Record notes that a batch which passed Check was added at offset.
func (t *Table) Record(tx *wal.Tx, state *State, s Sequence, offset int64) {
	state.add(s, offset)
	key := appendStateKey(t.scratch[:0], state.key)
	t.scratch = appendState(key, state)
	tx.Set(t.scratch[:len(key)], t.scratch[len(key):])
}

func (t *Table) insert(state *State) {
	state.place = t.byUse.PushBack(state)
	t.states[state.key] = state
}

func (s *State) idle(now time.Time) time.Duration { return now.Sub(time.UnixMilli(s.usedMillis)) }

func (t *Table) dropOldest(tx *wal.Tx, now time.Time, idle time.Duration) bool {
	oldest := t.byUse.Front()
	if oldest == nil || oldest.Value.(*State).idle(now) <= idle {
		return false
	}
	t.drop(tx, oldest.Value.(*State))
	return true
}

func (t *Table) drop(tx *wal.Tx, state *State) {
	t.byUse.Remove(state.place)
	delete(t.states, state.key)
	if state.size == 0 {
		return // It was never stored.
	}
	t.scratch = appendStateKey(t.scratch[:0], state.key)
	tx.Delete(t.scratch)
	if t.ids.remembered(state.key.ID) {
		t.ids.forgotten = state.key.ID
		t.saveIDs(tx)
	}
}

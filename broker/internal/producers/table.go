package producers

import (
	"container/list"
	"fmt"
	"math"
	"strconv"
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

// earlier returns the key from before the topic's last deletion, if it had one.
func (k Key) earlier() (_ Key, recreated bool) {
	name, number, recreated := strings.Cut(k.Topic, "/")
	deletions, _ := strconv.Atoi(number)
	if k.Topic = name; deletions > 1 {
		k.Topic += "/" + strconv.Itoa(deletions-1)
	}
	return k, recreated
}

// State is a producer's state on one partition.
type State struct {
	window
	key        Key
	usedMillis int64
	// place is in line, which is one of the table's two.
	place         *list.Element
	line          *list.List
	inTransaction bool
}

// Table holds all producers' state. It has no lock of its own: its methods,
// and those of its states, are called only under the WAL's sequencer.
type Table struct {
	statesMax int
	expiry    time.Duration
	states    map[Key]*State
	byUse     list.List // of *State, least recently used first
	// retired has, in place of byUse, the states whose transaction has ended. No
	// batch of theirs can come again, so they are the first to make room.
	retired       list.List
	inTransaction map[int64][]*State // by producer id
	ids           ids
	scratch       []byte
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
		if !t.dropOldest(tx, &t.byUse, now, t.expiry) && !t.dropOldest(tx, &t.retired, now, t.expiry) {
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
		if len(t.states) >= t.statesMax && !t.dropOldest(tx, &t.retired, now, math.MinInt64) && !t.dropOldest(tx, &t.byUse, now, evictableAfter) {
			return nil, fmt.Errorf("%w: the limit is %d producer-partitions; reuse producers, or wait until some have been idle for %v", ErrTooMany, t.statesMax, evictableAfter)
		}
		state = &State{key: key, window: window{epoch: s.Epoch}}
		// A producer that outlives its topic may go on counting in the next of that name, or start again.
		earlier, recreated := key.earlier()
		if recreated || !t.ids.remembered(key.ID) {
			state.expected = s.First & sequenceMask
		}
		if old := t.states[earlier]; recreated && old != nil && s.First != 0 && old.has(s) {
			state.window = old.window // The table has kept what the deleted topic stored.
		}
		t.insert(state)
	}
	state.usedMillis = max(state.usedMillis, now.UnixMilli())
	state.join(&t.byUse)
	return state, nil
}

// Record notes that a batch which passed Check was added at offset.
func (t *Table) Record(tx *wal.Tx, state *State, s Sequence, offset int64) {
	state.add(s, offset)
	key := appendStateKey(t.scratch[:0], state.key)
	t.scratch = appendState(key, state)
	tx.Set(t.scratch[:len(key)], t.scratch[len(key):])
}

// Enlist notes that a state has a batch in its producer's open transaction.
func (t *Table) Enlist(state *State) {
	if !state.inTransaction {
		state.inTransaction = true
		t.inTransaction[state.key.ID] = append(t.inTransaction[state.key.ID], state)
	}
}

// Retire notes that a producer's transaction has ended. Flink takes a new
// producer for each one, and would soon fill the table.
func (t *Table) Retire(id int64) {
	for _, state := range t.inTransaction[id] {
		if state.inTransaction = false; t.states[state.key] == state {
			state.join(&t.retired)
		}
	}
	delete(t.inTransaction, id)
}

func (t *Table) insert(state *State) {
	state.join(&t.byUse)
	t.states[state.key] = state
}

// join moves a state to the end of a line.
func (s *State) join(line *list.List) {
	if s.line == line {
		line.MoveToBack(s.place)
		return
	}
	if s.line != nil {
		s.line.Remove(s.place)
	}
	s.line, s.place = line, line.PushBack(s)
}

func (s *State) idle(now time.Time) time.Duration { return now.Sub(time.UnixMilli(s.usedMillis)) }

func (t *Table) dropOldest(tx *wal.Tx, line *list.List, now time.Time, idle time.Duration) bool {
	oldest := line.Front()
	if oldest == nil || oldest.Value.(*State).idle(now) <= idle {
		return false
	}
	t.drop(tx, oldest.Value.(*State))
	return true
}

func (t *Table) drop(tx *wal.Tx, state *State) {
	state.line.Remove(state.place)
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

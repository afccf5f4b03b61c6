package producers

import (
	"container/list"
	"fmt"
	"math"
	"strconv"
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
	name, deletions := splitIncarnation(k.Topic)
	if k.Topic = name; deletions > 1 {
		k.Topic += "/" + strconv.Itoa(deletions-1)
	}
	return k, deletions > 0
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

	// These count only once the table is shared.
	byID  map[int64]map[*State]struct{}
	whole map[int64]bool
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
		if s.First < 0 && (!t.mayHaveLost(key.ID) || s.First == -1) {
			return nil, ErrBadSequence
		}
		if err := t.makeRoom(tx, now); err != nil {
			return nil, err
		}
		state = &State{key: key, window: window{epoch: s.Epoch}}
		// A producer that outlives its topic may go on counting in the next of that name, or start again.
		earlier, recreated := key.earlier()
		if recreated || !t.remembered(key.ID) {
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

func (t *Table) makeRoom(tx *wal.Tx, now time.Time) error {
	if len(t.states) >= t.statesMax && !t.dropOldest(tx, &t.retired, now, math.MinInt64) && !t.dropOldest(tx, &t.byUse, now, evictableAfter) {
		return fmt.Errorf("%w: the limit is %d producer-partitions; reuse producers, or wait until some have been idle for %v", ErrTooMany, t.statesMax, evictableAfter)
	}
	return nil
}

// remembered reports that a partition without state has had none of a producer's batches.
func (t *Table) remembered(id int64) bool {
	if t.shared() {
		return t.whole[id]
	}
	return t.ids.remembered(id)
}

func (t *Table) mayHaveLost(id int64) bool {
	if t.shared() {
		return !t.whole[id]
	}
	return id <= t.ids.forgotten
}

// Record notes that a batch which passed Check was added at offset.
func (t *Table) Record(tx *wal.Tx, state *State, s Sequence, offset int64) {
	state.add(s, offset)
	t.save(tx, state)
}

func (t *Table) save(tx *wal.Tx, state *State) {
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
	if t.shared() {
		t.index(state)
	}
}

func (t *Table) remove(state *State) {
	state.line.Remove(state.place)
	delete(t.states, state.key)
	if id := state.key.ID; t.shared() {
		if delete(t.byID[id], state); len(t.byID[id]) == 0 {
			delete(t.byID, id)
		}
	}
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
	t.remove(state)
	if state.size == 0 {
		return // It was never stored.
	}
	t.scratch = appendStateKey(t.scratch[:0], state.key)
	tx.Delete(t.scratch)
	if t.whole[state.key.ID] {
		delete(t.whole, state.key.ID)
		tx.Delete(WholeKey(state.key.ID))
	}
	if t.ids.remembered(state.key.ID) {
		t.ids.forgotten = state.key.ID
		t.saveIDs(tx)
	}
}

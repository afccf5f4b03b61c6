package producers

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakeward/wal"
)

// Share makes the table one of several between which producers move. Its own ids then
// say nothing of what a producer has stored, and a mark among its states does.
func (t *Table) Share() {
	t.byID = map[int64]map[*State]struct{}{}
	for _, state := range t.states {
		t.index(state)
	}
}

func (t *Table) shared() bool { return t.byID != nil }

func (t *Table) index(state *State) {
	id := state.key.ID
	if t.byID[id] == nil {
		t.byID[id] = map[*State]struct{}{}
	}
	t.byID[id][state] = struct{}{}
}

// WholeKey is the mark of a producer that has lost none of its states, in any table.
func WholeKey(id int64) []byte { return order.AppendUint64([]byte(stateKeyPrefix), uint64(id)) }

// IDs lists a shared table's producers.
func (t *Table) IDs() []int64 {
	all := maps.Clone(t.whole)
	for id := range t.byID {
		all[id] = true
	}
	return slices.Collect(maps.Keys(all))
}

// Evict forgets a producer, and leaves its keys in the WAL.
func (t *Table) Evict(id int64) {
	for state := range t.byID[id] {
		t.remove(state)
	}
	delete(t.whole, id)
}

// Install takes one of a producer's keys that another table wrote, and that the WAL now has.
// incarnation returns what a topic's Key has now. After an error the caller must Evict.
func (t *Table) Install(tx *wal.Tx, key, value []byte, incarnation func(topic string) string, now time.Time) error {
	if id, ok := parseWhole(key); ok {
		t.whole[id] = true
		return nil
	}
	state, ok := parseState(key[len(stateKeyPrefix):], value)
	if !ok {
		return damaged(key)
	}
	// A window from before the deletion could take new batches for repeats.
	name, theirs := splitIncarnation(state.key.Topic)
	if _, ours := splitIncarnation(incarnation(name)); ours < theirs {
		return fmt.Errorf("this node has yet to learn that topic %q was created anew", name)
	}
	if err := t.makeRoom(tx, now); err != nil {
		return err
	}
	// Another node's clock must not decide when it expires here.
	state.usedMillis = now.UnixMilli()
	t.insert(state)
	t.save(tx, state)
	return nil
}

func splitIncarnation(topic string) (name string, deletions int) {
	name, number, _ := strings.Cut(topic, "/")
	deletions, _ = strconv.Atoi(number)
	return name, deletions
}

// Empty reports that the state has had no batch stored.
func (s *State) Empty() bool { return s.size == 0 }

package txn

import (
	"container/list"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"lakeward/wal"
)

const (
	keyPrefix = "b/txn/"
	// idExpiry is how long an idle id is remembered. A job that is restored from a
	// snapshot commits its last transaction again, and must be told that it is done.
	idExpiry = 7 * 24 * time.Hour
	// evictableAfter is how long an id must be idle before a full table may forget it.
	evictableAfter = 15 * time.Minute
	// expiriesPerCall bounds the time spent under the sequencer.
	expiriesPerCall = 256
)

// Status is where an id's latest transaction stands.
type Status string

// The statuses. An id is Empty until its producer has begun a transaction.
const (
	Empty     Status = "empty"
	Open      Status = "open"
	Committed Status = "committed"
	Aborted   Status = "aborted"
)

// Producer is one incarnation of a transactional id.
type Producer struct {
	ID    int64 `json:"id"`
	Epoch int16 `json:"epoch"`
}

// State is what is stored of a transactional id.
type State struct {
	ID       string   `json:"-"`
	Owner    string   `json:"owner,omitempty"`
	Producer Producer `json:"producer"`
	// Previous is set if the same client may still think that it is this producer:
	// it asked for a new epoch itself, or its transaction timed out.
	Previous      *Producer `json:"previous,omitempty"`
	TimeoutMillis int64     `json:"timeout_ms"`
	Status        Status    `json:"status"`
	// ChangedMillis is when the status was last set.
	ChangedMillis int64 `json:"changed_ms"`
	// Partitions are those of the open transaction, sorted, by topic.
	Partitions map[string][]int32 `json:"partitions,omitempty"`
	// Groups are the consumer groups for which it may bring offsets.
	Groups []string `json:"groups,omitempty"`
}

type state struct {
	State
	// An open transaction has a deadline, and any other id a place in idle.
	deadline time.Time
	place    *list.Element
	// These number the open transaction, and the stream that began it, in this process.
	serial, begunOn uint64
}

// Table holds all transactional ids. It has no lock of its own: its methods are
// called only under the WAL's sequencer.
type Table struct {
	// limit bounds the ids, and also the partitions and groups of all open transactions.
	limit      int
	ended      func(producerID int64, committed bool)
	byID       map[string]*state
	byProducer map[int64]*state
	open       map[*state]struct{}
	idle       list.List // of *state, least recently changed first
	partitions int
	begun      uint64
	// earliest is at or before the deadline of every open transaction.
	earliest time.Time
}

// Load reads the table from the WAL's state. Open transactions get their whole
// time-out again, since their producers could not end them while the server was down.
// The table calls ended whenever a transaction ends.
func Load(log *wal.Log, limit int, now func() time.Time, ended func(producerID int64, committed bool)) (*Table, error) {
	t := &Table{limit: limit, ended: ended, byID: map[string]*state{}, byProducer: map[int64]*state{}, open: map[*state]struct{}{}}
	var states []*state
	err := log.State([]byte(keyPrefix), func(key, value []byte) error {
		s := &state{State: State{ID: string(key[len(keyPrefix):])}}
		if err := json.Unmarshal(value, &s.State); err != nil {
			return fmt.Errorf("transactional id %q in the WAL is damaged: %w; restore the data directory from a backup", s.ID, err)
		}
		states = append(states, s)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(states, func(a, b *state) int { return int(a.ChangedMillis - b.ChangedMillis) })
	for _, s := range states {
		t.byID[s.ID], t.byProducer[s.Producer.ID] = s, s
		t.file(s, now())
		t.partitions += len(s.Groups)
		for _, partitions := range s.Partitions {
			t.partitions += len(partitions)
		}
	}
	// Only a salvaged WAL can have holds that nobody would end.
	log.Append(func(tx *wal.Tx) {
		tx.Holds(func(topic string, owner int64) {
			if s := t.byProducer[owner]; s == nil || s.Partitions[topic] == nil {
				tx.Drop(topic, owner)
			}
		})
	})
	return t, nil
}

// file puts a state among the open or the idle ones.
func (t *Table) file(s *state, now time.Time) {
	if s.place != nil {
		t.idle.Remove(s.place)
	}
	if s.Status != Open {
		delete(t.open, s)
		s.place = t.idle.PushBack(s)
		return
	}
	t.open[s], s.place = struct{}{}, nil
	if s.deadline = now.Add(time.Duration(s.TimeoutMillis) * time.Millisecond); s.deadline.Before(t.earliest) {
		t.earliest = s.deadline
	}
}

func (t *Table) setStatus(s *state, status Status, now time.Time) {
	s.Status, s.ChangedMillis = status, now.UnixMilli()
	t.file(s, now)
}

func (s *state) save(tx *wal.Tx) {
	value, _ := json.Marshal(&s.State) // strings and integers always marshal
	tx.Set([]byte(keyPrefix+s.ID), value)
}

func (t *Table) forgetOldest(tx *wal.Tx, now time.Time, idle time.Duration) bool {
	oldest := t.idle.Front()
	if oldest == nil || now.Sub(time.UnixMilli(oldest.Value.(*state).ChangedMillis)) <= idle {
		return false
	}
	s := t.idle.Remove(oldest).(*state)
	delete(t.byID, s.ID)
	delete(t.byProducer, s.Producer.ID)
	tx.Delete([]byte(keyPrefix + s.ID))
	return true
}

// Len returns the number of ids, and of those whose transaction is open.
func (t *Table) Len() (ids, open int) { return len(t.byID), len(t.open) }

// IsOpen reports whether a producer has an open transaction.
func (t *Table) IsOpen(producerID int64) bool {
	s := t.byProducer[producerID]
	return s != nil && s.Status == Open
}

// List returns a copy of the states that the caller may use, in no order.
func (t *Table) List(c Caller) (states []State) {
	for _, s := range t.byID {
		if c.owns(s) {
			states = append(states, s.copy())
		}
	}
	return states
}

// copy is shallow for the lists of partitions, which are replaced and never changed.
func (s *state) copy() State {
	copied := s.State
	copied.Partitions = maps.Clone(s.Partitions)
	return copied
}

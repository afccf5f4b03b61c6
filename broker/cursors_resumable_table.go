package broker

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakeward/wal"
)

const (
	resumableKeyPrefix = "b/stream/"

	// A resumable takes one place, and another for each placeBytes of its note.
	placesMax        = 100_000
	placesOfOwnerMax = 10_000
	placeBytes       = 4 << 10

	// At a limit, one that nobody has held for this long makes way for a new one of its
	// own owner, or of anybody. Forgetting it can refuse a client, but never repeats a record.
	abandonedToOwner = time.Hour
	abandonedToAll   = 7 * 24 * time.Hour
)

// resumableOrigin is the part of a resumable that never changes.
type resumableOrigin struct {
	Topic string `json:"topic"`
	Owner string `json:"owner"`
	Note  []byte `json:"note"`
}

func (o resumableOrigin) state(id string) *resumable {
	return &resumable{id: id, topic: o.Topic, owner: o.Owner, places: 1 + len(o.Note)/placeBytes}
}

// resumable has either a holder, or an element in its owner's resting list.
type resumable struct {
	id, topic, owner string
	places           int
	position         int64
	used             time.Time
	holder           *Resumable
	element          *list.Element
}

func (r *resumable) originKey() []byte   { return []byte(resumableKeyPrefix + r.id + "/origin") }
func (r *resumable) positionKey() []byte { return []byte(resumableKeyPrefix + r.id + "/position") }

func (r *resumable) save(tx *wal.Tx, now time.Time) {
	r.used = now
	order := binary.BigEndian
	tx.Set(r.positionKey(), order.AppendUint64(order.AppendUint64(nil, uint64(r.position)), uint64(now.UnixMilli())))
}

// resumableTable is used only under the WAL's sequencer, once it is loaded.
type resumableTable struct {
	byID   map[string]*resumable
	owners map[string]*holdings
	places int
}

// holdings is one owner's part of the table.
type holdings struct {
	places  int
	resting list.List // of *resumable, the longest unused first
}

func (t *resumableTable) load(log *wal.Log) error {
	t.byID, t.owners = map[string]*resumable{}, map[string]*holdings{}
	err := log.State([]byte(resumableKeyPrefix), t.loadKey)
	for _, state := range slices.SortedFunc(maps.Values(t.byID), func(a, b *resumable) int { return a.used.Compare(b.used) }) {
		t.rest(state)
	}
	return err
}

func (t *resumableTable) loadKey(key, value []byte) error {
	id, part, _ := strings.Cut(string(key[len(resumableKeyPrefix):]), "/")
	var origin resumableOrigin
	switch state := t.byID[id]; {
	case part == "origin" && json.Unmarshal(value, &origin) == nil:
		t.remember(origin.state(id))
	case part == "position" && state != nil && len(value) == 16:
		state.position, state.used = int64(binary.BigEndian.Uint64(value)), time.UnixMilli(int64(binary.BigEndian.Uint64(value[8:])))
	default:
		return fmt.Errorf("the WAL's persistent stream %q is malformed; run 'lakeward check'", key)
	}
	return nil
}

func (t *resumableTable) remember(state *resumable) {
	h := cmp.Or(t.owners[state.owner], new(holdings))
	t.byID[state.id], t.owners[state.owner] = state, h
	h.places += state.places
	t.places += state.places
}

func (t *resumableTable) rest(state *resumable) {
	state.element = t.owners[state.owner].resting.PushBack(state)
}

// vacate ends a resumable's rest or its hold.
func (t *resumableTable) vacate(state *resumable, why error) {
	if state.element != nil {
		t.owners[state.owner].resting.Remove(state.element)
	}
	if state.holder != nil {
		state.holder.err = why
		close(state.holder.lost)
	}
	state.element, state.holder = nil, nil
}

func (t *resumableTable) remove(tx *wal.Tx, state *resumable) {
	t.forget(state, unknownResumable(state.id))
	tx.Delete(state.originKey())
	tx.Delete(state.positionKey())
}

// forget leaves a resumable's keys in the WAL.
func (t *resumableTable) forget(state *resumable, why error) {
	t.vacate(state, why)
	delete(t.byID, state.id)
	t.places -= state.places
	h := t.owners[state.owner]
	if h.places -= state.places; h.places == 0 {
		delete(t.owners, state.owner)
	}
}

func (t *resumableTable) makeRoom(tx *wal.Tx, fresh *resumable, now time.Time) error {
	for {
		own := t.owners[fresh.owner]
		ownerFull := own != nil && own.places+fresh.places > placesOfOwnerMax
		if !ownerFull && t.places+fresh.places <= placesMax {
			return nil
		}
		victim := own.unusedSince(now.Add(-abandonedToOwner))
		for _, h := range t.owners {
			if victim != nil || ownerFull {
				break
			}
			victim = h.unusedSince(now.Add(-abandonedToAll))
		}
		if victim == nil {
			return fmt.Errorf("%w: the limits are %d persistent streams for a user and %d for the server, and none is abandoned yet; resume or retire those that exist",
				ErrTooManyCursors, placesOfOwnerMax, placesMax)
		}
		t.remove(tx, victim)
	}
}

func (h *holdings) unusedSince(since time.Time) *resumable {
	if h == nil || h.resting.Len() == 0 {
		return nil
	}
	if oldest := h.resting.Front().Value.(*resumable); !oldest.used.After(since) {
		return oldest
	}
	return nil
}

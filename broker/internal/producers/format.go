package producers

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"lakeward/wal"
)

// docs/storage-format.md has the diagrams.
const (
	idsKey         = "b/ids"
	stateKeyPrefix = "b/producer/"

	stateKeyBytes    = 8 + 4
	stateHeaderBytes = 2 + 4 + 8
	keptBytes        = 4 + 4 + 8
)

var order = binary.BigEndian

// Load reads the table from the WAL's state. It keeps at most statesMax
// states, and forgets those that have been idle for longer than expiry.
func Load(log *wal.Log, statesMax int, expiry time.Duration) (*Table, error) {
	t := &Table{statesMax: statesMax, expiry: expiry, states: map[Key]*State{}, inTransaction: map[int64][]*State{}, whole: map[int64]bool{}}
	if err := log.State([]byte(idsKey), t.loadIDs); err != nil {
		return nil, err
	}
	var states []*State
	err := log.State([]byte(stateKeyPrefix), func(key, value []byte) error {
		if id, ok := parseWhole(key); ok {
			t.whole[id] = true
			return nil
		}
		state, ok := parseState(key[len(stateKeyPrefix):], value)
		if !ok {
			return damaged(key)
		}
		states = append(states, state)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(states, func(a, b *State) int { return cmp.Compare(a.usedMillis, b.usedMillis) })
	for _, state := range states {
		t.insert(state)
	}
	return t, nil
}

func damaged(key []byte) error {
	return fmt.Errorf("producer state %q in the WAL is damaged; restore the data directory from a backup", key)
}

func appendStateKey(dst []byte, key Key) []byte {
	dst = order.AppendUint64(append(dst, stateKeyPrefix...), uint64(key.ID))
	return append(order.AppendUint32(dst, uint32(key.Partition)), key.Topic...)
}

func parseWhole(key []byte) (id int64, ok bool) {
	if len(key) != len(stateKeyPrefix)+8 {
		return 0, false
	}
	return int64(order.Uint64(key[len(stateKeyPrefix):])), true
}

func appendState(dst []byte, s *State) []byte {
	dst = order.AppendUint16(dst, uint16(s.epoch))
	dst = order.AppendUint32(dst, uint32(s.storedRecords))
	dst = order.AppendUint64(dst, uint64(s.usedMillis))
	for _, b := range s.batches[:s.size] {
		dst = order.AppendUint32(dst, uint32(b.first))
		dst = order.AppendUint32(dst, uint32(b.count))
		dst = order.AppendUint64(dst, uint64(b.offset))
	}
	return dst
}

func parseState(key, value []byte) (*State, bool) {
	size := (len(value) - stateHeaderBytes) / keptBytes
	if len(key) < stateKeyBytes || size < 1 || size > windowBatches || len(value) != stateHeaderBytes+size*keptBytes {
		return nil, false
	}
	s := &State{
		key:        Key{ID: int64(order.Uint64(key)), Partition: int32(order.Uint32(key[8:])), Topic: string(key[stateKeyBytes:])},
		window:     window{epoch: int16(order.Uint16(value)), storedRecords: int32(order.Uint32(value[2:])), size: int32(size)},
		usedMillis: int64(order.Uint64(value[6:])),
	}
	for i := range size {
		b := value[stateHeaderBytes+i*keptBytes:]
		s.batches[i] = kept{first: int32(order.Uint32(b)), count: int32(order.Uint32(b[4:])), offset: int64(order.Uint64(b[8:]))}
	}
	return s, true
}

func (t *Table) saveIDs(tx *wal.Tx) {
	t.scratch = order.AppendUint64(t.scratch[:0], uint64(t.ids.forgotten))
	for _, r := range t.ids.runs {
		t.scratch = order.AppendUint64(order.AppendUint64(t.scratch, uint64(r.first)), uint64(r.last))
	}
	tx.Set([]byte(idsKey), t.scratch)
}

func (t *Table) loadIDs(key, value []byte) error {
	if len(value)%16 != 8 {
		return damaged(key)
	}
	t.ids.forgotten = int64(order.Uint64(value))
	for r := range slices.Chunk(value[8:], 16) {
		t.ids.runs = append(t.ids.runs, run{first: int64(order.Uint64(r)), last: int64(order.Uint64(r[8:]))})
	}
	return nil
}

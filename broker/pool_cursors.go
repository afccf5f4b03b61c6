package broker

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"strings"
	"time"

	"lakeward/internal/cluster/homes"
	"lakeward/wal"
)

// endMark starts no source, since it is not UTF-8.
const endMark = "\xff"

func endKey(topic string, lane int) []byte {
	return binary.BigEndian.AppendUint32(cursorKey(topic, endMark), uint32(lane))
}

func parseEnd(key, value []byte) (topic string, lane int, end int64, ok bool) {
	topic, source, _ := strings.Cut(strings.TrimPrefix(string(key), cursorKeyPrefix), "/")
	number, marked := strings.CutPrefix(source, endMark)
	if !marked || len(number) != 4 || len(value) != 8 {
		return "", 0, 0, false
	}
	return topic, int(binary.BigEndian.Uint32([]byte(number))), int64(binary.BigEndian.Uint64(value)), true
}

func (t *cursorTable) rememberEnd(topic string, lane int, end int64) {
	if t.ends == nil {
		t.ends = map[string]map[int]int64{}
	}
	if t.ends[topic] == nil {
		t.ends[topic] = map[int]int64{}
	}
	t.ends[topic][lane] = end
}

func (t *cursorTable) setEnd(tx *wal.Tx, topic string, lane int, end int64) {
	t.rememberEnd(topic, lane, end)
	tx.Set(endKey(topic, lane), binary.BigEndian.AppendUint64(nil, uint64(end)))
}

func (t *cursorTable) removeEnd(tx *wal.Tx, topic string, lane int) {
	if delete(t.ends[topic], lane); len(t.ends[topic]) == 0 {
		delete(t.ends, topic)
	}
	tx.Delete(endKey(topic, lane))
}

func (t *cursorTable) install(pairs []homes.Pair) error {
	for _, p := range pairs {
		if err := t.loadKey(p.Key, p.Value); err != nil {
			return err
		}
	}
	if len(pairs) > 0 && t.count > cursorsMax {
		return fmt.Errorf("%w: the limit is %d for a node; forget those of finished sources", ErrTooManyCursors, cursorsMax)
	}
	return nil
}

func (t *cursorTable) evict(topic string) {
	t.count -= len(t.topics[topic])
	delete(t.topics, topic)
	delete(t.ends, topic)
}

// CommittedOffset is what the EndOffset of the cursors that Cursors has returned is held
// against. On one node that is the given offset, below which the topic is committed. In a
// pool it is 0 until every lane has committed what it stored for them.
func (s *Stream) CommittedOffset(ctx context.Context, topic string, cursors []CursorState, here int64) (committed int64, err error) {
	h := s.broker.homes
	if h == nil {
		return here, nil
	}
	unit, want := cursorsUnit(topic), homes.Want{Existing: true}
	var ends map[int]int64
	if err := s.withUnit(ctx, unit, want, func(_ *wal.Tx, t *cursorTable) error {
		ends = maps.Clone(t.ends[topic])
		return nil
	}); err != nil {
		return 0, err
	}
	for lane, end := range ends {
		if trimmed, err := h.Trimmed(ctx, lane, topic); err != nil || trimmed < end {
			return 0, nil //nolint:nilerr // A lane that cannot be asked is not known to have committed.
		}
		// Nobody need ask that lane again, which may mean taking it over.
		s.broker.log.Append(func(tx *wal.Tx) {
			if t := &s.broker.cursors; t.ends[topic][lane] == end {
				t.removeEnd(tx, topic, lane)
			}
		})
	}
	for _, c := range cursors {
		committed = max(committed, c.EndOffset)
	}
	return committed, nil
}

func (t *resumableTable) install(tx *wal.Tx, pairs []homes.Pair, now time.Time) error {
	arrived := resumableTable{byID: map[string]*resumable{}, owners: map[string]*holdings{}}
	for _, p := range pairs {
		if err := arrived.loadKey(p.Key, p.Value); err != nil {
			return err
		}
	}
	for _, state := range arrived.byID {
		if err := t.makeRoom(tx, state, now); err != nil {
			return err
		}
		t.remember(state)
		state.save(tx, now)
		t.rest(state)
	}
	return nil
}

// readStream visits a persistent stream's keys without moving it, which would end its connection.
func (b *Broker) readStream(ctx context.Context, id string, visit func(key, value []byte) error) error {
	if !b.Pooled() {
		return b.log.State((&resumable{id: id}).originKey(), visit)
	}
	ctx, cancel := context.WithTimeout(ctx, moveWaitMax)
	defer cancel()
	pairs, err := b.homes.Read(ctx, streamUnit(id))
	if err != nil {
		return notMoved(streamUnit(id), err)
	}
	if len(pairs) == 0 {
		return nil
	}
	return visit(pairs[0].Key, pairs[0].Value) // The origin sorts first.
}

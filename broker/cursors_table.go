package broker

import (
	"encoding/binary"
	"fmt"
	"strings"

	"lakeward/wal"
)

const (
	cursorKeyPrefix  = "b/cursor/"
	cursorFixedBytes = 4*8 + 1
)

// CursorState is how far a source has come in one topic.
type CursorState struct {
	Source string
	// Origin is the client's word for how it chose Start. Neither ever changes.
	Origin string
	Start  int64
	// Position is the last move's To, and Mark its Mark.
	Position int64
	Mark     string
	// Records counts what was stored between Start and Position. All of it lies
	// below EndOffset in the topic. A pool has no such offset; see CommittedOffset.
	Records, EndOffset int64
}

// cursorTable holds all cursors, by topic and source. Once loaded it is used
// only under the WAL's sequencer, so it runs ahead of what is durable.
type cursorTable struct {
	topics map[string]map[string]CursorState
	count  int
	// ends has, in a pool, where the records of a topic's cursors end in each lane that may not have committed them.
	ends       map[string]map[int]int64
	resumables resumableTable
}

func (t *cursorTable) load(log *wal.Log) error {
	if err := t.resumables.load(log); err != nil {
		return err
	}
	return log.State([]byte(cursorKeyPrefix), t.loadKey)
}

func (t *cursorTable) loadKey(key, value []byte) error {
	if topic, lane, end, ok := parseEnd(key, value); ok {
		t.rememberEnd(topic, lane, end)
		return nil
	}
	topic, state, ok := parseCursor(key, value)
	if !ok {
		return fmt.Errorf("the WAL's cursor %q is malformed; run 'lakeward check'", key)
	}
	t.remember(topic, state)
	return nil
}

func (t *cursorTable) remember(topic string, state CursorState) {
	if t.topics == nil {
		t.topics = map[string]map[string]CursorState{}
	}
	if t.topics[topic] == nil {
		t.topics[topic] = map[string]CursorState{}
	}
	if _, known := t.topics[topic][state.Source]; !known {
		t.count++
	}
	t.topics[topic][state.Source] = state
}

func (t *cursorTable) set(tx *wal.Tx, topic string, state CursorState) {
	t.remember(topic, state)
	tx.Set(cursorKey(topic, state.Source), cursorValue(state))
}

func (t *cursorTable) remove(tx *wal.Tx, topic, source string) {
	delete(t.topics[topic], source)
	if len(t.topics[topic]) == 0 {
		delete(t.topics, topic)
		for lane := range t.ends[topic] {
			t.removeEnd(tx, topic, lane)
		}
	}
	t.count--
	tx.Delete(cursorKey(topic, source))
}

// cursorKey is unambiguous because no topic's name has a slash.
func cursorKey(topic, source string) []byte { return []byte(cursorKeyPrefix + topic + "/" + source) }

func cursorValue(state CursorState) (value []byte) {
	for _, n := range [...]int64{state.Start, state.Position, state.Records, state.EndOffset} {
		value = binary.BigEndian.AppendUint64(value, uint64(n))
	}
	return append(append(value, byte(len(state.Origin))), state.Origin+state.Mark...)
}

func parseCursor(key, value []byte) (topic string, state CursorState, ok bool) {
	topic, source, ok := strings.Cut(strings.TrimPrefix(string(key), cursorKeyPrefix), "/")
	if !ok || len(value) < cursorFixedBytes {
		return "", state, false
	}
	originBytes, texts := int(value[cursorFixedBytes-1]), string(value[cursorFixedBytes:])
	if originBytes > len(texts) {
		return "", state, false
	}
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(value[8*i:])) }
	return topic, CursorState{
		Source: source, Origin: texts[:originBytes], Mark: texts[originBytes:],
		Start: field(0), Position: field(1), Records: field(2), EndOffset: field(3),
	}, true
}

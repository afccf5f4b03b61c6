package decode

import (
	"fmt"
	"unicode/utf8"

	"github.com/google/uuid"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/values"
)

// Batch is what the records of one entry have in common.
type Batch struct {
	entry.Header
	Lane           int32
	IngestedMicros int64
}

// meta fills a _meta column. What a batch's rows share is added once, as a run.
type meta struct {
	buffer  *columns.Buffer
	leaves  *[metaLeaves]*columns.Leaf
	headers *columns.Node
	// pending counts the rows that still lack their batch's part.
	pending int
	// streamText is the last batch's stream as it is stored.
	stream     uuid.UUID
	streamText string
}

func (m *meta) use(buffer *columns.Buffer, index int) {
	column := buffer.Root.Children[index]
	m.buffer = buffer
	m.leaves, m.headers = (*[metaLeaves]*columns.Leaf)(column.Leaves), column.Children[metaHeaderKey]
}

func addNullable(leaf *columns.Leaf, value []byte, rep uint8) {
	if value == nil {
		leaf.Slot(leaf.MaxDef-1, rep)
	} else {
		leaf.AddBytes(value, rep)
	}
}

// add adds a record's own part, but for the levels and values that most records share, which
// pad adds. It returns false if the record has a timestamp that the column cannot hold.
func (m *meta) add(r *entry.Record, offset int64, isTombstone bool) bool {
	row, offsets, timestamps := m.buffer.Rows, m.leaves[metaOffset], m.leaves[metaTimestamp]
	m.pending++
	offsets.Ints = append(offsets.Ints, offset)
	if r.Key != nil {
		key := m.leaves[metaKey]
		if len(key.Def) < row {
			key.Pad(key.MaxDef-1, row)
		}
		key.AddBytes(r.Key, 0)
	}
	if isTombstone {
		m.padTombstones(row)
		m.leaves[metaTombstone].AddInt(1, 0)
	}
	if r.HeaderCount > 0 {
		m.padHeaders(row)
		m.addHeaders(r)
	}
	micros, ok := values.Millis(r.TimestampMillis)
	if ok && r.TimestampMillis != -1 {
		timestamps.Ints = append(timestamps.Ints, micros)
	} else {
		timestamps.Pad(timestamps.MaxDef, row)
		timestamps.Slot(timestamps.MaxDef-1, 0)
	}
	return ok
}

func (m *meta) padTombstones(rows int) {
	leaf := m.leaves[metaTombstone]
	leaf.Pad(leaf.MaxDef, rows)
	leaf.Ints = append(leaf.Ints, make([]int64, rows-len(leaf.Ints))...)
}

func (m *meta) padHeaders(rows int) {
	for _, leaf := range m.headers.Leaves {
		leaf.Pad(m.headers.Def, rows)
	}
}

// pad brings the leaves that add fills up to the buffer's rows.
func (m *meta) pad() {
	if m.leaves == nil {
		return
	}
	rows := m.buffer.Rows
	offsets, timestamps, key := m.leaves[metaOffset], m.leaves[metaTimestamp], m.leaves[metaKey]
	offsets.Pad(offsets.MaxDef, rows)
	timestamps.Pad(timestamps.MaxDef, rows)
	key.Pad(key.MaxDef-1, rows)
	m.padTombstones(rows)
	m.padHeaders(rows)
}

func (m *meta) addHeaders(r *entry.Record) {
	keys, rep := m.leaves[metaHeaderKey], uint8(0)
	for key, value := range r.Headers() {
		// Readers refuse a string column that is not UTF-8.
		for !utf8.Valid(key) {
			i := jsonscan.InvalidUTF8(key)
			keys.Data, key = fmt.Appendf(append(keys.Data, key[:i]...), `\x%02x`, key[i]), key[i+1:]
		}
		keys.AddBytes(key, rep)
		addNullable(m.leaves[metaHeaderValue], value, rep)
		rep = m.headers.Rep
	}
}

func (m *meta) endBatch(b *Batch) {
	if m.pending == 0 {
		return
	}
	if m.streamText == "" || m.stream != b.Stream {
		m.stream, m.streamText = b.Stream, b.Stream.String()
	}
	m.repeatText(metaStream, m.streamText)
	m.repeatText(metaClient, b.Client)
	m.repeatText(metaPrincipal, b.Principal)
	m.repeatInt(metaLane, int64(b.Lane))
	m.repeatInt(metaIngestedAt, b.IngestedMicros)
	m.repeatInt(metaPartition, int64(b.Partition))
	m.pending = 0
}

func (m *meta) repeatText(index int, text string) {
	leaf := m.leaves[index]
	if text == "" {
		leaf.Fill(leaf.MaxDef-1, m.pending)
		return
	}
	leaf.Data = append(leaf.Data, text...)
	leaf.EndBytes(0)
	leaf.Repeat(m.pending)
}

func (m *meta) repeatInt(index int, v int64) {
	m.leaves[index].AddInt(v, 0)
	m.leaves[index].Repeat(m.pending)
}

package decode

import (
	"bytes"
	"fmt"
	"time"
	"unicode/utf8"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/typed"
	"lakeward/lakewriter/internal/values"
)

// RowWeightBytes is about what a row takes in columns beyond its record's bytes.
const RowWeightBytes = 32

// The limits on one record, which bound the memory that it can take.
const (
	maxRecordSlots        = 8 << 20
	maxRescuedGrowthBytes = 32 << 20
	// Keys past this number are rescued without a say in inference.
	maxUnknownsObserved = 1 << 16
)

// Options are a topic's settings for decoding.
type Options struct {
	Format config.Format
	// Timezone is the zone of timestamps that name none; nil is UTC.
	Timezone *time.Location
	// Evolve says that the table may gain columns.
	Evolve bool
	// Schemas finds a writer's schema without waiting. A schema may be kept, an error not.
	Schemas func(schemas.Ref) (typed.Schema, error)
	// Unframed, if set, is the type of the records that name no schema.
	Unframed typed.Message
}

// Decoder fills the buffers of one schema. One goroutine may use it at a time.
// The buffers hold whole rows only after EndBatch.
type Decoder struct {
	Rows, Rejected *columns.Buffer
	// RescuedRows counts the rows whose _rescued is not null.
	RescuedRows int

	options     Options
	root        *node
	rescuedLeaf *columns.Leaf
	// rowMeta has no leaves if the table has no _meta.
	rowMeta, rejectedMeta meta
	weightBytes           int

	// seen gathers the values without a column while observing.
	seen      *infer.Observations
	observing bool
	visits    uint64

	// The rest describes the current record.
	scan jsonscan.Scanner
	// path has, for each open container, the position of the current key or the
	// complement of the current index.
	path     [jsonscan.MaxDepth]int
	slots    int
	rescued  []byte
	unknowns []member
	reason   string

	text, folded []byte
}

// New compiles a schema that has passed Check.
func New(schema *delta.Type, options Options) *Decoder {
	if options.Timezone == nil {
		options.Timezone = time.UTC
	}
	d := &Decoder{Rows: columns.New(schema), Rejected: columns.New(RejectedSchema), options: options}
	d.root = newNode(d.Rows.Root, "")
	if i := fieldIndex(schema, naming.Rescued); i >= 0 {
		d.rescuedLeaf = d.Rows.Root.Children[i].Leaves[0]
	}
	if i := fieldIndex(schema, naming.Meta); i >= 0 {
		d.rowMeta.use(d.Rows.Root.Children[i])
	}
	d.rejectedMeta.use(d.Rejected.Root.Children[0])
	return d
}

// Observe returns where the values without a column are noted from now on. They
// are rescued all the same. Nothing is noted if the table cannot gain columns,
// or wanted is false.
func (d *Decoder) Observe(wanted bool) *infer.Observations {
	d.seen = &infer.Observations{}
	d.observing = wanted && d.options.Evolve && infer.Leaves(d.Rows.Root.Type) < infer.MaxLeaves
	return d.seen
}

// Reset empties the buffers.
func (d *Decoder) Reset() {
	d.Rows.Reset()
	d.Rejected.Reset()
	d.RescuedRows, d.weightBytes = 0, 0
	d.rowMeta.pending, d.rejectedMeta.pending = 0, 0
	d.scan.Data = nil
}

// WeightBytes estimates the size of what the buffers hold.
func (d *Decoder) WeightBytes() int { return d.weightBytes }

// HeldBytes is the memory that the decoder keeps across a Reset.
func (d *Decoder) HeldBytes() int {
	const nodeBytes = 512
	return d.Rows.HeldBytes() + d.Rejected.HeldBytes() + cap(d.rescued) + cap(d.text) + cap(d.folded) +
		nodeBytes*len(d.Rows.Root.Leaves)
}

// Add makes a record a row or a rejected row.
func (d *Decoder) Add(r *entry.Record, offset int64) {
	d.slots, d.rescued, d.unknowns, d.reason = 0, d.rescued[:0], d.unknowns[:0], ""
	d.weightBytes += RowWeightBytes + len(r.Key) + len(r.Value)
	if !d.canKeepTimestamp(r) || !d.addValue(r.Value) {
		d.Rows.DropPartialRow()
		d.addRejected(r, offset)
		return
	}
	if d.rowMeta.leaves != nil && !d.rowMeta.add(r, offset) {
		d.rescued = fmt.Appendf(d.openRescued(), `/_meta/timestamp":%d`, r.TimestampMillis)
	}
	switch {
	case d.rescuedLeaf == nil:
	case len(d.rescued) == 0:
		d.rescuedLeaf.Slot(0, 0)
	default:
		d.rescued = append(d.rescued, '}')
		d.rescuedLeaf.AddBytes(d.rescued, 0)
		d.RescuedRows++
	}
	d.weightBytes += d.slots + len(d.rescued)
	d.Rows.Rows++
}

func (d *Decoder) canKeepTimestamp(r *entry.Record) bool {
	if _, fits := values.Millis(r.TimestampMillis); fits || d.rescuedLeaf != nil || d.rowMeta.leaves == nil {
		return true
	}
	d.reject("the table has no _rescued column")
	return false
}

// EndBatch completes the rows added since its last call.
func (d *Decoder) EndBatch(b *Batch) {
	d.rowMeta.endBatch(b)
	d.rejectedMeta.endBatch(b)
}

func (d *Decoder) reject(format string, args ...any) {
	d.reason = fmt.Sprintf(format, args...)
}

func (d *Decoder) addRejected(r *entry.Record, offset int64) {
	if d.reason == "" {
		d.reason = d.scan.Fault()
	}
	for key, span := range r.Headers() {
		if string(key) == entry.LostHeader && len(r.Value) == 0 {
			d.reject("the record was lost with a damaged WAL; it was %.100s", span)
		}
	}
	if !d.rejectedMeta.add(r, offset) {
		d.reason += fmt.Sprintf("; the record's timestamp %d is out of range", r.TimestampMillis)
	}
	leaves := d.Rejected.Root.Leaves[metaLeaves:]
	addNullable(leaves[0], r.Value, 0)
	leaves[1].AddBytes(bytes.ToValidUTF8([]byte(d.reason), []byte("?")), 0)
	d.weightBytes += len(d.reason)
	d.Rejected.Rows++
}

const byteOrderMark = "\ufeff"

// addValue fills the user's columns, or returns false with a reason.
func (d *Decoder) addValue(value []byte) (ok bool) {
	defer func() {
		if r := recover(); r != nil {
			d.reject("the decoder failed on this record, which is a fault in Lakeward: %v", r)
			ok = false
		}
	}()
	format := d.options.Format
	start := len(value) - len(bytes.TrimPrefix(value, []byte(byteOrderMark)))
	first := jsonscan.Space(value, start)
	switch {
	case value == nil:
		return d.addTombstone()
	case len(value) == 0, first == len(value) && format != config.FormatBytes:
		d.reject("the value is empty at byte %d", len(value))
	case format == config.FormatBytes:
		return d.addOnly(naming.Bytes, delta.Binary, value)
	case format != config.FormatText && value[first] == '{':
		return d.addJSON(value, first)
	case bytes.HasPrefix(value, []byte{0xff, 0xfe}), bytes.HasPrefix(value, []byte{0xfe, 0xff}):
		d.reject("invalid UTF-8 at byte 0: the value looks like UTF-16")
	case format != config.FormatText && value[0] == 0:
		d.reject("a zero at byte 0 marks a schema registry's framing, which is not supported")
	case format == config.FormatJSON:
		d.reject("expected a JSON object at byte %d", first)
	case !utf8.Valid(value):
		d.reject("invalid UTF-8 at byte %d", jsonscan.InvalidUTF8(value))
	default:
		if d.observing {
			d.seen.Text()
		}
		return d.addOnly(naming.Text, delta.String, bytes.TrimRight(value[start:], "\r\n"))
	}
	return false
}

func (d *Decoder) addJSON(value []byte, i int) bool {
	d.scan.Data = value
	if i = d.object(d.root, i, 0, 0); i == failed {
		return false
	}
	if i = jsonscan.Space(value, i); i < len(value) {
		d.reject("text after the JSON object at byte %d", i)
		return false
	}
	// Only now, so that a rejected record adds no column.
	for _, m := range d.unknowns {
		d.seen.Member(m.parent, m.visit, value, m.at)
	}
	return true
}

func (d *Decoder) addTombstone() bool {
	if d.rowMeta.leaves == nil {
		d.reject("the value is null (a tombstone), and the table has no _meta column to say so")
		return false
	}
	d.visits++
	return d.leaveOut(d.root, d.visits, 0)
}

// addOnly makes a row that has a value in one column.
func (d *Decoder) addOnly(name string, kind delta.Kind, value []byte) bool {
	n := d.root.byKey[name]
	if n == nil || n.kind != kind {
		d.reject("the value is not read as a JSON object at byte 0, and the table has no %s column %s for it", &delta.Type{Kind: kind}, name)
		return false
	}
	d.visits++
	n.visit = d.visits
	n.leaf.AddBytes(value, 0)
	return d.leaveOut(d.root, d.visits, 0)
}

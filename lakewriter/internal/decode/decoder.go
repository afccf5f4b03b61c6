package decode

import (
	"bytes"
	"fmt"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/typed"
	"lakeward/lakewriter/internal/values"
)

// RowWeightBytes is about what a row takes in columns beyond its record's bytes.
const RowWeightBytes = 32

// The limits on one record, which bound the memory that it can take.
const (
	recordSlotsMax        = 8 << 20
	rescuedGrowthBytesMax = 32 << 20
	// Keys past this number are rescued without a say in inference.
	unknownsObservedMax = 1 << 16
)

// Options are a topic's settings for decoding.
type Options struct {
	Format config.Format
	// Timezone is the zone of timestamps that name none; nil is UTC.
	Timezone *time.Location
	// Evolve says that the table may gain columns.
	Evolve bool
	// Layout is the table's.
	Layout delta.Layout
	// Schemas finds a writer's schema without waiting. A schema may be kept, an error not.
	Schemas func(schemas.Ref) (typed.Schema, error)
	// KeySchemas is Schemas for keys, some of which only look framed. It is not used
	// if Columns reads a field of the key.
	KeySchemas func(schemas.Ref) (typed.Schema, error)
	// Known says whether a schema is at hand, and never leads to a look-up.
	Known func(schemas.Ref) bool
	// StreamSchemas compiles the schema of a reading that has one.
	StreamSchemas func(entry.Reading) (typed.Message, error)
	// Unframed, if set, is the type of the records that name no schema.
	Unframed typed.Message
	// Columns is what Rules returns.
	Columns        *rules.Rule
	UnwrapDebezium bool
}

// Decoder fills the buffers of one schema. One goroutine may use it at a time.
// The buffers hold whole rows only after EndBatch or Settle.
type Decoder struct {
	Rows, Rejected *columns.Buffer
	// RescuedRows counts the rows whose _rescued is not null.
	RescuedRows int
	// RejectedSchemas has the schemas that the stamps in Rejected name, by their digests.
	RejectedSchemas map[string]string
	// Samples are some of the rejected records, for the status page.
	Samples activity.Samples

	options     Options
	root        *node
	rescuedLeaf *columns.Leaf
	demands     *demands // nil for most tables
	// rowMeta has no leaves if the table has no _meta.
	rowMeta, rejectedMeta meta
	// unweighed counts towards the next call of weigh.
	weightBytes, unweighed int

	// filled is root's counterpart for the columns that come from sources, or hold the key.
	filled  *node
	sources []source
	keys    keys
	// alwaysFills says that there are such columns, and readsKey that the key is a source.
	alwaysFills, readsKey bool
	// batch is what BeginBatch was last told, if there are sources or demands.
	batch  Batch
	stream string

	// structured says that the format lets a record name a schema.
	structured bool
	// readsPlainJSON says that an object is a row as it stands, unless it is Connect's envelope.
	readsPlainJSON bool
	values         frames
	// microsBindings are those under a reading with EpochMicros.
	bindings, microsBindings bindings[binding]
	boundSchemaBytes         int
	envelopes                envelopes
	reading                  reading
	stamper                  stamper

	sheets []*sheet
	// viewer, if set, takes each value in place of the columns.
	viewer *Viewer

	// seen gathers the values without a column while observing.
	seen      *infer.Observations
	observing bool
	visits    uint64

	// The rest describes the current record.
	scan jsonscan.Scanner
	// path has, for each open container, the position of the current key or the
	// complement of the current index.
	path [jsonscan.DepthMax]int
	record
	rescued  []byte
	unknowns []member
	unfit    []unfit
	notes    [notesMax]note

	text, folded, json, filledJSON, envelopeRest, variantText []byte
}

// New compiles a schema that has passed CheckTable.
func New(schema *delta.Type, options Options) *Decoder {
	if options.Timezone == nil {
		options.Timezone = time.UTC
	}
	d := &Decoder{Rows: columns.New(schema), Rejected: columns.New(RejectedSchema), options: options}
	d.root, d.seen = newRoot(d.Rows.Root, options.Columns, rules.Record), &infer.Observations{}
	d.planFilled()
	d.demands = compileDemands(d.Rows.Root, options.Layout, options.Timezone)
	d.demands.attach(d.root)
	d.demands.attach(d.filled)
	d.structured = options.Format != config.FormatText && options.Format != config.FormatBytes
	d.values.find = ofFormat(options.Format, options.Schemas)
	if !d.structured || options.Format == config.FormatJSON {
		d.options.Unframed = nil
	}
	d.readsPlainJSON = d.structured && d.options.Unframed == nil && !options.UnwrapDebezium &&
		options.Format != config.FormatAvro && options.Format != config.FormatProtobuf
	if i := fieldIndex(schema, naming.Rescued); i >= 0 {
		d.rescuedLeaf = d.Rows.Root.Children[i].Leaves[0]
	}
	if i := fieldIndex(schema, naming.Meta); i >= 0 {
		d.rowMeta.use(d.Rows, i)
	}
	d.rejectedMeta.use(d.Rejected, 0)
	return d
}

// Observe returns where the values without a column are noted from now on. They
// are rescued all the same. Only misfits are noted if the table cannot gain
// columns, or wanted is false.
func (d *Decoder) Observe(wanted bool) *infer.Observations {
	d.seen = &infer.Observations{}
	d.observing = wanted && d.options.Evolve && infer.Leaves(d.Rows.Root.Type) < infer.LeavesMax
	if d.observing {
		d.seen.Follow(d.options.Columns)
	}
	return d.seen
}

// Reset empties the buffers.
func (d *Decoder) Reset() {
	d.Rows.Reset()
	d.Rejected.Reset()
	d.Samples = nil
	d.RescuedRows, d.RejectedSchemas, d.weightBytes = 0, nil, 0
	d.rowMeta.pending, d.rejectedMeta.pending = 0, 0
	d.scan.Data, d.change, d.key = nil, change{}, decodedKey{}
	clear(d.unknowns[:cap(d.unknowns)])
	clear(d.unfit[:cap(d.unfit)])
}

// WeightBytes estimates the size of what the buffers hold.
func (d *Decoder) WeightBytes() int { return d.weightBytes }

// HeldBytes is the memory that the decoder keeps across a Reset.
func (d *Decoder) HeldBytes() int {
	const nodeBytes, boundBytes = 512, 1024
	sheetBytes := 0
	for _, h := range d.sheets {
		sheetBytes += h.heldBytes()
	}
	return sheetBytes + d.Rows.HeldBytes() + d.Rejected.HeldBytes() + cap(d.rescued) + cap(d.text) + cap(d.folded) +
		cap(d.json) + cap(d.filledJSON) + cap(d.envelopeRest) + cap(d.variantText) + cap(d.keys.json) + cap(d.keys.sourceJSON) +
		d.envelopes.textBytes + d.keys.envelopes.textBytes +
		(nodeBytes+boundBytes*(len(d.bindings.byMessage)+len(d.microsBindings.byMessage)))*len(d.Rows.Root.Leaves)
}

// Add makes a record a row or a rejected row.
func (d *Decoder) Add(r *entry.Record, offset int64) {
	d.begin()
	d.weightBytes += RowWeightBytes + len(r.Key) + len(r.Value)
	if d.demands != nil {
		d.demands.beginRow(r, &d.batch)
	}
	if !d.canKeepTimestamp(r) || !d.addRow(r, offset, true) && !d.addWithoutKey(r, offset) || d.demands != nil && !d.endRow() {
		d.Rows.DropPartialRow()
		d.addRejected(r, offset, d.reading.Reading)
		return
	}
	if d.binding != nil && d.binding.observed != d.seen || d.triedKey || len(d.unknowns)+len(d.unfit) > 0 {
		d.observe()
	}
	if d.rowMeta.leaves != nil && !d.rowMeta.add(r, offset, d.tombstone) {
		const pointer = "/_meta/timestamp"
		d.rescued = d.openRescued()
		d.note(note{from: len(d.rescued), to: len(d.rescued) + len(pointer), why: "is out of range"})
		d.rescued = fmt.Appendf(d.rescued, pointer+`":%d`, r.TimestampMillis)
	}
	if len(d.rescued) > 0 && d.rescuedLeaf != nil {
		d.rescued = append(d.rescued, '}')
		d.rescuedLeaf.Pad(0, d.Rows.Rows)
		d.rescuedLeaf.AddBytes(d.rescued, 0)
		d.RescuedRows++
		d.stampRescued(r)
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

// BeginBatch comes before a batch's records, for its reading and the columns that are filled from _meta.
func (d *Decoder) BeginBatch(b *Batch) {
	if b.Reading != d.reading.Reading {
		d.setReading(b.Reading)
	}
	if len(d.sources) > 0 || d.demands != nil {
		d.batch, d.stream = *b, b.Stream.String()
	}
}

// EndBatch completes the rows added since its last call.
func (d *Decoder) EndBatch(b *Batch) {
	d.LeaveBatch(b)
	d.Settle()
}

// LeaveBatch is the part of EndBatch that each batch needs. The rest costs as much for
// one row as for a strip of them, so whoever decodes many batches calls Settle once.
func (d *Decoder) LeaveBatch(b *Batch) {
	d.rowMeta.endBatch(b)
	d.rejectedMeta.endBatch(b)
}

// Settle completes the rows of the batches that have been left.
func (d *Decoder) Settle() {
	if d.Rows.Settle(); d.rescuedLeaf != nil {
		d.rescuedLeaf.Pad(0, d.Rows.Rows)
	}
	d.rowMeta.pad()
	d.rejectedMeta.pad()
}

func (d *Decoder) reject(format string, args ...any) {
	d.reason = fmt.Sprintf(format, args...)
}

// explainFault makes the scanner's fault the reason, unless there is one.
func (d *Decoder) explainFault() {
	switch {
	case d.reason != "":
	case d.derived:
		d.reason = d.scan.Problem()
	default:
		d.reason = d.scan.Fault()
	}
}

// explainRejection settles the reason for which a record has failed.
func (d *Decoder) explainRejection(r *entry.Record) {
	d.explainFault()
	for key, span := range r.Headers() {
		if string(key) == entry.LostHeader && len(r.Value) == 0 {
			d.reject("the record was lost with a damaged WAL; it was %.100s", span)
		}
	}
}

func (d *Decoder) addRejected(r *entry.Record, offset int64, how entry.Reading) {
	d.explainRejection(r)
	if !d.rejectedMeta.add(r, offset, r.Value == nil) {
		d.reason += fmt.Sprintf("; the record's timestamp %d is out of range", r.TimestampMillis)
	}
	d.stampRejected(r, how)
	leaves := d.Rejected.Root.Leaves[metaLeaves:]
	addNullable(leaves[0], r.Value, 0)
	leaves[1].AddBytes(bytes.ToValidUTF8([]byte(d.reason), []byte("?")), 0)
	d.weightBytes += len(d.reason)
	d.Rejected.Rows++
	d.Samples.Note(offset, d.reason, r.Value)
}

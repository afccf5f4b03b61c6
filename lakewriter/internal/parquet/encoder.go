package parquet

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// Memory beyond these sizes goes back to the collector, so that one huge row
// does not stay with a worker for ever.
const (
	keptScratchBytes  = 8 << 20
	keptRowGroupBytes = 32 << 20
)

// Encoder holds the scratch memory for encoding row groups of any schema. The
// zero value is ready. One goroutine may use it at a time.
type Encoder struct {
	dictionary dictionary
	pages      pageWriter
	// encoded takes the output of parquet-go's delta encoding, which cannot append.
	encoded []byte
	narrow  []int32
	// partData and partEnds hold one half of a variant column.
	partData []byte
	partEnds []uint32
}

// RowGroup is encoded rows that can go anywhere in a file of their schema.
type RowGroup struct {
	schema *delta.Type
	rows   int
	// data holds the column chunks, back to back.
	data   []byte
	chunks []chunk
	// boundBytes backs the chunks' bounds.
	boundBytes []byte
}

// chunk is what the footer and the summary need to know of one column chunk.
type chunk struct {
	physical                                      format.Type
	encoding                                      format.Encoding
	sizeBytes, uncompressedBytes, dictionaryBytes int
	dataPages                                     int
	slots, values                                 int
	// nullRows is set on the first chunk of each column that has a delta.ColumnStats.
	nullRows int
	bounds   bounds
	// headerSum adds up sumOfHeader for its pages.
	headerSum int64
}

var rowGroups = sync.Pool{New: func() any { return new(RowGroup) }}

// Size is the number of bytes that the row group adds to a file, before the footer.
func (g *RowGroup) Size() int { return len(g.data) }

// Columns is the number of column chunks.
func (g *RowGroup) Columns() int { return len(g.chunks) }

func (g *RowGroup) recycle() {
	if cap(g.data) > keptRowGroupBytes {
		g.data = nil
	}
	*g = RowGroup{data: g.data[:0], chunks: g.chunks[:0], boundBytes: g.boundBytes[:0]}
	rowGroups.Put(g)
}

// Encode encodes all the rows of b, which it neither changes nor keeps.
func (e *Encoder) Encode(b *columns.Buffer) (*RowGroup, error) {
	if err := checkSchema(b.Root); err != nil {
		return nil, err
	}
	defer e.shrink()
	g := rowGroups.Get().(*RowGroup)
	g.schema, g.rows = b.Root.Type, b.Rows
	for _, l := range b.Root.Leaves {
		if err := e.encodeLeaf(g, l); err != nil {
			g.recycle()
			return nil, fmt.Errorf("column %q: %w", strings.Join(l.Path, "."), err)
		}
	}
	eachStatsColumn(b.Root, 0, func(n *columns.Node, first int) {
		c := &g.chunks[first]
		if len(n.Children) == 0 {
			c.nullRows = c.slots - c.values
			return
		}
		// A null list takes one slot, and no other slot is defined less deeply than the list.
		for def := range n.Def {
			c.nullRows += count(n.Leaves[0].Def, def)
		}
	})
	return g, nil
}

func (e *Encoder) encodeChunk(g *RowGroup, l *columns.Leaf) error {
	c := chunk{physical: physicalType(l.Type), slots: len(l.Def), values: count(l.Def, l.MaxDef)}
	if err := checkLeaf(l, g.rows, c.values); err != nil {
		return err
	}
	v := valuesOf(l)
	c.encoding, c.bounds = e.plan(&v)
	g.boundBytes = c.bounds.keep(g.boundBytes)

	if c.encoding == format.RLEDictionary {
		entries := &e.dictionary.entries
		e.pages.body, e.pages.valuesAt = entries.appendPlain(e.pages.body[:0], 0, entries.len()), 0
		if err := e.pages.writeDictionaryPage(g, &c, entries.len()); err != nil {
			return err
		}
	}
	runs := runCursor{repeats: l.Repeats}
	for p := (span{}); p.slotEnd < c.slots; {
		p = nextPage(l, p, c.encoding)
		if err := e.buildDataPage(l, &v, p, c.encoding, &runs); err != nil {
			return err
		}
		if err := e.pages.writeDataPage(g, &c, p); err != nil {
			return err
		}
	}
	g.chunks = append(g.chunks, c)
	return nil
}

// checkLeaf keeps a decoder's mistake from becoming a file with shifted rows.
func checkLeaf(l *columns.Leaf, wantRows, wantValues int) error {
	rows := len(l.Def)
	if l.MaxRep > 0 {
		rows = count(l.Rep, 0)
	}
	values := len(l.Ints) + len(l.Floats) + len(l.Ends)
	if len(l.Repeats) > 0 && len(l.Repeats) == values {
		values = 0
		for _, n := range l.Repeats {
			values += int(n)
		}
	} else if len(l.Repeats) > 0 {
		return fmt.Errorf("%d of its %d values have a repeat count; this is a bug in Lakeward, please report it", len(l.Repeats), values)
	}
	if rows != wantRows || values != wantValues {
		return fmt.Errorf("it has %d rows and %d values where %d and %d are due; this is a bug in Lakeward, please report it",
			rows, values, wantRows, wantValues)
	}
	return nil
}

func (e *Encoder) shrink() {
	d := &e.dictionary
	held := cap(e.pages.body) + cap(e.pages.compressed) + cap(e.encoded) + cap(e.partData) + cap(d.entries.data) +
		4*(cap(e.narrow)+cap(e.partEnds)+cap(d.indexes)+cap(d.table)+cap(d.entries.ends)) + 8*cap(d.entries.words) + 16*cap(d.keys)
	if held > keptScratchBytes {
		*e = Encoder{pages: pageWriter{compressor: e.pages.compressor}}
	}
}

func count(levels []uint8, level uint8) int { return bytes.Count(levels, []byte{level}) }

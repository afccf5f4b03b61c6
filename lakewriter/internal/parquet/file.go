package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

const (
	magic = "PAR1"
	// parquet-java ignores string statistics unless it can parse this in the
	// form "name version number (build id)".
	createdBy = "lakeward version 1.0.0 (build 0)"
	// RowGroupsMax is the most that a file can hold, since the footer numbers them in 16 bits.
	RowGroupsMax = math.MaxInt16
)

var errClosed = errors.New("the Parquet file is already closed; start a new one")

// File writes row groups to one Parquet file. One goroutine may use it at a
// time. After an error every call returns that error, and the file is unusable.
type File struct {
	w    io.Writer
	root *columns.Node
	fileSchema
	err error

	rows, sizeBytes int64
	rowGroups       []format.RowGroup
	// boundBytes backs the statistics in rowGroups.
	boundBytes []byte
	// totals has an element for each of the file's columns.
	totals []total
	// fairRows is the constant, but for tests.
	fairRows int64
}

type total struct {
	nullRows  int64
	bounds    bounds
	headerSum int64
}

// Summary describes a finished file.
type Summary struct {
	Rows, SizeBytes int64
	// Columns are in the schema's order, depth first, and have its names. Void ones are left out.
	Columns []delta.ColumnStats
}

// NewFile starts a file. It writes each row group in one call and never closes w.
func NewFile(w io.Writer, schema *delta.Type, layout delta.Layout) *File {
	f := &File{w: w, root: columns.New(schema).Root, fairRows: fairRows}
	if f.err = checkSchema(f.root); f.err == nil {
		f.fileSchema, f.err = newFileSchema(f.root, layout)
	}
	f.totals = make([]total, len(f.stored))
	return f
}

// Append writes g and recycles it, even on failure: g must not be used again.
func (f *File) Append(g *RowGroup) error {
	if g.schema == nil {
		panic("parquet: a row group was appended twice")
	}
	defer g.recycle()
	if f.admits(g.schema, min(g.rows, 1)) && g.rows > 0 {
		f.begin()
		f.describe(g)
		f.write(g.data)
	}
	return f.err
}

// admits sets f.err unless so many more row groups of that schema may follow.
func (f *File) admits(schema *delta.Type, groups int) bool {
	switch {
	case f.err != nil:
	case !sameLayout(schema, f.root.Type):
		f.err = errors.New("a row group's schema differs from its Parquet file's; start a new file when the schema changes")
	case len(f.rowGroups)+groups > RowGroupsMax:
		f.err = fmt.Errorf("a Parquet file cannot hold more than %d row groups; start a new file sooner", RowGroupsMax)
	}
	return f.err == nil
}

// describe records g, which is about to be written, for the footer and the summary.
func (f *File) describe(g *RowGroup) {
	group := format.RowGroup{
		Columns:             make([]format.ColumnChunk, len(g.chunks)),
		NumRows:             int64(g.rows),
		FileOffset:          f.sizeBytes,
		TotalCompressedSize: int64(len(g.data)),
		Ordinal:             int16(len(f.rowGroups)),
	}
	pageCounts := make([]format.PageEncodingStats, 0, 2*len(g.chunks))
	offset := f.sizeBytes
	for i, l := range f.stored {
		c, m := &g.chunks[i], &group.Columns[i].MetaData
		*m = format.ColumnMetaData{
			Type:                  c.physical,
			Encoding:              chunkEncodings[c.encoding],
			PathInSchema:          l.path,
			Codec:                 format.Zstd,
			NumValues:             int64(c.slots),
			TotalUncompressedSize: int64(c.uncompressedBytes),
			TotalCompressedSize:   int64(c.sizeBytes),
			DataPageOffset:        offset + int64(c.dictionaryBytes),
			Statistics:            format.Statistics{NullCount: int64(c.slots - c.values)},
		}
		if l.boundsAs != nil {
			f.boundBytes = c.bounds.forFooter(&m.Statistics, l.boundsAs, f.boundBytes)
		}
		if c.encoding == format.RLEDictionary {
			m.DictionaryPageOffset = offset
			// These counts let a reader skip the chunk if a value is not in its
			// dictionary. Floats go without: that test tells -0 from 0, and SQL does not.
			if !isFloat(m.Type) {
				pageCounts = append(pageCounts,
					format.PageEncodingStats{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1},
					format.PageEncodingStats{PageType: format.DataPage, Encoding: c.encoding, Count: int32(c.dataPages)})
				m.EncodingStats = pageCounts[len(pageCounts)-2:]
			}
		}
		offset += m.TotalCompressedSize
		group.TotalByteSize += m.TotalUncompressedSize
		f.totals[i].nullRows += int64(c.nullRows)
		f.totals[i].headerSum += c.headerSum
		f.totals[i].bounds.merge(m.Type, &c.bounds)
	}
	f.rows += group.NumRows
	f.rowGroups = append(f.rowGroups, group)
}

// chunkEncodings lists all that a chunk uses, by the encoding of its values.
var chunkEncodings = [...][]format.Encoding{
	format.Plain:             {format.Plain, format.RLE},
	format.DeltaBinaryPacked: {format.RLE, format.DeltaBinaryPacked},
	format.RLEDictionary:     {format.Plain, format.RLE, format.RLEDictionary},
}

// Close writes the footer.
func (f *File) Close() (Summary, error) {
	if f.err != nil {
		return Summary{}, f.err
	}
	footer, err := f.marshalFooter(&format.FileMetaData{
		Version:   1,
		Schema:    f.elements,
		NumRows:   f.rows,
		RowGroups: f.rowGroups,
		CreatedBy: createdBy,
		// Without these, readers must ignore the bounds.
		ColumnOrders: slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(f.totals)),
	})
	if err != nil {
		f.err = fmt.Errorf("encoding the Parquet footer: %w", err)
	}
	f.begin()
	f.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	if f.err != nil {
		return Summary{}, f.err
	}
	f.err = errClosed
	return f.summary(), nil
}

func (f *File) summary() Summary {
	s := Summary{Rows: f.rows, SizeBytes: f.sizeBytes, Columns: make([]delta.ColumnStats, 0, len(f.totals))}
	eachStatsColumn(f.root, 0, func(n *columns.Node, first int) {
		path := n.Leaves[0].Path
		for below := n; len(below.Children) > 0; below = below.Children[0] {
			path = path[:len(path)-1]
			if below.Type.Kind != delta.Struct {
				// The repeated group of a list or map has a name too.
				path = path[:len(path)-1]
			}
		}
		t := &f.totals[first]
		stats := delta.ColumnStats{Path: slices.Clip(path), Type: n.Type, Nulls: t.nullRows}
		stats.Min, stats.Max = t.bounds.forDelta(n.Type)
		s.Columns = append(s.Columns, stats)
	})
	return s
}

func (f *File) begin() {
	if f.sizeBytes == 0 {
		f.write([]byte(magic))
	}
}

func (f *File) write(p []byte) {
	if f.err != nil {
		return
	}
	n, err := f.w.Write(p)
	if f.sizeBytes += int64(n); err != nil {
		f.err = fmt.Errorf("writing a Parquet file: %w", err)
	}
}

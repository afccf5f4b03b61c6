package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	library "github.com/parquet-go/parquet-go"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// Reader reads any writer's Parquet file into a column buffer, led by the buffer's
// schema: a field that the file lacks is null, and a column that the schema lacks is
// not read. It holds one page of each column. Values of a narrower type are widened,
// and one that the schema's type cannot hold exactly is an error.
type Reader struct {
	buffer  *columns.Buffer
	file    *library.File
	layout  delta.Layout
	sources []*source
	// groups are the row groups not yet begun, and left the rows of the current one.
	groups []library.RowGroup
	left   int64
	chunks []library.ColumnChunk
	// begun says that the current row group has been tried as a whole.
	begun bool
	mark  columns.Mark
}

// NewReader reads the file's footer. The caller must call Close.
func NewReader(r io.ReaderAt, sizeBytes int64, into *columns.Buffer, layout delta.Layout) (_ *Reader, err error) {
	defer reportPanic(&err)
	file, err := library.OpenFile(r, sizeBytes, library.SkipPageIndex(true), library.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	if _, ok := file.Lookup("org.apache.spark.legacyDateTime"); ok {
		return nil, errors.New("dates in Spark's legacy calendar are not supported")
	}
	reader := &Reader{buffer: into, file: file, layout: layout, groups: file.RowGroups()}
	return reader, reader.matchFields(into.Root, file.Root(), []int{0})
}

// reportPanic is deferred around calls into parquet-go, which panics on some damaged files.
func reportPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the file is damaged: %v", cause)
	}
}

// Rows is the number of rows in the file.
func (r *Reader) Rows() int64 { return r.file.NumRows() }

// forbidden is the level of a null where the schema allows none.
const forbidden = -1

// match pairs a node with a file's column. levels has the buffer's definition level
// for each of the file's down to the node's parent; they differ where only one of
// the two calls a field required.
func (r *Reader) match(n *columns.Node, stored *library.Column, levels []int) error {
	levels = slices.Clone(levels)
	if !stored.Optional() {
		levels = levels[:len(levels)-1]
	} else if !n.Nullable {
		levels[len(levels)-1] = forbidden
	}
	levels = append(levels, int(n.Def))

	switch nested := len(n.Children) > 0; {
	case n.Type.Kind == delta.Variant:
		return r.matchVariant(n, stored, levels)
	case nested == stored.Leaf():
		return mismatch(n, stored)
	case n.Type.Kind == delta.Struct:
		return r.matchFields(n, stored, levels)
	case nested:
		return r.matchEntries(n, stored, levels)
	}
	add := converter(n.Leaves[0], stored.Type())
	if add == nil || stored.MaxRepetitionLevel() != int(n.Rep) {
		return mismatch(n, stored)
	}
	r.sources = append(r.sources, &source{
		stored: stored, leaves: n.Leaves, levels: levels, repMax: int(n.Rep), add: add, asItIs: storesAsItIs(n.Leaves[0], stored, levels),
	})
	return nil
}

func (r *Reader) matchFields(n *columns.Node, stored *library.Column, levels []int) error {
	find, err := r.fieldsOf(stored)
	if err != nil {
		return err
	}
	var absent []*columns.Leaf
	for i, field := range n.Children {
		c := find(n.Type.Fields[i])
		switch {
		case field.Type.Kind == delta.Void:
			absent = append(absent, field.Leaves...)
		case c == nil && !field.Nullable:
			return fmt.Errorf("it lacks the NOT NULL column %q", field.Name)
		case c == nil:
			absent = append(absent, field.Leaves...)
		case c.Repeated():
			return mismatch(field, c)
		default:
			if err := r.match(field, c, levels); err != nil {
				return err
			}
		}
	}
	if absent != nil {
		// Any column of the struct tells where it is null, and where it repeats.
		witness := stored
		for !witness.Leaf() {
			witness = witness.Columns()[0]
		}
		r.sources = append(r.sources, &source{stored: witness, leaves: absent, levels: levels, repMax: int(n.Rep)})
	}
	return nil
}

func (r *Reader) matchEntries(n *columns.Node, stored *library.Column, levels []int) error {
	if len(stored.Columns()) != 1 || !stored.Columns()[0].Repeated() {
		return mismatch(n, stored)
	}
	entries := stored.Columns()[0]
	parts := entries.Columns()
	// By Parquet's rules for old files, these make the repeated field itself the element.
	if n.Type.Kind == delta.Array && (len(parts) != 1 || entries.Name() == "array" || entries.Name() == stored.Name()+"_tuple") {
		parts = []*library.Column{entries}
	}
	if len(parts) != len(n.Children) {
		return mismatch(n, stored)
	}
	levels = append(levels, int(n.Def)+1)
	for i, part := range parts {
		if part != entries && part.Repeated() {
			return mismatch(n, stored)
		}
		if err := r.match(n.Children[i], part, levels); err != nil {
			return err
		}
	}
	return nil
}

func mismatch(n *columns.Node, stored *library.Column) error {
	return fmt.Errorf("column %q: reading %s from %s is not supported", strings.Join(stored.Path(), "."), n.Type, stored.Type())
}

// Read adds rows to the buffer until they take about sizeBytes, and at least one. It is much
// quicker on row groups that fit in that. It returns io.EOF, and adds none, once the file has no more.
func (r *Reader) Read(sizeBytes int) (err error) {
	defer reportPanic(&err)
	for before, limitBytes := r.buffer.Rows, sizeBytes; sizeBytes > 0 || r.buffer.Rows == before; {
		if r.left == 0 {
			if err := r.nextGroup(); errors.Is(err, io.EOF) && r.buffer.Rows > before {
				return nil
			} else if err != nil {
				return err
			}
			continue
		}
		if !r.begun && r.leastBytes() <= int64(limitBytes) {
			// The next call has room for all of it.
			if r.buffer.Rows > before {
				return nil
			}
			taken, err := r.readWhole(limitBytes)
			if r.begun, sizeBytes = true, sizeBytes-taken; err != nil {
				return err
			}
			continue
		}
		r.begun = true
		for _, s := range r.sources {
			taken, err := s.readRow()
			if err != nil {
				return s.wrap(err)
			}
			sizeBytes -= taken
		}
		r.left--
		r.buffer.Rows++
	}
	return nil
}

func (r *Reader) nextGroup() error {
	for _, s := range r.sources {
		if more, err := s.fill(); err != nil {
			return s.wrap(err)
		} else if more {
			return s.wrap(errors.New("it has more values than the file has rows"))
		}
	}
	r.Close()
	if len(r.groups) == 0 {
		return io.EOF
	}
	group := r.groups[0]
	if r.groups, r.left, r.begun = r.groups[1:], group.NumRows(), false; r.left > 0 {
		r.chunks = group.ColumnChunks()
		r.openChunks()
	}
	return nil
}

func (r *Reader) openChunks() {
	for _, s := range r.sources {
		s.open(r.chunks)
	}
}

// Close releases the pages. It does not close the file.
func (r *Reader) Close() {
	for _, s := range r.sources {
		s.close()
	}
}

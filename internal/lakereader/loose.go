package lakereader

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
)

// looseDepthMax keeps the JSON of a file's schema within the nesting of a record.
const looseDepthMax = 30

// ParquetFile reads a file that belongs to no table, led by the file's own
// schema. It holds one page and one dictionary of each column.
type ParquetFile struct {
	// Type is the struct that holds a row's values.
	Type *delta.Type

	assembler
	groups []parquet.RowGroup
	// rowsLeft is of the row group that the columns are in.
	rowsLeft int64
	// bytesMax bounds the output, as a few bytes can stand for a list of any length.
	bytesMax int
	// annotations has each leaf's own, of which parquet-go drops those that it does not know.
	annotations []format.SchemaElement
	finer       []string
}

// OpenParquet refuses a file that has a column whose values it cannot print exactly.
func OpenParquet(data io.ReaderAt, size int64) (_ *ParquetFile, err error) {
	defer reportPanic(&err)
	file, err := parquet.OpenFile(data, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("it is not a whole Parquet file: %w", err)
	}
	f := &ParquetFile{assembler: assembler{calendar: calendarOf(file)}, groups: file.RowGroups()}
	for _, element := range file.Metadata().Schema {
		if element.Type.Valid {
			f.annotations = append(f.annotations, element)
		}
	}
	f.Type, f.row, err = f.looseStruct(file.Root())
	return f, err
}

// Next appends the next row as a JSON object, up to bytesMax in all. After the last it returns io.EOF.
func (f *ParquetFile) Next(out []byte, bytesMax int) (_ []byte, err error) {
	defer reportPanic(&err)
	for f.rowsLeft <= 0 {
		if err := f.nextGroup(); err != nil {
			return nil, err
		}
	}
	f.rowsLeft, f.bytesMax = f.rowsLeft-1, bytesMax
	out = f.row(out)
	for _, c := range f.columns {
		if err := c.failure(); err != nil {
			return nil, err
		}
	}
	if len(out) > bytesMax {
		return nil, fmt.Errorf("as JSON it is larger than the limit of %d MiB", (bytesMax+1)>>20)
	}
	return out, f.err
}

// nextGroup opens one row group at a time, since a reader keeps its dictionary until it is closed.
func (f *ParquetFile) nextGroup() error {
	for _, c := range f.columns {
		if c.pages == nil {
			continue
		}
		if c.peek(); len(c.pending) > 0 {
			c.err = errors.New("it has more values than the file has rows")
		}
		if err := c.failure(); err != nil {
			return err
		}
	}
	if f.Close(); len(f.groups) == 0 {
		return io.EOF
	}
	chunks := f.groups[0].ColumnChunks()
	for _, c := range f.columns {
		chunk := chunks[c.leaf.Index()]
		*c = column{leaf: c.leaf, pages: &countedPages{Pages: chunk.Pages(), valuesLeft: chunk.NumValues()}}
	}
	f.rowsLeft, f.groups = f.groups[0].NumRows(), f.groups[1:]
	return nil
}

// countedPages passes the empty version 2 pages that pyarrow writes at times, on
// which parquet-go panics once it has read past them. The chunk's count of values
// shows that no other page was passed.
type countedPages struct {
	parquet.Pages
	valuesLeft int64
}

func (p *countedPages) ReadPage() (page parquet.Page, err error) {
	const emptyPagesMax = 16
	for range emptyPagesMax {
		panicked := true
		func() {
			defer reportPanic(&err)
			page, err = p.Pages.ReadPage()
			panicked = false
		}()
		if !panicked {
			break
		}
	}
	if err == nil {
		p.valuesLeft -= page.NumValues()
	} else if errors.Is(err, io.EOF) && p.valuesLeft != 0 {
		err = errors.New("its pages do not have as many values as the footer counts")
	}
	return page, err
}

// FinerThanMicroseconds names the timestamp columns in which the rows so far had nanoseconds.
func (f *ParquetFile) FinerThanMicroseconds() []string { return f.finer }

// Close releases the pages.
func (f *ParquetFile) Close() {
	for _, c := range f.columns {
		if c.pages != nil {
			c.close()
			c.pages = nil
		}
	}
}

func pathOf(node *parquet.Column) string { return strings.Join(node.Path(), ".") }

func (f *ParquetFile) openLeaf(leaf *parquet.Column) *column {
	c := &column{leaf: leaf}
	f.columns = append(f.columns, c)
	return c
}

// looseField compiles a node with its repetition. One that repeats outside a list is a list of itself.
func (f *ParquetFile) looseField(node *parquet.Column) (*delta.Type, printer, error) {
	first := len(f.columns)
	t, present, err := f.looseValue(node)
	if err != nil {
		return nil, nil, err
	}
	leaves := slices.Clone(f.columns[first:])
	if node.Repeated() {
		return arrayOf(t), f.repeat("[]", node, leaves, present), nil
	}
	return t, nullable(leaves, node.MaxDefinitionLevel(), present), nil
}

func arrayOf(element *delta.Type) *delta.Type {
	return &delta.Type{Kind: delta.Array, Element: element, ElementNullable: true}
}

func (f *ParquetFile) repeat(brackets string, entries *parquet.Column, leaves []*column, entry printer) printer {
	return repeated(brackets, entries, leaves, entry, func(out []byte) bool { return len(out) > f.bytesMax })
}

// looseValue compiles a value that is known to be present. It opens at least one column.
func (f *ParquetFile) looseValue(node *parquet.Column) (*delta.Type, printer, error) {
	if node.Leaf() {
		return f.looseLeaf(node)
	}
	if node.Depth() > looseDepthMax {
		return nil, nil, fmt.Errorf("column %q nests deeper than the limit of %d levels", node.Path()[0], looseDepthMax)
	}
	children := node.Columns()
	wraps := len(children) == 1 && children[0].Repeated()
	switch logicalType(node.Type()).(type) {
	case *format.VariantType:
		return f.looseVariant(node)
	case *format.MapType:
		if wraps && len(children[0].Columns()) == 2 {
			return f.looseMap(children[0])
		}
	case *format.ListType:
		if wraps {
			return f.looseList(node, children[0])
		}
	}
	return f.looseStruct(node)
}

func (f *ParquetFile) looseStruct(node *parquet.Column) (*delta.Type, printer, error) {
	children := node.Columns()
	if len(children) == 0 {
		return nil, nil, fmt.Errorf("the group %q has no columns", node.Name())
	}
	t := &delta.Type{Kind: delta.Struct}
	keys, printers := make([][]byte, len(children)), make([]printer, len(children))
	for i, child := range children {
		field := delta.Field{Name: strings.ToValidUTF8(child.Name(), "\ufffd"), Nullable: true}
		var err error
		if field.Type, printers[i], err = f.looseField(child); err != nil {
			return nil, nil, err
		}
		t.Fields, keys[i] = append(t.Fields, field), memberKey(i, field.Name)
	}
	return t, members(keys, printers), nil
}

// looseList follows Parquet's rules for old files, in which the repeated node may itself be the element.
func (f *ParquetFile) looseList(list, entries *parquet.Column) (*delta.Type, printer, error) {
	if len(entries.Columns()) != 1 || entries.Columns()[0].Repeated() || entries.Name() == "array" || entries.Name() == list.Name()+"_tuple" {
		return f.looseField(entries)
	}
	first := len(f.columns)
	t, element, err := f.looseField(entries.Columns()[0])
	if err != nil {
		return nil, nil, err
	}
	return arrayOf(t), f.repeat("[]", entries, slices.Clone(f.columns[first:]), element), nil
}

func (f *ParquetFile) looseMap(entries *parquet.Column) (*delta.Type, printer, error) {
	first := len(f.columns)
	keyType, key, err := f.looseField(entries.Columns()[0])
	if err != nil {
		return nil, nil, err
	}
	valueType, value, err := f.looseField(entries.Columns()[1])
	if err != nil {
		return nil, nil, err
	}
	t := &delta.Type{Kind: delta.Map, Key: keyType, Element: valueType, ElementNullable: true}
	return t, f.repeat("{}", entries, slices.Clone(f.columns[first:]), mapEntry(key, value)), nil
}

func (f *ParquetFile) looseVariant(node *parquet.Column) (*delta.Type, printer, error) {
	t, first := &delta.Type{Kind: delta.Variant}, len(f.columns)
	value, err := f.variant(pathOf(node), t, node)
	for _, c := range f.columns[first:] {
		c.close()
		c.pages = nil
	}
	return t, value, err
}

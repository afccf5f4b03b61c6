package partition

import (
	"fmt"
	"io"
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet"
)

// Reader is a parquet.Reader that takes the partition columns from the log's values,
// as every reader must, whether or not the file stores them too.
type Reader struct {
	*parquet.Reader
	// stored shares all but the partition columns with whole.
	whole, stored *columns.Buffer
	leaves        []*columns.Leaf
	parts         [][]byte
}

// NewReader reads a file of any table, partitioned or not. The buffer may have only
// some of the table's columns. The caller must call Close.
func NewReader(file io.ReaderAt, sizeBytes int64, into *columns.Buffer, layout delta.Layout, values Values) (*Reader, error) {
	schema, wanted := into.Root.Type, layout
	wanted.Partitions = slices.DeleteFunc(slices.Clone(layout.Partitions), func(name string) bool { return indexOf(schema, name) < 0 })
	scheme, err := NewScheme(schema, wanted)
	if err != nil {
		return nil, err
	}
	key, err := scheme.Key(values)
	if err != nil {
		return nil, err
	}
	r := &Reader{whole: into, parts: key.parts()}
	for i, c := range scheme.columns {
		if len(r.parts[i]) == 0 && !c.Nullable {
			return nil, fmt.Errorf("it has no value for the NOT NULL partition column %q", c.Name)
		}
		r.leaves = append(r.leaves, into.Root.Children[c.index].Leaves[0])
	}
	root := &columns.Node{Type: &delta.Type{Kind: delta.Struct}}
	for i, child := range into.Root.Children {
		if !slices.ContainsFunc(scheme.columns, func(c column) bool { return c.index == i }) {
			root.Type.Fields = append(root.Type.Fields, schema.Fields[i])
			root.Children, root.Leaves = append(root.Children, child), append(root.Leaves, child.Leaves...)
		}
	}
	r.stored = &columns.Buffer{Root: root}
	if r.Reader, err = parquet.NewReader(file, sizeBytes, r.stored, layout); err != nil {
		return nil, err
	}
	return r, nil
}

// Read adds rows to the buffer until they take about sizeBytes, and at least one.
// It returns io.EOF, and adds none, once the file has no more.
func (r *Reader) Read(sizeBytes int) error {
	// A stored row can be as small as a byte, and its partition values of any size.
	const usualValuesBytes = 64
	valuesBytes := 0
	for _, part := range r.parts {
		valuesBytes += len(part)
	}
	r.stored.Rows = 0
	err := r.Reader.Read(sizeBytes / (1 + valuesBytes/usualValuesBytes))
	for i, l := range r.leaves {
		for range r.stored.Rows {
			switch stored := r.parts[i]; {
			case len(stored) == 0:
				l.Slot(0, 0)
			case l.Storage == columns.Ints:
				l.AddInt(intOf(stored), 0)
			case l.Storage == columns.Floats:
				l.AddFloat(floatOf(stored), 0)
			default:
				l.AddBytes(stored, 0)
			}
		}
	}
	r.whole.Rows += r.stored.Rows
	return err
}

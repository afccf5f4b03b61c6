package lakewriter

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/parquet"
)

func dataFileName() string { return "part-" + uuid.NewString() + ".parquet" }

// stagedFileName has no ".parquet", so that a glob over the table misses it.
func stagedFileName() string { return stagingDir + "/rejected-" + uuid.NewString() }

// output is a Parquet file in a table's folder, created by its first row group.
type output struct {
	table  *table
	path   string
	schema *delta.Type
	layout delta.Layout

	object       store.Writer
	file         *parquet.File
	columnChunks int
}

func (o *output) append(ctx context.Context, groups []*parquet.RowGroup) error {
	for _, group := range groups {
		if o.object == nil {
			object, err := o.table.store.Create(ctx, o.table.name+"/"+o.path)
			if err != nil {
				return err
			}
			o.object, o.file = object, parquet.NewFile(object, o.schema, o.layout)
		}
		o.columnChunks += group.Columns()
		if err := o.file.Append(group); err != nil {
			return err
		}
	}
	return nil
}

// finish makes the file durable. It returns nil if no row was appended.
func (o *output) finish() (*delta.File, error) {
	if o.object == nil {
		return nil, nil
	}
	summary, err := o.file.Close()
	if err != nil {
		return nil, err
	}
	object := o.object
	o.object = nil
	if err := object.Finish(); err != nil {
		return nil, err
	}
	// Polars fails on a filter on a struct that has bounds for only some fields,
	// and a key or a list of headers can have none.
	columns := slices.DeleteFunc(summary.Columns, func(c delta.ColumnStats) bool { return c.Path[0] == naming.Meta })
	stats := o.layout.Stats(o.schema, summary.Rows, columns)
	return &delta.File{Path: o.path, Size: summary.SizeBytes, Stats: stats}, nil
}

// abort removes a file that is not finished.
func (o *output) abort() {
	if o.object != nil {
		o.object.Abort()
		o.object = nil
	}
}

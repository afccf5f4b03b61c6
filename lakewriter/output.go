package lakewriter

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/parquet"
	"lakeward/lakewriter/internal/partition"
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
	// values names the file's partition. Its columns are stored in the file as well.
	values partition.Values
	// brief leaves all but the number of rows out of the statistics.
	brief bool

	object       store.Writer
	file         *parquet.File
	columnChunks int
}

func (o *output) append(ctx context.Context, groups []*parquet.RowGroup) error {
	for _, group := range groups {
		if err := o.create(ctx); err != nil {
			return err
		}
		o.columnChunks += group.Columns()
		if err := o.file.Append(group); err != nil {
			return err
		}
	}
	return nil
}

// copy appends a whole file, and calls pause between its row groups.
func (o *output) copy(ctx context.Context, original *parquet.Original, pause func() error) error {
	if err := o.create(ctx); err != nil {
		return err
	}
	o.columnChunks += original.Columns()
	return o.file.Copy(original, pause)
}

func (o *output) create(ctx context.Context) error {
	if o.object != nil {
		return nil
	}
	object, err := o.table.store.Create(ctx, o.table.name+"/"+o.path)
	if err == nil {
		o.object, o.file = object, parquet.NewFile(object, o.schema, o.layout)
	}
	return err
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
	columns := slices.DeleteFunc(summary.Columns, func(c delta.ColumnStats) bool {
		return c.Path[0] == naming.Meta && !o.layout.Clusters(o.schema, c.Path)
	})
	if o.brief {
		columns = nil
	}
	stats := o.layout.Stats(o.schema, summary.Rows, columns)
	return &delta.File{Path: o.path, Size: summary.SizeBytes, Stats: stats, PartitionValues: o.values}, nil
}

// abort removes a file that is not finished.
func (o *output) abort() {
	if o.object != nil {
		o.object.Abort()
		o.object = nil
	}
}

// deletesAtOnce hides a store's latency from a commit of thousands of files that failed.
const deletesAtOnce = 16

// discardFiles removes files that are certain to stay out of the table in dir. One
// that is left behind only takes space.
func discardFiles(ctx context.Context, s store.Store, dir string, files []delta.File) {
	var deleting errgroup.Group
	deleting.SetLimit(deletesAtOnce)
	var failed atomic.Bool
	for i := 0; i < len(files) && !failed.Load(); i++ {
		deleting.Go(func() error {
			// A store that is down would take its time to fail each of them.
			if s.Delete(context.WithoutCancel(ctx), dir+"/"+files[i].Path) != nil {
				failed.Store(true)
			}
			return nil
		})
	}
	_ = deleting.Wait()
}

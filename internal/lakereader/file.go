package lakereader

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"

	"lakeward/internal/delta"
	"lakeward/internal/store"
)

const metaColumn = "_meta"

// position orders rows as `ORDER BY _meta.ingested_at, _meta.offset` does.
type position struct{ ingestedMicros, offset int64 }

// nowhere is the position of a row without _meta. Such rows come first.
var nowhere = position{math.MinInt64, math.MinInt64}

// file is one open data file.
type file struct {
	assembler
	source store.Reader
	footer *parquet.File
	rows   int64
	// ingestedAt and offset are nil if the file has no such columns.
	ingestedAt, offset *column
	clock              func(parquet.Value) time.Time
}

func (t *Table) openFile(ctx context.Context, live delta.LiveFile, o Options) (_ *file, err error) {
	f := &file{}
	if f.source, err = t.store.Open(ctx, path.Join(t.name, live.Path)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	defer reportPanic(&err)
	p, err := parquet.OpenFile(f.source, f.source.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	if _, ok := p.Lookup("org.apache.spark.legacyDateTime"); ok {
		return nil, errors.New("dates in Spark's legacy calendar are not supported; " + otherReader)
	}
	fixed, err := partitionPrinters(t.Schema(), live.PartitionValues)
	if err != nil {
		return nil, err
	}
	fields := slices.DeleteFunc(slices.Clone(t.Schema().Fields), func(f delta.Field) bool { return o.OmitMeta && f.Name == metaColumn })
	if f.row, err = f.object("", &delta.Type{Kind: delta.Struct, Fields: fields}, p.Root(), fixed); err != nil {
		return nil, err
	}
	f.footer, f.rows = p, p.NumRows()
	if meta := p.Root().Column(metaColumn); meta != nil {
		if at, offset := meta.Column("ingested_at"), meta.Column("offset"); isScalar(at) && isScalar(offset) {
			if f.clock = clock(at.Type()); f.clock != nil && offset.Type().Kind() == parquet.Int64 {
				f.ingestedAt, f.offset = f.open(at), f.open(offset)
			}
		}
	}
	return f, nil
}

func isScalar(c *parquet.Column) bool { return c != nil && c.Leaf() && c.MaxRepetitionLevel() == 0 }

// nextPosition reads the next row's position, independently of nextRow.
func (f *file) nextPosition() (_ position, err error) {
	if f.offset == nil {
		return nowhere, nil
	}
	defer reportPanic(&err)
	at, offset := f.ingestedAt.take(), f.offset.take()
	if at.IsNull() || offset.IsNull() {
		return nowhere, errors.Join(f.ingestedAt.failure(), f.offset.failure())
	}
	return position{f.clock(at).UnixMicro(), offset.Int64()}, nil
}

func (f *file) nextRow(out []byte) (_ []byte, err error) {
	defer reportPanic(&err)
	out = f.row(out)
	for _, c := range f.columns {
		if err := c.failure(); err != nil {
			return nil, err
		}
	}
	return out, f.err
}

func (f *file) seek(row int64) (err error) {
	if row == 0 {
		return nil
	}
	defer reportPanic(&err)
	for _, c := range f.columns {
		if err := c.pages.SeekToRow(row); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) close() {
	for _, c := range f.columns {
		c.close()
	}
	_ = f.source.Close()
}

// reportPanic is deferred around calls into parquet-go, which panics on some damaged files.
func reportPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the file is damaged: %v", cause)
	}
}

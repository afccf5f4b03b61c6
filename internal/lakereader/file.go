package lakereader

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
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
	// rows includes the deleted ones, and nextIndex is that of the row which nextRow reads.
	rows, nextIndex int64
	// deleted is nil if the file has no deletion vector.
	deleted *roaring.Bitmap
	// ingestedAt and offset are nil if the file has no such columns.
	ingestedAt, offset *column
	clock              func(parquet.Value) time.Time
}

func (t *Table) openFile(ctx context.Context, live delta.LiveFile, o Options) (_ *file, err error) {
	name, err := t.objectName(live.Path)
	if err != nil {
		return nil, err
	}
	f := &file{assembler: assembler{naming: t.naming}}
	if f.source, err = t.store.Open(ctx, name); err != nil {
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
	if err := t.naming.check(p.Root()); err != nil {
		return nil, err
	}
	f.calendar = calendarOf(p)
	fixed, err := partitionPrinters(t.Schema(), t.naming.Layout, live.PartitionValues)
	if err != nil {
		return nil, err
	}
	fields := slices.DeleteFunc(slices.Clone(t.Schema().Fields), func(f delta.Field) bool { return o.OmitMeta && f.Name == metaColumn })
	if f.row, err = f.object("", &delta.Type{Kind: delta.Struct, Fields: fields}, p.Root(), fixed); err != nil {
		return nil, err
	}
	f.footer, f.rows = p, p.NumRows()
	if live.DeletionVector != nil {
		if f.deleted, err = t.deletedRows(ctx, live.DeletionVector, f.rows); err != nil {
			return nil, fmt.Errorf("its deletion vector: %w", err)
		}
	}
	at, offset := t.naming.find(p.Root(), t.Schema(), metaColumn, "ingested_at"), t.naming.find(p.Root(), t.Schema(), metaColumn, "offset")
	if isScalar(at) && isScalar(offset) {
		if f.clock = clock(at.Type()); f.clock != nil && offset.Type().Kind() == parquet.Int64 {
			f.ingestedAt, f.offset = f.open(at), f.open(offset)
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

func (f *file) isDeleted(row int64) bool {
	return f.deleted != nil && row <= math.MaxUint32 && f.deleted.Contains(uint32(row))
}

// nextRow appends nothing for a row that is deleted.
func (f *file) nextRow(out []byte) (_ []byte, err error) {
	defer reportPanic(&err)
	if row := f.row(out); f.isDeleted(f.nextIndex) {
		out, f.err = row[:len(out)], nil
	} else {
		out = row
	}
	f.nextIndex++
	for _, c := range f.columns {
		if err := c.failure(); err != nil {
			return nil, err
		}
	}
	return out, f.err
}

func (f *file) seek(row int64) (err error) {
	if f.nextIndex = row; row == 0 {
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

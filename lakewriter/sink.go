package lakewriter

import (
	"context"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet"
)

// sink turns the rows that gather in a buffer into files, or in a dry run drops them.
type sink struct {
	rewriter *rewriter
	rows     *columns.Buffer
	dry      bool
	// fileRows, if positive, is about how many rows a file gets, and written how many this one has.
	fileRows, written int

	encoder parquet.Encoder
	out     output
	// full is the finished files, which the sink owns until finish hands them over.
	full []delta.File
}

func (r *rewriter) newSink(dir string, layout delta.Layout, rows *columns.Buffer, dry bool) *sink {
	out := output{table: &table{name: dir, store: r.table.store}, path: dataFileName(), schema: rows.Root.Type, layout: layout}
	return &sink{rewriter: r, rows: rows, dry: dry, out: out}
}

func (s *sink) flushIfFull(ctx context.Context) error {
	if int64(s.rows.SizeBytes()) < s.rewriter.table.pool.rewriteBytes()/4 && (s.fileRows == 0 || s.rows.Rows < s.fileRows) {
		return nil
	}
	return s.flush(ctx)
}

func (s *sink) flush(ctx context.Context) error {
	defer s.rows.Reset()
	if s.dry || s.rows.Rows == 0 {
		return nil
	}
	group, err := s.encoder.Encode(s.rows)
	if err == nil {
		err = s.out.append(ctx, []*parquet.RowGroup{group})
	}
	if s.written += s.rows.Rows; err == nil && (s.out.columnChunks >= maxColumnChunks || s.fileRows > 0 && s.written >= s.fileRows) {
		err = s.endFile()
	}
	return err
}

func (s *sink) endFile() error {
	s.written = 0
	file, err := s.out.finish()
	if file != nil {
		s.full = append(s.full, *file)
	}
	if err == nil {
		s.out = output{table: s.out.table, path: dataFileName(), schema: s.out.schema, layout: s.out.layout}
	}
	return err
}

func (s *sink) finish(ctx context.Context) (files []delta.File, err error) {
	if err = s.flush(ctx); err == nil {
		err = s.endFile()
	}
	if err == nil {
		files, s.full = s.full, nil
	}
	return files, err
}

func (s *sink) abort(ctx context.Context) {
	s.out.abort()
	s.rewriter.discard(ctx, s.out.table.name, s.full)
}

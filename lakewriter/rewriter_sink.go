package lakewriter

import (
	"context"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet"
)

// sink turns the rows that gather in a buffer into files, or in a dry run drops them.
type sink struct {
	*spread
	buffer *columns.Buffer
	dry    bool
	// complete, if set, sees all rows before they are stored, and may fill columns.
	complete func(*columns.Buffer) error
	// fileRows, if positive, is about how many rows a file of an unpartitioned table
	// gets, and written how many this one has.
	fileRows, written int

	encoder parquet.Encoder
}

func (r *rewriter) newSink(dir string, layout delta.Layout, rows *columns.Buffer, dry bool) (*sink, error) {
	files, err := r.table.newSpread(dir, rows.Root.Type, layout)
	return &sink{spread: files, buffer: rows, dry: dry}, err
}

// keepSpelling gives the new files of a file's partition the same texts as values. Spark
// reads a timestamp that names no zone in its own, so naming one could change it.
func (s *sink) keepSpelling(file delta.LiveFile) {
	if key, err := s.scheme.Key(file.PartitionValues); err == nil && len(file.PartitionValues) == len(s.layout.Partitions) {
		if p := s.partOf(key); p != nil {
			p.spelling = file.PartitionValues
		}
	}
}

func (s *sink) flushIfFull(ctx context.Context) error {
	if int64(s.buffer.SizeBytes()) < s.table.workers.rewriteBytes()/4 && (s.fileRows == 0 || s.buffer.Rows < s.fileRows) {
		return nil
	}
	return s.flush(ctx)
}

func (s *sink) flush(ctx context.Context) error {
	defer s.buffer.Reset()
	if s.complete != nil {
		if err := s.complete(s.buffer); err != nil {
			return err
		}
	}
	if s.dry || s.buffer.Rows == 0 {
		return nil
	}
	s.written += s.buffer.Rows
	portions, err := s.divide(s.buffer, &s.encoder, func(_ int, why error) error { return repair.Refuse(why) })
	if err == nil {
		err = s.add(ctx, portions)
	}
	if err == nil && s.fileRows > 0 && s.written >= s.fileRows {
		s.written, err = 0, s.endFile(s.parts[0])
	}
	return err
}

func (s *sink) finish(ctx context.Context) ([]delta.File, error) {
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	return s.spread.finish(ctx)
}

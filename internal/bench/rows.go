package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
)

// rows are made before a run, so that making them does not slow the producers.
type rows [][]byte

func generate(ctx context.Context, w Workload, seed uint64, count int) (rows, error) {
	const blockBytes = 4 << 20
	next, all := w.New(seed), make(rows, min(count, w.distinctRows))
	var row, block []byte
	for i := range all {
		row = next(row[:0])
		if len(row) > cap(block)-len(block) {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			block = make([]byte, 0, blockBytes)
		}
		block = append(block, row...)
		all[i] = block[len(block)-len(row):]
	}
	return all, nil
}

func (r rows) at(i int) []byte { return r[i%len(r)] }

func (r rows) sizeBytes(count int) (total int64) {
	for i := range count {
		total += int64(len(r.at(i)))
	}
	return total
}

// writeFile writes the first count rows of a run as JSON Lines.
func (r rows) writeFile(ctx context.Context, path string, count int) error {
	f, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("writing the rows: %w", err)
	}
	// The writer keeps its first error for Flush.
	w := bufio.NewWriterSize(f, 1<<20)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		_, _ = w.Write(r.at(i))
		_ = w.WriteByte('\n')
	}
	if err := errors.Join(context.Cause(ctx), w.Flush(), f.Close()); err != nil {
		return fmt.Errorf("writing the rows to %s: %w", path, err)
	}
	return nil
}

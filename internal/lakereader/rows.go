package lakereader

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakeward/internal/delta"
)

const (
	// openFilesMax bounds memory and descriptors: an open file holds a page of every column.
	openFilesMax = 128
	// heldBytesMax bounds the rows of the runs that overlap beyond openFilesMax, as
	// the many small files of one commit to a partitioned table do.
	heldBytesMax = 256 << 20
	// runsPerFileMax bounds time: reaching a run can mean reading its file up to there.
	runsPerFileMax = 10_000

	otherReader = "read the table with Spark, DuckDB or delta-rs"
)

// ErrShuffled means that the rows cannot be put in order while streaming.
var ErrShuffled = errors.New("the rows are too shuffled among the files to sort while streaming")

// Options changes what Rows gives.
type Options struct {
	// Unordered gives the rows file by file.
	Unordered bool
	// OmitMeta leaves out the _meta column.
	OmitMeta bool
}

// Rows calls emit with each row as a JSON object, which is valid until emit
// returns. They come by _meta.ingested_at and _meta.offset. Every file's types
// are checked before the first row.
func (t *Table) Rows(ctx context.Context, o Options, emit func(row []byte) error) error {
	return t.rows(ctx, o, heldBytesMax, emit)
}

func (t *Table) rows(ctx context.Context, o Options, roomBytes int, emit func(row []byte) error) error {
	var waiting []*run
	for i := range t.files {
		runs, err := t.scan(ctx, &t.files[i], o)
		if err != nil {
			return t.fileError(&t.files[i], err)
		}
		waiting = append(waiting, runs...)
	}
	for i, r := range waiting {
		r.rank = i
	}
	slices.SortFunc(waiting, compareRuns)

	m := merge{table: t, options: o, roomBytes: roomBytes}
	defer m.close()
	for len(m.begun)+len(waiting) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		// A run begins only when its turn comes, so files that don't overlap are open one at a time.
		if len(waiting) > 0 && (len(m.begun) == 0 || compareRuns(waiting[0], m.begun[0]) < 0) {
			if err := m.add(ctx, waiting[0]); err != nil {
				return t.fileError(waiting[0].live, err)
			}
			waiting = waiting[1:]
		}
		live := m.begun[0].live
		row, err := m.next()
		if err != nil {
			return t.fileError(live, err)
		}
		if len(row) > 0 {
			if err := emit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// merge interleaves the runs that have begun.
type merge struct {
	table                *Table
	options              Options
	begun                runHeap
	openFiles, roomBytes int
	row                  []byte
}

func (m *merge) add(ctx context.Context, r *run) error {
	heap.Push(&m.begun, r)
	if err := m.table.begin(ctx, r, m.options); err != nil {
		return err
	}
	if m.openFiles < openFilesMax {
		m.openFiles++
		return nil
	}
	defer r.close()
	for i := range r.rows {
		text, next, err := r.read(m.row[:0], m.options, i == r.rows-1)
		if err != nil {
			return err
		}
		if m.roomBytes -= len(text) + heldRowBytes; m.roomBytes < 0 {
			return ErrShuffled
		}
		m.row, r.held = text, append(r.held, heldRow{slices.Clone(text), next})
	}
	return nil
}

// next returns the row that is due, which is empty if it is deleted.
func (m *merge) next() (row []byte, err error) {
	r := m.begun[0]
	if r.rows--; r.file == nil {
		row, r.next = r.held[0].text, r.held[0].next
		r.held[0], r.held = heldRow{}, r.held[1:]
		m.roomBytes += len(row) + heldRowBytes
	} else {
		if m.row, r.next, err = r.read(m.row[:0], m.options, r.rows == 0); err != nil {
			return nil, err
		}
		if row = m.row; r.rows == 0 {
			r.close()
			m.openFiles--
		}
	}
	if r.rows == 0 {
		r.held = nil
		heap.Pop(&m.begun)
	} else {
		heap.Fix(&m.begun, 0)
	}
	return row, nil
}

func (m *merge) close() {
	for _, r := range m.begun {
		r.close()
	}
}

func (t *Table) fileError(f *delta.LiveFile, err error) error {
	return fmt.Errorf("table %q, file %s: %w", t.name, f.Path, err)
}

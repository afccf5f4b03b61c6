package lakereader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"lakeward/internal/delta"
)

const (
	// maxOpenRuns bounds memory and descriptors: an open run holds a page of every column.
	maxOpenRuns = 128
	// maxRunsPerFile bounds time: reaching a run can mean reading its file up to there.
	maxRunsPerFile = 10_000

	otherReader = "read the table with Spark, DuckDB or delta-rs"
)

// ErrShuffled means that another program has reordered the rows too much for
// them to be put back in order while streaming.
var ErrShuffled = errors.New("the rows were reordered by another program, too much to sort while streaming")

// run is a stretch of one file whose rows are in order. Lakeward's files are
// one run each; a file that another program compacted may be many.
type run struct {
	live        *delta.LiveFile
	start, rows int64
	// next is the position of the run's next row.
	next position
	// rank breaks ties by the order of the log.
	rank int
	file *file
}

func compareRuns(a, b *run) int { return cmp.Or(a.next.compare(b.next), cmp.Compare(a.rank, b.rank)) }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.ingestedMicros, q.ingestedMicros), cmp.Compare(p.offset, q.offset))
}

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
	if err := t.readable(); err != nil {
		return fmt.Errorf("table %q: %w; %s", t.name, err, otherReader)
	}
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

	// A run is opened only when its turn comes, so files that don't overlap are open one at a time.
	var open []*run
	defer func() {
		for _, r := range open {
			if r.file != nil {
				r.file.close()
			}
		}
	}()
	var row []byte
	for len(open)+len(waiting) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		if len(waiting) > 0 && (len(open) == 0 || compareRuns(waiting[0], open[0]) < 0) {
			if len(open) == maxOpenRuns {
				return fmt.Errorf("table %q: %w", t.name, ErrShuffled)
			}
			open, waiting = slices.Insert(open, 0, waiting[0]), waiting[1:]
		}
		r := open[0]
		var err error
		if row, err = t.advance(ctx, r, o, row[:0]); err != nil {
			return t.fileError(r.live, err)
		}
		if r.rows == 0 {
			r.file.close()
			r.file, open = nil, slices.Delete(open, 0, 1)
		} else {
			for i := 1; i < len(open) && compareRuns(open[i], r) < 0; i++ {
				open[i-1], open[i] = open[i], r
			}
		}
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

// advance reads a run's next row, and the position of the one after it.
func (t *Table) advance(ctx context.Context, r *run, o Options, out []byte) (_ []byte, err error) {
	if r.file == nil {
		if r.file, err = t.openFile(ctx, *r.live, o); err != nil {
			return nil, err
		}
		if err := r.file.seek(r.start); err != nil {
			return nil, err
		}
		if _, err := r.file.nextPosition(); err != nil {
			return nil, err
		}
	}
	if out, err = r.file.nextRow(out); err != nil {
		return nil, err
	}
	if r.rows--; r.rows > 0 && !o.Unordered {
		r.next, err = r.file.nextPosition()
	}
	return out, err
}

// scan splits a file into runs, reading only its footer and positions.
func (t *Table) scan(ctx context.Context, live *delta.LiveFile, o Options) ([]*run, error) {
	f, err := t.openFile(ctx, *live, o)
	if err != nil {
		return nil, err
	}
	defer f.close()
	if f.rows > 0 && (o.Unordered || f.offset == nil) {
		return []*run{{live: live, rows: f.rows, next: nowhere}}, nil
	}
	var runs []*run
	var last position
	for i := range f.rows {
		p, err := f.nextPosition()
		if err != nil {
			return nil, err
		}
		if i == 0 || p.compare(last) < 0 {
			if len(runs) == maxRunsPerFile {
				return nil, ErrShuffled
			}
			runs = append(runs, &run{live: live, start: i, next: p})
		}
		runs[len(runs)-1].rows++
		last = p
	}
	return runs, ctx.Err()
}

// readable refuses what package delta lists but this one cannot read.
func (t *Table) readable() error {
	for _, f := range t.files {
		if f.HasDeletionVector {
			return errors.New("deletion vectors are not supported")
		}
		if !fs.ValidPath(f.Path) {
			return fmt.Errorf("a data file outside the table's directory (%s) is not supported", f.Path)
		}
	}
	return nil
}

func (t *Table) fileError(f *delta.LiveFile, err error) error {
	return fmt.Errorf("table %q, file %s: %w", t.name, f.Path, err)
}

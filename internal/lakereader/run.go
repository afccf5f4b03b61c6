package lakereader

import (
	"cmp"
	"context"

	"lakeward/internal/delta"
)

// run is a stretch of one file whose rows are in order. Lakeward's files are
// one run each; a file that another program compacted may be many.
type run struct {
	live *delta.LiveFile
	// start and rows count deleted rows too.
	start, rows int64
	// next is the position of the run's next row.
	next position
	// rank breaks ties by the order of the log.
	rank int
	file *file
	// held is the rest of the run, if it had to give up its file.
	held []heldRow
}

// heldRow is a row and the position of the one after it.
type heldRow struct {
	text []byte
	next position
}

// heldRowBytes is what a heldRow takes beside its text.
const heldRowBytes = 40

func compareRuns(a, b *run) int { return cmp.Or(a.next.compare(b.next), cmp.Compare(a.rank, b.rank)) }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.ingestedMicros, q.ingestedMicros), cmp.Compare(p.offset, q.offset))
}

func (r *run) close() {
	if r.file != nil {
		r.file.close()
		r.file = nil
	}
}

// runHeap has the run whose row comes next on top.
type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return compareRuns(h[i], h[j]) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// begin opens a run's file at its first row.
func (t *Table) begin(ctx context.Context, r *run, o Options) (err error) {
	if r.file, err = t.openFile(ctx, *r.live, o); err != nil {
		return err
	}
	if err := r.file.seek(r.start); err != nil {
		return err
	}
	_, err = r.file.nextPosition()
	return err
}

// read appends the next row of a run's file, which is nothing if it is deleted,
// and returns the position of the one after it unless it is the last.
func (r *run) read(out []byte, o Options, last bool) (_ []byte, next position, err error) {
	next = r.next
	if out, err = r.file.nextRow(out); err == nil && !last && !o.Unordered {
		next, err = r.file.nextPosition()
	}
	return out, next, err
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
			if len(runs) == runsPerFileMax {
				return nil, ErrShuffled
			}
			runs = append(runs, &run{live: live, start: i, next: p})
		}
		runs[len(runs)-1].rows++
		last = p
	}
	return runs, ctx.Err()
}

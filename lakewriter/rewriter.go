package lakewriter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/partition"
	"lakeward/lakewriter/internal/rewrite"
)

const (
	// A group is the files that are rewritten into one. Other tables get their turn
	// between groups, and a kill loses the work of one.
	groupBytesMax, groupFilesMax = 64 << 20, 1000
	smallPartitionBytes          = 1 << 20
	// conflictsMax is how often a rewrite starts again because another writer got in its way.
	conflictsMax = 16
)

// rewriter replaces a table's files. Its owner holds the table's rewriting gate. It
// has its own view of the table, and its commits are to the sessions like any other
// writer's: they carry neither the topic's txn nor a note.
type rewriter struct {
	table    *table
	snapshot *delta.Table
	lookups  *lookups
	options  decode.Options

	report   repair.Report
	progress repair.Progress
	// lasting outlives a repair's command, but not the server.
	lasting context.Context
	// show may be nil.
	show func(repair.Progress)
}

func (t *table) newRewriter(ctx context.Context) (*rewriter, error) {
	snapshot, err := t.openLog(ctx, t.name)
	if err != nil {
		return nil, err
	}
	if snapshot.Version() < 0 {
		return nil, repair.Refuse(errors.New("it has no commit yet"))
	}
	r := &rewriter{table: t, snapshot: snapshot, lookups: &lookups{compiler: t.lookups.compiler}}
	r.options, err = decodeOptions(t.configure(t.name), snapshot.Layout(), r.lookups)
	return r, err
}

// files brings the snapshot up to date, and lists its files if they may be rewritten.
func (r *rewriter) files(ctx context.Context) ([]delta.LiveFile, error) {
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	return rewritableFiles(ctx, r.snapshot)
}

func (r *rewriter) refresh(ctx context.Context) error {
	if err := r.snapshot.Refresh(ctx); err != nil {
		return err
	}
	r.options.Layout = r.snapshot.Layout()
	return decode.CheckTable(r.snapshot.Schema(), r.options.Layout, r.options.Timezone)
}

func rewritableFiles(ctx context.Context, snapshot *delta.Table) ([]delta.LiveFile, error) {
	files, err := snapshot.Files(ctx)
	if err != nil {
		return nil, err
	}
	return files, snapshot.Rewritable(files)
}

func (r *rewriter) begin(step string, files []delta.LiveFile) {
	r.progress = repair.Progress{Step: step, TotalBytes: sizeOf(files)}
	r.advance(0)
}

func (r *rewriter) advance(doneBytes int64) {
	if r.progress.DoneBytes = min(r.progress.DoneBytes+doneBytes, r.progress.TotalBytes); r.show != nil {
		r.show(r.progress)
	}
}

func sizeOf(files []delta.LiveFile) (sizeBytes int64) {
	for _, f := range files {
		sizeBytes += f.Size
	}
	return sizeBytes
}

func pathsOf(files []delta.LiveFile) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return paths
}

// groupsOf keeps a partition's files together and in their order, so that they become few.
// Only small partitions share a group, which spares most groups a spill. Two spellings
// of one value never do, as Spark may read a timestamp without a zone as another.
func (r *rewriter) groupsOf(files []delta.LiveFile) (groups [][]delta.LiveFile) {
	var order []string
	byPartition := map[string][]delta.LiveFile{}
	for _, f := range files {
		values, _ := json.Marshal(f.PartitionValues) // strings always marshal
		if byPartition[string(values)] == nil {
			order = append(order, string(values))
		}
		byPartition[string(values)] = append(byPartition[string(values)], f)
	}
	var small []delta.LiveFile
	scheme, err := partition.NewScheme(r.snapshot.Schema(), r.snapshot.Layout())
	shared := map[partition.Key]bool{}
	for _, values := range order {
		own := byPartition[values]
		var key partition.Key
		if err == nil {
			key, _ = scheme.Key(own[0].PartitionValues) // reading the files reports either error
		}
		if sizeOf(own) < smallPartitionBytes && !shared[key] {
			small, shared[key] = append(small, own...), true
		} else {
			groups = append(groups, groupsWithin(own, math.MaxInt64)...)
		}
	}
	return append(groups, groupsWithin(small, math.MaxInt64)...)
}

func groupsWithin(files []delta.LiveFile, rowsMax int64) (groups [][]delta.LiveFile) {
	for len(files) > 0 {
		n, sizeBytes, rows := 1, files[0].Size, files[0].Rows
		for ; n < min(len(files), groupFilesMax) && sizeBytes+files[n].Size <= groupBytesMax && rows+files[n].Rows <= rowsMax; n++ {
			sizeBytes, rows = sizeBytes+files[n].Size, rows+files[n].Rows
		}
		groups, files = append(groups, files[:n]), files[n:]
	}
	return groups
}

// rewriteBytes is a rewrite's share of the memory. An entry of any weight still finds its own.
func (p *workerPool) rewriteBytes() int64 { return min(2*p.chunkBytes, p.memoryBytes/4) }

// withMemory runs a job that reads or writes files. One runs at a time in each lake.
func (r *rewriter) withMemory(ctx context.Context, job func() error) error {
	workers := r.table.workers
	return r.table.gates.rewrites.do(ctx, func() error {
		if err := workers.memory.Acquire(ctx, workers.rewriteBytes()); err != nil {
			return err
		}
		defer workers.memory.Release(workers.rewriteBytes())
		return job()
	})
}

// errEnough ends the reading of a file early.
var errEnough = errors.New("enough was read")

// read fills a buffer from a file again and again. take must empty it.
func (r *rewriter) read(ctx context.Context, dir string, file delta.LiveFile, into *columns.Buffer, take func() error) (err error) {
	defer func() {
		if errors.Is(err, errEnough) {
			err = nil
		} else if err != nil {
			err = fmt.Errorf("file %s/%s: %w", dir, file.Path, err)
		}
	}()
	object, err := r.table.store.Open(ctx, dir+"/"+file.Path)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	reader, err := partition.NewReader(object, object.Size(), into, r.layoutOf(dir), file.PartitionValues)
	if err != nil {
		return err
	}
	defer reader.Close()
	if file.Rows >= 0 && reader.Rows() != file.Rows {
		return fmt.Errorf("it has %d rows, but the table's log says %d; restore it", reader.Rows(), file.Rows)
	}
	for ctx.Err() == nil {
		if err := reader.Read(int(r.table.workers.rewriteBytes() / 16)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := take(); err != nil {
			return err
		}
		r.advance(0)
	}
	return ctx.Err()
}

// mend returns durable files with the mended rows of a group. In a dry run it only counts.
func (r *rewriter) mend(ctx context.Context, group []delta.LiveFile, plan rewrite.Plan, dry bool) (files []delta.File, counts rewrite.Counts, err error) {
	err = r.withMemory(ctx, func() error {
		m := rewrite.NewMender(plan)
		out, err := r.newSink(r.table.name, r.snapshot.Layout(), m.Out, dry)
		if err != nil {
			return err
		}
		defer out.abort(ctx)
		if out.weightMax *= indivisibleFactor; plan.Fold {
			// A row whose event time is folded in moves to that time's partition.
			out.complete = func(rows *columns.Buffer) error {
				if err := decode.Enforce(rows, plan.Options); err != nil {
					return repair.Refuse(fmt.Errorf("with rescued values folded in, %w; leave those rows out with --since and --until", err))
				}
				return nil
			}
		}
		for _, file := range group {
			out.keepSpelling(file)
			err := r.read(ctx, r.table.name, file, m.In, func() error {
				if err := m.Mend(); err != nil {
					return err
				}
				return out.flushIfFull(ctx)
			})
			if err != nil {
				return err
			}
			r.advance(file.Size)
		}
		counts = m.Counts
		files, err = out.finish(ctx)
		return err
	})
	if errors.Is(err, errCrowded) {
		err = repair.Refuse(fmt.Errorf("%w; fold them in steps with --since and --until", errCrowded))
	}
	return files, counts, err
}

// commit runs one of the rewriter's commits, unless the table has been paused. It
// removes the new files if they are certain to stay out of the table.
func (r *rewriter) commit(ctx context.Context, dir string, files []delta.File, put func() (delta.Outcome, error)) (delta.Outcome, error) {
	t, outcome := r.table, delta.Failed
	err := t.rewriteCommit.do(ctx, func() (err error) {
		if t.isPaused(t.currentProgress()) {
			return fmt.Errorf("it was paused; go on with %s, and repeat the repair", t.resumeCommand())
		}
		return t.gates.logs.do(ctx, func() error { outcome, err = put(); return err })
	})
	if outcome == delta.Conflict || outcome == delta.Failed {
		r.discard(ctx, dir, files)
	}
	if outcome == delta.Landed && dir == t.name {
		t.contract.saw(r.snapshot)
		t.tell(News{Version: r.snapshot.Version(), Reshaped: true})
	}
	t.mu.Lock()
	t.health.version = max(t.health.version, r.snapshot.Version())
	t.mu.Unlock()
	return outcome, err
}

func (r *rewriter) discard(ctx context.Context, dir string, files []delta.File) {
	discardFiles(ctx, r.table.store, dir, files)
}

// overtaken reports whether a commit failed only because the table has moved on.
func overtaken(outcome delta.Outcome, err error) bool {
	return outcome == delta.Conflict && !errors.Is(err, delta.ErrUnsupported) && !errors.Is(err, delta.ErrChanged) && !errors.Is(err, delta.ErrTooLarge)
}

// layoutOf is the layout of the table in dir: the rewriter's own, or its rejected table.
func (r *rewriter) layoutOf(dir string) delta.Layout {
	if dir == r.table.name {
		return r.snapshot.Layout()
	}
	return delta.Layout{}
}

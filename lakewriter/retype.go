package lakewriter

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/rewrite"
)

const (
	// Commits stop once no more than this is left to rewrite, and at the latest after catchUpsMax rounds.
	catchUpBytes, catchUpFiles = 4 << 20, 16
	catchUpsMax                = 8
	// retypedFilesMax keeps the one commit, which removes them all, within its limit.
	retypedFilesMax = 500_000
	smallFileBytes  = 64 << 10
)

// retyping is a change of types on its way to its one commit.
type retyping struct {
	*rewriter
	changes []rewrite.Change
	exact   bool
	// allow, if set, may refuse a table for its size.
	allow func(sizeBytes int64) error
	// outdated, if set, ends the work with errReshaped once it says so of the table's schema.
	outdated func(*delta.Type) bool
	done     []rewritten
}

// rewritten is a group of files, and the ones with the new types that await the commit.
type rewritten struct {
	inputs  []delta.LiveFile
	outputs []delta.File
	schema  *delta.Type
	counts  rewrite.Counts
	begun   time.Time
}

// run rewrites the table beside its session, and holds the turn only to catch up
// and commit. held says that the caller has the turn already.
func (r *retyping) run(ctx context.Context, held bool) error {
	t := r.table
	defer func() { r.discard(ctx, t.name, r.takeOutputs()) }()
	var before []delta.LiveFile
	release := func() {}
	defer func() { release() }()
	if held {
		release = t.hushOthers(ctx)
	}
	for rounds, conflicts := 0, 0; ; rounds++ {
		files, err := r.files(ctx)
		if err != nil {
			return err
		}
		base := r.snapshot.Schema()
		if r.outdated != nil && r.outdated(base) {
			return errReshaped
		}
		schema, applied, err := retyped(base, r.snapshot.Layout(), r.changes)
		switch {
		case err != nil:
			return err
		case len(applied) == 0:
			if outcome, err := r.mark(ctx, base, schema); !overtaken(outcome, err) || rounds >= conflictsMax {
				return err
			}
			continue
		}
		if err := r.admit(files); err != nil {
			return err
		}
		todo := r.outstanding(ctx, files, schema)
		if !held && (rounds >= catchUpsMax || rounds > 0 && !worthAnotherRound(before, todo)) {
			if err := t.seizeTurn(ctx); err != nil {
				return err
			}
			defer func() { <-t.turn }()
			held, release = true, t.hushOthers(ctx)
			continue
		}
		if before = todo; rounds == 0 {
			r.begin("rewriting", todo)
		} else {
			r.begin("catching up", todo)
		}
		for _, group := range r.groupsOf(todo) {
			begun := t.now()
			outputs, counts, err := r.mend(ctx, group, rewrite.Plan{From: base, To: schema, Options: r.options, Exact: r.exact}, false)
			if err != nil {
				return err
			}
			r.done = append(r.done, rewritten{group, outputs, schema, counts, begun})
		}
		if !held {
			continue
		}
		if err := r.checkAgedOutputs(ctx); err != nil {
			return err
		}
		outcome, err := r.commit(ctx, t.name, nil, func() (delta.Outcome, error) {
			return r.snapshot.Replace(ctx, delta.Replacement{
				TableID: r.snapshot.ID(), Base: base, Schema: schema, Remove: pathsOf(files), Add: r.outputs(),
				// No constraint reads a column that has changed.
				HeldTo: r.options.Layout.Properties,
			})
		})
		switch conflicts++; {
		case outcome == delta.Landed:
			r.record(applied)
		case outcome == delta.Unknown:
			r.done = nil // it may yet land, so its files stay
		case overtaken(outcome, err) && conflicts < conflictsMax:
			continue
		}
		return err
	}
}

// worthAnotherRound reports whether to rewrite what came in during a round beside
// ingest. If ingest is the faster, each round only leaves more for the pause.
func worthAnotherRound(rewritten, left []delta.LiveFile) bool {
	gaining := len(left) < len(rewritten) || sizeOf(left) < sizeOf(rewritten)
	return gaining && (len(left) > catchUpFiles || sizeOf(left) > catchUpBytes)
}

func (r *retyping) admit(files []delta.LiveFile) error {
	switch {
	case len(files) > retypedFilesMax:
		return repair.Refuse(fmt.Errorf("it has %d files, and one commit replaces at most %d; compact it first", len(files), retypedFilesMax))
	case r.allow != nil:
		// Commits wait for a widening, and each of a partitioned table's many small files takes its time.
		if len(r.snapshot.Layout().Partitions) > 0 {
			return r.allow(max(sizeOf(files), int64(len(files))*smallFileBytes))
		}
		return r.allow(sizeOf(files))
	}
	return nil
}

// mark commits that the types which the columns have already are now chosen ones.
func (r *retyping) mark(ctx context.Context, base, schema *delta.Type) (delta.Outcome, error) {
	if reflect.DeepEqual(base, schema) {
		return delta.Landed, nil
	}
	// A session takes no notice of metadata, and would still widen.
	defer r.table.restart()
	return r.commit(ctx, r.table.name, nil, func() (delta.Outcome, error) {
		return r.snapshot.Replace(ctx, delta.Replacement{TableID: r.snapshot.ID(), Base: base, Schema: schema})
	})
}

// outstanding returns the files that are still to be rewritten. It gives up the work
// on any group of which another writer has since removed a file.
func (r *retyping) outstanding(ctx context.Context, files []delta.LiveFile, schema *delta.Type) []delta.LiveFile {
	open := make(map[string]bool, len(files))
	for _, f := range files {
		open[f.Path] = true
	}
	r.done = slices.DeleteFunc(r.done, func(w rewritten) bool {
		if !w.schema.ReadsAs(schema) || slices.ContainsFunc(w.inputs, func(f delta.LiveFile) bool { return !open[f.Path] }) {
			r.discard(ctx, r.table.name, w.outputs)
			return true
		}
		for _, f := range w.inputs {
			delete(open, f.Path)
		}
		return false
	})
	return slices.DeleteFunc(slices.Clone(files), func(f delta.LiveFile) bool { return !open[f.Path] })
}

func (r *retyping) outputs() (files []delta.File) {
	for _, w := range r.done {
		files = append(files, w.outputs...)
	}
	return files
}

func (r *retyping) takeOutputs() []delta.File {
	files := r.outputs()
	r.done = nil
	return files
}

// record takes note of the commit, whose files are now the table's.
func (r *retyping) record(applied []rewrite.Change) {
	for _, w := range r.done {
		r.report.Files += int64(len(w.inputs))
		r.report.Folded += w.counts.Folded
		r.report.Displaced += w.counts.Displaced
	}
	r.done = nil
	for _, c := range applied {
		r.report.Changed = append(r.report.Changed, c.Described())
		r.table.logger.Info("the table was rewritten with a new type; restart any Spark streaming reader of it",
			"column", c.Described().Column, "type", c.Type.String(), "version", r.snapshot.Version())
	}
}

// seizeTurn ends the running session, and keeps the next from starting until the turn is given back.
func (t *table) seizeTurn(ctx context.Context) error {
	// The next session can be quicker to the turn; then it is ended too.
	again := time.NewTicker(flushPollInterval)
	defer again.Stop()
	for {
		t.restart()
		select {
		case t.turn <- struct{}{}:
			return nil
		case <-again.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

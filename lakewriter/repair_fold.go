package lakewriter

import (
	"context"
	"encoding/json"
	"slices"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rewrite"
)

// fold moves rescued values into columns, adding those that they earn. Each group of
// files has its own commit, so what was done before a kill stays done.
func (r *rewriter) fold(ctx context.Context, period repair.Period) error {
	for conflicts := 1; ; conflicts++ {
		r.report.Left = nil
		if outcome, err := r.tryFold(ctx, period); !overtaken(outcome, err) || conflicts == conflictsMax {
			return err
		}
	}
}

func (r *rewriter) tryFold(ctx context.Context, period repair.Period) (delta.Outcome, error) {
	files, err := r.files(ctx)
	if err != nil {
		return delta.Failed, err
	}
	base := r.snapshot.Schema()
	schema, files, err := r.survey(ctx, files, base, period)
	if err != nil {
		return delta.Failed, err
	}
	replace := func(change delta.Replacement) (delta.Outcome, error) {
		change.TableID, change.Schema, change.HeldTo = r.snapshot.ID(), schema, r.options.Layout.Properties
		return r.commit(ctx, r.table.name, change.Add, func() (delta.Outcome, error) { return r.snapshot.Replace(ctx, change) })
	}
	if schema != base {
		if outcome, err := replace(delta.Replacement{Base: base}); err != nil {
			return outcome, err
		}
		r.report.Added = append(r.report.Added, rewrite.Added(base, schema)...)
	}
	plan := rewrite.Plan{From: schema, To: schema, Options: r.options, Fold: true, Period: period}
	if files, err = r.changing(ctx, files, plan); err != nil {
		return delta.Failed, err
	}
	r.begin("folding", files)
	for _, group := range r.groupsOf(files) {
		outputs, counts, err := r.mend(ctx, group, plan, false)
		if err != nil {
			return delta.Failed, err
		}
		if outcome, err := replace(delta.Replacement{Base: schema, Remove: pathsOf(group), Add: outputs}); err != nil {
			return outcome, err
		}
		r.count(group, counts)
	}
	return delta.Landed, nil
}

func (r *rewriter) count(group []delta.LiveFile, counts rewrite.Counts) {
	r.report.Files += int64(len(group))
	r.report.Folded += counts.Folded
	r.report.Displaced += counts.Displaced
	r.report.Left.Merge(counts.Left)
}

// survey returns the schema with the columns that rescued values earn, and the files
// that have any such values in the period. It reads only two columns.
func (r *rewriter) survey(ctx context.Context, files []delta.LiveFile, schema *delta.Type, period repair.Period) (_ *delta.Type, found []delta.LiveFile, _ error) {
	if !rewrite.Has(schema, naming.Rescued) {
		return schema, nil, nil
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f delta.LiveFile) bool {
		var stats struct{ NullCount map[string]any }
		return json.Unmarshal([]byte(f.Stats), &stats) == nil && stats.NullCount[naming.Rescued] == float64(f.Rows)
	})
	r.begin("looking for rescued values", files)
	s := rewrite.NewSurvey(schema, r.options, period)
	err := r.eachFile(ctx, files, func(file delta.LiveFile) error {
		var has bool
		err := r.read(ctx, r.table.name, file, s.In, func() error { has = s.Take() || has; return nil })
		if has {
			found = append(found, file)
		}
		return err
	})
	return s.Schema(), found, err
}

// changing returns the files in which a value would move, and reports what is left in the others.
func (r *rewriter) changing(ctx context.Context, files []delta.LiveFile, plan rewrite.Plan) (found []delta.LiveFile, _ error) {
	r.begin("trying rescued values", files)
	m := rewrite.NewMender(plan)
	err := r.eachFile(ctx, files, func(file delta.LiveFile) error {
		m.Counts = rewrite.Counts{}
		err := r.read(ctx, r.table.name, file, m.In, func() error {
			defer m.Out.Reset()
			if err := m.Mend(); err != nil || m.Folded == 0 {
				return err
			}
			return errEnough
		})
		if m.Folded > 0 {
			found = append(found, file)
		} else {
			r.report.Left.Merge(m.Left)
		}
		return err
	})
	return found, err
}

func (r *rewriter) eachFile(ctx context.Context, files []delta.LiveFile, visit func(delta.LiveFile) error) error {
	for _, file := range files {
		if err := r.withMemory(ctx, func() error { return visit(file) }); err != nil {
			return err
		}
		r.advance(file.Size)
	}
	return nil
}

// rehearse counts what changing the types and then folding would do, in one pass.
func (r *rewriter) rehearse(ctx context.Context, changes []rewrite.Change, period repair.Period) error {
	files, err := r.files(ctx)
	if err != nil {
		return err
	}
	base := r.snapshot.Schema()
	changed, applied, err := retyped(base, r.snapshot.Layout(), changes)
	if err != nil {
		return err
	}
	schema, found, err := r.survey(ctx, files, changed, period)
	if err != nil {
		return err
	}
	r.report.Added = rewrite.Added(changed, schema)
	for _, c := range applied {
		r.report.Changed = append(r.report.Changed, c.Described())
	}
	plan := rewrite.Plan{From: base, To: schema, Options: r.options, Fold: true, Period: period}
	if len(applied) == 0 {
		if files, err = r.changing(ctx, found, plan); err != nil {
			return err
		}
	}
	r.begin("counting", files)
	for _, group := range r.groupsOf(files) {
		_, counts, err := r.mend(ctx, group, plan, true)
		if err != nil {
			return err
		}
		r.count(group, counts)
	}
	return nil
}

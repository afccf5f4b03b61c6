package lakewriter

import (
	"context"
	"slices"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/rewrite"
)

// noticesMax bounds the columns of one table that the log, the status and the metrics name.
const noticesMax = 20

// notice takes in the columns whose values a commit has rescued. The notices are part
// of the progress, so they become durable when the commit is confirmed.
func (t *table) notice(schema *delta.Type, misfits []infer.Misfit) {
	if len(misfits) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	notices := slices.Clone(t.progress.Rescuing)
	for _, m := range misfits {
		// No type would help a value that a string cannot hold, or a map's repeated key.
		if column, err := rewrite.Find(schema, m.Path); m.Values == 0 || m.Wants.Equal(m.Column) || err != nil || !column.Type.Equal(m.Column) {
			continue
		}
		n := repair.Notice{Column: repair.ColumnName(m.Path), Type: m.Column.String(), Wants: m.Wants.String(), Values: int64(m.Values)}
		switch i := slices.IndexFunc(notices, func(known repair.Notice) bool { return known.Column == n.Column }); {
		case i >= 0:
			n.Wants, n.Values = rewrite.Wider(notices[i].Wants, m.Wants), n.Values+notices[i].Values
			notices[i] = n
		case len(notices) < noticesMax:
			notices = append(notices, n)
			t.logger.Warn("values do not fit their column, and are kept in _rescued", "column", n.Column, "type", n.Type, "mend", t.mendCommand(n))
		}
	}
	t.setNotices(notices)
}

func (t *table) mendCommand(n repair.Notice) string {
	return repair.Command(t.name, repair.Change{Column: n.Column, Type: n.Wants})
}

// setNotices needs mu. Copies of the progress share the old slice, so it is replaced.
func (t *table) setNotices(notices []repair.Notice) {
	for _, old := range t.progress.Rescuing {
		if !slices.ContainsFunc(notices, func(n repair.Notice) bool { return n.Column == old.Column }) {
			t.metrics.rescuing.drop(t, old.Column)
		}
	}
	for _, n := range notices {
		t.metrics.rescuing.set(t, float64(n.Values), n.Column)
	}
	t.progress.Rescuing = notices
}

func (t *table) dropNotices(ctx context.Context, mended func(repair.Notice) bool) error {
	if !slices.ContainsFunc(t.currentProgress().Rescuing, mended) {
		return nil
	}
	return t.save(ctx, func(p *progress) { t.setNotices(slices.DeleteFunc(slices.Clone(p.Rescuing), mended)) })
}

// dropOutdatedNotices forgets the columns that are gone or have another type by now.
// Every change of type is followed by a new session, which calls it.
func (t *table) dropOutdatedNotices(ctx context.Context, schema *delta.Type) error {
	return t.dropNotices(ctx, func(n repair.Notice) bool {
		path, err := repair.ParseColumn(n.Column)
		if err != nil || schema == nil {
			return true
		}
		column, err := rewrite.Find(schema, path)
		return err != nil || column.Type.String() != n.Type
	})
}

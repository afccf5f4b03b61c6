package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/rewrite"
)

// A widening that the lake made fail is tried again after a time that doubles.
const widenRetryFirst, widenRetryLongest = time.Minute, 24 * time.Hour

// Each widening leaves a copy of the table behind, so those of one day may together
// rewrite only widenBudget times the widen_limit, and there may be only so many.
const widenBudget, widenDailyMax, widenWindow = 8, 16, 24 * time.Hour

var (
	errTooLarge   = errors.New("the table is larger than its widen_limit")
	errOverBudget = fmt.Errorf("widenings have rewritten the table %d times, or %d times its widen_limit, within a day", widenDailyMax, widenBudget)
)

// widenSpent is what a table's widenings have rewritten since a time.
type widenSpent struct {
	since     time.Time
	count     int
	sizeBytes int64
}

func (s *widenSpent) allow(sizeBytes, limitBytes int64) error {
	if time.Since(s.since) >= widenWindow {
		*s = widenSpent{since: time.Now()}
	}
	switch {
	case sizeBytes > limitBytes:
		return errTooLarge
	case s.count >= widenDailyMax, (s.sizeBytes+sizeBytes)/widenBudget > limitBytes:
		return errOverBudget
	}
	return nil
}

// tooNarrow ends a session, after the ranges before it are committed, at a range
// that needs wider columns.
type tooNarrow struct {
	base    *delta.Type
	changes []rewrite.Change
}

func (*tooNarrow) Error() string { return "a column must be widened" }

// widening is a change, and the size up to which it was allowed.
type widening struct {
	repair.Change
	limitBytes int64
}

// setback is why a widening is not tried. A zero retry is never.
type setback struct {
	retry time.Time
	delay time.Duration
}

// wantedWidenings returns the changes that are worth trying now.
func (p *preparer) wantedWidenings(misfits []infer.Misfit) (changes []rewrite.Change) {
	// During a repair the values are rescued, to be folded in by the next widening or repair.
	if !p.settings.Widen || p.settings.WidenLimitBytes <= 0 || p.layout.Properties[evolveProperty] != "true" || p.base == nil || p.rewriting.full() {
		return nil
	}
	for _, m := range misfits {
		c := rewrite.Change{Path: m.Path, Type: m.Wants}
		if s, failed := p.setbacks[widening{c.Described(), p.settings.WidenLimitBytes}]; !m.Automatic || failed && (s.retry.IsZero() || time.Now().Before(s.retry)) {
			continue
		}
		// A column that a rule ties to its type would have the others' widening refused with its own.
		if now, err := rewrite.Find(p.base, m.Path); err == nil && now.Type.Equal(m.Column) && !now.Type.Equal(m.Wants) && tiedBy(p.base, p.layout, m.Path) == "" {
			changes = append(changes, c)
		}
	}
	return changes
}

// widen runs between two sessions, with the turn. Whatever becomes of it, the next
// session commits the range: into wider columns, or with its values rescued.
func (t *table) widen(ctx context.Context, narrow *tooNarrow) {
	changes := narrow.changes
	// Another lane may be widening the same columns.
	if t.awaitHush(ctx) != nil || !t.rewriting.tryEnter() {
		return
	}
	defer t.rewriting.leave()
	// Another lane may change or choose the types at any time. The next session then judges by those.
	outdated := func(now *delta.Type) bool { return t.cluster != nil && !now.Extends(narrow.base) }
	r, err := t.newRewriter(ctx)
	if err == nil && outdated(r.snapshot.Schema()) {
		return
	}
	if err == nil {
		var tableBytes int64
		allow := func(sizeBytes int64) error {
			tableBytes = sizeBytes
			return t.widened.allow(sizeBytes, t.settings.WidenLimitBytes)
		}
		if err = (&retyping{rewriter: r, changes: changes, exact: true, allow: allow, outdated: outdated}).run(ctx, true); err == nil {
			t.widened.count++
			t.widened.sizeBytes += tableBytes
		}
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, errReshaped) {
		return
	}
	unfit, inexact := errors.AsType[*rewrite.UnfitError](err)
	lasting := inexact || errors.Is(err, errTooLarge) || errors.Is(err, delta.ErrUnsupported) || errors.Is(err, repair.ErrRefused)
	// One column's stored values do not keep the others from being widened.
	if i := slices.IndexFunc(changes, func(c rewrite.Change) bool { return inexact && c.Described().Column == unfit.Column }); i >= 0 {
		changes = changes[i : i+1]
	}
	for _, c := range changes {
		key := widening{c.Described(), t.settings.WidenLimitBytes}
		var s setback
		if errors.Is(err, errOverBudget) {
			s.retry = t.widened.since.Add(widenWindow)
		} else if !lasting {
			s.delay = min(max(2*t.setbacks[key].delay, widenRetryFirst), widenRetryLongest)
			s.retry = time.Now().Add(s.delay)
		}
		t.setbacks[key] = s
		// The reason can quote a stored value, which does not belong in a log.
		reason := err.Error()
		if inexact {
			reason = "the wider type cannot hold a stored value exactly"
		}
		t.logger.Warn("a column was not widened, so values that do not fit it are rescued", "column", key.Column, "reason", reason, "mend", repair.Command(t.name, key.Change))
	}
}

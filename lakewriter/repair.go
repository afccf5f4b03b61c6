package lakewriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rewrite"
)

const (
	// repairFlushWait is how long a repair waits for the records that were sent before it.
	repairFlushWait = 10 * time.Second
	// repairTurnWait lets a repair whose command was killed come to its end.
	repairTurnWait = 2 * time.Second
)

var errStopping = errors.New("the server is stopping; repeat the repair once it is back")

// Repair mends a table beside its commits, and calls show, which may be nil and must
// not block, as it goes. It may be stopped at any point, and repeated. The report
// counts what was committed, after an error too.
func (w *Writer) Repair(ctx context.Context, name string, request repair.Request, show func(repair.Progress)) (repair.Report, error) {
	w.mu.Lock()
	var owner *attachment
	var t *table
	for _, a := range slices.SortedFunc(maps.Values(w.attached), func(a, b *attachment) int { return cmp.Compare(a.since, b.since) }) {
		a.mu.Lock()
		if t == nil && a.tables[name] != nil && !a.closed {
			owner, t = a, a.tables[name]
			a.running.Add(1)
		}
		a.mu.Unlock()
	}
	w.mu.Unlock()
	if t == nil {
		return repair.Report{}, fmt.Errorf("table %q: %w", name, ErrUnknownTable)
	}
	defer owner.running.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(owner.repairs, cancel)()

	report, err := t.repair(ctx, owner.repairs, request, show)
	switch _, unfit := errors.AsType[*rewrite.UnfitError](err); {
	case err == nil:
		return report, nil
	case errors.Is(err, delta.ErrUnsupported): // which names the table
		return report, repair.Refuse(err)
	case owner.repairs.Err() != nil:
		err = errStopping
	case unfit:
		err = repair.Refuse(err)
	}
	return report, fmt.Errorf("table %q: %w", name, err)
}

func (t *table) repair(ctx, lasting context.Context, request repair.Request, show func(repair.Progress)) (repair.Report, error) {
	changes, err := parseChanges(request)
	if err != nil {
		return repair.Report{}, repair.Refuse(err)
	}
	leave, err := t.admitRepair(ctx)
	if err != nil {
		return repair.Report{}, err
	}
	defer leave()
	r, err := t.newRewriter(ctx)
	if err != nil {
		return repair.Report{}, err
	}
	r.show, r.lasting = show, lasting
	if err := r.checkRequest(request, changes); err != nil {
		return repair.Report{}, repair.Refuse(err)
	}
	switch {
	case request.Rejected:
		var s *resending
		if s, err = r.newResending(ctx); s != nil {
			s.period, s.dry = request.Period, request.DryRun
			err = s.run(ctx)
		}
	case request.DryRun:
		err = r.rehearse(ctx, changes, request.Period)
	default:
		err = r.mendColumns(ctx, changes, request.Period)
	}
	if !request.DryRun && r.report.Files > 0 {
		t.logger.Info("a repair has changed the table", "files", r.report.Files, "folded", r.report.Folded, "displaced", r.report.Displaced, "resent", r.report.Resent)
	}
	return r.report, err
}

func parseChanges(request repair.Request) ([]rewrite.Change, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	changes := make([]rewrite.Change, len(request.Changes))
	for i, c := range request.Changes {
		var err error
		if changes[i].Path, err = repair.ParseColumn(c.Column); err != nil {
			return nil, err
		}
		if changes[i].Type, err = config.ParseType(c.Type); err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Column, err)
		}
		changes[i].Chosen = true
	}
	return changes, nil
}

// checkRequest also gives the changes their paths as the schema spells them.
func (r *rewriter) checkRequest(request repair.Request, changes []rewrite.Change) error {
	schema := r.snapshot.Schema()
	if request.Bounded() && !request.Rejected && !rewrite.Has(schema, naming.Meta) {
		return errors.New("it has no _meta column to tell when a row was ingested; leave out --since and --until")
	}
	for i := range changes {
		found, err := rewrite.Find(schema, changes[i].Path)
		if err != nil {
			return err
		}
		changes[i].Path = found.Path
		for _, other := range changes[:i] {
			if n := min(len(other.Path), len(found.Path)); slices.Equal(other.Path[:n], found.Path[:n]) {
				return fmt.Errorf("column %s is given a type twice; name it once", repair.ColumnName(found.Path[:n]))
			}
		}
	}
	return nil
}

// admitRepair refuses a second repair, but waits for a widening.
func (t *table) admitRepair(ctx context.Context) (leave func(), _ error) {
	brief, cancel := context.WithTimeout(ctx, repairTurnWait)
	defer cancel()
	if t.repairing.enter(brief) != nil {
		return nil, repair.Refuse(errors.New("another repair of it is running; wait for that one, or stop it"))
	}
	// Records that cannot be committed now are left to the next repair.
	brief, cancel = context.WithTimeout(ctx, repairFlushWait)
	defer cancel()
	_ = t.flush(brief)
	var err error
	if s := t.status(); s.State == statePaused || s.State == stateParked {
		err = repair.Refuse(fmt.Errorf("it is %s: %s", s.State, s.Reason))
	} else if err = t.rewriting.enter(ctx); err == nil {
		return func() { t.rewriting.leave(); t.repairing.leave() }, nil
	}
	t.repairing.leave()
	return nil, err
}

func (r *rewriter) mendColumns(ctx context.Context, changes []rewrite.Change, period repair.Period) error {
	t := r.table
	if len(changes) > 0 {
		if err := (&retyping{rewriter: r, changes: changes}).run(ctx, false); err != nil {
			return err
		}
	}
	before := t.currentProgress().Rescuing
	if err := r.fold(ctx, period); err != nil {
		return err
	}
	// What is left of a column that was named is there by the operator's choice. Any other
	// is mended only if none of its values is left, and none has come since.
	return t.dropNotices(ctx, func(n repair.Notice) bool {
		return slices.ContainsFunc(changes, func(c rewrite.Change) bool { return c.Described().Column == n.Column }) && slices.Contains(before, n) ||
			!period.Bounded() && slices.Contains(before, n) &&
				!slices.ContainsFunc(r.report.Left, func(l repair.Leftover) bool { return l.Name == n.Column || l.Name == repair.Others })
	})
}

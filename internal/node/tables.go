package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"lakeward/internal/definitions"
	"lakeward/internal/repair"
	"lakeward/internal/status"
	"lakeward/lakewriter"
)

const (
	// statusWait is how long a list of the tables waits for a lane.
	statusWait = 3 * time.Second
	// orderWait outlasts a takeover, and leaves time to answer the request.
	orderWait = 25 * time.Second
	// repairWait is how long a repair waits for the other lanes, before it and after it.
	repairWait = 10 * time.Second
)

// listTables reports a node's tables, or in a pool those of all lanes.
func (t *term) listTables() []status.Table {
	if !t.started.Load() || t.member == nil {
		return t.tables()
	}
	byLane, silent := t.shared.survey(t.unaborted, "")
	return status.Merge(byLane, silent)
}

func (t *term) pauseTable(ctx context.Context, table string) error {
	if t.member == nil {
		return t.writer.Pause(ctx, table)
	}
	return t.shared.order(ctx, table, "pause", func(o *definitions.Orders) { o.Paused = true })
}

func (t *term) resumeTable(ctx context.Context, table string) error {
	if t.member == nil {
		return t.writer.Resume(ctx, table)
	}
	accepted := t.shared.Orders(table).Accepted
	// A paused table never shows as parked, so ending a pause accepts nothing.
	if tables := status.Merge(t.shared.survey(ctx, table)); len(tables) > 0 && tables[0].State == "parked" {
		if err := t.shared.storage.catalog.Refresh(ctx); err != nil {
			return err
		}
		accepted = t.shared.Orders(table).Accepted + 1
	}
	return t.shared.order(ctx, table, "resume", func(o *definitions.Orders) { o.Paused, o.Accepted = false, max(o.Accepted, accepted) })
}

// order stores a change to a table's orders, and returns once every lane obeys them.
//
// The lanes are listed after the orders are in the lake. A node commits only after it has
// read the lake with its lane claimed, so it is in that list or has read these orders.
func (s *sharedTables) order(ctx context.Context, table, command string, change func(*definitions.Orders)) error {
	ctx, cancel := context.WithTimeout(ctx, orderWait)
	defer cancel()
	if definitions.CheckName(table) != nil {
		return lakewriter.ErrUnknownTable
	}
	_, err := s.storage.catalog.Change(table, func(now definitions.Topic) (definitions.Topic, error) {
		if now.Name == "" {
			return now, lakewriter.ErrUnknownTable
		}
		change(&now.Orders)
		return now, nil
	}).Wait(ctx)
	if err != nil {
		return err
	}
	if err := s.requireAll(ctx, callObey, tablesCall{Table: table}); err != nil {
		return fmt.Errorf("table %q: the %s is stored, but not every node is known to obey it yet: %w; repeat the command", table, command, err)
	}
	return nil
}

// flush is the broker's Flush, for all lanes.
func (s *sharedTables) flush(ctx context.Context, table string) error {
	return s.requireAll(ctx, callFlush, tablesCall{Table: table})
}

// survey asks each lane about a table, or about all if none is named.
func (s *sharedTables) survey(ctx context.Context, table string) (byLane map[int][]status.Table, silent []int) {
	listing, cancel := context.WithTimeout(ctx, statusWait/2)
	defer cancel()
	lanes, err := s.member.Lanes(listing)
	if err != nil { // Without etcd, the nodes that were last seen are better than none.
		lanes = s.nodeLanes(true)
	}
	ctx, cancel = context.WithTimeout(ctx, statusWait)
	defer cancel()
	byLane, failures := callLanes[[]status.Table](ctx, s.member, lanes, callStatus, tablesCall{Table: table})
	return byLane, slices.Sorted(maps.Keys(failures))
}

// repair runs on this node, for a table that any lane may have written.
func (s *sharedTables) repair(ctx context.Context, table string, request repair.Request, show func(repair.Progress)) (repair.Report, error) {
	catalog := s.storage.catalog
	if catalog.Recheck(ctx, []string{table}); catalog.Definition(table).Name == "" {
		return repair.Report{}, lakewriter.ErrUnknownTable
	}
	s.writer.Tend(s.log, table, lakewriter.News{})
	brief, cancel := context.WithTimeout(ctx, repairWait)
	defer cancel()
	_ = s.flush(brief, table) // Records that cannot be committed now are left to the next repair.
	before, _ := s.survey(ctx, table)

	report, err := s.writer.Repair(ctx, table, request, show)
	if err != nil || request.DryRun || request.Rejected {
		return report, err
	}
	mended := tablesCall{Table: table}
	for _, tables := range before {
		for _, t := range tables {
			mended.Notices = append(mended.Notices, slices.DeleteFunc(t.Rescuing, func(n repair.Notice) bool { return !mends(request, report, n) })...)
		}
	}
	if len(mended.Notices) > 0 {
		brief, cancel = context.WithTimeout(ctx, repairWait)
		defer cancel()
		_ = s.requireAll(brief, callMended, mended) // A notice that stays only asks for a needless repair.
	}
	return report, nil
}

// mends reports whether a repair has dealt with the values that a notice from before it counts.
func mends(request repair.Request, report repair.Report, n repair.Notice) bool {
	return slices.ContainsFunc(request.Changes, func(c repair.Change) bool { return c.Column == n.Column }) ||
		!request.Bounded() && !slices.ContainsFunc(report.Left, func(l repair.Leftover) bool { return l.Name == n.Column || l.Name == repair.Others })
}

// known takes a table that a node has no records for as one that needs nothing done.
func known(err error) error {
	if errors.Is(err, lakewriter.ErrUnknownTable) {
		return nil
	}
	return err
}

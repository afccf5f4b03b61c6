package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/internal/store/lakes"
	"lakeward/internal/store/location"
)

// pollInterval is how late a commit can be seen. Each look at an object store is a request.
const pollInterval, objectPollInterval = 2 * time.Millisecond, 20 * time.Millisecond

// table is the run's table, seen as any reader would see it.
type table struct {
	lake store.Store
	name string
	// maxStall is how long a run may go without an acknowledgement or a commit.
	maxStall time.Duration
}

func newTable(c *Config) *table {
	return &table{lake: lakes.Open(c.Lake), name: c.Workload.Name, maxStall: patience + 2*c.CommitInterval}
}

// watch follows the log until it covers all that was sent, and returns the
// commits that added rows.
func (t *table) watch(ctx context.Context, p *progress) ([]commit, error) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	if location.IsURL(t.lake.Location(t.name)) {
		ticker.Reset(objectPollInterval)
	}
	var (
		commits                          []commit
		version, committed, acknowledged int64
		lastProgress                     = time.Now()
	)
	for {
		record, err := delta.ReadCommit(ctx, t.lake, t.name, version)
		if err == nil {
			version++
			// The table has one source, whose name only the server knows.
			for _, end := range record.Txns {
				if end > committed {
					committed, lastProgress = end, time.Now()
					commits = append(commits, commit{end: end, seen: lastProgress.Sub(p.start)})
				}
			}
			continue
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("watching the table's log: %w", err)
		}

		if end := p.endOffset.Load(); end > 0 && committed >= end {
			return commits, nil
		}
		if n := p.acknowledged.Load(); n > acknowledged {
			acknowledged, lastProgress = n, time.Now()
		}
		if time.Since(lastProgress) > t.maxStall {
			return nil, fmt.Errorf("the server made no progress for %v, with %d rows acknowledged and %d committed; check that its disk has room",
				t.maxStall, acknowledged, committed)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// check fails unless the table has exactly so many rows.
func (t *table) check(ctx context.Context, wantRows int) (files int, sizeBytes int64, err error) {
	opened, err := delta.Open(ctx, t.lake, t.name)
	if err != nil {
		return 0, 0, fmt.Errorf("counting the table's rows: %w", err)
	}
	live, err := opened.Files(ctx)
	if err != nil {
		return 0, 0, fmt.Errorf("counting the table's rows: %w", err)
	}
	var rows int64
	for _, f := range live {
		rows, sizeBytes = rows+f.Rows, sizeBytes+f.Size
	}
	if rows != int64(wantRows) {
		return 0, 0, fmt.Errorf("table %q has %d rows, but %d were acknowledged; this is a bug in Lakeward, please report it", t.name, rows, wantRows)
	}
	return len(live), sizeBytes, nil
}

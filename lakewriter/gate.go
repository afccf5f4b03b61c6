package lakewriter

import (
	"context"
	"sync/atomic"
)

const (
	// jobsMax is enough at once to hide a store's latency. Each job also holds
	// buffers, a footer or a part of a table's log, which no other budget counts.
	jobsMax        = 32
	checkpointsMax = 2
	// A job has a data file and one of rejected records open, or the two ends of a
	// copy. A checkpoint has itself, the one before it and a commit.
	jobFiles, checkpointFiles = 2, 3
	// upkeepFiles is for a merge that fetches small files, beside a clean-up.
	upkeepFiles = 2 * fetchesAtOnce
)

// gates bound the work that the tables of one lake do at once, and with it their
// open files and memory. A table holds at most one place in each, so one that is
// stuck leaves the others theirs. Nobody waits at one gate while inside another.
type gates struct {
	// ranges is held from a range's first chunk until its files are durable.
	ranges gate
	// logs is held to open a table, to commit or to confirm.
	logs        gate
	checkpoints gate
	// rewrites is held to read or rewrite one group of a table's files.
	rewrites gate
	// compactions and cleanings let one table at a time have each kind of upkeep.
	compactions, cleanings gate
	// laggingUntil is how long, in Unix nanoseconds, some table counts as behind with its records.
	laggingUntil atomic.Int64
}

func newGates(filesMax int) *gates {
	jobs := jobsMax
	if filesMax > 0 {
		jobs = min(max((filesMax-checkpointsMax*checkpointFiles-upkeepFiles)/(2*jobFiles), 2), jobsMax)
	}
	return &gates{
		ranges: make(gate, jobs), logs: make(gate, jobs), checkpoints: make(gate, checkpointsMax), rewrites: make(gate, 1),
		compactions: make(gate, 1), cleanings: make(gate, 1),
	}
}

// gate admits as many as its capacity, first come, first served.
type gate chan struct{}

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) tryEnter() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g gate) leave() { <-g }

func (g gate) do(ctx context.Context, job func() error) error {
	if err := g.enter(ctx); err != nil {
		return err
	}
	defer g.leave()
	return job()
}

func (g gate) halfFull() bool { return 2*len(g) >= cap(g) }
func (g gate) full() bool     { return len(g) == cap(g) }

package lakewriter

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/lakewriter/internal/upkeep"
)

const (
	// lullWait is how long fewer commits than make a plan worth while wait for one.
	lullWait = 10 * time.Minute
	// An idle table's list of files is let go after viewKept, or at once if it is long.
	viewKept, viewKeptFiles = 6 * time.Hour, 1000
	// One commit takes merges until they reach the target size or so many files.
	batchFilesMax = 2000
)

// compactor merges a ward's small files, and removes its expired records. Its commits
// are to the sessions like any other writer's.
type compactor struct {
	ward
	// snapshot is kept between looks, which then read only the new commits.
	snapshot *delta.Table
	// marks has the commit of each small file that was merged since snapshot was opened.
	marks map[string]delta.Mark
	// last is the latest commit that was made with snapshot, at lastAt, which is zero if there is none.
	last   delta.Mark
	lastAt time.Time
	// leftAlone has the files that cannot be merged.
	leftAlone map[string]bool
	// foreignID is a table that was not ours to compact. It is looked at again after drop.
	foreignID string
	conflicts int
	// noted and passed belong to confirmedUpTo.
	noted  landed
	passed int64

	// seen is what ingested was at the last look, and next the time of the next.
	seen       int64
	next, drop time.Time
}

func newCompactor(w ward, first time.Time) *compactor {
	w.others = new(others)
	return &compactor{ward: w, seen: w.ingested(), next: first}
}

func (c *compactor) due(now time.Time) time.Time {
	if c.snapshot != nil && now.After(c.drop) {
		c.snapshot, c.marks = nil, nil
	}
	switch commits := c.ingested() - c.seen; {
	case c.foreignID != "" && c.foreignID == c.currentProgress().TableID && now.Before(c.drop):
		return time.Time{}
	case commits >= upkeep.CrowdFanIn:
		return now
	case commits != 0:
		c.next = earliest(c.next, now.Add(lullWait))
	}
	return c.next
}

func (c *compactor) run(ctx context.Context) error {
	// A session does this only when it starts, which may be months from a repair that failed.
	if c.admit() == nil {
		if err := c.tryFinishResending(ctx); err != nil {
			return err
		}
	}
	var unwanted []delta.File
	ingested := c.ingested()
	err := c.holding(ctx, &c.rewriting, func(ctx context.Context) error {
		// A repair's last step is still to come, and needs the gate.
		if c.currentProgress().Resending {
			return errNotNow
		}
		return c.look(ctx, ingested-c.seen < upkeep.CrowdFanIn, &unwanted)
	})
	// Not with the gate, which someone may be waiting for.
	c.discardBriefly(ctx, unwanted)
	if err == nil {
		c.seen = ingested
	} else if !errors.Is(err, errNotNow) {
		c.snapshot = nil
	}
	return err
}

// look does what is due. It adds to unwanted the files that are certain to stay out of the table.
func (c *compactor) look(ctx context.Context, lull bool, unwanted *[]delta.File) error {
	if c.snapshot == nil {
		c.marks, c.lastAt, c.noted = map[string]delta.Mark{}, time.Time{}, landed{version: -1}
	}
	snapshot, err := c.read(ctx, c.snapshot)
	if err != nil {
		return err
	}
	if !c.tends(snapshot) || snapshot.Compactable() != nil {
		if c.snapshot, c.next = nil, (time.Time{}); !c.isRejected {
			c.foreignID, c.drop = snapshot.ID(), c.now().Add(viewKept)
		}
		return nil
	}
	now := c.now()
	c.snapshot, c.foreignID, c.drop = snapshot, "", now.Add(viewKept)
	live, err := snapshot.Files(ctx)
	if err != nil {
		return err
	}
	if !c.isRejected {
		c.metrics.liveFiles.WithLabelValues(c.name).Set(float64(len(live)))
	}
	expired, nextExpiry, err := c.expire(ctx, live)
	if err != nil {
		return err
	}
	files, waiting := c.candidates(live)
	groups, next := upkeep.Plan(files, c.upkeep.FileSizeBytes, now)
	switch c.next = earliest(next, nextExpiry); {
	case expired:
		c.next = now
	case len(groups) > 0:
		// The merged files may make up a tier in their turn.
		c.next = now
		return c.compact(ctx, live, groups, unwanted)
	case waiting:
		c.next = earliest(c.next, now.Add(lullWait))
	case lull:
		c.checkpointIfIdle(ctx)
		if len(live) > viewKeptFiles && c.ingested() == c.seen && c.next.Sub(now).Abs() > lullWait {
			c.drop = now
		}
	}
	return nil
}

// confirmedUpTo is confirmedVersion, also for a rejected table. The progress has no version of
// that, so one is noted, and counts once the progress has reached its txn.
func (c *compactor) confirmedUpTo() int64 {
	if !c.isRejected {
		return c.confirmedVersion(c.snapshot)
	}
	p := c.currentProgress()
	if p.Offset >= c.noted.to {
		c.passed, c.noted = c.noted.version, landed{version: c.snapshot.Version(), to: c.snapshot.Txn(p.Source)}
	}
	if p.Offset >= c.noted.to {
		return c.behindOthers(c.noted.version)
	}
	return c.behindOthers(c.passed)
}

// candidates returns the files that may be merged, and whether others await the confirmer.
func (c *compactor) candidates(live []delta.LiveFile) (files []upkeep.File, waiting bool) {
	confirmed := c.confirmedUpTo()
	for i, f := range live {
		if !upkeep.Small(f.Size, 1, c.upkeep.FileSizeBytes) || !f.Mergeable() || c.leftAlone[f.Path] {
			continue
		}
		file := upkeep.File{Index: i, SizeBytes: f.Size, History: upkeep.HistoryOf(f.Tags, f.Modified)}
		if file.Level == 0 && f.Version > confirmed {
			waiting = true
			continue
		}
		// By spelling: Spark reads a timestamp that names no zone in its own.
		if len(f.PartitionValues) > 0 {
			text, _ := json.Marshal(f.PartitionValues) // strings always marshal
			file.Partition = string(text)
		}
		if c.isRejected && c.upkeep.RejectedRetention > 0 {
			file.Partition += upkeep.ExpiryPartition(file.History, c.upkeep.RejectedRetention)
		}
		files = append(files, file)
	}
	return files, waiting
}

// compact commits a plan in batches, between which other tables have their turn.
func (c *compactor) compact(ctx context.Context, live []delta.LiveFile, groups []upkeep.Group, unwanted *[]delta.File) error {
	// The snapshot moves on with each commit, but these files are read as of the plan.
	m := merger{compactor: c, live: live, schema: c.snapshot.Schema(), layout: c.snapshot.Layout()}
	for len(groups) > 0 {
		change := delta.Replacement{TableID: c.snapshot.ID(), Base: m.schema, Schema: m.schema, SameRows: true}
		var begun time.Time
		err := c.inTurn(ctx, c.gates.compactions, func() error {
			begun = c.now().Round(0)
			for sizeBytes := int64(0); len(groups) > 0 && sizeBytes < c.upkeep.FileSizeBytes && len(change.Remove) < batchFilesMax; groups = groups[1:] {
				sizeBytes += groups[0].SizeBytes()
				if err := m.merge(ctx, groups[0], &change, unwanted); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil && c.now().Sub(begun) > delta.UncommittedAgeMax(c.snapshot.Properties()) {
			err = errTooOld
		}
		outcome := delta.Failed
		if err == nil && len(change.Remove) > 0 {
			outcome, err = c.commit(ctx, change)
		}
		if outcome == delta.Conflict || outcome == delta.Failed {
			*unwanted = append(*unwanted, change.Add...)
		}
		if err != nil {
			return err
		}
		c.record(change)
	}
	return nil
}

func (c *compactor) record(change delta.Replacement) {
	var sizeBytes int64
	for _, path := range change.Remove {
		delete(c.marks, path)
	}
	for _, f := range change.Add {
		if sizeBytes += f.Size; upkeep.Small(f.Size, 1, c.upkeep.FileSizeBytes) {
			c.marks[f.Path] = c.snapshot.Mark()
		}
	}
	c.metrics.compactedFiles.Add(float64(len(change.Remove)))
	c.metrics.compactedBytes.Add(float64(sizeBytes))
	c.logger.Debug("files were compacted", "from", len(change.Remove), "to", len(change.Add), "bytes", sizeBytes, "version", c.snapshot.Version())
}

func (c *compactor) commit(ctx context.Context, change delta.Replacement) (outcome delta.Outcome, err error) {
	outcome = delta.Failed
	if err := c.awaitHold(ctx, c.lastAt); err != nil {
		return outcome, err
	}
	err = c.gates.logs.do(ctx, func() (err error) {
		if err := c.checkOwnCommits(ctx, change.Remove); err != nil {
			return err
		}
		if err = c.admit(); err == nil {
			outcome, err = c.snapshot.Replace(ctx, change)
		}
		return err
	})
	if outcome == delta.Landed || outcome == delta.Unknown {
		c.own.Add(1)
		signal(c.wakeCleaner)
	}
	if outcome == delta.Landed {
		c.last, c.lastAt = c.snapshot.Mark(), time.Now()
	}
	if outcome == delta.Landed && !c.isRejected {
		c.mu.Lock()
		c.health.version = max(c.health.version, c.snapshot.Version())
		c.mu.Unlock()
	}
	// That another writer has rewritten the same files is routine, unless it goes on.
	if !overtaken(outcome, err) {
		c.conflicts = 0
	} else if c.conflicts++; c.conflicts <= quickRetries {
		err = errNotNow
	}
	return outcome, err
}

// checkOwnCommits does for compaction's commits what the confirmer does for a session's. If
// one was overwritten the snapshot lacks the other writer's, which may have deleted rows, and
// the merge's inputs are back, so merging its file again would double theirs.
func (c *compactor) checkOwnCommits(ctx context.Context, inputs []string) error {
	marks := map[delta.Mark]bool{}
	if !c.lastAt.IsZero() {
		marks[c.last] = true
	}
	for _, path := range inputs {
		if mark, ours := c.marks[path]; ours {
			marks[mark] = true
		}
	}
	for mark := range marks {
		if err := c.snapshot.CheckMark(ctx, mark); err != nil {
			return err
		}
	}
	return nil
}

// checkpointIfIdle does for compaction's commits what a session does only after its own.
func (c *compactor) checkpointIfIdle(ctx context.Context) {
	version := c.snapshot.Version()
	if c.ingested() != c.seen || c.confirmedUpTo() < version || !c.snapshot.CheckpointDue() || c.awaitHold(ctx, time.Now()) != nil {
		return
	}
	if err := c.gates.checkpoints.do(ctx, func() error { return c.snapshot.Checkpoint(ctx, version) }); err != nil && ctx.Err() == nil {
		c.logger.Warn("a checkpoint was not written", "version", version, "reason", err)
	}
}

// discardBriefly does not hold up a shutdown. What it leaves is found as orphans.
func (c *compactor) discardBriefly(ctx context.Context, files []delta.File) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	var objects []store.Object
	for _, f := range files {
		objects = append(objects, store.Object{Name: c.dir + "/" + f.Path})
	}
	_, _ = delta.Delete(ctx, c.store, objects)
}

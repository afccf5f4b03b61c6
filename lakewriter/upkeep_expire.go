package lakewriter

import (
	"context"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/upkeep"
)

// expire removes the files of a rejected table whose records have all passed their retention.
func (c *compactor) expire(ctx context.Context, live []delta.LiveFile) (done bool, next time.Time, _ error) {
	retention := c.upkeep.RejectedRetention
	if !c.isRejected || retention <= 0 {
		return false, next, nil
	}
	files := make([]upkeep.File, len(live))
	for i, f := range live {
		files[i] = upkeep.File{Index: i, History: upkeep.HistoryOf(f.Tags, f.Modified)}
	}
	now := c.now()
	if files, next = upkeep.Expired(files, retention, now); len(files) == 0 {
		return false, next, nil
	}
	// These records have no other copy, so a clock that has jumped must not take them.
	storeNow, _, err := c.readStaging(ctx, "expiry")
	if err != nil {
		return false, next, err
	}
	if files, _ = upkeep.Expired(files, retention, storeNow); len(files) == 0 {
		return false, now.Add(min(retention, lullWait)), nil
	}
	change := delta.Replacement{TableID: c.snapshot.ID(), Base: c.snapshot.Schema(), Schema: c.snapshot.Schema(), Vectors: map[string]*delta.DeletionVector{}}
	var records int64
	for _, file := range files[:min(len(files), batchFilesMax)] {
		f := live[file.Index]
		change.Remove, change.Vectors[f.Path], records = append(change.Remove, f.Path), f.DeletionVector, records+max(f.Rows, 0)
	}
	if _, err := c.commit(ctx, change); err != nil {
		return false, next, err
	}
	c.metrics.expired.Add(float64(records))
	c.logger.Info("rejected records have expired", "records", records, "files", len(change.Remove), "retention", retention, "version", c.snapshot.Version())
	return true, next, nil
}

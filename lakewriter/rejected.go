package lakewriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/google/uuid"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/decode"
)

const (
	rejectedSuffix = "~rejected"
	// stagingDir, inside the table, holds rejected records until they are rolled
	// forward. So a rejected table that cannot be written holds up no commit, and
	// vacuum, which skips names that start with "_", leaves them alone.
	stagingDir = "_lakeward"
)

// rollForward puts a commit's staged records into the rejected table, once: that
// table has a txn of its own for the same source.
func (c *confirmer) rollForward(ctx context.Context, source string, to int64, staged delta.File, lenient bool) error {
	dir := c.name + rejectedSuffix
	rejected := c.rejectedTable
	c.rejectedTable = nil
	if rejected == nil || rejected.Refresh(ctx) != nil {
		var err error
		if rejected, err = c.openLog(ctx, dir); err != nil {
			return err
		}
	}
	if rejected.Txn(source) < to {
		file, err := c.copyStaged(ctx, staged, dir)
		switch {
		case errors.Is(err, errStagedGone) && lenient:
			return nil
		case errors.Is(err, errStagedGone):
			return parkedf("%s, which holds rejected records, was deleted; put it back, or go on without them with %s",
				c.store.Location(c.name+"/"+staged.Path), c.resumeCommand())
		case err != nil:
			return err
		}
		if err := c.commitRejected(ctx, rejected, source, to, file); err != nil {
			return err
		}
	}
	if err := delta.SettleCommit(ctx, c.store, dir, rejected.Version()); err != nil {
		return err
	}
	// Trimming must not wait for other tables' checkpoints. This one stays due.
	if c.gates.checkpoints.tryEnter() {
		if rejected.CheckpointDue() {
			c.checkpoint(ctx, dir, rejected.Version())
		}
		c.gates.checkpoints.leave()
	}
	c.rejectedTable = rejected
	return nil
}

func (c *confirmer) commitRejected(ctx context.Context, rejected *delta.Table, source string, to int64, file delta.File) error {
	dir := c.name + rejectedSuffix
	outcome, err := delta.Conflict, error(nil)
	if schema := rejected.Schema(); schema != nil && !schema.Equal(decode.RejectedSchema) {
		err = parkedf("%s does not have the columns of a rejected table; move it away, and a new one is created", c.store.Location(dir))
	} else {
		outcome, err = rejected.Commit(ctx, delta.Range{
			Source: source, From: rejected.Txn(source), To: to,
			TableID: cmp.Or(rejected.ID(), uuid.NewString()),
			Base:    schema, Schema: cmp.Or(schema, decode.RejectedSchema),
			Files: []delta.File{file},
		})
	}
	if outcome == delta.Conflict || outcome == delta.Failed {
		_ = c.store.Delete(ctx, dir+"/"+file.Path) // a file left behind only takes space
	}
	return err
}

var errStagedGone = errors.New("the staged file is gone")

func (c *confirmer) copyStaged(ctx context.Context, staged delta.File, dir string) (delta.File, error) {
	file := delta.File{Path: dataFileName(), Size: staged.Size, Stats: staged.Stats}
	from, err := c.store.Open(ctx, c.name+"/"+staged.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, errStagedGone
	} else if err != nil {
		return file, err
	}
	defer func() { _ = from.Close() }()
	if from.Size() != staged.Size {
		return file, fmt.Errorf("%s has %d bytes, but its commit says %d", c.store.Location(c.name+"/"+staged.Path), from.Size(), staged.Size)
	}
	to, err := c.store.Create(ctx, dir+"/"+file.Path)
	if err != nil {
		return file, err
	}
	if _, err := io.Copy(to, io.NewSectionReader(from, 0, staged.Size)); err != nil {
		to.Abort()
		return file, err
	}
	return file, to.Finish()
}

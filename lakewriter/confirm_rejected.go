package lakewriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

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

// rolledFilesMax is how many staged files go into one commit of the rejected table.
const rolledFilesMax = 256

func hasRejected(links []link) bool {
	return slices.ContainsFunc(links, func(l link) bool { return l.Rejected != nil })
}

// rollForward puts the links' staged records into the rejected table, once: that
// table has a txn of its own for the same source. It makes at most one commit,
// and is done only when it finds nothing left to write.
func (c *confirmer) rollForward(ctx context.Context, source string, links []link, lenient bool) (wrote bool, err error) {
	dir := c.name + rejectedSuffix
	rejected := c.rejectedTable
	c.rejectedTable = nil
	// What has been committed since the last call has had no hold, and so gets no checkpoint.
	held := int64(-1)
	if rejected != nil {
		held = rejected.Version()
	}
	if rejected == nil || rejected.Refresh(ctx) != nil {
		if rejected != nil {
			c.commits.rejectedPeers.Doubt()
		}
		if rejected, err = c.openLog(ctx, dir); err != nil {
			return false, err
		}
	}
	files, to, err := c.copyAllStaged(ctx, links, rejected.Txn(source), lenient)
	if err != nil {
		c.deleteCopies(ctx, files)
		return false, err
	}
	if len(files) > 0 {
		id, txn := rejected.ID(), rejected.Txn(source)
		if err := c.commitRejected(ctx, rejected, source, to, files); err != nil {
			// Another lane may have created the table first, or this lane's last owner have done the same work.
			if c.cluster != nil && (rejected.ID() != id || rejected.Txn(source) != txn) {
				return true, nil
			}
			return false, err
		}
		c.keeper.rolledForward()
		c.tell(News{RejectedCommits: 1})
		c.rejectedTable = rejected
		return true, nil
	}
	if rejected.Version() < 0 {
		return false, nil
	}
	if err := delta.SettleCommit(ctx, c.store, dir, rejected.Version()); err != nil {
		return false, err
	}
	// Trimming must not wait for other tables' checkpoints. This one stays due.
	if held >= 0 && c.gates.checkpoints.tryEnter() {
		if rejected.CheckpointDue() {
			c.checkpoint(ctx, rejected, min(held, rejected.Version()))
		}
		c.gates.checkpoints.leave()
	}
	c.rejectedTable = rejected
	return false, nil
}

// copyAllStaged copies the staged files of the links beyond an offset, and says how far it came.
func (c *confirmer) copyAllStaged(ctx context.Context, links []link, beyond int64, lenient bool) (files []delta.File, to int64, _ error) {
	for _, l := range links {
		if l.Rejected == nil || l.To <= beyond || len(files) == rolledFilesMax {
			continue
		}
		switch file, err := c.copyStaged(ctx, *l.Rejected, c.name+rejectedSuffix); {
		case err == nil:
			files, to = append(files, file), l.To
		case !errors.Is(err, errStagedGone):
			return files, 0, err
		case !lenient:
			return files, 0, parkedf("%s, which holds rejected records, was deleted; put it back, or go on without them with %s",
				c.store.Location(c.name+"/"+l.Rejected.Path), c.resumeCommand())
		}
	}
	return files, to, nil
}

func (c *confirmer) deleteCopies(ctx context.Context, files []delta.File) {
	for _, file := range files {
		_ = c.store.Delete(ctx, c.name+rejectedSuffix+"/"+file.Path) // a file left behind only takes space
	}
}

func (c *confirmer) commitRejected(ctx context.Context, rejected *delta.Table, source string, to int64, files []delta.File) error {
	dir := c.name + rejectedSuffix
	outcome, err := delta.Conflict, error(nil)
	if schema := rejected.Schema(); schema != nil && !schema.Equal(decode.RejectedSchema) {
		err = parkedf("%s does not have the columns of a rejected table; move it away, and a new one is created", c.store.Location(dir))
	} else {
		outcome, err = rejected.Commit(ctx, delta.Range{
			Source: source, From: rejected.Txn(source), To: to,
			TableID: cmp.Or(rejected.ID(), uuid.NewString()),
			Base:    schema, Schema: cmp.Or(schema, decode.RejectedSchema),
			Files: files, Properties: retentionProperties(c.configure(c.name)),
		})
	}
	if outcome == delta.Conflict || outcome == delta.Failed {
		c.deleteCopies(ctx, files)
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

package lakewriter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/delta"
	"lakeward/internal/sleep"
	"lakeward/internal/store"
)

const (
	// temporaryPrefix starts the names under which a local store writes its files.
	temporaryPrefix = ".lakeward-tmp-"
	// outlastMax, and two commit intervals, is how long orphans wait for the writers in progress.
	outlastMax = time.Minute
)

// orphanAge protects the files of other servers, of whose commits we know nothing.
func orphanAge(r delta.Retention) time.Duration { return max(r.Files, time.Hour) }

// sweepPeriod is the time between two listings of a table's whole folder.
func sweepPeriod(r delta.Retention) time.Duration { return max(r.Files, 24*time.Hour) }

// hasUUID reports whether a name is just what we would have made of some UUID.
func hasUUID(name, prefix, suffix string) bool {
	id, err := uuid.Parse(strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix))
	return err == nil && name == prefix+id.String()+suffix
}

// isTemporary passes an unfinished write, and rows that waited for their partition's file.
func (c *cleaner) isTemporary(o store.Object) bool {
	return hasUUID(path.Base(o.Name), temporaryPrefix, "") || hasUUID(o.Name, c.dir+"/"+stagingDir+"/spill-", "")
}

// readStaging lists the staging folder, and reads the store's clock off a file that it puts there.
func (w ward) readStaging(ctx context.Context, purpose string) (storeNow time.Time, objects []store.Object, err error) {
	dir := w.dir + "/" + stagingDir
	probe := dir + "/clock-" + purpose + "-" + w.log.ID() // Another server deletes its own.
	if err := w.store.Put(ctx, probe, []byte("\n")); err != nil {
		return storeNow, nil, err
	}
	err = w.store.Walk(ctx, dir, func(o store.Object) error {
		if o.Name == probe {
			storeNow = o.Modified
		} else if path.Dir(o.Name) == dir {
			objects = append(objects, o)
		}
		return nil
	})
	if err == nil && storeNow.IsZero() {
		err = fmt.Errorf("the store does not tell when %s was written", w.store.Location(probe))
	}
	return storeNow, objects, errors.Join(err, w.store.Delete(ctx, probe))
}

func (c *cleaner) isOld(o store.Object, cutoff time.Time) bool {
	return o.Modified.Before(cutoff) && o.Modified.After(c.state.Since) && o.Modified.After(c.others.began)
}

// suspects keeps the staged files of rejected records that should long be gone.
func (c *cleaner) suspects(staged []store.Object, cutoff time.Time) []store.Object {
	return slices.DeleteFunc(staged, func(o store.Object) bool {
		return c.isRejected || !hasUUID(path.Base(o.Name), "rejected-", "") || !c.isOld(o, cutoff) || c.stranded[o.Name]
	})
}

// outlastWriters returns once this process will make no further try to commit a file that
// exists now. A range that has a file starts before the topic's present end, so by the time
// that is confirmed it has landed and been rolled forward, or it never can.
func (c *cleaner) outlastWriters(ctx context.Context) error {
	end := c.log.Extent(c.name).End
	brief, cancel := context.WithTimeout(ctx, outlastMax+2*c.interval)
	defer cancel()
	err := c.rewriting.outlast(brief)
	for err == nil && c.currentProgress().Offset < end {
		err = sleep.For(brief, min(max(c.interval, time.Millisecond), deferStep))
	}
	if err != nil {
		return errNotNow
	}
	return c.admit()
}

// deleteStaged deletes the staged files that no commit names, or whose records are in the rejected
// table. Any other may be their only copy: its server may have lost its WAL, or be down.
func (c *cleaner) deleteStaged(ctx context.Context, snapshot *delta.Table, cleaning *delta.Cleaning, staged []store.Object) error {
	if len(staged) == 0 {
		return nil
	}
	kept := map[string]bool{}
	if cleaning.Before < 0 && !cleaning.FromStart {
		// The commit that names the oldest may have left the log. The others have their turn next time.
		oldest := slices.MinFunc(staged, func(a, b store.Object) int { return a.Modified.Compare(b.Modified) })
		kept[oldest.Name], staged = true, []store.Object{oldest}
	} else {
		rejected, err := c.openLog(ctx, c.dir+rejectedSuffix)
		if err == nil && rejected.Version() >= 0 {
			err = delta.SettleCommit(ctx, c.store, c.dir+rejectedSuffix, rejected.Version())
		}
		if err != nil {
			return err
		}
		err = snapshot.EachNote(ctx, cleaning.Before+1, func(source, text string, reached int64) {
			var n note
			if json.Unmarshal([]byte(text), &n) == nil && n.Rejected != nil && rejected.Txn(source) < reached {
				kept[c.dir+"/"+n.Rejected.Path] = true
			}
		})
		if err != nil {
			return err
		}
	}
	return c.deleteOrphans(ctx, nil, slices.DeleteFunc(staged, func(o store.Object) bool {
		if kept[o.Name] {
			c.stranded[o.Name] = true
			c.logger.Warn("a Parquet file of rejected records may not have reached the rejected table, so it is kept; read it, and then delete it",
				"file", c.store.Location(o.Name))
		}
		return kept[o.Name]
	}))
}

// sweep deletes the data files of ours that never entered the table, and unfinished writes.
func (c *cleaner) sweep(ctx context.Context, snapshot *delta.Table, cutoff time.Time) error {
	var found []store.Object
	err := c.inTurn(ctx, c.gates.cleanings, func() (err error) {
		found, err = snapshot.FindOrphans(ctx, func(o store.Object) bool {
			return c.isOld(o, cutoff) && c.isOurs(o) || o.Modified.Before(cutoff) && !o.Modified.IsZero() && c.isTemporary(o)
		})
		return err
	})
	if err != nil || len(found) == 0 {
		return err
	}
	if err := c.outlastWriters(ctx); err != nil {
		return err
	}
	return c.inTurn(ctx, c.gates.cleanings, func() error {
		if _, err := c.read(ctx, snapshot); err != nil {
			return err
		}
		if !slices.ContainsFunc(found, c.isOurs) {
			snapshot = nil // No commit names a temporary file.
		}
		return c.deleteOrphans(ctx, snapshot, found)
	})
}

// isOurs passes a data file that has our kind of name, in the table's folder or a partition's.
func (c *cleaner) isOurs(o store.Object) bool {
	parts := strings.Split(strings.TrimPrefix(o.Name, c.dir+"/"), "/")
	return hasUUID(parts[len(parts)-1], "part-", ".parquet") &&
		!slices.ContainsFunc(parts[:len(parts)-1], func(folder string) bool { return !strings.Contains(folder, "=") })
}

// deleteOrphans spares what the table names, if one is given.
func (c *cleaner) deleteOrphans(ctx context.Context, snapshot *delta.Table, orphans []store.Object) (err error) {
	var deleted delta.Deleted
	if snapshot != nil {
		deleted, err = snapshot.DeleteOrphans(ctx, orphans)
	} else {
		deleted, err = delta.Delete(ctx, c.store, orphans)
	}
	c.announce("orphan", "vacuum has deleted files that a crash or a failed commit left behind", deleted)
	return err
}

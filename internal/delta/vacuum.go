package delta

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/store"
)

// vacuumBatchFiles bounds the memory of a vacuum, and the time from reading the table to deleting.
const vacuumBatchFiles = 4096

// Vacuumed is the first commit whose removed files may still be there.
func (c *Cleaning) Vacuumed() int64 { return c.options.Vacuumed }

// Vacuum deletes the data files that commits past the retention have removed. It finds them
// in those commits, since a checkpoint drops a tombstone just when it comes due. But a file
// goes only if the whole table, as it is now, has no use for it.
func (c *Cleaning) Vacuum(ctx context.Context) (deleted Deleted, err error) {
	l := c.table.log
	defer func() { err = l.wrap(err) }()
	for c.options.Vacuumed < c.keepFiles {
		removed, next, err := c.readRemoved(ctx)
		if err == nil && len(removed) > 0 {
			removed, err = c.withoutNeeded(ctx, removed)
		}
		if err == nil {
			removed, err = l.withoutNested(ctx, removed)
		}
		if err == nil {
			err = deleteAll(ctx, l.store, removed, &deleted)
		}
		if err != nil {
			return deleted, err
		}
		c.options.Vacuumed = next
	}
	return deleted, nil
}

// readRemoved returns a batch of removed files, and the commit to go on with.
func (c *Cleaning) readRemoved(ctx context.Context) (removed []store.Object, next int64, _ error) {
	l, now := c.table.log, c.table.clock()
	cutoff := now.Add(-c.retention.Files).UnixMilli()
	next = min(max(c.options.Vacuumed, c.first), c.keepFiles)
	for found, err := range l.commits(ctx, next, c.keepFiles-1) {
		if errors.Is(err, fs.ErrNotExist) {
			return removed, next + 1, nil // Another engine has cleaned it up, and what it removed stays.
		} else if err != nil {
			return nil, 0, err
		}
		// Where the clocks disagree the later one counts. A tombstone from the future holds up only its own file.
		if slices.ContainsFunc(found.actions, func(a action) bool {
			return a.Remove != nil && valueOf(a.Remove.DeletionTimestamp) > cutoff && valueOf(a.Remove.DeletionTimestamp) <= now.UnixMilli()
		}) {
			c.keepFiles = next
			break
		}
		for _, a := range found.actions {
			if a.Remove != nil && isDataPath(a.Remove.Path) {
				removed = append(removed, store.Object{Name: l.dir + "/" + decodePath(a.Remove.Path), SizeBytes: valueOf(a.Remove.Size)})
			}
		}
		if next++; len(removed) >= vacuumBatchFiles {
			break
		}
	}
	return removed, next, nil
}

// isDataPath passes a path that is plainly inside the table, and not among the change
// data, the deletion vectors or anything else that is hidden from readers.
func isDataPath(uri string) bool {
	name := decodePath(uri)
	if !isPlainPath(uri) || strings.ContainsAny(name, "\\\x00") || strings.HasPrefix(path.Base(name), "deletion_vector_") {
		return false
	}
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if partition := i < len(parts)-1 && strings.Contains(part, "="); !partition && (part[0] == '_' || part[0] == '.') {
			return false
		}
	}
	return true
}

// isPlainPath passes a relative path without detours. A colon in its first part may end a scheme.
func isPlainPath(uri string) bool {
	name := decodePath(uri)
	first, _, _ := strings.Cut(uri, "/")
	return fs.ValidPath(name) && name != "." && !strings.Contains(first, ":") && !strings.Contains(name, ":/")
}

// withoutNeeded drops the files that are live or have a tombstone within the retention.
// Any doubt about whether two paths are the same counts as a match: they are compared
// without case, with and without decoding, and an absolute one by its last part alone.
func (c *Cleaning) withoutNeeded(ctx context.Context, files []store.Object) ([]store.Object, error) {
	if err := c.recheck(ctx); err != nil {
		return nil, err
	}
	t := c.table
	keyOf := func(o store.Object) string { return strings.ToLower(o.Name[len(t.log.dir)+1:]) }
	paths, bases := make(map[string]bool, len(files)), make(map[string]bool, len(files))
	for _, o := range files {
		paths[keyOf(o)], bases[path.Base(keyOf(o))] = false, false
	}
	cutoff := t.clock().Add(-c.retention.Files).UnixMilli()
	err := t.eachReference(ctx, func(uri string, tombstone *remove) {
		if tombstone != nil && valueOf(tombstone.DeletionTimestamp) <= cutoff {
			return
		}
		for _, name := range [...]string{uri, decodePath(uri)} {
			needed, key := paths, strings.ToLower(name)
			if !isPlainPath(uri) {
				needed, key = bases, path.Base(key)
			}
			if _, candidate := needed[key]; candidate {
				needed[key] = true
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(files, func(o store.Object) bool {
		key := keyOf(o)
		needed := paths[key] || bases[path.Base(key)]
		paths[key] = true // A file that was removed twice is deleted once.
		return needed
	}), nil
}

// eachReference visits the path of every live file and tombstone, perhaps more than once.
// It reads them from the store, and returns nil only if it has seen them all.
func (t *Table) eachReference(ctx context.Context, visit func(uri string, tombstone *remove)) error {
	return t.log.fromCheckpoint(ctx, t.now.version, func(base checkpoint, _ int64) error {
		s, changes, err := t.log.readChanges(ctx, base, t.now.version, latest)
		if err != nil {
			return err
		}
		if s.id() != t.now.id() {
			return errorOf(ErrChanged, "its id is %s, not %s; %s", s.id(), t.now.id(), changedAdvice)
		}
		return t.log.mergeFiles(ctx, base, fileColumns, changes, func(a action) error {
			if a.Add != nil {
				visit(a.Add.Path, nil)
			} else {
				visit(a.Remove.Path, a.Remove)
			}
			return nil
		})
	})
}

// withoutNested drops the files that lie in another table's folder, within this one's.
func (l tableLog) withoutNested(ctx context.Context, files []store.Object) ([]store.Object, error) {
	nested := map[string]*bool{}
	listings, listing := errgroup.WithContext(ctx)
	listings.SetLimit(deletesAtOnce)
	for _, o := range files {
		for dir := path.Dir(o.Name); len(dir) > len(l.dir) && nested[dir] == nil; dir = path.Dir(dir) {
			found := new(bool)
			nested[dir] = found
			listings.Go(func() error {
				names, err := l.store.List(listing, dir+"/"+logFolder, "")
				*found = len(names) > 0
				return err
			})
		}
	}
	if err := listings.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(files, func(o store.Object) bool {
		for dir := path.Dir(o.Name); len(dir) > len(l.dir); dir = path.Dir(dir) {
			if *nested[dir] {
				return true
			}
		}
		return false
	}), nil
}

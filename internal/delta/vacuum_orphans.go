package delta

import (
	"context"
	"hash/maphash"
	"path"
	"slices"
	"strings"
	"time"

	"lakeward/internal/store"
)

// orphansMax bounds the memory of one search. The next one finds the rest.
const orphansMax = 100_000

// Created is when the table was made, by its writer's clock, or zero if it does not say.
func (t *Table) Created() time.Time {
	if t.now.metadata == nil || t.now.metadata.CreatedTime == nil {
		return time.Time{}
	}
	return time.UnixMilli(*t.now.metadata.CreatedTime)
}

// FindOrphans lists the table's whole folder. It returns the objects that pass the filter, that
// the log does not name, and that are in no other table's folder. The filter must pass only objects
// whose last part is unique, as that is all that is compared.
func (t *Table) FindOrphans(ctx context.Context, filter func(store.Object) bool) ([]store.Object, error) {
	named, err := t.namedFiles(ctx)
	if err != nil {
		return nil, t.log.wrap(err)
	}
	var orphans []store.Object
	err = t.log.store.Walk(ctx, t.log.dir, func(o store.Object) error {
		if len(orphans) < orphansMax && !named(o) && filter(o) {
			orphans = append(orphans, o)
		}
		return nil
	})
	if err == nil {
		orphans, err = t.log.withoutNested(ctx, orphans)
	}
	if err != nil {
		return nil, t.log.wrap(err)
	}
	return orphans, nil
}

// DeleteOrphans deletes those of the orphans that the log still does not name. The caller must know
// that no writer will try to commit one from now on. An earlier try may still be on its way to the
// store, so an empty commit first takes the only version at which it could land.
func (t *Table) DeleteOrphans(ctx context.Context, orphans []store.Object) (deleted Deleted, err error) {
	defer func() { err = t.log.wrap(err) }()
	id := t.now.id()
	_, err = t.commit(ctx, nil, func() (*commit, Outcome, error) {
		if t.now.version < 0 || t.now.id() != id {
			return nil, Conflict, errorOf(ErrChanged, "its id is %q, not %s; %s", t.now.id(), id, changedAdvice)
		}
		d := draft{next: *t.now, now: t.clock().UnixMilli()}
		d.next.version++
		c, err := d.follow(t.now, commitInfo{Operation: "VACUUM START", OperationParameters: map[string]string{}, IsBlindAppend: true})
		return c, Conflict, err
	})
	if err != nil {
		return deleted, err
	}
	named, err := t.namedFiles(ctx)
	if err == nil {
		err = deleteAll(ctx, t.log.store, slices.DeleteFunc(slices.Clone(orphans), named), &deleted)
	}
	return deleted, err
}

// namedFiles tells whether a live file or any tombstone has an object's last part. It keeps
// only hashes, whose collisions spare a file.
func (t *Table) namedFiles(ctx context.Context) (func(store.Object) bool, error) {
	if err := t.now.checkCleanable(); err != nil {
		return nil, err
	}
	seed, hashes := maphash.MakeSeed(), map[uint64]struct{}{}
	hash := func(name string) uint64 { return maphash.String(seed, strings.ToLower(path.Base(name))) }
	err := t.eachReference(ctx, func(uri string, _ *remove) {
		hashes[hash(uri)], hashes[hash(decodePath(uri))] = struct{}{}, struct{}{}
	})
	return func(o store.Object) bool { _, named := hashes[hash(o.Name)]; return named }, err
}

// EachNote visits the notes of the commits from a version to the table's, with the txn that
// each one's source reached. A missing commit is an error.
func (t *Table) EachNote(ctx context.Context, from int64, visit func(source, note string, reached int64)) error {
	for c, err := range t.log.commits(ctx, from, t.now.version) {
		if err != nil {
			return t.log.wrap(err)
		}
		for _, a := range c.actions {
			if a.Txn != nil && c.info.Notes[a.Txn.AppID] != "" {
				visit(a.Txn.AppID, c.info.Notes[a.Txn.AppID], a.Txn.Version)
			}
		}
	}
	return nil
}

// Mark is a commit as a Table has seen it.
type Mark struct {
	version int64
	digest  digest
}

// Mark marks the commit of the table's Version.
func (t *Table) Mark() Mark { return Mark{t.now.version, t.now.digest} }

// CheckMark returns an error that matches ErrChanged if the commit has been overwritten.
func (t *Table) CheckMark(ctx context.Context, m Mark) error {
	found, err := t.log.readDigest(ctx, m.version)
	if err == nil && found != m.digest && found != (digest{}) {
		t.peers.Doubt()
		err = errorOf(ErrChanged, "version %d is not the commit that it was; %s", m.version, changedAdvice)
	}
	return t.log.wrap(err)
}

// Mergeable reports whether the log allows compaction to take the file.
func (f *LiveFile) Mergeable() bool {
	return f.ClusteringProvider == "" && checkReplaceable(f.Path, f.HasDeletionVector) == nil
}

package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// Replacement puts files in the place of others.
type Replacement struct {
	// TableID must be the table's.
	TableID string
	// Base is the table's schema when Add was encoded, and Schema what it was encoded
	// with. If they differ, Base must still be the table's, and Schema replaces it. If
	// that does more than add nullable fields, Remove must be all the table's files.
	Base, Schema *Type
	// Remove has paths as Files returns them. Each must still be in the table.
	Remove []string
	// Vectors has, by path, the deletion vectors that were applied when Remove was
	// read. Each file must still have just that one, or none.
	Vectors map[string]*DeletionVector
	Add     []File
	// SameRows says that no reader can tell Add from Remove, as after compaction.
	SameRows bool
	// HeldTo is as in a Range. It matters only if the rows change.
	HeldTo map[string]string
	// If Source is set, its txn must be From, and moves to To.
	Source   string
	From, To int64
}

// Replace commits a replacement, after whatever other writers have added. The
// error is nil exactly if the outcome is Landed. The removed files stay in the
// store, for readers of older versions.
func (t *Table) Replace(ctx context.Context, r Replacement) (Outcome, error) {
	var progress []Range
	if r.Source != "" {
		progress = []Range{{Source: r.Source, From: r.From, To: r.To}}
	}
	// The slow part comes before the turn, which ingest waits for.
	err := t.refresh(ctx)
	if err == nil && t.now.files == nil {
		if err = t.viewFiles(ctx); err == nil {
			err = t.refresh(ctx)
		}
	}
	if err != nil {
		return outcomeOf(err), t.log.wrap(err)
	}
	outcome, err := t.commit(ctx, progress, func() (*commit, Outcome, error) {
		if t.now.version < 0 || t.now.id() != r.TableID {
			return nil, Conflict, errorOf(ErrChanged, "its id is %q, not %s; %s", t.now.id(), r.TableID, changedAdvice)
		}
		if err := t.viewFiles(ctx); err != nil {
			return nil, outcomeOf(err), err
		}
		c, err := t.now.prepareReplacement(r, progress, t.clock())
		return c, Conflict, err
	})
	return outcome, t.log.wrap(err)
}

// Rewritable returns an error that matches ErrUnsupported if changing the rows
// of these files might break one of the table's rules.
func (t *Table) Rewritable(files []LiveFile) error {
	err := t.now.checkAppendRules()
	if err == nil {
		err = t.now.checkRowsMayChange()
	}
	for i := 0; err == nil && i < len(files); i++ {
		err = checkReplaceable(files[i].Path, files[i].HasDeletionVector)
	}
	return t.log.wrap(err)
}

// Compactable returns an error that matches ErrUnsupported if the table's files
// are for another engine to compact.
func (t *Table) Compactable() error {
	err := t.now.checkAppendRules()
	if err == nil {
		err = t.now.checkRowsMayMove()
	}
	if columns, _ := t.now.clustering(); err == nil && len(columns) > 0 {
		err = unsupported(`writer feature "clustering" has its own order of rows; run OPTIMIZE in Spark`)
	}
	return t.log.wrap(err)
}

func (s *snapshot) checkRowsMayMove() error {
	if s.protocol.has("rowTracking") && s.says("delta.enableRowTracking", "true") {
		return unsupported(`writer feature "rowTracking" needs rewritten rows to keep their ids; use Spark, or unset delta.enableRowTracking first`)
	}
	return nil
}

func (s *snapshot) checkRowsMayChange() error {
	switch {
	case s.says("delta.appendOnly", "true"):
		return unsupported(`writer feature "appendOnly" forbids changing its rows; unset delta.appendOnly first`)
	case s.says("delta.enableChangeDataFeed", "true"):
		return unsupported(`writer feature "changeDataFeed" would report every rewritten row as deleted and inserted; unset delta.enableChangeDataFeed first`)
	}
	return s.checkRowsMayMove()
}

func checkReplaceable(path string, hasDeletionVector bool) error {
	switch {
	case hasDeletionVector:
		return unsupported(`feature "deletionVectors" (file %s) is not supported; purge the deleted rows first`, path)
	case !fs.ValidPath(path) || strings.Contains(path, ":/"):
		return unsupported("a data file outside the table's directory (%s), as in a shallow clone, is not supported; make a deep copy first", path)
	}
	return nil
}

func (s *snapshot) prepareReplacement(r Replacement, progress []Range, now time.Time) (*commit, error) {
	live := s.files.byPath
	if err := checkPaths(r.Add); err != nil {
		return nil, err
	}
	check := s.checkRowsMayChange
	if r.SameRows {
		check = s.checkRowsMayMove
	}
	if err := check(); err != nil {
		return nil, err
	}
	if err := s.checkRulesKept(r.Base, r.HeldTo); err != nil && !r.SameRows && len(r.Add) > 0 {
		return nil, fmt.Errorf("%w; read the table again", err)
	}
	d := draft{next: *s, now: now.UnixMilli()}
	d.next.version++
	for _, p := range progress {
		if err := d.takeProgress(p); err != nil {
			return nil, err
		}
	}
	removed := make(map[string]bool, len(r.Remove))
	for _, path := range r.Remove {
		file := live[path]
		if file == nil || removed[path] {
			return nil, fmt.Errorf("file %s is no longer in the table; read the table again", path)
		}
		if file.DeletionVector.id() != r.Vectors[path].id() {
			return nil, fmt.Errorf("file %s has another deletion vector than when it was read; read the table again", path)
		}
		if err := checkReplaceable(path, false); err != nil {
			return nil, err
		}
		removed[path] = true
		d.adds = append(d.adds, action{Remove: &remove{
			Path: file.uri, DeletionTimestamp: &d.now, DataChange: !r.SameRows,
			ExtendedFileMetadata: new(true), PartitionValues: orEmpty(file.PartitionValues), Size: &file.Size,
			DeletionVector: file.DeletionVector, BaseRowID: file.baseRowID, DefaultRowCommitVersion: file.defaultRowCommitVersion,
		}})
	}
	if slices.ContainsFunc(r.Add, func(f File) bool { return live[f.Path] != nil }) {
		return nil, errors.New("a file to add is in the table already")
	}
	if err := d.addFiles(r.Add, !r.SameRows); err != nil {
		return nil, err
	}

	info := commitInfo{Operation: "UPDATE", OperationParameters: map[string]string{}}
	var err error
	switch {
	case r.Schema.Equal(r.Base):
		if r.SameRows {
			info.Operation = "OPTIMIZE"
		}
		err = d.takeSchema(Range{Base: r.Base, Schema: r.Schema, Files: r.Add})
	case r.SameRows:
		err = errors.New("a new schema changes the rows")
	case !identical(s.schema, r.Base):
		err = errors.New("the schema has changed since; read the table again")
	case fits(r.Base, r.Schema) == nil:
		if len(r.Add)+len(r.Remove) == 0 {
			info.Operation = "ADD COLUMNS"
		}
		err = d.evolve(r.Schema)
	case len(removed) != len(live):
		err = fmt.Errorf("%d files would keep the old types; rewrite them too", len(live)-len(removed))
	default:
		info.Operation, info.OperationParameters["mode"] = "WRITE", "Overwrite"
		if err = checkAdditions(s.schema, r.Schema); err == nil {
			err = d.setSchema(r.Schema)
		}
	}
	if err != nil {
		return nil, err
	}
	return d.follow(s, info)
}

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
	Add    []File
	// SameRows says that no reader can tell Add from Remove, as after compaction.
	SameRows bool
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
	var live liveSet
	outcome, err := t.commit(ctx, progress, func() (*commit, Outcome, error) {
		if t.now.version < 0 || t.now.id() != r.TableID {
			return nil, Conflict, errorOf(ErrChanged, "its id is %q, not %s; %s", t.now.id(), r.TableID, changedAdvice)
		}
		if err := live.catchUp(ctx, t); lasting(err) {
			return nil, Conflict, err
		} else if err != nil {
			return nil, Failed, err
		}
		c, err := t.now.prepareReplacement(r, progress, live.files, time.Now())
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

func (s *snapshot) checkRowsMayChange() error {
	for name, value := range s.properties {
		switch {
		case !strings.EqualFold(strings.TrimSpace(value), "true"):
		case strings.EqualFold(name, "delta.appendOnly"):
			return unsupported(`writer feature "appendOnly" forbids changing its rows; unset %s first`, name)
		case strings.EqualFold(name, "delta.enableChangeDataFeed"):
			return unsupported(`writer feature "changeDataFeed" would report every rewritten row as deleted and inserted; unset %s first`, name)
		}
	}
	return nil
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

// liveSet is a table's files by decoded path. After a lost race it reads only the
// winners' commits, so that a large table can still win against a busy writer.
type liveSet struct {
	files   map[string]*add
	version int64
}

func (l *liveSet) catchUp(ctx context.Context, t *Table) error {
	put := func(a *add) {
		a.Stats = nil
		l.files[decodePath(a.Path)] = a
	}
	if l.files == nil {
		l.version = t.now.version
		return t.scanFiles(ctx, func() { l.files = map[string]*add{} }, put)
	}
	for ; l.version < t.now.version; l.version++ {
		c, err := t.log.readCommit(ctx, l.version+1)
		if err != nil {
			return err
		}
		for _, a := range c.actions {
			if a.Remove != nil {
				delete(l.files, decodePath(a.Remove.Path))
			}
		}
		for _, a := range c.actions {
			if a.Add != nil {
				put(a.Add)
			}
		}
	}
	return nil
}

func (s *snapshot) prepareReplacement(r Replacement, progress []Range, live map[string]*add, now time.Time) (*commit, error) {
	if err := checkPaths(r.Add); err != nil {
		return nil, err
	}
	if !r.SameRows {
		if err := s.checkRowsMayChange(); err != nil {
			return nil, err
		}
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
		if err := checkReplaceable(path, file.DeletionVector != nil); err != nil {
			return nil, err
		}
		removed[path] = true
		d.adds = append(d.adds, action{Remove: &remove{
			Path: file.Path, DeletionTimestamp: &d.now, DataChange: !r.SameRows,
			ExtendedFileMetadata: new(true), PartitionValues: stringMap{}, Size: &file.Size,
		}})
	}
	if slices.ContainsFunc(r.Add, func(f File) bool { return live[f.Path] != nil }) {
		return nil, errors.New("a file to add is in the table already")
	}
	d.addFiles(r.Add, !r.SameRows)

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
	return d.follow(s, info), nil
}

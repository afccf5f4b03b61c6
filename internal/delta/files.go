package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// LiveFile is a data file that is part of the table. Its maps and its deletion
// vector are shared, and never changed.
type LiveFile struct {
	// Path is decoded. It is relative to the table, or an absolute URI.
	Path string
	// Rows includes those that a deletion vector hides, and is -1 if unknown.
	Size, Rows        int64
	HasDeletionVector bool
	DeletionVector    *DeletionVector
	// PartitionValues is by physical name.
	PartitionValues map[string]*string
	// Stats is the add action's JSON, or empty.
	Stats              string
	Tags               map[string]string
	ClusteringProvider string
	// Modified is by its writer's clock.
	Modified time.Time
	// Version is the one that added the file, or that of a checkpoint which has it.
	Version int64
}

// Files returns the files of the table's Version, in commit order as far as the
// log tells: our checkpoints keep it, others' may not. The first call reads them
// from the log. From then on the Table keeps them up to date with each commit
// that it reads or writes, and takes memory in proportion to them.
func (t *Table) Files(ctx context.Context) ([]LiveFile, error) {
	if err := t.viewFiles(ctx); err != nil || t.now.files == nil {
		return nil, t.log.wrap(err)
	}
	entries := slices.SortedFunc(maps.Values(t.now.files.byPath), func(a, b *viewedFile) int { return cmp.Compare(a.order, b.order) })
	files := make([]LiveFile, len(entries))
	for i, entry := range entries {
		files[i] = entry.LiveFile
	}
	return files, nil
}

// fileView is a table's files by decoded path.
type fileView struct {
	byPath map[string]*viewedFile
	added  int64
}

type viewedFile struct {
	LiveFile
	order int64
	// A remove repeats these.
	uri                                string
	baseRowID, defaultRowCommitVersion *int64
}

func (v *fileView) put(a *add, version int64) {
	file := LiveFile{
		Path: decodePath(a.Path), Size: a.Size, Rows: a.rows(), HasDeletionVector: a.DeletionVector != nil, DeletionVector: a.DeletionVector,
		PartitionValues: a.PartitionValues, Stats: valueOf(a.Stats), ClusteringProvider: valueOf(a.ClusteringProvider),
		Modified: time.UnixMilli(a.ModificationTime), Version: version,
	}
	for name, value := range a.Tags {
		file.Tags = orEmpty(file.Tags)
		file.Tags[name] = valueOf(value)
	}
	v.added++
	v.byPath[file.Path] = &viewedFile{file, v.added, a.Path, a.BaseRowID, a.DefaultRowCommitVersion}
}

// advance takes removes first: a commit's actions have no order, and where it
// both adds and removes a file, readers keep the file.
func (v *fileView) advance(c *commit, version int64) {
	for _, a := range c.actions {
		if a.Remove == nil {
			continue
		}
		if key := a.fileKey(); v.byPath[key.path] != nil && v.byPath[key.path].DeletionVector.id() == key.vector {
			delete(v.byPath, key.path)
		}
	}
	for _, a := range c.actions {
		if a.Add != nil {
			v.put(a.Add, version)
		}
	}
}

// viewFiles gives the snapshot its files, unless it has them or the table is absent.
func (t *Table) viewFiles(ctx context.Context) error {
	if err := t.now.derive(); err != nil || t.now.version < 0 {
		return err
	}
	if err := t.now.checkFilesReadable(); err != nil || t.now.files != nil {
		return err
	}
	return t.log.fromCheckpoint(ctx, t.now.version, func(base checkpoint, _ int64) error {
		s, err := t.log.readBase(ctx, base)
		if err != nil {
			return err
		}
		s.files = &fileView{byPath: map[string]*viewedFile{}}
		_, err = t.log.scanCheckpoint(ctx, base, addColumns, func(a action) error {
			s.files.put(a.Add, base.version)
			return nil
		})
		if err == nil {
			err = t.log.advanceTo(ctx, s, t.now.version)
		}
		if err != nil {
			return err
		}
		if s.id() != t.now.id() {
			return errorOf(ErrChanged, "its id is %s, not %s; %s", s.id(), t.now.id(), changedAdvice)
		}
		t.now.files = s.files
		return nil
	})
}

func (a *add) rows() int64 {
	var count struct {
		NumRecords *int64 `json:"numRecords"`
	}
	if a.Stats != nil {
		// Stats are optional, so broken ones are as good as none.
		_ = json.Unmarshal([]byte(*a.Stats), &count)
	}
	if count.NumRecords == nil {
		return -1
	}
	return *count.NumRecords
}

// readChanges reads the commits after base up to a version, or until they
// amount to maxBytes.
func (l tableLog) readChanges(ctx context.Context, base checkpoint, upTo, maxBytes int64) (*snapshot, *fileChanges, error) {
	s, err := l.readBase(ctx, base)
	if err != nil {
		return nil, nil, err
	}
	changes := new(fileChanges)
	for c, err := range l.commits(ctx, s.version+1, upTo) {
		if err != nil {
			return nil, nil, missingIsDamage(err, s.version+1)
		}
		s.advance(c)
		if changes.record(c); int64(changes.sizeBytes) >= maxBytes {
			break
		}
	}
	return s, changes, nil
}

// mergeFiles visits the adds and removes that stand after base and changes, oldest first.
func (l tableLog) mergeFiles(ctx context.Context, base checkpoint, columns []string, changes *fileChanges, visit func(action) error) error {
	_, err := l.scanCheckpoint(ctx, base, columns, func(a action) error {
		if changes.supersedes(a) {
			return nil
		}
		return visit(a)
	})
	if err != nil {
		return err
	}
	for _, a := range changes.actions {
		if a == (action{}) {
			continue
		}
		if err := visit(a); err != nil {
			return err
		}
	}
	return nil
}

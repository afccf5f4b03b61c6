package delta

import (
	"context"
	"encoding/json"
)

// LiveFile is a data file that is part of the table.
type LiveFile struct {
	// Path is decoded. It is relative to the table, or an absolute URI.
	Path string
	// Rows includes those that a deletion vector hides, and is -1 if unknown.
	Size, Rows        int64
	HasDeletionVector bool
	PartitionValues   map[string]*string
	// Stats is the add action's JSON, or empty.
	Stats string
}

// Files returns the files of the table's Version, in commit order as far as the
// log tells: our checkpoints keep it, others' may not. It reads the log anew and
// takes memory in proportion to the files.
func (t *Table) Files(ctx context.Context) ([]LiveFile, error) {
	var files []LiveFile
	err := t.scanFiles(ctx, func() { files = nil }, func(a *add) {
		files = append(files, LiveFile{decodePath(a.Path), a.Size, a.rows(), a.DeletionVector != nil, a.PartitionValues, valueOf(a.Stats)})
	})
	if err != nil {
		return nil, t.log.wrap(err)
	}
	return files, nil
}

// scanFiles visits the live files. It calls begin first, and again if it has to start over.
func (t *Table) scanFiles(ctx context.Context, begin func(), visit func(*add)) error {
	if err := t.now.derive(); err != nil || t.now.version < 0 {
		return err
	}
	if err := t.now.checkFilesReadable(); err != nil {
		return err
	}
	return t.log.fromCheckpoint(ctx, t.now.version, func(base checkpoint, _ int64) error {
		s, changes, err := t.log.readChanges(ctx, base, t.now.version, latest)
		if err != nil {
			return err
		}
		if s.id() != t.now.id() {
			return errorOf(ErrChanged, "its id is %s, not %s; %s", s.id(), t.now.id(), changedAdvice)
		}
		begin()
		return t.log.mergeFiles(ctx, base, addColumns, changes, func(a action) error {
			if a.Add != nil {
				visit(a.Add)
			}
			return nil
		})
	})
}

func (a *add) rows() int64 {
	count := valueOf(a.ParsedStats)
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
	for s.version < upTo && int64(changes.sizeBytes) < maxBytes {
		c, err := l.advance(ctx, s)
		if err != nil {
			return nil, nil, err
		}
		changes.record(c)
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

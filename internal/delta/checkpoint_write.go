package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"

	"lakeward/internal/store"
)

const (
	// maxChangesBytes is how much of the commits after a checkpoint is held in
	// memory. A longer run gets checkpoints along the way.
	maxChangesBytes = 16 << 20
	// rowGroupBytes is how much of a checkpoint is held before it is written.
	rowGroupBytes = 16 << 20
	// rowOverheadBytes stands for a row's numbers, levels and maps.
	rowOverheadBytes = 128
)

// WriteCheckpoint writes a checkpoint of a committed version, unless there is a
// readable one, and points _last_checkpoint at it. It may run beside commits.
// Its memory does not grow with the table, and failing does the table no harm.
func WriteCheckpoint(ctx context.Context, st store.Store, dir string, version int64) error {
	return (&Table{log: tableLog{st, dir}, clock: time.Now}).Checkpoint(ctx, version)
}

// Checkpoint is WriteCheckpoint by the Table's clock. Unlike the other methods, any goroutine may call it.
func (t *Table) Checkpoint(ctx context.Context, version int64) error {
	if err := t.log.checkpointAt(ctx, version, maxChangesBytes, t.clock()); err != nil {
		return t.log.wrap(fmt.Errorf("writing a checkpoint of version %d: %w", version, err))
	}
	return nil
}

func (l tableLog) checkpointAt(ctx context.Context, version, maxChangesBytes int64, now time.Time) error {
	if version < 0 {
		return errors.New("there is no such version")
	}
	return l.fromCheckpoint(ctx, version, func(base checkpoint, last int64) error {
		if last < version {
			return fmt.Errorf("the log ends at version %d", last)
		}
		var written *pointer
		for base.version < version {
			s, changes, err := l.readChanges(ctx, base, version, maxChangesBytes)
			if err != nil {
				return err
			}
			if written, err = l.writeCheckpoint(ctx, base, s, changes, now); err != nil {
				return err
			}
			base = checkpoint{s.version, []string{checkpointName(s.version)}}
		}
		return l.point(ctx, base, written)
	})
}

func (l tableLog) writeCheckpoint(ctx context.Context, base checkpoint, s *snapshot, changes *fileChanges, now time.Time) (*pointer, error) {
	if err := s.checkCheckpointable(); err != nil {
		return nil, err
	}
	// A checkpoint must not survive a power loss that its commit does not.
	if err := l.store.Settle(ctx, l.path(commitName(s.version))); err != nil {
		return nil, err
	}
	object, err := l.store.Create(ctx, l.path(checkpointName(s.version)))
	if err != nil {
		return nil, err
	}
	w := newCheckpointWriter(object, s, now)
	err = w.writeTable(s)
	if err == nil {
		err = l.mergeFiles(ctx, base, fileColumns, changes, w.writeFile)
	}
	if err == nil {
		err = w.close()
	}
	if err == nil {
		err = l.checkUnchanged(ctx, s)
	}
	if err != nil {
		object.Abort()
		return nil, err
	}
	return &w.written, object.Finish()
}

// checkUnchanged keeps a checkpoint from bringing a dropped table back.
func (l tableLog) checkUnchanged(ctx context.Context, s *snapshot) error {
	found, err := l.readDigest(ctx, s.version)
	if err == nil && found != s.digest {
		return errorOf(ErrChanged, "version %d is not the commit that it was; %s", s.version, changedAdvice)
	}
	return err
}

// point reads a checkpoint through and then names it in _last_checkpoint.
// written is what we put in it, or nil if it was there already.
func (l tableLog) point(ctx context.Context, c checkpoint, written *pointer) error {
	found := pointer{Version: c.version}
	var tableRows int
	sizeBytes, err := l.scanCheckpoint(ctx, c, allColumns, func(a action) error {
		found.count(a)
		if a.Protocol != nil || a.Metadata != nil {
			tableRows++
		}
		return nil
	})
	if err == nil && (tableRows != 2 || (written != nil && found != *written)) {
		err = badCheckpoint(c.parts[0], errors.New("rows are missing"))
	}
	if written != nil && errors.Is(err, errBadCheckpoint) {
		// Readers also find checkpoints by listing.
		return errors.Join(fmt.Errorf("%s; check the store", err.Error()), l.store.Delete(ctx, l.path(c.parts[0])))
	}
	if err != nil {
		return err
	}
	if found.SizeInBytes = sizeBytes; c.parts[0] != checkpointName(c.version) {
		found.Parts = len(c.parts)
	}

	pointed, err := l.readPointer(ctx)
	if err != nil {
		return err
	}
	if pointed > c.version {
		// The pointer moves backwards only from a checkpoint that isn't there.
		if newer, err := l.list(ctx, pointed, pointed); err != nil || len(newer.checkpoints) > 0 || newer.hasV2 {
			return err
		}
	}
	data, err := json.Marshal(found)
	if err != nil {
		return err
	}
	return l.store.Put(ctx, l.path(pointerName), append(data, '\n'))
}

func (p *pointer) count(a action) {
	p.Size++
	if a.Add != nil {
		p.AddFiles++
	}
}

// checkpointWriter encodes actions as Parquet.
type checkpointWriter struct {
	parquet      *parquet.GenericWriter[action]
	batch        []action
	groupBytes   int
	cutoffMillis int64
	written      pointer
}

func newCheckpointWriter(out io.Writer, s *snapshot, now time.Time) *checkpointWriter {
	return &checkpointWriter{
		// Version 1 pages and plain strings are what every engine reads.
		parquet: parquet.NewGenericWriter[action](out,
			parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.Compression(&parquet.Snappy),
			parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.PageBufferSize(64<<10)),
		cutoffMillis: tombstoneCutoff(s.properties, now),
		written:      pointer{Version: s.version},
	}
}

// writeTable gives all but the files a row group of its own, the only one that Open reads.
func (w *checkpointWriter) writeTable(s *snapshot) error {
	w.append(action{Protocol: s.protocol})
	w.append(action{Metadata: s.metadata})
	for _, appID := range slices.Sorted(maps.Keys(s.txns)) {
		w.append(action{Txn: s.txns[appID]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.domains)) {
		w.append(action{Domain: s.domains[name]})
	}
	return w.endGroup()
}

func (w *checkpointWriter) writeFile(a action) error {
	if file := a.Add; file != nil {
		file.DataChange = false
		if file.Stats == nil && file.rows() >= 0 {
			file.Stats = new(fmt.Sprintf(`{"numRecords":%d}`, file.rows()))
		}
		w.groupBytes += rowOverheadBytes + len(file.Path) + len(valueOf(file.Stats))
	} else {
		if valueOf(a.Remove.DeletionTimestamp) < w.cutoffMillis {
			return nil
		}
		a.Remove.DataChange = false
		w.groupBytes += rowOverheadBytes + len(a.Remove.Path)
	}
	w.append(a)
	switch {
	case w.groupBytes >= rowGroupBytes:
		return w.endGroup()
	case len(w.batch) >= checkpointBatchRows:
		return w.endBatch()
	}
	return nil
}

func (w *checkpointWriter) append(a action) {
	w.batch = append(w.batch, a)
	w.written.count(a)
}

func (w *checkpointWriter) endBatch() error {
	_, err := w.parquet.Write(w.batch)
	w.batch = w.batch[:0]
	return err
}

func (w *checkpointWriter) endGroup() error {
	if err := w.endBatch(); err != nil {
		return err
	}
	w.groupBytes = 0
	return w.parquet.Flush()
}

func (w *checkpointWriter) close() error {
	if err := w.endBatch(); err != nil {
		return err
	}
	return w.parquet.Close()
}

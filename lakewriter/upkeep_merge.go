package lakewriter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet"
	"lakeward/lakewriter/internal/partition"
	"lakeward/lakewriter/internal/upkeep"
)

const (
	// fetchesAtOnce hides a store's latency from a merge of many tiny files.
	fetchesAtOnce = 16
	// A merge takes a quarter of the writer's memory, within these bounds, or less if its
	// files are unlikely to need it. A third of that is a row group's columns; the rest is their
	// room to grow, their Parquet and the fetched files.
	mergeBytesMin, mergeBytesMax = 4 << 20, 384 << 20
	likelyInflation              = 64
	// stepBytes is how much is read between two chances to stop or to rest.
	stepBytes = 8 << 20
)

// merger writes the merges of one plan.
type merger struct {
	*compactor
	live   []delta.LiveFile
	schema *delta.Type
	layout delta.Layout

	encoder parquet.Encoder
}

// merging is one group on its way into a file.
type merging struct {
	*merger
	heldBytes int64
	buffer    *columns.Buffer
	out       output
	// full is the finished files. There are several only if a footer would outgrow the memory.
	full     []delta.File
	readRows int64
	// began is when the work since the last pause did.
	began time.Time
}

// unreadableError is a file that cannot be read exactly, as opposed to a store that fails.
type unreadableError struct {
	error
	// begun says that some of its rows have been taken.
	begun bool
}

// merge adds a group to a change, without the files that cannot be read.
func (m *merger) merge(ctx context.Context, group upkeep.Group, change *delta.Replacement, unwanted *[]delta.File) error {
	heldBytes := min(mergeBytesMin+likelyInflation*group.SizeBytes(), m.workers.memoryBytes/4, mergeBytesMax)
	if err := m.workers.memory.Acquire(ctx, heldBytes); err != nil {
		return err
	}
	defer m.workers.memory.Release(heldBytes)
	g := &merging{merger: m, heldBytes: heldBytes, buffer: columns.New(m.schema)}
	g.out = output{table: &table{name: m.dir, store: m.store}, schema: m.schema, layout: m.layout, values: m.live[group[0].Index].PartitionValues}
	defer func() {
		g.out.abort()
		*unwanted = append(*unwanted, g.full...)
	}()
	taken, err := g.readAll(ctx, group)
	if err != nil || len(taken) < 2 {
		return err
	}
	if err := g.flush(ctx, true); err != nil {
		return err
	}
	if err := g.verify(ctx); err != nil {
		return err
	}
	for _, f := range g.full {
		f.Tags = taken.Merged().Tags()
		// Merging the parts of one merge would only split them again.
		if change.Add = append(change.Add, f); len(g.full) > 1 {
			m.leaveAlone(f.Path)
		}
	}
	for _, f := range taken {
		change.Remove = append(change.Remove, m.live[f.Index].Path)
	}
	g.full = nil
	return nil
}

func (c *compactor) leaveAlone(path string) {
	if c.leftAlone == nil {
		c.leftAlone = map[string]bool{}
	}
	c.leftAlone[path] = true
}

// readAll returns the files whose rows it has taken, or none if the group must be planned again.
func (g *merging) readAll(ctx context.Context, group upkeep.Group) (taken upkeep.Group, _ error) {
	var fetched [][]byte
	for i, member := range group {
		if len(fetched) == 0 {
			fetched = g.fetch(ctx, group[i:min(i+fetchesAtOnce, len(group))])
		}
		file, data := g.live[member.Index], fetched[0]
		fetched = fetched[1:]
		err := g.read(ctx, file, data)
		bad, unreadable := errors.AsType[unreadableError](err)
		switch {
		case err == nil:
			taken = append(taken, member)
			continue
		case !unreadable:
			return nil, fmt.Errorf("file %s/%s: %w", g.dir, file.Path, err)
		case len(g.leftAlone) < 10:
			g.logger.Warn("a file is left out of compaction, as it cannot be read exactly", "file", file.Path, "reason", err)
		}
		if g.leaveAlone(file.Path); bad.begun {
			return nil, nil
		}
	}
	return taken, nil
}

// fetch returns the content of those files that are tiny, and nil for the others and on failure.
func (g *merging) fetch(ctx context.Context, files upkeep.Group) [][]byte {
	fetched := make([][]byte, len(files))
	var fetches sync.WaitGroup
	for i, f := range files {
		if f.SizeBytes <= g.heldBytes/8/fetchesAtOnce {
			fetches.Go(func() {
				if data, err := g.store.Get(ctx, g.dir+"/"+g.live[f.Index].Path); err == nil {
					fetched[i] = data
				}
			})
		}
	}
	fetches.Wait()
	return fetched
}

// watchedReader remembers a failure of the store, which Parquet's reader would report as damage.
type watchedReader struct {
	store.Reader
	err error
}

func (r *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) && offset >= 0 {
		r.err = err
	}
	return n, err
}

func (g *merging) read(ctx context.Context, file delta.LiveFile, data []byte) error {
	if data != nil {
		return g.take(ctx, file, bytes.NewReader(data), int64(len(data)))
	}
	object, err := g.store.Open(ctx, g.dir+"/"+file.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return unreadableError{error: err}
	} else if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	watched := &watchedReader{Reader: object}
	if err = g.take(ctx, file, watched, object.Size()); watched.err != nil {
		return watched.err
	}
	return err
}

// take adds a file's rows to the merge: as they are stored if it can, and otherwise through the buffer.
func (g *merging) take(ctx context.Context, file delta.LiveFile, content io.ReaderAt, sizeBytes int64) error {
	g.began = time.Now()
	if original := parquet.OpenOriginal(content, sizeBytes, g.schema, g.layout); original != nil {
		if err := g.count(file, sizeBytes, original.Rows()); err != nil {
			return err
		}
		return g.copyWhole(ctx, original)
	}
	reader, err := partition.NewReader(content, sizeBytes, g.buffer, g.layout, file.PartitionValues)
	if err != nil {
		return unreadableError{error: err}
	}
	defer reader.Close()
	if err := g.count(file, sizeBytes, reader.Rows()); err != nil {
		return err
	}
	for {
		if err := reader.Read(int(min(stepBytes, g.heldBytes/8))); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unreadableError{err, true}
		}
		if int64(g.buffer.SizeBytes()) >= g.heldBytes/3 {
			if err := g.flush(ctx, false); err != nil {
				return err
			}
		}
		if err := g.pause(ctx); err != nil {
			return err
		}
	}
}

// count notes a file's rows, if it is the file that the log describes.
func (g *merging) count(file delta.LiveFile, sizeBytes, rows int64) error {
	if sizeBytes != file.Size || file.Rows >= 0 && rows != file.Rows {
		return unreadableError{error: fmt.Errorf("it has %d bytes and %d rows, but the table's log says %d and %d", sizeBytes, rows, file.Size, file.Rows)}
	}
	g.readRows += rows
	return nil
}

func (g *merging) pause(ctx context.Context) error {
	err := g.ease(ctx, time.Since(g.began))
	g.began = time.Now()
	return err
}

func (g *merging) copyWhole(ctx context.Context, original *parquet.Original) error {
	// The rows before it go first.
	if err := g.flush(ctx, false); err != nil {
		return err
	}
	if err := g.nameFile(); err != nil {
		return err
	}
	err := g.out.copy(ctx, original, func() error { return g.pause(ctx) })
	if errors.Is(err, parquet.ErrDamaged) {
		return unreadableError{err, true}
	}
	return err
}

// nameFile prepares the next file, unless one is being written.
func (g *merging) nameFile() error {
	if g.out.object != nil {
		return nil
	}
	scheme, err := partition.NewScheme(g.schema, g.layout)
	if err != nil {
		return err
	}
	key, err := scheme.Key(g.out.values)
	if err == nil {
		g.out.path, g.out.columnChunks = scheme.Folder(key)+dataFileName(), 0
	}
	return err
}

// flush writes the buffer as a row group.
func (g *merging) flush(ctx context.Context, last bool) error {
	if g.buffer.Rows > 0 {
		if err := g.nameFile(); err != nil {
			return err
		}
		group, err := g.encoder.Encode(g.buffer)
		if err == nil {
			err = g.out.append(ctx, []*parquet.RowGroup{group})
		}
		if g.buffer.Reset(); err != nil {
			return err
		}
	}
	if !last && g.out.columnChunks < columnChunksMax {
		return nil
	}
	file, err := g.out.finish()
	if file != nil {
		g.full = append(g.full, *file)
	}
	return err
}

// verify holds the footers of the new files, as the store has them, against those of the old.
func (g *merging) verify(ctx context.Context) error {
	var storedRows int64
	for _, f := range g.full {
		object, err := g.store.Open(ctx, g.dir+"/"+f.Path)
		if err != nil {
			return err
		}
		reader, err := parquet.NewReader(object, f.Size, g.buffer, g.layout)
		if err == nil && object.Size() == f.Size {
			storedRows += reader.Rows()
			reader.Close()
		}
		if _ = object.Close(); err != nil {
			return fmt.Errorf("reading back %s/%s: %w", g.dir, f.Path, err)
		}
	}
	if storedRows != g.readRows {
		return fmt.Errorf("files of %d rows were merged into %d rows, so the merge is not committed; check the store", g.readRows, storedRows)
	}
	return nil
}

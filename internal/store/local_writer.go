package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
)

const (
	writeBufferBytes = 256 << 10
	// writeBackBytes is the step in which a file is sent to the disk while it grows.
	// One sync of it all would hold up its commit, and the syncs of a WAL on the same disk.
	writeBackBytes = 4 << 20
)

var writeBuffers = sync.Pool{New: func() any { return new([writeBufferBytes]byte) }}

// localWriter fills a temporary file beside the object's place. Every byte goes
// through its buffer, because a vfs.File may overwrite the slice it is given.
type localWriter struct {
	store                 *local
	name, path, temporary string
	file                  vfs.File // nil once ended
	buffer                *[writeBufferBytes]byte
	buffered              int
	sizeBytes             int64
	err                   error // the first failure; nothing is published after one
}

func (l *local) stage(ctx context.Context, name string) (*localWriter, error) {
	path, err := l.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	dir := l.fs.PathDir(path)
	temporary := l.fs.PathJoin(dir, TemporaryPrefix+uuid.NewString())
	file, err := l.fs.Create(temporary, vfs.WriteCategoryUnspecified)
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.folders.create(dir); err == nil {
			file, err = l.fs.Create(temporary, vfs.WriteCategoryUnspecified)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		// A dangling link in place of a folder must not pass for a lost race.
		err = fmt.Errorf("something that is not a folder is in the way (%s); remove it", err.Error())
	}
	if err != nil {
		return nil, l.wrap("writing", name, err)
	}
	buffer := writeBuffers.Get().(*[writeBufferBytes]byte)
	return &localWriter{store: l, name: name, path: path, temporary: temporary, file: file, buffer: buffer}, nil
}

func (w *localWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		n := copy(w.buffer[w.buffered:], p[written:])
		written += n
		if w.buffered += n; w.buffered == writeBufferBytes {
			w.flush()
		}
	}
	return written, w.store.wrap("writing", w.name, w.err)
}

func (w *localWriter) flush() {
	if w.err == nil && w.buffered > 0 {
		_, w.err = w.file.Write(w.buffer[:w.buffered])
		w.sizeBytes, w.buffered = w.sizeBytes+int64(w.buffered), 0
		if w.err == nil && w.sizeBytes%writeBackBytes == 0 {
			_, w.err = w.file.SyncTo(w.sizeBytes)
		}
	}
}

func (w *localWriter) Finish() error { return w.finish((*localWriter).rename) }

func (w *localWriter) finish(publish func(*localWriter) error) error {
	w.flush()
	err := w.err
	if err == nil {
		err = w.file.Sync()
	}
	if closeErr := w.close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = publish(w)
	}
	if err != nil {
		w.Abort()
		return w.store.wrap("writing", w.name, err)
	}
	return w.store.wrap("syncing", w.name, w.store.folders.sync(w.store.fs.PathDir(w.path)))
}

func (w *localWriter) rename() error { return w.store.fs.Rename(w.temporary, w.path) }

// link is the put-if-absent: unlike a rename, it fails if the name is taken.
func (w *localWriter) link() error {
	if err := w.store.fs.Link(w.temporary, w.path); err != nil {
		return err
	}
	// The object is in place; a temporary name left behind harms nobody.
	_ = w.store.fs.Remove(w.temporary)
	return nil
}

// replace also drops the checksum that Hadoop keeps beside a file it wrote,
// against which Spark would check the new content.
func (w *localWriter) replace() error {
	files := w.store.fs
	checksum := files.PathJoin(files.PathDir(w.path), "."+files.PathBase(w.path)+".crc")
	if err := files.Remove(checksum); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return w.rename()
}

func (w *localWriter) Abort() {
	_ = w.close()
	_ = w.store.fs.Remove(w.temporary)
}

func (w *localWriter) close() error {
	if w.file == nil {
		return nil
	}
	err := w.file.Close()
	writeBuffers.Put(w.buffer)
	w.file, w.buffer, w.err = nil, nil, fs.ErrClosed
	return err
}

package wal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal/internal/bulk"
)

// fusedFS stands between Pebble and the disk.
//
// Pebble answers a failed write by panicking, in places with its mutex in a
// state that no recover can repair. So it never sees one. The first error
// fails the log, and from then on every change is dropped and reported as
// done: the disk stays as a crash would have left it, and Pebble can wind
// down. Whoever relies on a sync must therefore check the failure after it.
type fusedFS struct {
	vfs.FS
	failure *failure
	// volatile leaves out syncs, for a directory that is never opened again.
	volatile bool
	// shedLogs makes Pebble's recycling of a log file give up its old content.
	shedLogs atomic.Bool

	// Log files outlive their replay until trustReplay, in case they are damaged.
	replayMu     sync.Mutex
	trusted      bool
	replayedLogs []string
}

func (f *fusedFS) trustReplay() {
	f.replayMu.Lock()
	defer f.replayMu.Unlock()
	f.trusted = true
	for _, name := range f.replayedLogs {
		_ = f.remove(name) // An error blows the fuse.
	}
}

// change runs an operation unless the fuse has blown, and blows it on an error.
func (f *fusedFS) change(operation func() error) error {
	if f.failure.get() == nil {
		if err := operation(); err != nil {
			f.failure.set(err)
		}
	}
	return nil
}

// observe blows the fuse on a failed read, which Pebble may see.
func (f *fusedFS) observe(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		f.failure.set(err)
	}
	return err
}

func (f *fusedFS) openToChange(open func() (vfs.File, error)) (vfs.File, error) {
	fused := &fusedFile{fs: f}
	return fused, f.change(func() error {
		file, err := open()
		if err == nil {
			fused.file = file
		}
		return err
	})
}

// Create syncs the directory before one of Pebble's marker files. A marker names
// the new manifest, and some file systems keep a later name and lose an earlier one.
func (f *fusedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !f.volatile && strings.HasPrefix(f.PathBase(name), "marker.") {
		_ = f.change(func() error { return syncDirectory(f.FS, f.PathDir(name)) })
	}
	return f.openToChange(func() (vfs.File, error) {
		file, err := f.FS.Create(name, category)
		if err == nil && strings.HasSuffix(name, ".sst") {
			file = bypassCache(file)
		}
		return bulkDirect(name, file, err)
	})
}

func (f *fusedFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return f.openToChange(func() (vfs.File, error) { return f.FS.OpenReadWrite(name, category, options...) })
}

func (f *fusedFS) OpenDir(name string) (vfs.File, error) {
	return f.openToChange(func() (vfs.File, error) { return f.FS.OpenDir(name) })
}

func (f *fusedFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.shedLogs.Load() {
		if err := f.Remove(from); err != nil {
			return nil, err
		}
		return f.Create(to, category)
	}
	return f.openToChange(func() (vfs.File, error) {
		file, err := f.FS.ReuseForWrite(from, to, category)
		return bulkDirect(to, file, err)
	})
}

// bulkDirect passes on the result of opening a file, past the page cache if it is a bulk file.
func bulkDirect(name string, file vfs.File, err error) (vfs.File, error) {
	if err == nil && strings.HasSuffix(name, bulk.Suffix) {
		file = bypassCacheAligned(file)
	}
	return file, err
}

func (f *fusedFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if err := f.failure.get(); err != nil {
		return nil, err
	}
	file, err := f.FS.Open(name, options...)
	if file, err = bulkDirect(name, file, err); err != nil {
		return nil, f.observe(err)
	}
	return &fusedFile{fs: f, file: file}, nil
}

// List finds nothing once the fuse has blown. Given an error, Pebble's Open
// would leak a goroutine.
func (f *fusedFS) List(dir string) (names []string, err error) {
	err = f.change(func() (err error) { names, err = f.FS.List(dir); return err })
	return names, err
}

func (f *fusedFS) Link(from, to string) error {
	return f.change(func() error { return f.FS.Link(from, to) })
}

func (f *fusedFS) Rename(from, to string) error {
	return f.change(func() error { return f.FS.Rename(from, to) })
}

func (f *fusedFS) Remove(name string) error {
	f.replayMu.Lock()
	defer f.replayMu.Unlock()
	if !f.trusted && strings.HasSuffix(name, ".log") {
		f.replayedLogs = append(f.replayedLogs, name)
		return nil
	}
	return f.remove(name)
}

func (f *fusedFS) remove(name string) error {
	return f.change(func() error {
		if err := f.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

func (f *fusedFS) RemoveAll(name string) error {
	return f.change(func() error { return f.FS.RemoveAll(name) })
}

func (f *fusedFS) MkdirAll(dir string, mode os.FileMode) error {
	return f.change(func() error { return f.FS.MkdirAll(dir, mode) })
}

func (f *fusedFS) Unwrap() vfs.FS { return f.FS }

// fusedFile has no file if it was opened after the fuse blew.
type fusedFile struct {
	fs   *fusedFS
	file vfs.File
}

func (f *fusedFile) Write(p []byte) (int, error) {
	return len(p), f.fs.change(func() error { _, err := f.file.Write(p); return err })
}

func (f *fusedFile) WriteAt(p []byte, offset int64) (int, error) {
	return len(p), f.fs.change(func() error { _, err := f.file.WriteAt(p, offset); return err })
}

func (f *fusedFile) sync(operation func() error) error {
	if f.fs.volatile {
		return nil
	}
	return f.fs.change(operation)
}

func (f *fusedFile) Sync() error { return f.sync(func() error { return f.file.Sync() }) }

func (f *fusedFile) SyncData() error { return f.sync(func() error { return f.file.SyncData() }) }

func (f *fusedFile) SyncTo(length int64) (full bool, err error) {
	err = f.sync(func() (err error) { full, err = f.file.SyncTo(length); return err })
	return full, err
}

// Preallocate does nothing. Pebble would claim more than a memtable's size for
// each log file, however little is written, and recycled files gain nothing.
func (f *fusedFile) Preallocate(int64, int64) error { return nil }

func (f *fusedFile) Read(p []byte) (int, error) {
	if f.file == nil {
		return 0, f.fs.failure.get()
	}
	n, err := f.file.Read(p)
	return n, f.fs.observe(err)
}

func (f *fusedFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.file == nil {
		return 0, f.fs.failure.get()
	}
	n, err := f.file.ReadAt(p, offset)
	return n, f.fs.observe(err)
}

// Stat counts as a change: Pebble calls it on a recycled log file, where it
// panics on an error.
func (f *fusedFile) Stat() (vfs.FileInfo, error) {
	var info vfs.FileInfo = emptyInfo{}
	err := f.fs.change(func() error {
		found, err := f.file.Stat()
		if err == nil {
			info = found
		}
		return err
	})
	return info, err
}

// emptyInfo has only a size, which is all that Pebble asks of an open file.
type emptyInfo struct{ vfs.FileInfo }

func (emptyInfo) Size() int64 { return 0 }

func (f *fusedFile) Prefetch(offset, length int64) error {
	if f.file == nil {
		return nil
	}
	return f.file.Prefetch(offset, length)
}

func (f *fusedFile) Fd() uintptr {
	if f.file == nil {
		return vfs.InvalidFd
	}
	return f.file.Fd()
}

func (f *fusedFile) Close() error {
	if f.file != nil {
		if err := f.file.Close(); err != nil {
			f.fs.failure.set(err)
		}
	}
	return nil
}

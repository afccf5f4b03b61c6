package wal

import (
	"errors"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal/internal/bulk"
)

const directBufferBytes = 1 << 20

var directBuffers = sync.Pool{New: func() any { return (*[directBufferBytes]byte)(bulk.Aligned(directBufferBytes)) }}

// alignedFile is read and written past the page cache, by a caller that aligns all it does.
type alignedFile struct{ vfs.File }

// bypassCacheAligned returns file itself where direct I/O is not to be had.
func bypassCacheAligned(file vfs.File) vfs.File {
	if file.Fd() == vfs.InvalidFd || setDirect(file.Fd(), true) != nil {
		return file
	}
	return alignedFile{file}
}

// refused goes back to ordinary I/O if the file system took the flag, but not our alignment.
func (f alignedFile) refused(err error) bool {
	return errors.Is(err, syscall.EINVAL) && setDirect(f.Fd(), false) == nil
}

func (f alignedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if !f.refused(err) {
		return n, err
	}
	more, err := f.File.Write(p[n:])
	return n + more, err
}

func (f alignedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if !f.refused(err) {
		return n, err
	}
	return f.File.ReadAt(p, offset)
}

// directFile writes a new file past the page cache. Pebble's tables hold entries
// that have nearly always been decoded from the memtable already and are deleted
// unread, so caching them is waste.
type directFile struct {
	vfs.File
	// buffer is nil once the file has gone back to ordinary writes.
	buffer   *[directBufferBytes]byte
	buffered int
}

// bypassCache returns file itself where direct writes are not to be had.
func bypassCache(file vfs.File) vfs.File {
	aligned, ok := bypassCacheAligned(file).(alignedFile)
	if !ok {
		return file
	}
	return &directFile{File: aligned, buffer: directBuffers.Get().(*[directBufferBytes]byte)}
}

func (f *directFile) Write(p []byte) (int, error) {
	written := 0
	for f.buffer != nil && written < len(p) {
		n := copy(f.buffer[f.buffered:], p[written:])
		if written, f.buffered = written+n, f.buffered+n; f.buffered < directBufferBytes {
			return written, nil
		}
		n, err := f.File.Write(f.buffer[:])
		f.buffered = copy(f.buffer[:], f.buffer[n:])
		if err != nil {
			return written, err
		}
	}
	if written == len(p) {
		return written, nil
	}
	n, err := f.File.Write(p[written:])
	return written + n, err
}

// finish goes back to ordinary writes, which take a tail of any length.
func (f *directFile) finish() error {
	buffer := f.buffer
	if buffer == nil {
		return nil
	}
	f.buffer = nil
	defer directBuffers.Put(buffer)
	if err := setDirect(f.Fd(), false); err != nil {
		return err
	}
	_, err := f.File.Write(buffer[:f.buffered])
	return err
}

// SyncTo only asks for write-back to start, and direct writes leave none to do.
func (f *directFile) SyncTo(int64) (full bool, err error) { return false, nil }

func (f *directFile) Sync() error     { return errors.Join(f.finish(), f.File.Sync()) }
func (f *directFile) SyncData() error { return errors.Join(f.finish(), f.File.SyncData()) }
func (f *directFile) Close() error    { return errors.Join(f.finish(), f.File.Close()) }

package wal

import (
	"errors"
	"sync"
	"syscall"
	"unsafe"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	directBufferBytes = 1 << 20
	// directAlignment suits the memory and offsets of direct writes on any usual disk.
	directAlignment = 4096
)

var directBuffers = sync.Pool{New: func() any {
	raw := make([]byte, directBufferBytes+directAlignment)
	// unsafe: only the address tells how far the buffer is from a boundary.
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(raw))) % directAlignment
	return (*[directBufferBytes]byte)(raw[skip:])
}}

// directFile writes a new file past the page cache. Pebble's tables hold entries
// that have nearly always been decoded from the memtable already and are deleted
// unread, and caching them costs about a tenth of a busy node's CPU time.
type directFile struct {
	vfs.File
	// buffer is nil once the file has gone back to ordinary writes.
	buffer   *[directBufferBytes]byte
	buffered int
}

// bypassCache returns file itself where direct writes are not to be had.
func bypassCache(file vfs.File) vfs.File {
	if file.Fd() == vfs.InvalidFd || setDirect(file.Fd(), true) != nil {
		return file
	}
	return &directFile{File: file, buffer: directBuffers.Get().(*[directBufferBytes]byte)}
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
		if errors.Is(err, syscall.EINVAL) { // The file system took the flag, but not our alignment.
			err = f.finish()
		}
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

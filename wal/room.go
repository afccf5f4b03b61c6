package wal

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	roomRetryInterval = 20 * time.Millisecond
	roomWarnInterval  = 30 * time.Second
)

// patientFS waits out a want of space or of file descriptors, which another
// program can cause at any moment, whatever admission has left free. To Pebble
// that is a slow disk.
//
// Only calls that say exactly what they did are repeated. A failed sync is not:
// the kernel may have dropped the pages, and would report the next one as good.
type patientFS struct {
	vfs.FS
	logger  *slog.Logger
	failure *failure
	// patient is false while the log opens and once it is ending.
	patient atomic.Bool
	waiting atomic.Int32
	warned  atomic.Int64 // in Unix nanoseconds
}

func lacksRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func (p *patientFS) retry(operation func() error) error {
	err := operation()
	if err == nil || !lacksRoom(err) {
		return err
	}
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	for lacksRoom(err) && p.patient.Load() && p.failure.get() == nil {
		if now, last := time.Now().UnixNano(), p.warned.Load(); now-last >= int64(roomWarnInterval) && p.warned.CompareAndSwap(last, now) {
			p.logger.Warn("the WAL is waiting for room; it goes on by itself once there is some", "error", err)
		}
		time.Sleep(roomRetryInterval)
		err = operation()
	}
	return err
}

func (p *patientFS) open(open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	if err := p.retry(func() (err error) { file, err = open(); return err }); err != nil {
		return nil, err
	}
	return &patientFile{file, p}, nil
}

func (p *patientFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return p.open(func() (vfs.File, error) { return p.FS.Create(name, category) })
}

func (p *patientFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	return p.open(func() (vfs.File, error) { return p.FS.Open(name, options...) })
}

func (p *patientFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return p.open(func() (vfs.File, error) { return p.FS.OpenReadWrite(name, category, options...) })
}

func (p *patientFS) OpenDir(name string) (vfs.File, error) {
	return p.open(func() (vfs.File, error) { return p.FS.OpenDir(name) })
}

func (p *patientFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	repeat := false
	return p.open(func() (vfs.File, error) {
		file, err := p.FS.ReuseForWrite(from, to, category)
		if repeat && errors.Is(err, fs.ErrNotExist) { // An earlier attempt got as far as the rename.
			return p.FS.OpenReadWrite(to, category)
		}
		repeat = true
		return file, err
	})
}

func (p *patientFS) Rename(from, to string) error {
	return p.retry(func() error { return p.FS.Rename(from, to) })
}

func (p *patientFS) List(dir string) (names []string, err error) {
	err = p.retry(func() (err error) { names, err = p.FS.List(dir); return err })
	return names, err
}

func (p *patientFS) Unwrap() vfs.FS { return p.FS }

type patientFile struct {
	vfs.File
	fs *patientFS
}

func (f *patientFile) Write(p []byte) (written int, err error) {
	err = f.fs.retry(func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}

func (f *patientFile) WriteAt(p []byte, offset int64) (written int, err error) {
	err = f.fs.retry(func() (err error) { written, err = f.File.WriteAt(p, offset); return err })
	return written, err
}

// StopWaiting makes a want of space or of file descriptors fail the log, which
// otherwise waits for them without end. Call it before waiting for the log's
// users to finish. The same goes for a replica that does not answer.
func (l *Log) StopWaiting() {
	l.room.patient.Store(false)
	if l.options.Replica != nil {
		l.options.Replica.StopWaiting()
	}
}

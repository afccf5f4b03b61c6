//go:build unix

package wal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// lockShared keeps servers out without writing. A missing lock file has no holder.
func lockShared(path string) (io.Closer, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK})
	if err == nil {
		return file, nil
	}
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		err = ErrInUse
	}
	return nil, errors.Join(err, file.Close())
}

//go:build !unix

package wal

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// lockShared relies on a server opening its lock file without sharing it.
func lockShared(path string) (io.Closer, error) {
	file, err := os.Open(path)
	switch {
	case err == nil:
		return file, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	}
	return nil, ErrInUse
}

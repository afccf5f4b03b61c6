package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

func (l *local) Walk(ctx context.Context, dir string, visit func(Object) error) error {
	path, err := l.resolve(ctx, dir)
	if err != nil {
		return err
	}
	names, err := l.fs.List(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l.wrap("listing", dir, err)
	}
	for _, base := range names {
		name := dir + "/" + base
		info, err := l.fs.Stat(l.fs.PathJoin(path, base))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			err = l.wrap("listing", name, err)
		case info.IsDir() && isLink(l.fs.PathJoin(path, base)):
			continue // What is found gets deleted, and a link may lead to another table's files, or in a circle.
		case info.IsDir():
			err = l.Walk(ctx, name, visit)
		default:
			err = visit(Object{name, info.Size(), info.ModTime()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isLink asks the operating system, since a vfs.FS cannot tell.
func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

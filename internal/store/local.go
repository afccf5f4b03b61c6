package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// local keeps each object in a file. A file is written and synced under a
// temporary name and only then given its own, so that neither a reader nor a
// power loss ever finds part of one.
type local struct {
	fs      vfs.FS
	root    string
	folders folders
}

// Local returns the store in the folder root, which the first write creates.
// The file system must have hard links. Symbolic links in root are followed.
func Local(fs vfs.FS, root string) Store {
	root = filepath.Clean(root)
	return &local{fs: fs, root: root, folders: folders{fs: fs, root: root, rooted: map[string]bool{}}}
}

// resolve admits a call and returns the path of its object.
func (l *local) resolve(ctx context.Context, name string) (string, error) {
	if err := CheckName(name, l.root); err != nil {
		return "", err
	}
	return l.fs.PathJoin(l.root, name), ctx.Err()
}

func (l *local) Get(ctx context.Context, name string) ([]byte, error) {
	r, err := l.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	if r.Size() > GetBytesMax {
		return nil, fmt.Errorf("reading %s: its %d bytes are over the limit of %d for an object read whole",
			l.Location(name), r.Size(), GetBytesMax)
	}
	data := make([]byte, r.Size())
	if _, err := io.ReadFull(io.NewSectionReader(r, 0, r.Size()), data); err != nil {
		return nil, l.wrap("reading", name, err)
	}
	return data, nil
}

type localReader struct {
	vfs.File
	size int64
}

func (r localReader) Size() int64 { return r.size }

func (l *local) Open(ctx context.Context, name string) (Reader, error) {
	path, err := l.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := l.fs.Open(path)
	if err != nil {
		return nil, l.wrap("reading", name, err)
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = errors.New("it is a folder")
	}
	if err != nil {
		_ = file.Close()
		return nil, l.wrap("reading", name, err)
	}
	return localReader{file, info.Size()}, nil
}

func (l *local) Create(ctx context.Context, name string) (Writer, error) {
	w, err := l.stage(ctx, name)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (l *local) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return l.put(ctx, name, data, (*localWriter).link)
}

func (l *local) Put(ctx context.Context, name string, data []byte) error {
	return l.put(ctx, name, data, (*localWriter).replace)
}

func (l *local) put(ctx context.Context, name string, data []byte, publish func(*localWriter) error) error {
	sent := false
	w, err := l.stage(ctx, name)
	if err == nil {
		_, _ = w.Write(data) // finish reports a failure
		err = w.finish(func(w *localWriter) error { sent = true; return publish(w) })
	}
	if err != nil && !sent {
		return fmt.Errorf("%w; %w", err, ErrNotSent)
	}
	return err
}

func (l *local) Settle(ctx context.Context, name string) error {
	path, err := l.resolve(ctx, name)
	if err != nil {
		return err
	}
	// Another program may have made the file and its folders, and synced neither.
	file, err := l.fs.Open(path)
	if err != nil {
		return l.wrap("syncing", name, err)
	}
	if err := syncAndClose(file); err != nil {
		return l.wrap("syncing", name, err)
	}
	dir := l.fs.PathDir(path)
	l.folders.forget(dir)
	return l.wrap("syncing", name, l.folders.sync(dir))
}

func (l *local) List(ctx context.Context, dir, after string) ([]string, error) {
	path, err := l.root, ctx.Err()
	if dir != "" && dir != "." {
		path, err = l.resolve(ctx, dir)
	}
	if err != nil {
		return nil, err
	}
	names, err := l.fs.List(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, l.wrap("listing", dir, err)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return name <= after || strings.HasPrefix(name, TemporaryPrefix)
	})
	slices.Sort(names)
	return names, nil
}

func (l *local) Delete(ctx context.Context, name string) error {
	path, err := l.resolve(ctx, name)
	if err != nil {
		return err
	}
	// A missing file may have been removed by a call that failed to sync.
	if err = l.fs.Remove(path); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = l.folders.syncOne(l.fs.PathDir(path))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return l.wrap("deleting", name, err)
}

func (l *local) Location(name string) string {
	path := filepath.Join(l.root, filepath.Clean("/"+name))
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func (l *local) wrap(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, l.Location(name), err)
}

package store

import (
	"errors"
	"io/fs"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// rootedFoldersMax bounds the cache. Overflowing it only costs syncs.
const rootedFoldersMax = 1 << 16

// folders makes directory entries durable. That a folder exists proves nothing:
// whoever made it may have died before syncing its parent. So the first sync of
// each folder goes all the way up, and only its success is remembered.
type folders struct {
	fs   vfs.FS
	root string

	mu         sync.Mutex
	rooted     map[string]bool // folders whose ancestors were all synced
	generation uint64          // counts calls of forget, which void a sync under way
}

func (f *folders) create(dir string) error {
	f.forget(dir)
	return f.fs.MkdirAll(dir, 0o777)
}

// forget withdraws what is known of dir and its ancestors.
func (f *folders) forget(dir string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.generation++
	for previous := ""; dir != previous; previous, dir = dir, f.fs.PathDir(dir) {
		delete(f.rooted, dir)
	}
}

// sync makes the entries of dir durable, and the path that leads to it.
func (f *folders) sync(dir string) error {
	f.mu.Lock()
	rooted, generation := f.rooted[dir], f.generation
	f.mu.Unlock()
	if err := f.syncOne(dir); err != nil || rooted {
		return err
	}

	aboveRoot := false
	for child, parent := dir, f.fs.PathDir(dir); parent != child; child, parent = parent, f.fs.PathDir(parent) {
		aboveRoot = aboveRoot || child == f.root
		if err := f.syncOne(parent); err != nil && (!aboveRoot || !outOfReach(err)) {
			return err
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.rooted) >= rootedFoldersMax {
		clear(f.rooted)
	}
	if generation == f.generation {
		f.rooted[dir] = true
	}
	return nil
}

// outOfReach reports that a folder is another user's or on a read-only mount,
// where we cannot have made an entry that needs syncing.
func outOfReach(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL)
}

func (f *folders) syncOne(dir string) error {
	file, err := f.fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}

func syncAndClose(file vfs.File) error {
	return errors.Join(file.Sync(), file.Close())
}

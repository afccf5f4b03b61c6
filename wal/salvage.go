package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
)

const (
	// salvageName holds the identity until the copy is whole. Open refuses a
	// directory that has it.
	salvageName = "SALVAGE-UNFINISHED"
)

// Salvage writes a sound log into dir, which must be new or empty. Entries keep
// their offsets and times. Lost offsets are taken by entries that filler makes,
// for a part of a loss at a time, so that a topic's offsets stay dense. A lost
// entry of a hold, whose offsets are unknown, gets a filler for the hold's first.
func (in *Inspection) Salvage(ctx context.Context, dir string, filler func(Loss) []byte) error {
	if err := in.checkTarget(dir); err != nil {
		return fmt.Errorf("cannot salvage into %q: %w; name a new directory outside the data directory", dir, err)
	}
	if err := in.salvage(ctx, dir, filler); err != nil {
		return fmt.Errorf("salvaging into %q: %w; the original is unchanged, so remove the copy and try again", dir, err)
	}
	return nil
}

func (in *Inspection) checkTarget(dir string) error {
	if names, err := os.ReadDir(dir); len(names) > 0 {
		return errors.New("it is not empty")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	original, err := os.Stat(in.dir)
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, original) {
			return errors.New("it is inside the original")
		}
	}
	return nil
}

func (in *Inspection) salvage(ctx context.Context, dir string, filler func(Loss) []byte) (err error) {
	l := &Log{dir: dir, id: cmp.Or(in.ID, uuid.NewString()), failure: &failure{dir: dir, done: make(chan struct{})}}
	l.options.fillDefaults()
	l.disk = &fusedFS{FS: vfs.Default, failure: l.failure, trusted: true}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	if err := l.writeIdentity(salvageName); err != nil {
		return err
	}
	options := l.pebbleOptions()
	options.DisableWAL = true
	if l.db, err = pebble.Open(filepath.Join(dir, storeName), options); err != nil {
		return cmp.Or(l.failure.cause, err)
	}
	if err = (&copier{Inspection: in, target: l, filler: filler, value: make([]byte, entryHeaderBytes)}).run(ctx); err == nil {
		err = l.db.Flush()
	}
	err = errors.Join(err, l.db.Close())
	if l.Err() != nil {
		return l.failure.cause
	} else if err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(dir, salvageName), filepath.Join(dir, identityName)); err != nil {
		return err
	}
	return syncAncestry(vfs.Default, dir)
}

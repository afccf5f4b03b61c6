package wal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
)

const (
	formatVersion = 3

	identityName = "FORMAT"
	// draftName holds the identity until the store exists. A directory that
	// has it and no identity has never acknowledged anything.
	draftName = "FORMAT.new"
	lockName  = "LOCK"
	storeName = "wal"
	// CopiesName is the folder of a data directory in which logs with a replica have theirs.
	CopiesName = "lanes"

	identityBytesMax = 4096
	damageAdvice     = "nothing was discarded; run 'lakeward check' to see which records are affected and how to keep the rest"
)

var errIdentity = errors.New("its " + identityName + " file is damaged or missing; " + damageAdvice)

type identity struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

func (l *Log) openDirectory() error {
	disk := l.options.FS
	if err := disk.MkdirAll(l.dir, 0o750); err != nil {
		return err
	}
	// Look before locking, so as to leave no lock file among a stranger's files.
	if _, err := inspect(disk, l.dir); err != nil {
		return err
	}
	lock, err := disk.Lock(disk.PathJoin(l.dir, lockName))
	if errors.Is(err, syscall.EROFS) || errors.As(err, new(*fs.PathError)) {
		return fmt.Errorf("cannot create its lock: %w", err)
	} else if err != nil {
		return fmt.Errorf("it is in use (%w); stop the other server or choose another directory", err)
	}
	l.lock = lock

	exists, err := inspect(disk, l.dir)
	if err != nil {
		return err
	}
	version := 0
	if exists && (l.options.Replica != nil || l.options.Restore != nil) {
		return errors.New("it holds a WAL of its own; choose an empty or new directory")
	}
	if exists {
		version, err = l.readIdentity()
	} else {
		err = l.draftIdentity()
	}
	if err != nil {
		return err
	}
	if err := l.openStore(exists); err != nil {
		return err
	}
	if l.options.Replica != nil {
		return nil // As a draft, the copy is discarded by whoever opens it next.
	}
	if exists && version < formatVersion {
		if err := l.indexHolds(); err != nil {
			return err
		}
		// Each version reads what the earlier ones wrote, but not the other way round.
		if err := l.writeIdentity(draftName); err != nil {
			return err
		}
	}
	if version < formatVersion {
		if err := disk.Rename(disk.PathJoin(l.dir, draftName), disk.PathJoin(l.dir, identityName)); err != nil {
			return err
		}
	}
	// An earlier process may have died before it made these names durable.
	return syncAncestry(disk, l.dir)
}

// inspect reports whether dir holds a log, and fails if it holds anything else.
func inspect(disk vfs.FS, dir string) (exists bool, err error) {
	names, err := disk.List(dir)
	if err != nil {
		return false, err
	}
	if slices.Contains(names, identityName) {
		return true, nil
	}
	if slices.Contains(names, salvageName) {
		return false, errors.New("it holds a salvage that did not finish; remove it, and run 'lakeward check --salvage' on the original again")
	}
	if slices.Contains(names, storeName) && slices.Contains(names, witnessName) {
		return false, errIdentity
	}
	slices.Sort(names)
	for _, name := range names {
		switch {
		case name == lockName, name == draftName, name == CopiesName, name == "lost+found", name == ".DS_Store":
		case name == storeName && slices.Contains(names, draftName):
		default:
			return false, fmt.Errorf("it holds %q but no %s file, so it is not a Lakeward data directory; choose an empty or new directory", name, identityName)
		}
	}
	return false, nil
}

// Exists reports whether dir holds a log without a replica. It fails if dir holds a stranger's files.
func Exists(disk vfs.FS, dir string) (bool, error) {
	exists, err := inspect(disk, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("data directory %q: %w", dir, err)
	}
	return exists, nil
}

// Remove deletes the log in dir, which must be closed. A crash leaves all of it or none.
func Remove(disk vfs.FS, dir string) error {
	path := func(name string) string { return disk.PathJoin(dir, name) }
	if err := disk.RemoveAll(path(witnessName)); err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return disk.Rename(path(identityName), path(draftName)) },
		func() error { return disk.RemoveAll(path(storeName)) },
		func() error { return disk.Remove(path(draftName)) },
	} {
		if err := syncDirectory(disk, dir); err != nil {
			return err
		} else if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) readIdentity() (version int, err error) {
	disk := l.options.FS
	file, err := disk.Open(disk.PathJoin(l.dir, identityName))
	if err != nil {
		return 0, err
	}
	data, err := io.ReadAll(io.LimitReader(file, identityBytesMax))
	if err := errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	var found identity
	err = json.Unmarshal(data, &found)
	if found.Version > formatVersion {
		return 0, fmt.Errorf("it has format version %d and this build reads up to %d; run a newer Lakeward", found.Version, formatVersion)
	}
	if err != nil || found.Version < 1 || uuid.Validate(found.ID) != nil {
		return 0, errIdentity
	}
	l.id = found.ID
	return found.Version, nil
}

func (l *Log) draftIdentity() error {
	disk := l.options.FS
	if err := disk.RemoveAll(disk.PathJoin(l.dir, storeName)); err != nil {
		return err
	}
	l.id = cmp.Or(l.options.ID, uuid.NewString())
	return l.writeIdentity(draftName)
}

func (l *Log) writeIdentity(name string) error {
	disk := l.options.FS
	data, err := json.Marshal(identity{Version: formatVersion, ID: l.id})
	if err != nil {
		return err
	}
	file, err := disk.Create(disk.PathJoin(l.dir, name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return syncDirectory(disk, l.dir)
}

// openStore relies on Pebble flushing whatever it replays to synced tables
// before it returns.
func (l *Log) openStore(exists bool) error {
	options := l.pebbleOptions()
	options.ErrorIfNotExists = exists
	db, err := pebble.Open(l.disk.PathJoin(l.dir, storeName), options)
	restored := l.options.Restore != nil
	if l.db = db; err == nil && restored {
		if err := l.restore(); err != nil {
			return err
		}
	}
	if err == nil {
		err = l.loadTopics()
	}
	if err == nil {
		err = l.checkWitness()
	}
	if err == nil && restored {
		l.dropRestoredClaims()
	} else if err == nil {
		err = l.openBulk()
	}
	if err == nil {
		l.disk.trustReplay()
	}
	if l.Err() != nil {
		err = l.failure.cause
	}
	if pebble.IsCorruptionError(err) || errors.Is(err, pebble.ErrDBDoesNotExist) || errors.Is(err, errDamaged) || errors.Is(err, errGone) {
		return fmt.Errorf("the WAL is damaged: %w; %s", err, damageAdvice)
	}
	if err != nil && exists && l.db == nil && l.Err() == nil {
		// Pebble does not mark all damage as such: a missing table, for one.
		return fmt.Errorf("the WAL does not open: %w; %s", err, damageAdvice)
	}
	return err
}

func syncAncestry(disk vfs.FS, dir string) error {
	if err := syncDirectory(disk, dir); err != nil {
		return err
	}
	for parent := disk.PathDir(dir); parent != dir; dir, parent = parent, disk.PathDir(parent) {
		err := syncDirectory(disk, parent)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) {
			return nil // We cannot have created anything in such a directory.
		} else if err != nil {
			return err
		}
	}
	return nil
}

func syncDirectory(disk vfs.FS, dir string) error {
	file, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

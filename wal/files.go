package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal/internal/bulk"
)

// fileSet is files of a store, to be read without Pebble, which stops at the
// first damage.
type fileSet struct {
	tables, logs, bulk []string
	// lastGroup is where Pebble's replay of the logs ends.
	lastGroup uint64
	// lastBulkGroup is the last that is known to have reached Pebble.
	lastBulkGroup uint64
}

// item is one version of a key. Its slices are valid during the visit.
type item struct {
	key, value []byte
	deleted    bool
	sequence   uint64
	// group is 0 in a table. A torn item lies beyond the set's lastGroup.
	group uint64
	torn  bool
}

func listFiles(store string) (fileSet, error) {
	files := fileSet{lastGroup: math.MaxUint64}
	found, err := os.ReadDir(store)
	if errors.Is(err, fs.ErrNotExist) {
		return files, nil
	}
	for _, file := range found {
		switch path := filepath.Join(store, file.Name()); filepath.Ext(path) {
		case ".sst":
			files.tables = append(files.tables, path)
		case ".log":
			files.logs = append(files.logs, path)
		case bulk.Suffix:
			files.bulk = append(files.bulk, path)
		}
	}
	return files, err
}

// walk visits what can be read, tables first, and tells damaged of the rest.
// Without entries it may leave those out.
func (s fileSet) walk(ctx context.Context, entries bool, visit func(item) error, damaged func(string)) error {
	paths := slices.Concat(s.tables, s.logs)
	if entries {
		paths = append(paths, s.bulk...)
	}
	for i, path := range paths {
		var stopped error
		each := func(it item) bool {
			if stopped = ctx.Err(); stopped == nil && len(it.key) > 0 {
				it.torn = it.group > s.lastGroup
				stopped = visit(it)
			}
			return stopped == nil
		}
		var err error
		switch {
		case i < len(s.tables):
			err = scanTable(ctx, path, entries, each)
		case i < len(s.tables)+len(s.logs):
			err = scanLog(path, each)
		default:
			err = scanBulk(path, s.lastBulkGroup, each)
		}
		switch {
		case stopped != nil:
			return stopped
		case errors.Is(err, fs.ErrPermission):
			return err
		case err != nil:
			damaged(fmt.Sprintf("%s/%s: %v", storeName, filepath.Base(path), err))
		}
	}
	return ctx.Err()
}

// scanBulk leaves out records beyond lastGroup, which were never acknowledged.
func scanBulk(path string, lastGroup uint64, visit func(item) bool) error {
	number, ok := bulk.ParseName(filepath.Base(path))
	if !ok {
		return nil
	}
	return withFile(path, func(file io.ReaderAt, sizeBytes int64) error {
		return bulk.Scan(file, sizeBytes, number, func(r bulk.Record) bool {
			return r.Group > lastGroup || visit(item{key: r.Key, value: r.Value, group: r.Group})
		})
	})
}

func withFile(path string, read func(file io.ReaderAt, sizeBytes int64) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return read(file, info.Size())
}

// liveFiles has Pebble open the store read-only, and returns the files that it uses.
func (l *Log) liveFiles() (files fileSet, err error) {
	defer recoverInto(&err)
	disk := &readOnlyFS{FS: vfs.Default}
	options := l.pebbleOptions()
	options.FS, options.ReadOnly, options.DisableTableStats = disk, true, true
	options.Logger = quietLogger{}
	options.EventListener = &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}}
	store := filepath.Join(l.dir, storeName)
	db, err := pebble.Open(store, options)
	if err != nil {
		return files, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	files.logs = disk.logs
	levels, err := db.SSTables()
	if err != nil {
		return files, err
	}
	for _, table := range slices.Concat(levels...) {
		files.tables = append(files.tables, filepath.Join(store, table.BackingSSTNum.String()+".sst"))
	}
	slices.Sort(files.tables)
	files.tables = slices.Compact(files.tables)
	stored, err := readMark(db)
	files.lastGroup = stored.groups
	return files, err
}

// recoverInto is deferred around calls into Pebble, which panics on some damage.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// readOnlyFS keeps Pebble from creating its lock file, the one write of a
// read-only Open, and notes which log files it replays.
type readOnlyFS struct {
	vfs.FS
	logs []string
}

func (*readOnlyFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *readOnlyFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasSuffix(name, ".log") {
		f.logs = append(f.logs, name)
	}
	return f.FS.Open(name, options...)
}

type quietLogger struct{}

func (quietLogger) Infof(string, ...any)              {}
func (quietLogger) Errorf(string, ...any)             {}
func (quietLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

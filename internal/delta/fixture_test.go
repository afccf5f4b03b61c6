package delta

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakeward/internal/store"
)

const (
	testDir    = "orders"
	testID     = "7d1f6c1e-5b0a-4c59-9d53-0c1c1f0f8a11"
	testSource = "wal/orders"
)

var (
	longType   = &Type{Kind: Long}
	stringType = &Type{Kind: String}
	idSchema   = structOf(nullable("id", longType))
	errStore   = errors.New("the store failed")
)

func structOf(fields ...Field) *Type      { return &Type{Kind: Struct, Fields: fields} }
func arrayOf(element *Type) *Type         { return &Type{Kind: Array, Element: element, ElementNullable: true} }
func nullable(name string, t *Type) Field { return Field{Name: name, Type: t, Nullable: true} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// wantError checks an error's kind, unless that is nil, and its text.
func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %v with %q", err, kind, text)
	}
}

// lake is a store with one table in it, whose calls a test can intercept.
type lake struct {
	store.Store
	t    *testing.T
	disk *vfs.MemFS

	mu    sync.Mutex // held during onGet, since reads run side by side
	onPut func(name string, put func() error) error
	onGet func(name string) error
}

func newLake(t *testing.T) *lake {
	disk := vfs.NewCrashableMem()
	return &lake{Store: store.Local(disk, "/"), t: t, disk: disk}
}

func diskLake(t *testing.T) *lake { return &lake{Store: store.Local(vfs.Default, t.TempDir()), t: t} }

func (l *lake) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	put := func() error { return l.Store.PutIfAbsent(ctx, name, data) }
	if l.onPut != nil {
		return l.onPut(name, put)
	}
	return put()
}

func (l *lake) Get(ctx context.Context, name string) ([]byte, error) {
	if l.onGet != nil {
		l.mu.Lock()
		err := l.onGet(name)
		l.mu.Unlock()
		if err != nil {
			return nil, err
		}
	}
	return l.Store.Get(ctx, name)
}

// beforeNextPut runs a function between the next commit's checks and its put.
func (l *lake) beforeNextPut(run func()) {
	l.onPut = func(_ string, put func() error) error {
		l.onPut = nil
		run()
		return put()
	}
}

func (l *lake) afterPowerLoss() *lake {
	disk := l.disk.CrashClone(vfs.CrashCloneCfg{})
	return &lake{Store: store.Local(disk, "/"), t: l.t, disk: disk}
}

func (l *lake) log() tableLog { return tableLog{l, testDir} }

func (l *lake) open() *Table {
	l.t.Helper()
	table, err := Open(l.t.Context(), l, testDir)
	must(l.t, err)
	return table
}

// write puts a file into the log, as another writer would.
func (l *lake) write(name string, lines ...string) {
	l.t.Helper()
	must(l.t, l.Put(l.t.Context(), l.log().path(name), []byte(strings.Join(lines, "\n"))))
}

// writeUnsynced is write by a program that syncs nothing.
func (l *lake) writeUnsynced(name, content string) {
	l.t.Helper()
	file, err := l.disk.Create(l.log().path(name), vfs.WriteCategoryUnspecified)
	must(l.t, err)
	_, err = file.Write([]byte(content))
	must(l.t, errors.Join(err, file.Close()))
}

func (l *lake) read(name string) string {
	l.t.Helper()
	data, err := l.Get(l.t.Context(), l.log().path(name))
	must(l.t, err)
	return string(data)
}

func (l *lake) names() []string {
	l.t.Helper()
	names, err := l.List(l.t.Context(), l.log().path(""), "")
	must(l.t, err)
	return names
}

func (l *lake) deleteCommits(from, to int64) {
	l.t.Helper()
	for version := from; version <= to; version++ {
		must(l.t, l.Delete(l.t.Context(), l.log().path(commitName(version))))
	}
}

func (l *lake) drop() { must(l.t, l.disk.RemoveAll(testDir)) }

func (l *lake) checkpoint(version int64) {
	l.t.Helper()
	must(l.t, writeCheckpoint(l.t.Context(), l, version))
}

func (l *lake) paths() []string {
	l.t.Helper()
	files, err := l.open().Files(l.t.Context())
	must(l.t, err)
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return paths
}

// grow commits the files f0, f1 and so on, one to a version.
func (l *lake) grow(table *Table, commits int) *Table {
	l.t.Helper()
	for range commits {
		l.land(table, next(table, fmt.Sprintf("f%d", table.Version()+1)))
	}
	return table
}

func (l *lake) land(table *Table, ranges ...Range) {
	l.t.Helper()
	if outcome, err := table.Commit(l.t.Context(), ranges...); outcome != Landed || err != nil {
		l.t.Fatalf("Commit = %v, %v", outcome, err)
	}
}

func (l *lake) fail(table *Table, want Outcome, ranges ...Range) error {
	l.t.Helper()
	outcome, err := table.Commit(l.t.Context(), ranges...)
	if outcome != want || err == nil {
		l.t.Fatalf("Commit = %v, %v; want %v", outcome, err, want)
	}
	return err
}

// next returns the range of ten offsets that follows the table's txn.
func next(table *Table, paths ...string) Range {
	from := table.Txn(testSource)
	r := Range{Source: testSource, From: from, To: from + 10, TableID: table.ID(), Base: table.Schema(), Schema: table.Schema()}
	if table.Version() < 0 {
		r.TableID, r.Schema = testID, idSchema
	}
	for _, path := range paths {
		r.Files = append(r.Files, File{Path: path, Size: 1, Stats: `{"numRecords":10}`})
	}
	return r
}

func addLine(path string) string {
	return `{"add":{"path":"` + path + `","partitionValues":{},"size":1,"modificationTime":1,"dataChange":true}}`
}

// metadataLine takes the schema's fields and the configuration as JSON without their brackets.
func metadataLine(fields, configuration string) string {
	return `{"metaData":{"id":"` + testID + `","format":{"provider":"parquet","options":{}},"partitionColumns":[],` +
		`"schemaString":` + quote(`{"type":"struct","fields":[`+fields+`]}`) + `,"configuration":{` + configuration + `}}}`
}

const (
	idField       = `{"name":"id","type":"long","nullable":true,"metadata":{}}`
	plainProtocol = `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`
)

// writeCheckpoint reads nothing beforehand, so it works on a log that cannot be opened.
func writeCheckpoint(ctx context.Context, st store.Store, version int64) error {
	return (&Table{log: tableLog{st, testDir}, clock: time.Now}).Checkpoint(ctx, version)
}

func encodeStats(rows int64, columns []ColumnStats, properties map[string]string) string {
	return Layout{Properties: properties}.Stats(nil, rows, columns)
}

package lakewriter

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/parquet-go/parquet-go"
	"go.uber.org/goleak"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// hook stands between the writer and one call of its store.
type hook func(ctx context.Context, op, name string, call func() error) error

type hookedStore struct {
	store.Store
	hook *atomic.Pointer[hook]
}

func (s hookedStore) do(ctx context.Context, op, name string, call func() error) error {
	if h := s.hook.Load(); h != nil {
		return (*h)(ctx, op, name, call)
	}
	return call()
}

func (s hookedStore) Create(ctx context.Context, name string) (w store.Writer, err error) {
	err = s.do(ctx, "create", name, func() (err error) { w, err = s.Store.Create(ctx, name); return err })
	return w, err
}

func (s hookedStore) Get(ctx context.Context, name string) (data []byte, err error) {
	err = s.do(ctx, "get", name, func() (err error) { data, err = s.Store.Get(ctx, name); return err })
	return data, err
}

func (s hookedStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return s.do(ctx, "put", name, func() error { return s.Store.PutIfAbsent(ctx, name, data) })
}

func (s hookedStore) Settle(ctx context.Context, name string) error {
	return s.do(ctx, "settle", name, func() error { return s.Store.Settle(ctx, name) })
}

// rig is a writer on a real WAL and a real store, both in memory.
type rig struct {
	*testing.T
	data, lake *vfs.MemFS
	settings   config.Topic
	filesMax   int
	chunkBytes int64
	hook       atomic.Pointer[hook]
	log        *wal.Log
	writer     *Writer
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, data: vfs.NewCrashableMem(), lake: vfs.NewCrashableMem()}
	r.settings = config.Topic{Format: config.FormatAuto, Timezone: time.UTC, CommitInterval: time.Millisecond, Lake: "/lake"}
	t.Cleanup(r.kill)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) openLog() {
	var err error
	r.log, err = wal.Open("/data", wal.Options{FS: r.data, MemoryBytes: 32 << 20})
	r.must(err)
}

func (r *rig) start() *rig {
	if r.log == nil {
		r.openLog()
	}
	settings := r.settings
	r.writer = New(Options{
		Store:        func(lake string) store.Store { return hookedStore{store.Local(r.lake, lake), &r.hook} },
		Settings:     func(string) config.Topic { return settings },
		MemoryBytes:  16 << 20,
		LakeFilesMax: r.filesMax,
	})
	if p := r.writer.workers; r.chunkBytes > 0 {
		for range p.size {
			w := <-p.idle
			w.chunkBytes = r.chunkBytes
			p.idle <- w
		}
		for range cap(p.intakes) {
			<-p.intakes
			p.intakes <- &intake{chunkBytes: r.chunkBytes}
		}
	}
	r.must(r.writer.Attach(r.log, 0))
	return r
}

// kill stops the writer without letting it drain.
func (r *rig) kill() {
	if r.writer != nil {
		r.writer.attached[r.log].cancel()
		_ = r.writer.Detach(context.Background(), r.log)
	}
	if r.log != nil {
		r.must(r.log.Close())
	}
	r.writer, r.log = nil, nil
}

func (r *rig) drain() error {
	err := r.writer.Detach(r.Context(), r.log)
	r.writer = nil
	r.kill()
	return err
}

func (r *rig) setHook(h hook) { r.hook.Store(&h) }

// fail makes one kind of call fail for the names that contain part.
func (r *rig) fail(failing, part string) {
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		if op == failing && strings.Contains(name, part) {
			return fmt.Errorf("%s %s: injected fault", op, name)
		}
		return call()
	})
}

func (r *rig) send(topic string, values ...string) {
	var batch entry.Builder
	for _, value := range values {
		batch.Add(-1, nil, []byte(value))
	}
	r.must(r.log.Append(func(tx *wal.Tx) { tx.Add(topic, len(values), batch.Entry(entry.Header{})) }).Wait(r.Context()))
}

// add appends entries of one record each to the topic t.
func (r *rig) add(entries ...[]byte) {
	r.must(r.log.Append(func(tx *wal.Tx) {
		for _, e := range entries {
			tx.Add("t", 1, e)
		}
	}).Wait(r.Context()))
}

func (r *rig) await(topic, what string, done func(TableStatus) bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		all := r.writer.Tables()
		i := slices.IndexFunc(all, func(s TableStatus) bool { return s.Name == topic })
		if i >= 0 && done(all[i]) {
			return
		}
		if time.Now().After(deadline) {
			r.Fatalf("table %s never %s: %+v", topic, what, all)
		}
	}
}

// land sends values and waits until they are committed and trimmed.
func (r *rig) land(topic string, values ...string) {
	r.Helper()
	if len(values) > 0 {
		r.send(topic, values...)
	}
	r.await(topic, "caught up", func(s TableStatus) bool { return s.PendingBytes == 0 && s.State == stateOK })
}

func (r *rig) awaitState(topic, state, reason string) {
	r.Helper()
	r.await(topic, "became "+state+": "+reason, func(s TableStatus) bool { return s.State == state && strings.Contains(s.Reason, reason) })
}

func (r *rig) store() store.Store { return store.Local(r.lake, r.settings.Lake) }

func (r *rig) table(dir string) *delta.Table {
	table, err := delta.Open(r.Context(), r.store(), dir)
	r.must(err)
	return table
}

// column returns a top-level column's values as text, in the table's order.
func (r *rig) column(dir, name string) (values []string) {
	table := r.table(dir)
	if table.Version() < 0 {
		return nil
	}
	files, err := table.Files(r.Context())
	r.must(err)
	for _, file := range files {
		data, err := r.store().Get(r.Context(), dir+"/"+file.Path)
		r.must(err)
		reader := parquet.NewReader(bytes.NewReader(data))
		leaf, found := reader.Schema().Lookup(name)
		for range reader.NumRows() {
			rows := make([]parquet.Row, 1)
			if n, err := reader.ReadRows(rows); n != 1 {
				r.Fatal(err)
			}
			i := slices.IndexFunc(rows[0], func(v parquet.Value) bool { return found && v.Column() == leaf.ColumnIndex && !v.IsNull() })
			if i < 0 {
				values = append(values, "null")
			} else {
				values = append(values, rows[0][i].String())
			}
		}
		r.must(reader.Close())
	}
	return values
}

func (r *rig) expect(dir, name, want string) {
	r.Helper()
	if got := strings.Join(r.column(dir, name), " "); got != want {
		r.Fatalf("%s.%s is %q, want %q", dir, name, got, want)
	}
}

// commitOutside is another writer that creates a table or sets its schema.
func (r *rig) commitOutside(dir string, fields ...delta.Field) {
	table := r.table(dir)
	id := table.ID()
	if id == "" {
		id = "outside"
	}
	_, err := table.Commit(r.Context(), delta.Range{
		Source: "outside", From: table.Txn("outside"), To: table.Version() + 2,
		TableID: id, Base: table.Schema(), Schema: &delta.Type{Kind: delta.Struct, Fields: fields},
	})
	r.must(err)
}

func field(name string, kind delta.Kind) delta.Field {
	return delta.Field{Name: name, Type: &delta.Type{Kind: kind}, Nullable: true}
}

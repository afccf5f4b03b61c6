package definitions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"lakeward/internal/store"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newLake() store.Store { return store.Local(vfs.NewMem(), "/lake") }

// start returns a catalog and a function that stops it and its log.
func start(t *testing.T, disk vfs.FS, lake store.Store) (*Catalog, func()) {
	t.Helper()
	log, err := wal.Open("data", wal.Options{FS: disk, MemoryBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	c, err := Open(log, Options{Lake: lake, TopicsMax: 20, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	stop := func() { c.Close(); _ = log.Close() }
	t.Cleanup(stop)
	return c, stop
}

func ensure(t *testing.T, c *Catalog, name string, partitions int32) Topic {
	t.Helper()
	topic, err := c.Ensure(name, partitions).Wait(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return topic
}

func refused(t *testing.T, c *Catalog, name string, want error) error {
	t.Helper()
	_, err := c.Ensure(name, 1).Wait(t.Context())
	if !errors.Is(err, want) {
		t.Errorf("topic %q: got %v, want %v", name, err, want)
	}
	return err
}

func TestNames(t *testing.T) {
	c, _ := start(t, vfs.NewMem(), newLake())
	for _, name := range []string{"Orders", "a.b-c_1", "...", strings.Repeat("x", 240)} {
		ensure(t, c, name, 1)
	}
	for _, name := range []string{"", ".", "..", "_lakeward", "_LakeWard", "a/b", `a\b`, "a~rejected", "é", "a\x00", "orders", strings.Repeat("x", 241)} {
		_ = refused(t, c, name, ErrName)
	}
}

func TestTopicLimit(t *testing.T) {
	c, _ := start(t, vfs.NewMem(), newLake())
	for i := range 20 {
		ensure(t, c, fmt.Sprint("t", i), 1)
	}
	_ = refused(t, c, "more", ErrTooMany)
	ensure(t, c, "t0", 1)
}

// hungLake never answers.
type hungLake struct{ store.Store }

func (hungLake) List(ctx context.Context, _, _ string) ([]string, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestExistingTopicsNeedNoLake(t *testing.T) {
	disk := vfs.NewMem()
	c, stop := start(t, disk, newLake())
	want := ensure(t, c, "old", 3)
	stop()

	c, stop = start(t, disk, hungLake{})
	if got := ensure(t, c, "old", 1); !got.equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
	waiting := c.Ensure("new", 1)
	stop()
	if _, err := waiting.Wait(t.Context()); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a new topic: %v", err)
	}
}

func TestLakeAndDataDirectoryRestoreEachOther(t *testing.T) {
	lakeDisk := vfs.NewMem()
	lake := store.Local(lakeDisk, "/lake")
	c, _ := start(t, vfs.NewMem(), lake)
	first := ensure(t, c, "first", 3)

	// Another server's log takes the place of ours, object for object.
	if err := lakeDisk.RemoveAll("/lake/_lakeward"); err != nil {
		t.Fatal(err)
	}
	other, _ := start(t, vfs.NewMem(), store.Local(lakeDisk, "/lake"))
	foreign := ensure(t, other, "foreign", 2)
	second := ensure(t, c, "second", 1)

	fresh, _ := start(t, vfs.NewMem(), lake)
	ensure(t, fresh, "first", 9)
	want := []Topic{first, foreign, second}
	if !slices.EqualFunc(fresh.Topics(), want, Topic.equal) || !slices.EqualFunc(c.Topics(), want, Topic.equal) {
		t.Errorf("got %v and %v, want %v", fresh.Topics(), c.Topics(), want)
	}
}

func TestRacingServersAgree(t *testing.T) {
	lake := newLake()
	a, _ := start(t, vfs.NewMem(), lake)
	b, _ := start(t, vfs.NewMem(), lake)
	for i := range 20 {
		name := fmt.Sprint("t", i)
		a.Ensure(name, 1)
		if second, first := ensure(t, b, name, 1), ensure(t, a, name, 1); !first.equal(second) {
			t.Fatalf("%v and %v", first, second)
		}
	}
}

// lossyLake stores its first put and reports an error.
type lossyLake struct {
	store.Store
	lost atomic.Bool
}

func (l *lossyLake) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	err := l.Store.PutIfAbsent(ctx, name, data)
	if l.lost.CompareAndSwap(false, true) {
		return errors.New("connection reset")
	}
	return err
}

func TestPutOfUnknownOutcomeDefinesOneTopic(t *testing.T) {
	lake := &lossyLake{Store: newLake()}
	c, _ := start(t, vfs.NewMem(), lake)
	_ = refused(t, c, "a", ErrUnavailable)
	ensure(t, c, "a", 1)
	if names, _ := lake.List(t.Context(), logFolder, ""); len(names) != 1 {
		t.Errorf("the log has %v", names)
	}
}

func TestUnreadableLogBlocksOnlyNewTopics(t *testing.T) {
	for content, want := range map[string]string{
		`{"version":4}`: "newer Lakeward",
		`{"vers`:        "damaged",
		`{"version":1,"topics":[{"name":"../x","id":"7b0c3c1e-6f0a-4c53-9d6b-0d6f3f6f1a11","partitions":1}]}`: "damaged",
	} {
		lake := newLake()
		c, _ := start(t, vfs.NewMem(), lake)
		ensure(t, c, "old", 1)
		if err := lake.Put(t.Context(), objectName(1), []byte(content)); err != nil {
			t.Fatal(err)
		}
		if err := refused(t, c, "new", ErrUnavailable); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		ensure(t, c, "old", 1)
	}
}

func objectName(number uint64) string { return logFolder + "/" + baseName(number) }

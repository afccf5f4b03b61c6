package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakeward/internal/store"
)

// Run tests the stores that open returns, each of which must be empty.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, store.Store)
	}{
		{"missing objects", testMissing},
		{"put", testPut},
		{"racing put-if-absent", testRace},
		{"streaming", testStreaming},
		{"large objects", testLarge},
		{"list", testList},
		{"walk", testWalk},
		{"names", testNames},
		{"cancelled", testCancelled},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, open(t)) })
	}
}

func want(t *testing.T, what string, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("%s: got error %v, want %v", what, err, target)
	}
}

func wantObject(t *testing.T, st store.Store, name string, content []byte) {
	t.Helper()
	got, err := st.Get(t.Context(), name)
	if err != nil || !bytes.Equal(got, content) {
		t.Fatalf("%s holds %.20q (%d bytes, error %v), want %.20q (%d bytes)", name, got, len(got), err, content, len(content))
	}
}

func wantList(t *testing.T, st store.Store, dir, after string, names ...string) {
	t.Helper()
	if got, err := st.List(t.Context(), dir, after); err != nil || !slices.Equal(got, names) {
		t.Fatalf("List(%q, %q) = %q, %v; want %q", dir, after, got, err, names)
	}
}

func testMissing(t *testing.T, st store.Store) {
	_, err := st.Get(t.Context(), "a/b")
	want(t, "Get", err, fs.ErrNotExist)
	_, err = st.Open(t.Context(), "a/b")
	want(t, "Open", err, fs.ErrNotExist)
	want(t, "Delete", st.Delete(t.Context(), "a/b"), nil)
	wantList(t, st, "a", "")
	wantList(t, st, "", "")
}

func testPut(t *testing.T, st store.Store) {
	ctx, first := t.Context(), []byte("first")
	want(t, "PutIfAbsent", st.PutIfAbsent(ctx, "a/b", first), nil)
	if string(first) != "first" {
		t.Fatalf("the caller's bytes became %q", first)
	}
	want(t, "second PutIfAbsent", st.PutIfAbsent(ctx, "a/b", []byte("second")), fs.ErrExist)
	want(t, "Settle", st.Settle(ctx, "a/b"), nil)
	wantObject(t, st, "a/b", first)
	want(t, "Put", st.Put(ctx, "a/b", nil), nil)
	wantObject(t, st, "a/b", nil)
	want(t, "Delete", st.Delete(ctx, "a/b"), nil)
	want(t, "PutIfAbsent after Delete", st.PutIfAbsent(ctx, "a/b", first), nil)
}

func testRace(t *testing.T, st store.Store) {
	const names, racers = 10, 8
	content := func(racer int) []byte { return bytes.Repeat([]byte{byte(racer)}, 10_000) }
	for i := range names {
		name := fmt.Sprintf("race/%d/object", i)
		errs, seen := make([]error, racers), make([][]byte, racers)
		var group sync.WaitGroup
		for racer := range racers {
			group.Go(func() {
				errs[racer] = st.PutIfAbsent(t.Context(), name, content(racer))
				seen[racer], _ = st.Get(t.Context(), name)
			})
		}
		group.Wait()
		winner := slices.Index(errs, nil)
		for racer, err := range errs {
			if racer != winner {
				want(t, "a loser", err, fs.ErrExist)
			}
			if !bytes.Equal(seen[racer], content(winner)) {
				t.Fatalf("racer %d did not read the whole object of winner %d", racer, winner)
			}
		}
	}
}

func testStreaming(t *testing.T, st store.Store) {
	ctx, content := t.Context(), bytes.Repeat([]byte("0123456789"), 70_000)
	start := func(name string) store.Writer {
		w, err := st.Create(ctx, name)
		want(t, "Create", err, nil)
		for piece := range slices.Chunk(content, 300_001) {
			_, err := w.Write(piece)
			want(t, "Write", err, nil)
		}
		return w
	}
	kept, aborted := start("d/kept"), start("d/aborted")
	wantList(t, st, "d", "")
	aborted.Abort()
	want(t, "Finish", kept.Finish(), nil)
	wantList(t, st, "d", "", "kept")
	wantObject(t, st, "d/kept", bytes.Repeat([]byte("0123456789"), 70_000))

	r, err := st.Open(ctx, "d/kept")
	want(t, "Open", err, nil)
	tail := make([]byte, 8)
	n, err := r.ReadAt(tail, r.Size()-3)
	want(t, "ReadAt past the end", err, io.EOF)
	if r.Size() != int64(len(content)) || string(tail[:n]) != "789" {
		t.Fatalf("size %d, tail %q", r.Size(), tail[:n])
	}
	want(t, "Close", r.Close(), nil)
}

func testList(t *testing.T, st store.Store) {
	for _, name := range []string{"t/c", "t/a", "t/b/deep", "t/b/deeper", "t/b-c", "t2/x"} {
		want(t, "Put", st.Put(t.Context(), name, nil), nil)
	}
	wantList(t, st, "", "", "t", "t2")
	wantList(t, st, "t", "", "a", "b", "b-c", "c")
	wantList(t, st, "t", "a", "b", "b-c", "c")
	wantList(t, st, "t", "b", "b-c", "c")
	wantList(t, st, "t", "b-c", "c")
	wantList(t, st, "t", "c")
}

func testNames(t *testing.T, st store.Store) {
	ctx := t.Context()
	for _, name := range []string{"..", "../x", "a/../../x", "/x", "a//b", "a/", "./a", `..\x`, "a\x00"} {
		_, err := st.Get(ctx, name)
		want(t, "Get "+name, err, fs.ErrInvalid)
		_, err = st.Create(ctx, name)
		want(t, "Create "+name, err, fs.ErrInvalid)
		_, err = st.List(ctx, name, "")
		want(t, "List "+name, err, fs.ErrInvalid)
		want(t, "Put "+name, st.Put(ctx, name, nil), fs.ErrInvalid)
		want(t, "PutIfAbsent "+name, st.PutIfAbsent(ctx, name, nil), fs.ErrInvalid)
		want(t, "Settle "+name, st.Settle(ctx, name), fs.ErrInvalid)
		want(t, "Delete "+name, st.Delete(ctx, name), fs.ErrInvalid)
	}
	want(t, "an odd name", st.Put(ctx, "x=A%2FA/é +#?", []byte("x")), nil)
	wantList(t, st, "x=A%2FA", "", "é +#?")
	if location := st.Location("a/b"); !strings.HasSuffix(location, "/a/b") {
		t.Fatalf("Location = %q", location)
	}
}

func testCancelled(t *testing.T, st store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	want(t, "PutIfAbsent", st.PutIfAbsent(ctx, "a", nil), context.Canceled)
	_, err := st.Get(ctx, "a")
	want(t, "Get", err, context.Canceled)
	wantList(t, st, "", "")
}

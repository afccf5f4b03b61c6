package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"lakeward/internal/store"
)

// Noise returns bytes in which no piece can stand in for another.
func Noise(sizeBytes int) []byte {
	data := make([]byte, sizeBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// testLarge has sizes at and around the 8 MiB at which object stores turn to parts.
func testLarge(t *testing.T, st store.Store) {
	noise := Noise(16 << 20)
	for _, size := range []int{0, 8 << 20, 8<<20 + 1, 16 << 20} {
		name, content := fmt.Sprintf("x=A%%2FA/%d é+#?", size), noise[:size]
		ctx, cancel := context.WithCancel(t.Context())
		w, err := st.Create(ctx, name)
		cancel()
		want(t, "Create", err, nil)
		for piece := range slices.Chunk(content, 3_000_001) {
			_, err := w.Write(piece)
			want(t, "Write", err, nil)
		}
		want(t, "Finish", w.Finish(), nil)

		ctx, cancel = context.WithCancel(t.Context())
		r, err := st.Open(ctx, name)
		cancel()
		want(t, "Open", err, nil)
		if r.Size() != int64(size) {
			t.Fatalf("an object of %d bytes has size %d", size, r.Size())
		}
		// Parquet is read from its end.
		for _, offset := range []int{size - 100, size / 3, 1<<20 - 5, 0} {
			offset = min(max(offset, 0), size)
			got := make([]byte, size-offset+1)
			n, err := r.ReadAt(got, int64(offset))
			want(t, "ReadAt", err, io.EOF)
			if !bytes.Equal(got[:n], content[offset:]) {
				t.Fatalf("an object of %d bytes differs when read from %d", size, offset)
			}
		}
		want(t, "Close", r.Close(), nil)
	}
}

func testWalk(t *testing.T, st store.Store) {
	sizes := map[string]int64{"t/a": 1, "t/x=A%2FA/é +#?": 2, "t/_delta_log/deep/0.json": 0, "t/" + store.TemporaryPrefix + "left": 3}
	for name, size := range sizes {
		want(t, "Put", st.Put(t.Context(), name, make([]byte, size)), nil)
	}
	want(t, "Put", st.Put(t.Context(), "t2/beside", nil), nil)
	wantList(t, st, "t", "", "_delta_log", "a", "x=A%2FA")
	found := map[string]int64{}
	want(t, "Walk", st.Walk(t.Context(), "t", func(o store.Object) error {
		// Pebble's file system in memory gives a file a time only when it is written to.
		if found[o.Name] = o.SizeBytes; o.SizeBytes > 0 && time.Since(o.Modified).Abs() > time.Hour {
			t.Errorf("%s was modified at %v", o.Name, o.Modified)
		}
		return nil
	}), nil)
	if !maps.Equal(found, sizes) {
		t.Fatalf("Walk found %v, want %v", found, sizes)
	}
	stop := errors.New("stop")
	want(t, "a Walk that is stopped", st.Walk(t.Context(), "t", func(store.Object) error { return stop }), stop)
	want(t, "a Walk of nothing", st.Walk(t.Context(), "missing", func(store.Object) error { return stop }), nil)
}

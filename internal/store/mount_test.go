package store_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store"
)

func TestMount(t *testing.T) {
	ctx, disk := t.Context(), vfs.NewMem()
	lake, other := store.Local(disk, "/lake"), store.Local(disk, "/other")
	for dir, want := range map[string]string{"deep/er": "/other/deep/er/x/a", "u": "/other/u/x/a"} {
		var gone error
		m := store.Mount(lake, "t", func() (store.Store, string, error) { return other, dir, gone })
		if err := errors.Join(m.Put(ctx, "t/x/a", nil), m.Put(ctx, "t~rejected/b", nil)); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{want, "/lake/t~rejected/b"} {
			if _, err := disk.Stat(path); err != nil {
				t.Error(err)
			}
		}
		var names []string
		err := m.Walk(ctx, "t", func(o store.Object) error { names = append(names, o.Name); return m.Delete(ctx, o.Name) })
		if _, left := disk.Stat(want); err != nil || left == nil || fmt.Sprint(names) != "[t/x/a]" {
			t.Errorf("a walk that deletes found %q: %v", names, err)
		}
		gone = errors.New("gone")
		if err := m.PutIfAbsent(ctx, "t/x/a", nil); !errors.Is(err, gone) || m.Location("t/x/a") != want {
			t.Errorf("without its target: %v, at %s", err, m.Location("t/x/a"))
		}
	}
}

package store_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"lakeward/internal/store"
	"lakeward/internal/store/storetest"
)

const (
	root   = "/var/lake"
	object = "table/log/object"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSettlingAMissingFileFails(t *testing.T) {
	if err := store.Local(vfs.NewMem(), "/lake").Settle(t.Context(), "a/b"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestLocal(t *testing.T) {
	t.Run("disk", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store {
			return store.Local(vfs.Default, filepath.Join(t.TempDir(), "new", "lake"))
		})
	})
	t.Run("memory", func(t *testing.T) {
		storetest.Run(t, func(*testing.T) store.Store { return store.Local(vfs.NewCrashableMem(), "lake") })
	})
}

// afterPowerLoss returns the object's content, or "absent", on a disk that kept
// the given share of what was not synced.
func afterPowerLoss(t *testing.T, disk *vfs.MemFS, keptPercent int, seed uint64) string {
	t.Helper()
	clone := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: keptPercent, RNG: rand.New(rand.NewPCG(seed, 0))})
	data, err := store.Local(clone, root).Get(t.Context(), object)
	if errors.Is(err, fs.ErrNotExist) {
		return "absent"
	}
	must(t, err)
	return string(data)
}

// Each write fails at each of its calls in turn, and loses power before each.
func TestWritesAreAtomicAndDurable(t *testing.T) {
	content := strings.Repeat("x", 10_000)
	for name, write := range map[string]func(store.Store) error{
		"PutIfAbsent": func(st store.Store) error { return st.PutIfAbsent(t.Context(), object, []byte(content)) },
		"Put":         func(st store.Store) error { return st.Put(t.Context(), object, []byte(content)) },
		"Create": func(st store.Store) error {
			w, err := st.Create(t.Context(), object)
			if err != nil {
				return err
			}
			_, _ = w.Write([]byte(content)) // Finish must report this failure too
			return w.Finish()
		},
	} {
		t.Run(name, func(t *testing.T) {
			for failAt, calls := 1, 1; failAt <= calls; failAt++ {
				disk := vfs.NewCrashableMem()
				calls = 0
				st := store.Local(errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
					for seed := range uint64(8) {
						if got := afterPowerLoss(t, disk, 80, seed); got != "absent" && got != content {
							t.Fatalf("a power loss before call %d left a torn object", calls)
						}
					}
					if calls++; calls == failAt {
						return errorfs.ErrInjected
					}
					return nil
				})), root)

				err := write(st)
				if err != nil {
					if err = write(st); errors.Is(err, fs.ErrExist) {
						err = st.Settle(t.Context(), object)
					}
				}
				must(t, err)
				if afterPowerLoss(t, disk, 0, 0) != content {
					t.Fatalf("with call %d failing, a write that succeeded was not durable", failAt)
				}
			}
		})
	}
}

func TestFoldersThatNobodySynced(t *testing.T) {
	disk := vfs.NewCrashableMem()
	must(t, disk.MkdirAll(root+"/table/log", 0o777))
	st := store.Local(disk, root)
	must(t, st.Put(t.Context(), object, []byte("first")))
	if got := afterPowerLoss(t, disk, 0, 0); got != "first" {
		t.Fatalf("in folders left by a dead process: %s", got)
	}

	must(t, disk.RemoveAll(root+"/table"))
	must(t, st.Put(t.Context(), object, []byte("second")))
	if got := afterPowerLoss(t, disk, 0, 0); got != "second" {
		t.Fatalf("in folders removed and made again: %s", got)
	}

	must(t, disk.RemoveAll(root+"/table"))
	must(t, disk.MkdirAll(root+"/table/log", 0o777))
	file, err := disk.Create(root+"/"+object, vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = file.Write([]byte("third"))
	must(t, errors.Join(err, file.Close(), st.Settle(t.Context(), object)))
	if got := afterPowerLoss(t, disk, 0, 0); got != "third" {
		t.Fatalf("another program's object, settled: %s", got)
	}

	must(t, disk.Remove(root+"/"+object))
	must(t, st.Delete(t.Context(), object))
	if got := afterPowerLoss(t, disk, 0, 0); got != "absent" {
		t.Fatalf("deleted: %s", got)
	}
}

func TestSyncsOnlyWhatItMust(t *testing.T) {
	var calls, folderSyncs int
	denied := "/var"
	st := store.Local(errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if calls++; op.Kind == errorfs.OpOpenDir {
			if folderSyncs++; op.Path == denied {
				return fs.ErrPermission
			}
		}
		return nil
	})), root)
	if calls != 0 {
		t.Fatalf("Local made %d calls", calls)
	}
	must(t, st.Put(t.Context(), object, nil))
	folderSyncs = 0
	must(t, st.Put(t.Context(), object, nil))
	if folderSyncs != 1 {
		t.Errorf("a second put synced %d folders, want 1", folderSyncs)
	}
	denied = root
	if err := st.Put(t.Context(), "other/object", nil); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("with a root that cannot be synced: %v", err)
	}
}

func TestOnDisk(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	st := store.Local(vfs.Default, dir)

	must(t, st.Put(ctx, "log/.pointer.crc", nil))
	must(t, st.Put(ctx, "log/pointer", nil))
	if err := st.PutIfAbsent(ctx, "log/pointer", nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("PutIfAbsent: %v", err)
	}
	if entries, _ := os.ReadDir(filepath.Join(dir, "log")); len(entries) != 1 {
		t.Errorf("a stale checksum or a temporary file is left: %v", entries)
	}

	must(t, os.Symlink("nowhere", filepath.Join(dir, "dangling")))
	if err := st.PutIfAbsent(ctx, "dangling/object", nil); err == nil || errors.Is(err, fs.ErrExist) {
		t.Errorf("a folder that cannot be made is no lost race: %v", err)
	}

	must(t, os.Truncate(filepath.Join(dir, "log", "pointer"), store.GetBytesMax+1))
	if _, err := st.Get(ctx, "log/pointer"); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("Get of a huge object: %v", err)
	}
	if got := st.Location("../x"); got != filepath.Join(dir, "x") {
		t.Errorf("Location left the root: %s", got)
	}
}

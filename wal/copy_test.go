package wal

import (
	"bytes"
	"math"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FuzzRestore wants any changes to be refused, or to make a log that can be read and copied.
func FuzzRestore(f *testing.F) {
	l, err := Open("seed", Options{FS: vfs.NewMem(), MemoryBytes: memoryBytesMin})
	if err != nil {
		f.Fatal(err)
	}
	l.Append(func(tx *Tx) {
		tx.Add("a", 2, []byte("an entry of some length"))
		tx.Hold("a", 7, 1, []byte("held"))
		tx.Set([]byte("key"), []byte("value"))
	})
	err = l.Copy(f.Context(), math.MaxInt64, 1<<20, func(part []byte) error { f.Add(bytes.Clone(part)); return nil })
	if closeErr := l.Close(); err != nil || closeErr != nil {
		f.Fatal(err, closeErr)
	}
	f.Add(appendOp(appendOp(nil, opDeleteRange, []byte("x"), []byte("xz")), opDelete, []byte("skey"), nil))
	f.Add(appendOp(nil, opDeleteRange, []byte("xz"), []byte("x")))
	f.Fuzz(func(t *testing.T, changes []byte) {
		restore := func(apply func([]byte) error) error { return apply(changes) }
		l, err := Open("copy", Options{FS: vfs.NewMem(), MemoryBytes: memoryBytesMin, Restore: restore, bulkEntryBytes: 16})
		if err != nil {
			return
		}
		defer func() { _ = l.Close() }()
		err = l.Copy(t.Context(), math.MaxInt64, 1, func(part []byte) error {
			_, _, _, _, err := cutOp(part)
			return err
		})
		must(t, err)
	})
}

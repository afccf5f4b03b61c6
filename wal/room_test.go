package wal

import (
	"bytes"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// wanting returns a log on whose disk one kind of call fails while lacking is set.
func wanting(t *testing.T, kind errorfs.OpKind, cause error) (l *Log, disk vfs.FS, lacking *atomic.Bool) {
	disk, lacking = vfs.NewMem(), new(atomic.Bool)
	return mustOpen(t, Options{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == kind && lacking.Load() {
			return cause
		}
		return nil
	}))}), disk, lacking
}

func TestWantOfRoomIsWaitedOut(t *testing.T) {
	for name, c := range map[string]struct {
		kind  errorfs.OpKind
		cause error
	}{
		"full disk":      {errorfs.OpFileWrite, syscall.ENOSPC},
		"no descriptors": {errorfs.OpCreate, syscall.EMFILE},
	} {
		t.Run(name, func(t *testing.T) {
			l, disk, lacking := wanting(t, c.kind, c.cause)
			lacking.Store(true)
			data := bytes.Repeat([]byte("x"), memoryBytesMin) // needs a new log file
			receipt := l.Append(func(tx *Tx) { tx.Add("a", 1, data) })
			eventually(t, "a write waits", func() bool { return l.room.waiting.Load() > 0 || l.Err() != nil })
			usage, err := l.Usage()
			must(t, err)
			equal(t, usage.Congested, true)

			lacking.Store(false)
			must(t, receipt.Wait(t.Context()))
			must(t, l.Close())
			equal(t, bytes.Equal(readAll(t, mustOpen(t, Options{FS: disk}), "a", 0)[0].Data, data), true)
		})
	}
}

func TestCloseDoesNotWaitForRoom(t *testing.T) {
	l, _, lacking := wanting(t, errorfs.OpFileWrite, syscall.ENOSPC)
	lacking.Store(true)
	receipt := l.Append(func(tx *Tx) { tx.Add("a", 1, []byte("x")) })
	wantError(t, l.Close(), "no space left")
	wantError(t, receipt.Wait(t.Context()), "no space left")
}

func TestSyncIsNeverRepeated(t *testing.T) {
	l, _, lacking := wanting(t, errorfs.OpFileSyncData, syscall.ENOSPC)
	lacking.Store(true)
	wantError(t, l.Append(func(tx *Tx) { tx.Add("a", 1, []byte("x")) }).Wait(t.Context()), "no space left")
}

// scantFile takes a few bytes of each write.
type scantFile struct {
	vfs.File
	held []byte
}

func (f *scantFile) Write(p []byte) (int, error) {
	if f.held = append(f.held, p[:min(len(p), 3)]...); len(p) > 3 {
		return 3, syscall.ENOSPC
	}
	return len(p), nil
}

func TestPartOfAWriteIsNotRepeated(t *testing.T) {
	file := &scantFile{}
	n, err := (&patientFile{file, mustOpen(t, Options{FS: vfs.NewMem()}).room}).Write([]byte("abcdefgh"))
	must(t, err)
	equal(t, []any{n, string(file.held)}, []any{8, "abcdefgh"})
}

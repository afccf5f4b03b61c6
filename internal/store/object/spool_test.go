package object

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"lakeward/internal/store/storetest"
)

func TestABufferSpillsAndGivesItsMemoryBack(t *testing.T) {
	dir, content := t.TempDir(), storetest.Noise(3*pageBytes+7)
	shared := NewShared(Options{MemoryBytes: 2 * pageBytes, SpoolDir: dir})
	for range 2 {
		b := &buffer{shared: shared}
		taken := b.fill(content[:5])
		taken += b.fill(content[5:])
		if err := b.spill(content[taken:]); err != nil || taken != 2*pageBytes {
			t.Fatalf("%d bytes went to memory, and the rest gives %v", taken, err)
		}
		if got, err := io.ReadAll(io.NewSectionReader(b, 0, b.sizeBytes)); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("read back %d other bytes, %v", len(got), err)
		}
		if names, _ := os.ReadDir(dir); len(names) > 0 {
			t.Errorf("a crash would leave %v", names)
		}
		b.release()
	}
}

func TestAMissingSpoolFolderIsNoMissingObject(t *testing.T) {
	_, err := NewShared(Options{SpoolDir: filepath.Join(t.TempDir(), "missing")}).newSpool()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

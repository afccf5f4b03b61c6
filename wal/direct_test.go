package wal

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal/internal/bulk"
)

// unalignedFile refuses its second write half-way, as a disk with larger sectors would.
type unalignedFile struct {
	vfs.File
	writes int
}

func (f *unalignedFile) Write(p []byte) (int, error) {
	if f.writes++; f.writes == 2 {
		n, _ := f.File.Write(p[:min(len(p), bulk.Alignment)])
		return n, syscall.EINVAL
	}
	return f.File.Write(p)
}

func TestDirectFileHoldsAllThatWasWrittenBeforeASync(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, refusing := range []bool{false, true} {
		for _, size := range []int{0, 1, directBufferBytes, 3*directBufferBytes + 5} {
			name := filepath.Join(t.TempDir(), "table")
			file, err := vfs.Default.Create(name, vfs.WriteCategoryUnspecified)
			must(t, err)
			file = bypassCache(file)
			if direct, ok := file.(*directFile); ok && refusing && size > 2*directBufferBytes {
				direct.File = alignedFile{&unalignedFile{File: direct.File}}
			}
			var want []byte
			for range 2 {
				data := make([]byte, size)
				_, _ = random.Read(data)
				want = append(want, data...)
				for _, part := range [][]byte{data[:size/7], data[size/7:]} {
					n, err := file.Write(part)
					must(t, err)
					equal(t, n, len(part))
				}
				must(t, file.SyncData())
				if got, _ := os.ReadFile(name); !bytes.Equal(got, want) {
					t.Fatalf("size %d, refusing %v: the file has %d bytes that are not the %d written", size, refusing, len(got), len(want))
				}
			}
			must(t, file.Close())
		}
	}
}

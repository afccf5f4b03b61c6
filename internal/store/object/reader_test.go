package object

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store/location"
	"lakeward/internal/store/storetest"
)

// oneObject is a bucket that gives the same content for every key.
type oneObject struct {
	Bucket
	content []byte
}

func (b oneObject) Get(_ context.Context, _ string, offset, length int64) (Content, error) {
	piece := b.content[offset:min(offset+length, int64(len(b.content)))]
	return Content{Body: io.NopCloser(bytes.NewReader(piece)), Range: fmt.Sprintf("bytes %d-/%d", offset, len(b.content))}, nil
}

type smallDisk struct {
	vfs.FS
	free func() int64
}

func (d smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: uint64(max(d.free(), 0))}, nil
}

func TestAReaderLeavesTheDiskToTheWAL(t *testing.T) {
	content := storetest.Noise(20*blockBytes + 7)
	for _, roomBytes := range []int64{0, 16 * blockBytes} {
		var shared *Shared
		var most int64
		shared = NewShared(Options{SpoolDir: t.TempDir(), FS: &smallDisk{free: func() int64 {
			most = max(most, shared.spooledBytes.Load())
			return roomBytes - shared.spooledBytes.Load()
		}}})
		r, err := shared.Open(location.Location{}, func(context.Context) (Bucket, error) { return oneObject{content: content}, nil }).Open(t.Context(), "a")
		if err != nil {
			t.Fatal(err)
		}
		for _, offset := range []int{len(content) - 9, 5, 3*blockBytes - 1} {
			got := make([]byte, len(content)-offset)
			if _, err := r.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, content[offset:]) {
				t.Fatalf("from byte %d it reads other bytes, %v", offset, err)
			}
		}
		_ = r.Close()
		if left := shared.spooledBytes.Load(); most == 0 || most > max(roomBytes/4, blockBytes) || left != 0 {
			t.Errorf("with room for %d bytes it spooled %d, and left %d", roomBytes, most, left)
		}
	}
}

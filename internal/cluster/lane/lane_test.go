package lane

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/wal"
)

func testOptions() Options {
	return Options{WAL: wal.Options{FS: vfs.NewMem(), MemoryBytes: 3 << 20}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package decode

import (
	"os"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"lakeward/internal/entry"
)

// guardedBytes is more than any record of a test or a fuzzer has.
const guardedBytes = 4 << 20

// guarded is memory after which any read faults. It lasts as long as the process.
var guarded = sync.OnceValues(func() ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, guardedBytes+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	return memory, unix.Mprotect(memory[guardedBytes:], unix.PROT_NONE)
})

// addLent adds a value as the WAL may lend it: it ends where its mapping does, and is
// gone afterwards. Its capacity reaches further, which a decoder may not use either.
func addLent(t *testing.T, d *Decoder, value []byte, offset int64) {
	t.Helper()
	memory, err := guarded()
	if err != nil {
		t.Fatal(err)
	}
	var record entry.Record
	if value != nil {
		record.Value = memory[guardedBytes-len(value) : guardedBytes]
		copy(record.Value, value)
	}
	d.Add(&record, offset)
	clear(record.Value)
}

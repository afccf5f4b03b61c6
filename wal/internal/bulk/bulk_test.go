package bulk

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func put(t testing.TB, s *Store, value []byte) Address {
	a := s.Put(1, []byte("key"), len(value), func(to []byte) { copy(to, value) })
	if err := s.Write(s.Cut()); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestMemoryFollowsTheReaders(t *testing.T) {
	const memoryBytes = 1 << 20
	for keeping, wantBytes := range map[bool]int{true: (freshBuffers + 1) * memoryBytes / 8, false: memoryBytes} {
		s := New(vfs.NewMem(), "", 1, 1<<20, memoryBytes)
		var r Reader
		for range 100 {
			if _, err := r.Read(s, put(t, s, make([]byte, 50_000)), nil); err != nil {
				t.Fatal("a fresh record is not in memory:", err)
			} else if keeping {
				r.Keep()
			}
			r.Rest()
			r.Release()
		}
		if s.cache.heldBytes != wantBytes {
			t.Errorf("keeping %v: the cache holds %d bytes, want %d", keeping, s.cache.heldBytes, wantBytes)
		}
	}
}

func TestAnAddressMustMatchItsRecord(t *testing.T) {
	s := New(vfs.NewMem(), "", 1, 1<<20, 1<<20)
	a := put(t, s, []byte("value"))
	s.Rotate()
	s.Shed()
	for key, at := range map[string][]Address{"other": {a}, "key": {{1, 0, 0}, {1, 0, a.Size - 1}, {1, 1, a.Size}, {1, 1 << 20, a.Size}, {2, 0, a.Size}}} {
		for _, wrong := range at {
			if value, err := new(Reader).Read(s, wrong, []byte(key)); err == nil {
				t.Errorf("key %q at %v gave %q", key, wrong, value)
			}
		}
	}
}

// FuzzScan overwrites a stretch of a file.
func FuzzScan(f *testing.F) {
	disk := vfs.NewMem()
	s := New(disk, "", 7, 1<<20, 1<<20)
	var written [][]byte
	for i, size := range []int{5, 100, 9000, 0, 4069, 30} {
		written = append(written, bytes.Repeat([]byte{byte(i)}, size))
		put(f, s, written[i])
	}
	file, err := disk.Open(Name(7))
	if err != nil {
		f.Fatal(err)
	}
	original, _ := io.ReadAll(file)
	f.Add(uint32(0), []byte{})
	f.Add(uint32(10), []byte{0xff})
	f.Add(uint32(9000), []byte{0})
	f.Fuzz(func(t *testing.T, at uint32, noise []byte) {
		ParseAddress(noise)
		data := bytes.Clone(original)
		copy(data[int(at)%len(data):], noise)
		found := 0
		err := Scan(bytes.NewReader(data), int64(len(data)), 7, func(r Record) bool {
			if found++; string(r.Key) != "key" || !slices.ContainsFunc(written, func(w []byte) bool { return bytes.Equal(w, r.Value) }) {
				t.Errorf("found %q, which was not written", r.Value)
			}
			return true
		})
		if err != nil || len(noise) <= 1 && found < len(written)-len(noise) {
			t.Fatalf("%d bytes cost %d records; error %v", len(noise), len(written)-found, err)
		}
	})
}

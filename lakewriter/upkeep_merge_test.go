package lakewriter

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	outside "lakeward/internal/readers"
	"lakeward/internal/store"
)

// landNoise commits rows with ids from first on. A thousand make a row group of a fair size.
func (r *keptRig) landNoise(first, count int) {
	random, noise := rand.NewChaCha8([32]byte{byte(first)}), make([]byte, 1100)
	rows := make([]string, count)
	for i := range rows {
		_, _ = random.Read(noise)
		id := first + i
		rows[i] = fmt.Sprintf(`{"id":%d,"share":-%d.5,"name":"%s%06d","tags":%s,"noise":"%s"}`,
			id, id, strings.Repeat("語", 25), id, []string{`["a",null]`, "[]", "null"}[id%3], base64.StdEncoding.EncodeToString(noise))
	}
	r.land("t", rows...)
}

// pagesOf returns the start of a file's row groups.
func (r *keptRig) pagesOf(path string) []byte {
	data, err := r.store().Get(r.Context(), "t/"+path)
	r.must(err)
	return data[4:min(len(data), 1<<20)]
}

// onDisk copies a table to where other programs can read it.
func (r *keptRig) onDisk(dir string) string {
	root := r.TempDir()
	r.must(r.store().Walk(r.Context(), dir, func(o store.Object) error {
		data, err := r.store().Get(r.Context(), o.Name)
		r.must(err)
		r.must(os.MkdirAll(filepath.Dir(filepath.Join(root, o.Name)), 0o700))
		return os.WriteFile(filepath.Join(root, o.Name), data, 0o600)
	}))
	return filepath.Join(root, dir)
}

func TestFairRowGroupsAreCopiedAmongSmallOnes(t *testing.T) {
	r := newKeptRig(t).start()
	first := 0
	for _, count := range []int{3, 4, 1000, 5, 6, 1000, 1000, 2} {
		r.landNoise(first, count)
		first += count
	}
	r.pass(1)
	r.expectFiles("t", 1, 9)
	// Merged row by row, the first fair file's rows would share a row group with those before them.
	if got := string(outside.Run(t, "testdata/merged.py", r.onDisk("t"))); got != "[7, 1000, 11, 1000, 1000, 2]\n" {
		t.Errorf("the row groups have %s", got)
	}
}

func TestADamagedPageIsNotCopied(t *testing.T) {
	r := newKeptRig(t).start()
	for i := range 3 {
		r.landNoise(1000*i, 1000)
	}
	files := r.liveFiles("t")
	data, err := r.store().Get(t.Context(), "t/"+files[1].Path)
	r.must(err)
	data[len(data)/2] ^= 1
	r.must(r.store().Put(t.Context(), "t/"+files[1].Path, data))
	r.pass(1)
	r.expectFiles("t", 2, 4)
	after := r.liveFiles("t")
	if after[0].Path != files[1].Path || after[1].Rows != 2000 || !bytes.Equal(r.pagesOf(after[1].Path), r.pagesOf(files[0].Path)) {
		t.Errorf("%v became %v", pathsOf(files), pathsOf(after))
	}
}

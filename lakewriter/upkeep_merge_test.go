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

	"github.com/parquet-go/parquet-go"

	"lakeward/internal/config"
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

func TestCopyingFollowsAMappedAndPartitionedTable(t *testing.T) {
	r := newKeptRig(t)
	r.settings.Upkeep.Scope = config.UpkeepAll
	setColumns := func(columns ...string) {
		for i, column := range columns {
			name, kind, _ := strings.Cut(column, " ")
			columns[i] = fmt.Sprintf(`{"name":%q,"type":%q,"nullable":true,"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"col-%[3]d"}}`, name, kind, i+1)
		}
		r.must(r.store().PutIfAbsent(t.Context(), fmt.Sprintf("t/_delta_log/%020d.json", r.table("t").Version()+1), fmt.Appendf(nil,
			`{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}`+"\n"+`{"metaData":{"id":"theirs","format":{"provider":"parquet"},"schemaString":%q,`+
				`"partitionColumns":["p"],"configuration":{"delta.columnMapping.mode":"id","delta.columnMapping.maxColumnId":"4"}}}`,
			`{"type":"struct","fields":[`+strings.Join(columns, ",")+"]}")))
	}
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 300<<10)
	land := func(first int, name, share string) {
		var rows []string
		for n := first; n < first+6; n++ {
			_, _ = random.Read(noise)
			rows = append(rows, fmt.Sprintf(`{"p":7,"n":%d,%q:%s,"noise":"%s"}`, n, name, share, base64.StdEncoding.EncodeToString(noise)))
		}
		r.land("t", rows...)
	}
	// The first file must be read, as its column has been widened. The second is copied despite a renaming.
	setColumns("p long", "n integer", "share double", "noise string")
	r.start()
	land(0, "share", "1")
	r.must(r.drain())
	setColumns("p long", "n long", "share double", "noise string")
	r.start()
	land(6, "share", `"NaN"`)
	r.must(r.drain())
	setColumns("p long", "n long", "part double", "noise string")
	r.start()
	land(12, "part", "2")
	r.pass(1)

	r.expectPartitions("col-1=7:[0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17]")
	r.expect("t", "col-3", "1 1 1 1 1 1 NaN NaN NaN NaN NaN NaN 2 2 2 2 2 2")
	r.expectFiles("t", 1, 4)
	merged := r.liveFiles("t")[0]
	data, err := r.store().Get(t.Context(), "t/"+merged.Path)
	r.must(err)
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	r.must(err)
	// Reading a file takes two row groups, and copying it one. The NaN leaves its column without bounds.
	if stats := merged.Stats; len(file.RowGroups()) != 4 || !strings.Contains(stats, `"maxValues":{"col-2":17,"col-4":`) {
		t.Errorf("%d row groups, with %s", len(file.RowGroups()), stats)
	}
}

package lakereader

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"

	"lakeward/internal/readers"
	"lakeward/internal/store"
)

func rows(t *testing.T, lake store.Store, name string, o Options) (lines []string, err error) {
	t.Helper()
	table, err := Open(t.Context(), lake, name)
	if err != nil {
		return nil, err
	}
	err = table.Rows(t.Context(), o, func(row []byte) error {
		lines = append(lines, string(row))
		return nil
	})
	return lines, err
}

func TestTablesThatOthersWrote(t *testing.T) {
	dir := t.TempDir()
	readers.Run(t, "testdata/tables.py", dir)
	lake := store.Local(vfs.Default, dir)
	t.Run("values", func(t *testing.T) { testValues(t, lake) })
	t.Run("order", func(t *testing.T) { testOrder(t, lake) })
	t.Run("refusals", func(t *testing.T) { testRefusals(t, lake) })
	t.Run("list", func(t *testing.T) { testList(t, lake) })
	t.Run("verify", func(t *testing.T) { testVerify(t, lake) })
	t.Run("damage", func(t *testing.T) { testDamage(t, lake) })
}

func testValues(t *testing.T, lake store.Store) {
	for name, want := range map[string][]string{
		"primitives": {
			`{"bool":true,"byte":-128,"long":-9223372036854775808,"float":0.1,"double":5.0,"small":-0.05,` +
				`"large":-99999999999999999999999999999999999999,"text":"é\"\\\n\u001b","bytes":"/wA=","date":"0001-01-01",` +
				`"at":"1969-12-31T23:59:59.999999Z","local":"2024-01-31T10:00:00.12"}`,
			`{"bool":false,"byte":127,"long":9007199254740993,"float":"-Infinity","double":1e-300,"small":12.30,` +
				`"large":0,"text":"","bytes":"","date":"2024-02-29","at":"9999-12-31T00:00:00Z","local":null}`,
			`{"bool":null,"byte":null,"long":null,"float":null,"double":"NaN","small":null,` +
				`"large":null,"text":null,"bytes":null,"date":null,"at":null,"local":null}`,
		},
		"nested": {
			`{"s":{"a":1,"l":[{"x":[1,null],"y":"p"},null,{"x":[],"y":null}]},"ll":[[1],[],null,[2,3]],"m":{"k":[1],"e":null},"im":{"7":true}}`,
			`{"s":{"a":null,"l":[]},"ll":null,"m":{},"im":null}`,
			`{"s":null,"ll":[[]],"m":null,"im":null}`,
		},
		"partitioned":          {`{"id":1,"s":"a/b c%","n":-5,"b":true,"d":"2024-01-31","none":null,"f":1.5,"dec":1.50,"local":"2024-01-31T10:00:00"}`},
		"overwritten":          {`{"id":2}`},
		"evolved":              {`{"id":1,"added":null,"l":[{"new":null},null,{"new":null}]}`, `{"id":2,"added":null,"l":[{"new":null}]}`},
		"zoneless":             {`{"x":1,"t":"2024-01-31T10:00:00Z"}`},
		"absolute":             {`{"x":1}`},
		"variant":              {`{"x":[7,"a"]}`, `{"x":null}`, `{"x":null}`},
		"widened":              {`{"a":-7.0,"b":9007199254740993.0,"c":-1.500,"d":"2024-01-31T00:00:00","e":0.10000000149011612,"nothing":null}`},
		"by-name":              {`{"a":2,"b":4,"p":7}`, `{"a":1,"b":3,"p":7}`},
		"by-id":                {`{"a":4,"b":2,"p":7}`, `{"a":3,"b":1,"p":7}`},
		"old-calendar-new-day": {`{"x":"1582-10-15"}`},
		"int96":                {`{"at":"1960-01-02T03:04:05.006Z"}`},
		"millis":               {`{"at":"1960-01-02T03:04:05.006Z"}`},
	} {
		got, err := rows(t, lake, name, Options{OmitMeta: true})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, rows (-want +got):\n%s", name, err, diff)
		}
	}
}

func testOrder(t *testing.T, lake store.Store) {
	numbered := func(count int) []string {
		lines := make([]string, count)
		for n := range lines {
			lines[n] = fmt.Sprintf(`{"n":%d,"l":[%s]}`, n, strings.Join(slices.Repeat([]string{fmt.Sprint(n)}, n%3), ","))
		}
		return lines
	}
	for name, count := range map[string]int{"compacted": 2000, "many-files": 200, "overlapping": 400} {
		got, err := rows(t, lake, name, Options{OmitMeta: true})
		if err != nil || !slices.Equal(got, numbered(count)) {
			t.Errorf("%s: error %v, rows (-want +got):\n%.1000s", name, err, cmp.Diff(numbered(count), got))
		}
	}
	for _, name := range []string{"vector-i", "vector-u", "vector-p"} {
		all := numbered(10)
		got, err := rows(t, lake, name, Options{OmitMeta: true})
		if diff := cmp.Diff(slices.Concat(all[:1], all[2:5], all[6:9]), got); err != nil || diff != "" {
			t.Errorf("%s: error %v, rows (-want +got):\n%s", name, err, diff)
		}
	}

	overlapping, err := Open(t.Context(), lake, "overlapping")
	if err == nil {
		err = overlapping.rows(t.Context(), Options{}, 1000, func([]byte) error { return nil })
	}
	if !errors.Is(err, ErrShuffled) {
		t.Errorf("with too little room for the overlapping rows: got %v, want ErrShuffled", err)
	}
	if got, err := rows(t, lake, "reversed", Options{}); !errors.Is(err, ErrShuffled) || got != nil {
		t.Errorf("reversed: got %d rows and %v, want ErrShuffled", len(got), err)
	}
	got, err := rows(t, lake, "reversed", Options{Unordered: true, OmitMeta: true})
	if slices.Reverse(got); err != nil || !slices.Equal(got, numbered(10_001)) {
		t.Errorf("reversed, unordered: %d rows, error %v", len(got), err)
	}
}

func testRefusals(t *testing.T, lake store.Store) {
	for name, want := range map[string]string{
		"vector-checksum": "its deletion vector: its size or checksum",
		"vector-count":    "its deletion vector: it has 1 rows, and the log says 2",
		"vector-beyond":   "names row 10, and the file has 10",
		"vector-cut":      "ends before it does",
		"vector-missing":  "deletion_vector_00000000-0000-0000-0000-000000000000.bin",
		"no-ids":          "the file has no field ids",
		"unbacked":        "columnMapping",
		"shredded":        `column "x": reading variant from a shredded variant`,
		"broken-variant":  `column "x": a variant is damaged`,
		"old-int96":       "legacy calendar",
		"outside":         "outside the table's directory",
		"late-mismatch":   `file 1.parquet: column "x": reading long from STRING`,
		"unsigned":        "reading long from INT(64,false)",
		"not-utf8":        `column "x": a string is not valid UTF-8`,
		"old-calendar":    "legacy calendar",
		"absent":          "there is no table at",
		"../nested":       "not a table's name",
	} {
		got, err := rows(t, lake, name, Options{})
		if err == nil || !strings.Contains(err.Error(), want) || got != nil || errors.Is(err, fs.ErrNotExist) != (name == "absent" || name == "vector-missing") {
			t.Errorf("%s: got %q and %v, want no rows and %q", name, got, err, want)
		}
	}
}

func testList(t *testing.T, lake store.Store) {
	for _, name := range []string{"notes.txt", "plain-folder/file"} {
		if err := lake.Put(t.Context(), name, nil); err != nil {
			t.Fatal(err)
		}
	}
	summaries, err := List(t.Context(), lake)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, s := range summaries {
		got[s.Name] = fmt.Sprintf("version %d, %d files, error %t", s.Version, s.Files, s.Error != "")
		if s.Rows != nil {
			got[s.Name] += fmt.Sprintf(", %d rows", *s.Rows)
		}
	}
	for name, want := range map[string]string{
		"overwritten":  "version 1, 1 files, error false, 1 rows",
		"compacted":    "version 0, 2 files, error false",
		"vector-u":     "version 0, 1 files, error false, 7 rows",
		"unbacked":     "version -1, 0 files, error true",
		"notes.txt":    "",
		"plain-folder": "",
	} {
		if got[name] != want {
			t.Errorf("%s: got %q, want %q", name, got[name], want)
		}
	}
}

// testDamage cannot expect an error for every flipped byte, as these files have no checksums.
func testDamage(t *testing.T, lake store.Store) {
	path := filepath.Join(lake.Location("evolved"), "0.parquet")
	sound, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	refused := 0
	for i := range sound {
		damaged := bytes.Clone(sound)
		damaged[i] ^= 0x0e
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := rows(t, lake, "evolved", Options{}); err != nil {
			refused++
			if !strings.Contains(err.Error(), `table "evolved", file 0.parquet: `) {
				t.Errorf("byte %d: the error does not name the file: %v", i, err)
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

package bench

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

func mustGenerate(t *testing.T, w Workload, seed uint64, count int) rows {
	t.Helper()
	all, err := generate(t.Context(), w, seed, count)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestWorkloadsHaveTheirShape(t *testing.T) {
	const count = 1000
	for _, c := range []struct {
		workload                    Workload
		columns, minBytes, maxBytes int
	}{{Event, 8, 230, 270}, {Wide, 145, 2300, 2700}} {
		t.Run(c.workload.Name, func(t *testing.T) {
			all := mustGenerate(t, c.workload, 1, count)
			distinct, types := map[string]bool{}, map[string]reflect.Type{}
			for _, row := range all {
				distinct[string(row)] = true
				var fields map[string]any
				if err := json.Unmarshal(row, &fields); err != nil {
					t.Fatalf("%v in %s", err, row)
				}
				for name, v := range fields {
					if v != nil && types[name] == nil {
						types[name] = reflect.TypeOf(v)
					} else if v != nil && types[name] != reflect.TypeOf(v) {
						t.Fatalf("%s changes its type to %T", name, v)
					}
				}
			}
			size := int(all.sizeBytes(count) / count)
			if len(distinct) != count || len(types) != c.columns || size < c.minBytes || size > c.maxBytes {
				t.Errorf("%d distinct rows of %d bytes, with values in %d columns", len(distinct), size, len(types))
			}
			same, other := mustGenerate(t, c.workload, 1, 10), mustGenerate(t, c.workload, 2, 10)
			if !slices.EqualFunc(all[:10], same, bytes.Equal) || slices.EqualFunc(all[:10], other, bytes.Equal) {
				t.Error("the seed does not decide the rows")
			}
		})
	}
}

// A number without its point would make an inferred column a long.
func TestNumbersKeepTheirPoint(t *testing.T) {
	for v, want := range map[float64]string{0: "0.0", 12: "12.0", -0.0501: "-0.05", 1.9996: "2.0", -0.0001: "0.0", 3.007: "3.007"} {
		o := object{out: []byte("{")}
		if o.number("n", v, 3); string(o.out) != `{"n":`+want {
			t.Errorf("%v is written as %s, want %s", v, o.out, want)
		}
	}
}

func TestRowsFileStartsOverLikeARun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.jsonl")
	if err := (rows{[]byte("1"), []byte("2")}).writeFile(t.Context(), path, 3); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != "1\n2\n1\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

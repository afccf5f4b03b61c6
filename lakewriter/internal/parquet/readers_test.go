package parquet

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lakeward/internal/delta"
	"lakeward/internal/readers"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet/internal/frame"
)

// canonical returns a value in a form that JSON keeps exact.
func canonical(t *delta.Type, value any) any {
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			itemType := t.Element
			if t.Kind == delta.Struct {
				itemType = t.Fields[i].Type
			} else if t.Kind == delta.Map && i%2 == 0 {
				itemType = t.Key
			}
			items[i] = canonical(itemType, item)
		}
		return items
	case float64:
		if math.IsNaN(v) {
			return "nan"
		}
		return fmt.Sprintf("%016x", math.Float64bits(v))
	case string:
		if t.Kind == delta.Decimal {
			return unscaled(v)
		}
		return hex.EncodeToString([]byte(v))
	}
	return value
}

// readOutside has pyarrow, DuckDB and Polars compare a file with its rows, and
// returns the columns' types according to pyarrow.
func readOutside(t *testing.T, data []byte, schema *delta.Type, rows [][]any) []string {
	t.Helper()
	want := make([]any, len(rows))
	for i, row := range rows {
		want[i] = canonical(schema, row)
	}
	wantJSON, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	file, expected := filepath.Join(dir, "rows.parquet"), filepath.Join(dir, "rows.json")
	for name, content := range map[string][]byte{file: data, expected: wantJSON} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return strings.Split(string(readers.Run(t, "testdata/read_back.py", file, expected)), "\n")
}

func TestOutsideReadersReadEveryType(t *testing.T) {
	schema := structOf(primitives()...)
	for i, p := range primitives() {
		entries := &delta.Type{Kind: delta.Map, Key: of(delta.String), Element: arrayOf(p), ElementNullable: i%2 == 0}
		schema.Fields = append(schema.Fields,
			delta.Field{Name: fmt.Sprint("required", i), Type: p},
			delta.Field{Name: fmt.Sprint("run", i), Type: p, Nullable: true},
			delta.Field{Name: fmt.Sprint("list", i), Type: &delta.Type{Kind: delta.Array, Element: p}},
			delta.Field{Name: fmt.Sprint("deep", i), Type: structOf(arrayOf(structOf(p, entries))), Nullable: true})
	}
	r := rand.New(rand.NewPCG(1, 0))
	var buffers []*columns.Buffer
	var rows [][]any
	for _, count := range []int{200, 1, 129, 40, 130, 64, 200} {
		b, more := randomRows(r, schema, count)
		buffers, rows = append(buffers, b), append(rows, more...)
	}
	data, _ := writeFile(t, schema, buffers...)

	want := []string{
		"bool", "int8", "int16", "int32", "int64", "float", "double", "string", "binary", "date32[day]", "timestamp[us, tz=UTC]",
		"decimal128(9, 2)", "decimal128(10, 0)", "decimal128(18, 6)", "decimal128(19, 0)", "decimal128(38, 10)",
	}
	if diff := cmp.Diff(want, readOutside(t, data, schema, rows)[:len(want)]); diff != "" {
		t.Errorf("types (-want +got):\n%s", diff)
	}
}

// Each encoding gets a full page, a page of nulls and a page of one value.
func TestOutsideReadersReadPagesWithFewValues(t *testing.T) {
	schema := structOf(of(delta.Long), of(delta.Integer), of(delta.String), of(delta.Boolean))
	b, rows := columns.New(schema), make([][]any, 2*pageSlotsMax+1)
	for i := range rows {
		rows[i] = make([]any, len(schema.Fields))
		if i < 100 || i == 2*pageSlotsMax {
			rows[i] = []any{int64(i) << 36, int64(i), fmt.Sprint(i % 3), int64(i % 2)}
		}
		add(b.Root, rows[i], 0, 0)
		b.Rows++
	}
	data, _ := writeFile(t, schema, b)
	checkFile(t, data, b)
	readOutside(t, data, schema, rows)
}

// Our own zstd frames must suit the reference library too: ids are Huffman coded, noise
// is stored, and prices and paths have matches, each over several blocks.
func TestOutsideReadersReadOurFrames(t *testing.T) {
	r, schema := rand.New(rand.NewPCG(1, 0)), structOf(of(delta.String), of(delta.Long), of(delta.Double), of(delta.String))
	b, rows := columns.New(schema), make([][]any, frame.BlockBytes/7)
	for i := range rows {
		rows[i] = []any{fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()), r.Int64(), float64(r.IntN(1e6)) / 100, fmt.Sprint("/articles/", r.IntN(1e6))}
		add(b.Root, rows[i], 0, 0)
		b.Rows++
	}
	data, _ := writeFile(t, schema, b)
	readOutside(t, data, schema, rows)
}

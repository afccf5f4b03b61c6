package parquet

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// readAll goes row by row if stepBytes is 0.
func readAll(data []byte, schema *delta.Type, stepBytes int) (*columns.Buffer, error) {
	b := columns.New(schema)
	r, err := NewReader(bytes.NewReader(data), int64(len(data)), b, delta.Layout{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for err == nil {
		err = r.Read(stepBytes)
	}
	if errors.Is(err, io.EOF) {
		return b, nil
	}
	return nil, err
}

func sameLeaves(a, b *columns.Buffer) bool {
	return a.Rows == b.Rows && slices.EqualFunc(a.Root.Leaves, b.Root.Leaves, func(x, y *columns.Leaf) bool {
		return bytes.Equal(x.Def, y.Def) && bytes.Equal(x.Rep, y.Rep) && slices.EqualFunc(leafValues(x), leafValues(y), identical)
	})
}

func TestReadingByColumnsIsReadingByRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schema, r := drawStruct(t, 3), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		first, _ := randomRows(r, schema, 130)
		second, _ := randomRows(r, schema, 20)
		data, _ := writeFile(t, schema, first, second, first)
		wider := *schema
		wider.Fields = append(slices.Clone(schema.Fields), delta.Field{Name: "added", Type: of(delta.Long), Nullable: true})
		want, err := readAll(data, &wider, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []int{1 << 20, rapid.IntRange(500, 20_000).Draw(t, "step")} {
			if got, err := readAll(data, &wider, step); err != nil || !sameLeaves(got, want) {
				t.Fatalf("in steps of %d bytes: %v", step, err)
			}
		}
	})
}

func TestOthersPagesAreReadByColumns(t *testing.T) {
	type row struct {
		Flag  *bool   `parquet:"c0,optional"`
		Voted *bool   `parquet:"c1,optional,dict"`
		Count int32   `parquet:"c2,optional,delta"`
		Share float32 `parquet:"c3,optional,split"`
		Name  string  `parquet:"c4,optional,delta"`
		Kind  string  `parquet:"c5,optional,dict"`
	}
	schema := structOf(of(delta.Boolean), of(delta.Boolean), of(delta.Long), of(delta.Double), of(delta.String), of(delta.String))
	rows := make([]row, 1000)
	for i := range rows {
		if i%7 > 0 {
			rows[i] = row{new(i%3 == 0), new(i%5 != 0), int32(-i), float32(i) / 3, strings.Repeat("n", i%9), strings.Repeat("k", i%4)}
		}
	}
	for version := 1; version <= 2; version++ {
		var file bytes.Buffer
		if err := library.Write(&file, rows, library.DataPageVersion(version), library.PageBufferSize(200)); err != nil {
			t.Fatal(err)
		}
		want, wantErr := readAll(file.Bytes(), schema, 0)
		if got, err := readAll(file.Bytes(), schema, 1<<20); err != nil || wantErr != nil || !sameLeaves(got, want) {
			t.Errorf("pages of version %d: %v, %v", version, err, wantErr)
		}
	}
}

func TestADictionaryDoesNotCarryAReadPastItsSize(t *testing.T) {
	const stepBytes = 100 << 10
	b := bufferOf(structOf(of(delta.Long), of(delta.String)), series(1000, func(i int) any { return []any{int64(i), strings.Repeat("x", 1000)} })...)
	data, _ := writeFile(t, b.Root.Type, b)
	into := columns.New(b.Root.Type)
	r, err := NewReader(bytes.NewReader(data), int64(len(data)), into, delta.Layout{})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if err := r.Read(stepBytes); err != nil || into.HeldBytes() > 3*stepBytes {
		t.Errorf("%d rows hold %d bytes: %v", into.Rows, into.HeldBytes(), err)
	}
	if got, err := readAll(data, b.Root.Type, stepBytes); err != nil || !sameLeaves(got, b) {
		t.Errorf("the rows differ: %v", err)
	}
}

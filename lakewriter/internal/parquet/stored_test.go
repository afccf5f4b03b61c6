package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/variant"
)

func readBack(data []byte, schema *delta.Type, layout delta.Layout) (*columns.Buffer, error) {
	into := columns.New(schema)
	r, err := NewReader(bytes.NewReader(data), int64(len(data)), into, layout)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for err == nil {
		err = r.Read(100)
	}
	if errors.Is(err, io.EOF) {
		return into, nil
	}
	return nil, err
}

func contents(b *columns.Buffer) string {
	var text strings.Builder
	for _, l := range b.Root.Leaves {
		fmt.Fprintf(&text, "%v %v %v %v %q %v\n", l.Def, l.Rep, l.Ints, l.Floats, l.Data, l.Ends)
	}
	return text.String()
}

func TestVariantsTakeTwoColumnsAndVoidsNone(t *testing.T) {
	schema := structOf(of(delta.Void), of(delta.Variant), structOf(of(delta.Void), arrayOf(of(delta.Variant))), of(delta.Long))
	var rows []any
	// The two halves differ in size, so that their pages end at different rows.
	for i := range 3000 {
		cell := string(variant.Join(nil, fmt.Appendf(nil, "%01000d", i), fmt.Appendf(nil, "m%d", i)))
		rows = append(rows, []any{nil, cell, []any{nil, []any{cell, nil, cell}}, int64(i)}, []any{nil, nil, nil, nil})
	}
	data, summary := writeFile(t, schema, bufferOf(schema, rows[:10]...), bufferOf(schema, rows[10:]...))
	file, err := library.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(file.Schema().Columns()); got != "[[c1 value] [c1 metadata] [c2 c1 list element value] [c2 c1 list element metadata] [c3]]" {
		t.Errorf("the file has the columns %s", got)
	}
	if got := fmt.Sprint(summary.Columns); got != "[{[c1] variant 3000 <nil> <nil>} {[c2 c1] array<variant> 3000 <nil> <nil>} {[c3] long 3000 0 2999}]" {
		t.Errorf("the statistics are %s", got)
	}
	if back, err := readBack(data, schema, delta.Layout{}); err != nil || contents(back) != contents(bufferOf(schema, rows...)) {
		t.Errorf("the rows do not come back: %v", err)
	}
	for _, schema := range []*delta.Type{structOf(of(delta.Void)), structOf(arrayOf(structOf(of(delta.Long), of(delta.Void))))} {
		if _, err := NewFile(io.Discard, schema, delta.Layout{}).Close(); err == nil {
			t.Errorf("%s was written", schema)
		}
	}
}

func TestShreddedVariantsAreRefused(t *testing.T) {
	blob := library.Optional(library.Leaf(library.ByteArrayType))
	var file bytes.Buffer
	group := library.Group{"metadata": blob, "value": blob, "typed_value": library.Optional(library.Int(64))}
	if err := library.NewWriter(&file, library.NewSchema("schema", library.Group{"c0": group})).Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := readBack(file.Bytes(), structOf(of(delta.Variant)), delta.Layout{}); err == nil || !strings.Contains(err.Error(), "shredded") {
		t.Errorf("got %v", err)
	}
}

func TestMappedColumnsAreFoundByPhysicalNameOrID(t *testing.T) {
	byName := delta.Layout{Mapped: true}
	byID := delta.Layout{Mapped: true, Properties: map[string]string{"delta.columnMapping.mode": "id"}}
	plain := structOf(of(delta.Long), arrayOf(structOf(of(delta.String))))
	if _, err := NewFile(io.Discard, plain, byName).Close(); err == nil {
		t.Error("a column without an id was written")
	}
	schema, row := byName.Assign(nil, plain), []any{int64(1), []any{[]any{"a"}}}
	var out bytes.Buffer
	f := NewFile(&out, schema, byName)
	err := f.Append(encode(t, bufferOf(schema, row)))
	if _, closing := f.Close(); err != nil || closing != nil {
		t.Fatal(err, closing)
	}
	edited := func(pairs ...string) *delta.Type {
		text, _ := json.Marshal(schema)
		changed, err := delta.ParseSchema(strings.NewReplacer(pairs...).Replace(string(text)))
		if err != nil {
			t.Fatal(err)
		}
		return changed
	}
	for name, c := range map[string]struct {
		schema *delta.Type
		layout delta.Layout
		want   []any
	}{
		"renamed":               {edited(`"c0"`, `"x"`), byName, row},
		"dropped and added":     {edited("col-", "other-"), byName, []any{nil, nil}},
		"other names, same ids": {edited("col-", "other-"), byID, row},
		"same names, other ids": {edited(`.id":3`, `.id":4`), byID, []any{int64(1), []any{[]any{nil}}}},
	} {
		if back, err := readBack(out.Bytes(), c.schema, c.layout); err != nil || contents(back) != contents(bufferOf(schema, c.want)) {
			t.Errorf("%s: the row does not come back as %v: %v", name, c.want, err)
		}
	}
	unmapped, _ := writeFile(t, plain, bufferOf(plain, row))
	if _, err := readBack(unmapped, schema, byID); err == nil {
		t.Error("a file without ids was read by id")
	}
}

func TestReaderWidens(t *testing.T) {
	wide := func(digits string) string {
		n, _ := new(big.Int).SetString(digits, 10)
		return string(n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, columns.WideDecimalBytes)))
	}
	for _, c := range []struct {
		from, to *delta.Type
		// want is nil if the reader must refuse.
		value, want any
	}{
		{of(delta.Byte), of(delta.Long), int64(-128), int64(-128)},
		{of(delta.Short), of(delta.Double), int64(-5), -5.0},
		{of(delta.Float), of(delta.Double), 0.5, 0.5},
		{of(delta.Date), of(delta.TimestampNTZ), int64(-1), int64(-dayMicros)},
		{of(delta.TimestampNTZ), of(delta.TimestampNTZ), int64(-1), int64(-1)},
		{of(delta.Integer), decimal(12, 2), int64(-7), int64(-700)},
		{of(delta.Long), decimal(22, 2), int64(-1 << 63), wide("-922337203685477580800")},
		{decimal(5, 2), decimal(7, 3), int64(-12345), int64(-123450)},
		{decimal(20, 0), decimal(38, 18), wide("-99999999999999999999"), wide("-99999999999999999999000000000000000000")},
		{decimal(5, 2), decimal(5, 3), int64(12345), nil},
		{decimal(5, 2), decimal(9, 1), int64(12345), nil},
		{of(delta.Long), of(delta.Double), int64(1<<53 + 1), nil},
		{of(delta.Date), of(delta.Timestamp), int64(1), nil},
		{of(delta.Date), of(delta.TimestampNTZ), int64(1 << 30), nil},
	} {
		data, _ := writeFile(t, structOf(c.from), column(c.from, c.value, nil))
		back, err := readBack(data, structOf(c.to), delta.Layout{})
		if (err != nil) != (c.want == nil) || err == nil && contents(back) != contents(column(c.to, c.want, nil)) {
			t.Errorf("%s as %s: want %v, with the error %v", c.from, c.to, c.want, err)
		}
	}
}

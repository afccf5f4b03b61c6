package protobuf

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/decode"
)

// microsRig has one column, a, and batches as Zerobus's doors make them.
func microsRig(t *testing.T, syntax, field string, column *delta.Type) *rig {
	table := &delta.Type{Kind: delta.Struct, Fields: []delta.Field{{Name: "a", Type: column, Nullable: true}}}
	r := newRig(t, firstMessage(t, schemaText(syntax, field)), table, nil)
	r.reading = entry.Reading{Format: entry.Protobuf, Schema: "stands for the message", EpochMicros: true}
	return r
}

func TestTimesAndDecimalsOfZerobusAreFilled(t *testing.T) {
	number := func(v int64) []byte { return protowire.AppendVarint([]byte{1 << 3}, uint64(v)) }
	text := func(v string) []byte { return protowire.AppendString([]byte{1<<3 | 2}, v) }
	const first, last = -62135596800000000, 253402300799999999
	for _, c := range []struct {
		syntax, field, column string
		payload               []byte
		// want is nil if the value is rescued.
		want []int64
	}{
		{"proto2", "optional int64 a = 1;", "timestamp", number(5), []int64{5}},
		{"proto2", "optional int64 a = 1;", "timestamp", number(first), []int64{first}},
		{"proto2", "optional int64 a = 1;", "timestamp_ntz", number(last), []int64{last}},
		{"proto2", "optional int64 a = 1;", "timestamp", number(last + 1), nil},
		{"proto2", "optional int64 a = 1;", "timestamp_ntz", number(first - 1), nil},
		{"proto2", "optional uint64 a = 1;", "timestamp", number(-1), nil},
		{"proto3", "int64 a = 1;", "timestamp", []byte{}, []int64{0}},
		{"proto2", "repeated int64 a = 1;", "array<timestamp>", slices.Concat(number(1), number(-2)), []int64{1, -2}},
		{"proto2", "map<int64, bool> a = 1;", "map<timestamp,boolean>", text("\x08\x07\x10\x01"), []int64{7}},
		{"proto2", "optional int32 a = 1;", "date", number(-719162), []int64{-719162}},
		{"proto2", "optional int32 a = 1;", "date", number(2932897), nil},
		{"proto2", "optional string a = 1;", "decimal(10,2)", text("-12.5"), []int64{-1250}},
		{"proto2", "optional string a = 1;", "decimal(38,2)", text("-12.5"), []int64{}},
		{"proto2", "optional string a = 1;", "decimal(10,2)", text("1.234"), nil},
		{"proto2", "optional string a = 1;", "decimal(10,2)", text("1,5"), nil},
		{"proto2", "optional string a = 1;", "decimal(10,2)", text(""), nil},
		{"proto3", "string a = 1;", "decimal(10,2)", []byte{}, nil},
	} {
		declared, err := config.ParseColumns("a " + c.column)
		if err != nil {
			t.Fatal(err)
		}
		r := microsRig(t, c.syntax, c.field, declared[0].Type)
		filled := r.add(c.payload)
		if got := r.fast.Rows.Root.Leaves[0].Ints; filled != (c.want != nil) || filled == (r.fast.RescuedRows == 1) || !slices.Equal(got, c.want) {
			t.Errorf("%s in %s, %x: filled is %v, with %v, and %d rows are rescued", c.field, c.column, c.payload, filled, got, r.fast.RescuedRows)
		}
	}
}

func TestTextInAVariantIsItsJSON(t *testing.T) {
	for text, json := range map[string]string{
		"\n{\"b\": [1]}\n": `{"b":[1]}`, `5`: `5`, `"x"`: `"x"`, `"{}"`: `"{}"`, `{"b":`: `"{\"b\":"`, ``: `""`, `1,"c":2`: `"1,\"c\":2"`,
	} {
		r := microsRig(t, "proto2", "optional string a = 1;", &delta.Type{Kind: delta.Variant})
		r.add(protowire.AppendString([]byte{1<<3 | 2}, text))
		plain := decode.New(r.fast.Rows.Root.Type, decode.Options{})
		plain.Add(&entry.Record{Value: []byte(`{"a":` + json + `}`)}, 0)
		if got, want := r.fast.Rows.Root.Leaves[0].Data, plain.Rows.Root.Leaves[0].Data; len(want) == 0 || !bytes.Equal(got, want) {
			t.Errorf("%s is stored as %q, want %q", text, got, want)
		}
	}
}

package protobuf

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/typed"
)

func schemaText(syntax, fields string) string {
	return `syntax = "` + syntax + `"; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
		import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
		message M { ` + fields + ` } enum E { A = 0; B = 1; } message Empty {}`
}

func TestRules(t *testing.T) {
	for _, c := range []struct{ syntax, fields, wire, want string }{
		{"proto3", "int32 a = 1; optional int32 b = 2; repeated E c = 3; M d = 4;", "", `{"a":0,"c":[]}`},
		{"proto2", "optional int32 a = 1 [default = 5]; optional int32 b = 2; required int32 c = 3;", "", `{"a":5}`},
		{"proto3", "int32 a = 1;", "0801 1001 0802 1002", `{"a":2,"#2":"EAEQAg=="}`},
		{"proto3", "int32 a = 1;", "0a0161", `{"a":0,"#1":"CgFh"}`},
		{"proto3", "repeated int32 a = 1;", "0801 0a020203 0804", `{"a":[1,2,3,4]}`},
		{"proto3", "oneof o { M m = 1; int32 n = 2; } int32 a = 3;", "0a021801 1001 0a00", `{"m":{"a":0},"a":0}`},
		{"proto3", "map<int32, int32> a = 1;", "0a0408011001 0a021002 0a0408011003", `{"a":{"0":2,"1":3}}`},
		{"proto3", "map<int32, int32> a = 1;", "0a0408011801", `{"a":{"1":0},"#1":"CgQIARgB"}`},
		{"proto3", "E a = 1;", "0807", `{"a":7}`},
		{"proto2", "optional E a = 1;", "0801 0807", `{"a":"B","#1":"CAc="}`},
		{"proto2", "oneof o { E a = 1; int32 b = 2; }", "1001 0807", `{"b":1,"#1":"CAc="}`},
		{"proto2", "repeated E a = 1;", "0a020701", `{"a":["B"],"#1":"CgIHAQ=="}`},
		{"proto2", "map<int32, E> a = 1;", "0a0408011007", `{"a":{},"#1":"CgQIARAH"}`},
		{"proto2", "optional string a = 1;", "0a0261ff", `{"a":"a\udcff"}`},
		{"proto3", "string a = 1;", "0a0261ff", "invalid Protobuf at byte 3, in M: the string a is not UTF-8"},
		{"proto3", "M a = 1;", "0a020a05", "invalid Protobuf at byte 2, in M: field 1 is cut short"},
		{"proto3", "float a = 1; double b = 2;", "0dcdcccc3d 11000000000000f87f", `{"a":0.10000000149011612,"b":"NaN"}`},
		{"proto3", "google.protobuf.Timestamp a = 1;", "0a08 0880808080808001", `{"a":{"seconds":4398046511104,"nanos":0}}`},
		{"proto3", "google.protobuf.Duration a = 1;", "0a0408021005", `{"a":2.000000005}`},
		{"proto3", "google.protobuf.StringValue a = 1;", "0a021001", `{"a":"","#1":"CgIQAQ=="}`},
		{"proto3", "google.protobuf.Value a = 1; Empty b = 2;", "0a00 1200", `{"a":null,"#1":"CgA=","b":{}}`},
		{"proto3", "int32 id = 1; optional int32 ID = 2 [json_name = 'x'];", "0801 1002", `{"id":1,"ID":2}`},
	} {
		m := firstMessage(t, schemaText(c.syntax, c.fields))
		payload, _ := hex.DecodeString(strings.ReplaceAll(c.wire, " ", ""))
		got, err := m.Bind(nil).AppendJSON(nil, payload)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c.want {
			t.Errorf("%s with %s: got %s, want %s", c.fields, c.wire, got, c.want)
		}
		r := newRig(t, m, m.columns(), nil)
		if r.add(payload); strings.ContainsAny(c.want, `#\`) && r.fast.RescuedRows != 1 {
			t.Errorf("%s with %s: nothing was rescued", c.fields, c.wire)
		}
	}
}

func TestNestingBeyondTheLimitIsRejected(t *testing.T) {
	m := firstMessage(t, schemaText("proto3", "M next = 1;"))
	r := newRig(t, m, m.columns(), nil)
	var payload []byte
	for levels := 1; levels <= 70; levels++ {
		r.add(payload)
		if got := r.fast.Verdict(); strings.Contains(got, "next is nested deeper than 64") != (levels > 64) || levels <= 64 && got != "" {
			t.Errorf("%d levels: %q", levels, got)
		}
		payload = protowire.AppendBytes([]byte{0x0a}, payload)
	}
}

func TestExplodingTreeIsCut(t *testing.T) {
	text := `syntax = "proto3";`
	for i := range 40 {
		text += fmt.Sprintf("message M%d { M%d a = 1; M%[2]d b = 2; repeated M%[2]d c = 3; }", i, i+1)
	}
	m := firstMessage(t, text+"message M40 { int32 a = 1; }")
	if leaves := infer.Leaves(m.columns()); leaves > leavesMax || leaves < leavesMax/4 {
		t.Errorf("%d leaves", leaves)
	}
}

func TestDefaultsCannotBlowARecordUp(t *testing.T) {
	m := firstMessage(t, `message M { repeated N n = 1; } message N { optional bytes s = 1 [default = "`+strings.Repeat("x", 1<<20)+`"]; }`)
	b, payload := m.Bind(typed.NewTarget(columns.New(m.columns()).Root)), []byte(strings.Repeat("\x0a\x00", 200))
	if _, ok := b.Fill(payload); ok {
		t.Error("Fill took it")
	}
	if _, err := b.AppendJSON(nil, payload); err == nil || !strings.Contains(err.Error(), "more than 128 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestLargeRecordIsFilled(t *testing.T) {
	m := firstMessage(t, schemaText("proto3", "bytes a = 1;"))
	r := newRig(t, m, m.columns(), nil)
	for _, size := range []int{copyKept - 5, copyKept, 1 << 20, 3} {
		if !r.add(protowire.AppendBytes([]byte{0x0a}, make([]byte, size))) {
			t.Errorf("%d bytes left the fast path", size)
		}
	}
}

func TestSelect(t *testing.T) {
	s, err := Compile(sourceOf(`message A {} message B { map<int32, int32> m = 1; message C {} }`))
	if err != nil {
		t.Fatal(err)
	}
	for indexes, want := range map[string]string{
		"\x00rest": "A 1", "\x02\x00": "A 2", "\x02\x02": "B 2", "\x04\x02\x02rest": "B.C 3",
		"": "missing or malformed", "\x01": "missing or malformed", "\x04\x02": "missing or malformed", "\x02\x04": "index 2 names none of the 2",
	} {
		m, used, err := s.Select([]byte(indexes))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(m.(*message).descriptor.FullName(), " ", used)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", indexes, got, want)
		}
	}
}

func TestStringAndBytesKeepTheirBytesInEachOthersColumns(t *testing.T) {
	version := func(kind, wrapper string) *message {
		return firstMessage(t, schemaText("proto3", strings.NewReplacer("KIND", kind, "WRAPPER", wrapper).Replace(
			`KIND a = 1; repeated KIND b = 2; map<int32, KIND> c = 3; google.protobuf.WRAPPER d = 4;
			message N { KIND a = 1; } N e = 5;`)))
	}
	texts, binaries := version("string", "StringValue"), version("bytes", "BytesValue")
	const payload = "\x0a\x04test\x12\x04test\x1a\x06\x12\x04test\x22\x06\x0a\x04test\x2a\x06\x0a\x04test"
	for writer, table := range map[*message]*message{texts: binaries, binaries: texts} {
		r := newRig(t, writer, table.columns(), nil)
		if !r.add([]byte(payload)) {
			t.Error("the record left the fast path")
		}
		for _, column := range r.general.Rows.Root.Children[:5] {
			if l := column.Leaves[len(column.Leaves)-1]; string(l.Data) != "test" {
				t.Errorf("got %s", showLeaf(l))
			}
		}
	}
	for _, c := range [][4]string{ // the writer's type, the table's, the record, and the column and _rescued
		{"bytes", "string", "\x0a\x01\xff", `{"/a":"\udcff"}`},
		{"bytes", "int64", "\x0a\x03\xd7\x6d\xf8", `{"/a":{"base64":"1234"}}`},
		{"float", "bytes", "\x0d\x00\x00\x80\x7f", `{"/a":"Infinity"}`},
		{"E", "bytes", "\x08\x01", "B"},
		{"google.protobuf.Value", "bytes", "\x0a\x06\x1a\x04test", "test"},
	} {
		r := newRig(t, firstMessage(t, schemaText("proto3", c[0]+" a = 1;")), firstMessage(t, schemaText("proto3", c[1]+" a = 1;")).columns(), nil)
		r.add([]byte(c[2]))
		if leaves := r.fast.Rows.Root.Leaves; string(leaves[0].Data)+string(leaves[1].Data) != c[3] {
			t.Errorf("%s into %s: got %s, %s", c[0], c[1], showLeaf(leaves[0]), showLeaf(leaves[1]))
		}
	}
}

// The decoder makes up structs without leaves, around the row of an envelope.
func TestBindsToMadeUpStructs(t *testing.T) {
	m := firstMessage(t, schemaText("proto3", "message Row { bytes a = 1; } Row after = 1;"))
	row := typed.NewTarget(columns.New(firstMessage(t, schemaText("proto3", "string a = 1;")).columns()).Root)
	around := func(fields map[string]*typed.Target) *typed.Target {
		return &typed.Target{Node: &columns.Node{Type: row.Type}, Fields: fields, General: true}
	}
	b := m.Bind(around(map[string]*typed.Target{"after": around(row.Fields)}))
	if got, err := b.AppendJSON(nil, []byte("\x0a\x06\x0a\x04test")); string(got) != `{"after":{"a":"test"}}` {
		t.Errorf("got %s, %v", got, err)
	}
}

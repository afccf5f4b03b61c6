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
	if leaves := infer.Leaves(m.columns()); leaves > maxLeaves || leaves < maxLeaves/4 {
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

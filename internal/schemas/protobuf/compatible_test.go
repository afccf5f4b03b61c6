package protobuf

import (
	"strings"
	"testing"
)

func TestCanRead(t *testing.T) {
	in := func(fields string) string { return proto3 + "message A { " + fields + " }" }
	for _, c := range [][3]string{ // writer, reader, differences
		{in("int32 a = 1;"), in("string b = 2;"), ""},
		{in("int32 a = 1;"), in("enum E { Z = 0; } E renamed = 1;"), ""},
		{in("string a = 1;"), in("repeated bytes a = 1;"), ""},
		{in("int32 a = 1;"), in("oneof o { int32 a = 1; int32 b = 2; }"), ""},
		{in("oneof o { int32 a = 1; }"), in("optional int32 a = 1;"), ""},
		{in("map<string, int32> a = 1; A next = 2;"), in("map<string, int64> b = 1; A next = 2;"), ""},
		{proto3 + "message A {} message B {}", proto3 + "message C {} message B {} message A {}", ""},
		{proto3 + "package a; message A {}", proto3 + "package b; message A {}", "PACKAGE_CHANGED"},
		{in("message B {}"), in(""), "MESSAGE_REMOVED"},
		{in("int32 a = 1;"), in("sint32 a = 1;"), "FIELD_SCALAR_KIND_CHANGED"},
		{in("float a = 1;"), in("double a = 1;"), "FIELD_SCALAR_KIND_CHANGED"},
		{in("map<string, int32> a = 1;"), in("map<string, string> a = 1;"), "FIELD_SCALAR_KIND_CHANGED"},
		{in("bytes a = 1;"), in("A a = 1;"), "FIELD_KIND_CHANGED"},
		{in("A a = 1;"), in("message B {} B a = 1;"), "FIELD_NAMED_TYPE_CHANGED"},
		{in("repeated int32 a = 1;"), in("optional int32 a = 1;"), "FIELD_NUMERIC_LABEL_CHANGED"},
		{in("oneof o { int32 a = 1; int32 b = 2; }"), in("oneof o { int32 a = 1; }"), "ONEOF_FIELD_REMOVED"},
		{in("int32 a = 1; int32 b = 2;"), in("oneof o { int32 a = 1; int32 b = 2; }"), "MULTIPLE_FIELDS_MOVED_TO_ONEOF"},
		{in("int32 a = 1; oneof o { int32 b = 2; }"), in("oneof o { int32 a = 1; int32 b = 2; }"), "FIELD_MOVED_TO_EXISTING_ONEOF"},
		{"message A { required int32 a = 1; }", "message A { required int32 b = 2; }", "REQUIRED_FIELD_REMOVED REQUIRED_FIELD_ADDED"},
	} {
		var got []string
		for _, reason := range mustParse(t, c[1]).CanRead(mustParse(t, c[0])) {
			got = append(got, reason[:strings.IndexByte(reason, ':')])
		}
		if strings.Join(got, " ") != c[2] {
			t.Errorf("%s\nread by %s\ngot %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestCanReadLooksIntoImports(t *testing.T) {
	const text = proto3 + `import "b"; message A { B b = 1; }`
	writer := mustParse(t, text, "b", proto3+"message B { int32 x = 1; }")
	reasons := mustParse(t, text, "b", proto3+"message B { string x = 1; }").CanRead(writer)
	if len(reasons) != 1 || !strings.HasSuffix(reasons[0], "B.x = 1 is int32 for the writer and string for the reader") {
		t.Errorf("got %q", reasons)
	}
}

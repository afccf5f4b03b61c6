package protobuf

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/schemas"
)

// descriptorOf cuts the first message out of a .proto file, or reads one in Protobuf's text format.
func descriptorOf(tb testing.TB, text string) []byte {
	tb.Helper()
	if strings.HasPrefix(text, "syntax") {
		compiled, err := Parse(&schemas.Source{Kind: schemas.Protobuf, Text: text})
		if err != nil {
			tb.Fatal(err)
		}
		return marshal(protodesc.ToDescriptorProto(compiled.File().Messages().Get(0)))
	}
	var m descriptorpb.DescriptorProto
	if err := prototext.Unmarshal([]byte(text), &m); err != nil {
		tb.Fatal(err)
	}
	return marshal(&m)
}

// outline marks with "?" the scalars that are null when absent.
func outline(m protoreflect.MessageDescriptor, depth int) string {
	if strings.HasPrefix(string(m.FullName()), "google.") || depth == 0 {
		return string(m.FullName())
	}
	var fields []string
	for i := range m.Fields().Len() {
		f := m.Fields().Get(i)
		kind := f.Kind().String()
		switch {
		case f.IsMap():
			kind = "map" + outline(f.Message(), depth)
		case f.Message() != nil:
			kind = outline(f.Message(), depth-1)
		case f.HasPresence():
			kind += "?"
		}
		fields = append(fields, fmt.Sprintf("%s:%s", f.Name(), kind))
	}
	return "{" + strings.Join(fields, " ") + "}"
}

var messageCases = []struct{ name, text, want string }{
	{
		"cut out of a package", `syntax = "proto2"; package shop.Order.v1; import "google/protobuf/timestamp.proto"; import "google/type/date.proto";
		message Order { message Item { optional Kind kind = 1; } enum Kind { A = 1; } required int64 id = 1; repeated Item items = 2;
			map<string, Item> by_name = 3; optional google.protobuf.Timestamp at = 4; optional google.type.Date day = 5;
			optional group G = 6 { optional bool b = 7; } extensions 100; extend Order { optional int32 x = 100; } }`,
		"{id:int64? items:{kind:enum?} by_name:map{key:string? value:{kind:enum?}} at:google.protobuf.Timestamp day:google.type.Date g:{b:bool?}}",
	},
	{"recursive", `syntax = "proto2"; package a; message N { optional N next = 1; }`, "{next:{next:N}}"},
	{"named as a well-known type", `syntax = "proto2"; import "google/protobuf/timestamp.proto";
		message Timestamp { optional google.protobuf.Timestamp at = 1; }`, "{at:google.protobuf.Timestamp}"},
	{"proto3 that shows", `syntax = "proto3"; message M { message N { optional int32 a = 1; } int32 b = 1; N n = 2; oneof o { bool c = 3; } }`, "{b:int32 n:{a:int32?} c:bool?}"},
	{"proto3 that does not", `syntax = "proto3"; message M { int32 b = 1; }`, "{b:int32?}"},
	{
		"made from a table", `name: "orders"
		field { name: "id" number: 1 label: LABEL_REQUIRED type: TYPE_INT64 proto3_optional: false }
		field { name: "Address" number: 3 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "Address" proto3_optional: true }
		nested_type { name: "Address"
			field { name: "zip" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING proto3_optional: true }
			field { name: "tags" number: 2 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "AddressTagsEntry" }
			nested_type { name: "AddressTagsValue" field { name: "n" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 } }
			nested_type { name: "AddressTagsEntry" options { map_entry: true }
				field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING proto3_optional: false }
				field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "AddressTagsValue" proto3_optional: true } } }`,
		"{id:int64? Address:{zip:string? tags:map{key:string? value:AddressTagsValue}}}",
	},
	{
		"a type beside it", `syntax = "proto2"; package p; message M { message Item {} optional .p.Item item = 1; } message Item {}`,
		"the field M.item has the type .p.Item, which the descriptor does not hold; declare that type inside the message M",
	},
	{
		"its namesake in another package", `name: "M" nested_type { name: "N" }
		field { name: "a" number: 1 type: TYPE_MESSAGE type_name: ".v2.M.N" } field { name: "b" number: 2 type: TYPE_MESSAGE type_name: ".v1.M" }`,
		"the field M.b has the type .v1.M",
	},
	{"a file's", `name: "orders.proto" field { name: "a" number: 1 type: TYPE_BOOL }`, "not of its file"},
	{"no fields", `name: "M"`, "the message M has no fields"},
	{"no type", `name: "M" field { name: "a" number: 1 }`, "M.a"},
	{"a number twice", `name: "M" field { name: "a" number: 1 type: TYPE_BOOL } field { name: "b" number: 1 type: TYPE_BOOL }`, "conflicting fields"},
	{"a type twice", `name: "M" field { name: "a" number: 1 type: TYPE_BOOL } nested_type { name: "N" } enum_type { name: "N" }`, "M.N is declared twice"},
	{"a long name", `name: "M" field { name: "a" number: 1 type: TYPE_BOOL } nested_type { name: "` + strings.Repeat("N", 5000) + `" }`, "longer than 4096 bytes"},
	{"long names in all", `name: "` + strings.Repeat("M", 4000) + `"` + strings.Repeat(` field { name: "a" }`, 1100), "take more than 4 MiB"},
}

func TestParseMessage(t *testing.T) {
	for _, c := range messageCases {
		var got string
		if s, err := ParseMessage(descriptorOf(t, c.text)); err != nil {
			got = err.Error()
		} else {
			got = strings.ReplaceAll(outline(s.File().Messages().Get(0), 2), "orders.Address__0.", "")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func FuzzParseMessage(f *testing.F) {
	for _, c := range messageCases[:len(messageCases)-2] {
		f.Add(descriptorOf(f, c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := ParseMessage(data); err == nil && s.File().Messages().Get(0).Fields().Len() == 0 {
			t.Error("a message without fields was taken")
		}
	})
}

package protobuf

import (
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/schemas"
)

func source(text string, references ...string) *schemas.Source {
	s := &schemas.Source{Kind: schemas.Protobuf, Text: text, References: map[string]*schemas.Source{}}
	for ; len(references) > 0; references = references[2:] {
		s.References[references[0]] = source(references[1])
	}
	return s
}

func mustParse(t *testing.T, text string, references ...string) *Schema {
	t.Helper()
	s, err := Parse(source(text, references...))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return s
}

const proto3 = `syntax = "proto3"; `

var samples = []string{
	proto3 + `package shop;
	import "google/protobuf/timestamp.proto";
	import "google/type/money.proto";
	import "confluent/meta.proto";
	import "confluent/type/decimal.proto";
	import "common.proto";
	option java_package = "shop";
	message Order {
		message Before { int32 a = 1; }
		map<string, int64> counts = 1;
		message Between { int32 a = 1; }
		map<int32, Before> more = 9;
		message After { int32 a = 1; }
		google.protobuf.Timestamp placed_at = 2;
		google.type.Money price = 3 [(confluent.field_meta) = {doc: "gross" tags: "PII"}];
		confluent.type.Decimal tax = 4 [json_name = "VAT"];
		oneof payer { string card = 5; common.Id account = 6; }
		optional int32 note = 7;
		enum State { NEW = 0; }
		reserved 20 to 30;
	}`,
	`message Old { message First {} required int32 a = 1 [default = 5]; repeated group Part = 2 { optional bytes b = 1 [default = "\001"]; }
		message Last {} extensions 100 to 200; } extend Old { optional string more = 100; }`,
	`edition = "2023"; option features.field_presence = IMPLICIT;
		message New { int32 a = 1; New next = 2 [features.message_encoding = DELIMITED]; }`,
}

var common = []string{"common.proto", proto3 + `package common; message Id { string id = 1; }`}

func TestFormsAreOneSchema(t *testing.T) {
	for _, text := range samples {
		want := mustParse(t, text, common...)
		sent := mustParse(t, want.Serialized(), common...)
		if !strings.Contains(sent.Text(), "message ") {
			t.Fatalf("the descriptor's text is %s", sent.Text())
		}
		for name, form := range map[string]string{
			"descriptor":         want.Serialized() + "\r\n",
			"descriptor's text":  sent.Text(),
			"BOM, CRLF, comment": "\ufeff// {{{\r\n" + strings.ReplaceAll(text, "\n", "\r\n") + " \r\n",
		} {
			if mustParse(t, form, common...).Normal() != want.Normal() {
				t.Errorf("%s is another schema:\n%s", name, form)
			}
		}
	}
}

func TestNormal(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`message A { int32 a = 1; A b = 2; }`, `message A { .A b = 2; int32 a = 1; }`, true},
		{`message A { map<string, int32> m = 1; }`,
			`message A { repeated .A.MEntry m = 1; message MEntry { option map_entry = true; string key = 1; int32 value = 2; } }`, true},
		{`message A {} message B {}`, `message B {} message A {}`, false},
		{`message A { int32 a = 1; }`, `message A { int32 b = 1; }`, false},
		{`message A { int32 a = 1 [(confluent.field_meta) = {doc: "x"}]; }`, `message A { int32 a = 1 [(confluent.field_meta) = {doc: "y"}]; }`, false},
	} {
		if same := mustParse(t, proto3+c.a).Normal() == mustParse(t, proto3+c.b).Normal(); same != c.same {
			t.Errorf("%s and %s: the same is %v", c.a, c.b, same)
		}
	}
}

func TestRefusals(t *testing.T) {
	var chain []string
	for i := range FilesMax + 1 {
		chain = append(chain, fmt.Sprint(i), fmt.Sprintf(`import "%d";`, i+1))
	}
	for want, s := range map[string]*schemas.Source{
		"it is empty":              source(" \n"),
		"default:2:13: syntax":     source("\nmessage A { = }"),
		"unknown type B":           source(proto3 + "message A { B b = 1; }"),
		"same tag 1":               source(proto3 + "message A { int32 a = 1; int32 b = 1; }"),
		`"b.proto" is not built`:   source(`import "b.proto";`),
		"imports itself":           source(`import "a";`, "a", `import "b";`, "b", `import "a";`),
		"more than 8 MiB":          source(strings.Repeat(" ", BytesMax) + "message A {}"),
		"deeper than 100":          source(strings.Repeat("message A {", 100_000)),
		"more than 1000 files":     source(`import "0";`, chain...),
		"to a schema of type AVRO": {Text: `import "a";`, References: map[string]*schemas.Source{"a": {Kind: schemas.Avro, Text: `"int"`}}},
	} {
		if _, err := Parse(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
		if s, err := Parse(source(text, common...)); err == nil {
			f.Add(s.Serialized())
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(source(text, common...))
		if err != nil {
			return
		}
		if s.Text() == "" || len(s.CanRead(s)) > 0 {
			t.Fatalf("text %q, reasons %q", s.Text(), s.CanRead(s))
		}
		mustParse(t, s.Serialized(), common...).Normal()
	})
}

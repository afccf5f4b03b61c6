package jsonschema

import (
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/typed"
)

func bind(text string) (typed.Binding, error) {
	address := &schemas.Source{Kind: schemas.JSON, Text: `{"type":"object","properties":{"zip":{"type":"string"},"city":{"type":"string"}}}`}
	schema, err := Compile(&schemas.Source{Kind: schemas.JSON, Text: text, References: map[string]*schemas.Source{"address.json": address}})
	if err != nil {
		return nil, err
	}
	m, _, err := schema.Select(nil)
	return m.Bind(nil), err
}

func withProperty(schema string) string {
	return `{"type":"object","properties":{"f":` + schema + `},"definitions":{
		"base":{"properties":{"id":{"type":"integer"}}},
		"tree":{"type":"object","properties":{"n":{"type":"integer"},"kids":{"type":"array","items":{"$ref":"#/definitions/tree"}}}}}}`
}

const connectDecimal = `{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes","connect.parameters":{"scale":"2"}}`

var columns = map[string]string{
	`{"type":"integer"}`: "long",
	`{"type":"integer","maximum":9223372036854776000}`:  "long",
	`{"type":"integer","maximum":18446744073709551615}`: "decimal(38,0)",
	`{"type":"number"}`:                                                  "double",
	`{"type":["boolean","null"]}`:                                        "boolean",
	`{"type":"string","format":"email"}`:                                 "string",
	`{"type":"string","format":"date"}`:                                  "date",
	`{"anyOf":[{"type":"string","format":"date-time"},{"type":"null"}]}`: "timestamp",
	`{"oneOf":[{"type":"string","format":"date"},{"type":"string"}]}`:    "string",
	`{"oneOf":[{"type":"integer"},{"type":"number"}]}`:                   "double",
	`{"type":["integer","string"]}`:                                      "string",
	`{"type":["object","array"]}`:                                        "string",
	`{"enum":[1,2,null]}`:                                                "long",
	`{"const":"a"}`:                                                      "string",
	`{}`:                                                                 "", `true`: "", `false`: "", `{"type":"null"}`: "", `{"type":"object"}`: "", `{"type":"array"}`: "",
	`{"items":{"type":"number"}}`:                                                                  "array<double>",
	`{"type":"array","items":[{"type":"integer"},{"type":"number"}]}`:                              "array<double>",
	`{"type":"object","additionalProperties":{"type":"integer"}}`:                                  "map<string,long>",
	`{"type":"object","patternProperties":{"^x":{"type":"boolean"}},"additionalProperties":false}`: "map<string,boolean>",
	`{"properties":{"z":{"type":"integer"},"any":{},"a/b ~":{"type":"string","format":"date"}}}`:   "struct<z:long,a/b ~:date>",
	`{"$ref":"address.json"}`:       "struct<zip:string,city:string>",
	`{"$ref":"#"}`:                  "string",
	`{"$ref":"#/definitions/tree"}`: "struct<n:long,kids:array<string>>",
	`{"allOf":[{"$ref":"#/definitions/base"},{"properties":{"in":{"$ref":"#/definitions/base"}}}]}`:                     "struct<in:struct<id:long>,id:long>",
	`{"oneOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{"a":{"type":"number"},"b":{"type":"boolean"}}}]}`: "struct<a:double,b:boolean>",
	`{"type":"integer","connect.type":"int16"}`:                                                                         "short",
	`{"type":"number","connect.type":"float32"}`:                                                                        "float",
	`{"type":"string","connect.type":"bytes"}`:                                                                          "binary",
	`{"type":"string","title":"io.debezium.time.ZonedTimestamp"}`:                                                       "timestamp",
	`{"oneOf":[{"type":"null"},` + connectDecimal + `]}`:                                                                "decimal(38,2)",
	`{"type":"integer","title":"org.apache.kafka.connect.data.Date","connect.type":"int32"}`:                            "date",
	`{"properties":{"b":{"type":"string","connect.index":1},"a":{"type":"string","connect.index":0}}}`:                  "struct<a:string,b:string>",
}

func TestColumns(t *testing.T) {
	for schema, want := range columns {
		b, err := bind(withProperty(schema))
		if err != nil {
			t.Fatalf("%s: %v", schema, err)
		}
		got := ""
		if row := b.Type(); row != nil {
			got = row.Fields[0].Type.String()
		}
		if got != want || !b.Open() {
			t.Errorf("%s: got %q, want %q", schema, got, want)
		}
	}
}

func TestPayloads(t *testing.T) {
	for _, c := range [][3]string{
		{withProperty(connectDecimal), `{"f":"MDk=","g":"MDk="}`, `{"f":123.45,"g":"MDk="}`},
		{withProperty(`{"type":"integer","default":1}`), "\ufeff{}\r\n", `{}`},
		{withProperty(`{"type":"integer"}`), `{"f":x}`, "invalid JSON: expected a value at byte 5"},
		{`{"type":"integer"}`, `1,"other":2`, "text after the JSON value at byte 1"},
		{`{}`, ``, "the JSON ends early, before a value at byte 0"},
	} {
		b, err := bind(c[0])
		if err != nil {
			t.Fatal(err)
		}
		got, err := b.AppendJSON(nil, []byte(c[1]))
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c[2] {
			t.Errorf("%s: got %s, want %s", c[1], got, c[2])
		}
	}
}

func TestASchemaThatDoublesAtEachLevelCompiles(t *testing.T) {
	var levels strings.Builder
	for i := range 60 {
		fmt.Fprintf(&levels, `"%d":{"properties":{"a":{"$ref":"#/definitions/%d"},"b":{"$ref":"#/definitions/%[2]d"}}},`, i, i+1)
	}
	if b, err := bind(`{"$ref":"#/definitions/0","definitions":{` + levels.String() + `"60":{"type":"integer"}}}`); err != nil || b.Type() == nil {
		t.Errorf("got %v", err)
	}
}

func FuzzCompile(f *testing.F) {
	for schema := range columns {
		f.Add(withProperty(schema))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if b, err := bind(text); err == nil && strings.HasSuffix(b.Type().String(), "struct<>") {
			t.Errorf("%s has an empty struct", text)
		}
	})
}

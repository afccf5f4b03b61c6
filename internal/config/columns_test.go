package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestTypesAsSQLSpellsThem(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff BIGINT\r\n":                      "long",
		"Numeric( 10 , 2 )":                      "decimal(10,2)",
		"decimal(5)":                             "decimal(5,0)",
		"varchar(20)":                            "string",
		"double precision":                       "double",
		"timestamp WITH time zone":               "timestamp",
		"map<text, array<tinyint>>":              "map<string,array<byte>>",
		"struct<a int, `b ``c`: struct<d:bool>>": "struct<a:integer,b `c:struct<d:boolean>>",
		"strng":                                  `nearest known one is "string"`,
		"timestamp_ntz":                          "timestamp_ntz",
		"decimal":                                "needs its digits",
		"decimal(39,0)":                          "1 to 38 digits",
		"decimal(2,3)":                           "1 to 38 digits",
		"array<long":                             `expected ">" at the end`,
		"map<array<int>,int>":                    "a map's key cannot",
		"struct<>":                               "expected a name",
		"struct<a int,A int>":                    "twice",
		"long long":                              `unexpected "long"`,
		strings.Repeat("array<", 13):             "may nest",
		strings.Repeat("struct<a ", 1e5):         "may nest",
	} {
		got, err := ParseType(text)
		if err == nil && got.String() != want || err != nil && (!strings.Contains(err.Error(), want) || !strings.Contains(want, " ") && want != "twice") {
			t.Errorf("%.50s: got %v, %v", text, got, err)
		}
	}
}

func TestColumnsInTheFileAreThoseOfOneLine(t *testing.T) {
	c := mustLoad(t, `topics:
  - match: a
    columns:
      price: decimal(10,2)
      items[].sold at: {type: array<timestamp>, epoch_unit: MS}
      "`+"`a.b`"+`": {rename: to}
      pin: drop
      ssn: {drop: yes}
      tenant: {from: header.x:tenant.id}
      id: long from key.id
`, nil)
	fromFile, err := ParseColumns(c.Topic("a").Columns)
	if err != nil {
		t.Fatal(err)
	}
	fromLine, err := ParseColumns("price: decimal(10,2), items.'sold at' array<timestamp> epoch_unit=millis; `a.b` rename to,\r\n" +
		"pin DROP, ssn drop, tenant string from header.`x:tenant`.id, id from key.id type bigint,")
	if err != nil || len(fromLine) != 7 || !reflect.DeepEqual(fromFile, fromLine) {
		t.Errorf("file %+v\nline %+v, %v", fromFile, fromLine, err)
	}
}

func TestMistakesInColumnsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a":                               "nothing is said",
		"a lng":                           `column "a": unknown word "lng"; the nearest known one is "long"`,
		"a renam b":                       `is "rename"`,
		"a long b long":                   "a comma goes between",
		"a epoch_unit milis":              `is "millis"`,
		"a long epoch_unit s":             "is for timestamps",
		"a from heder.x":                  `is "header"`,
		"a from header":                   "lacks a name",
		"a from _meta.ofset":              `is "offset"`,
		"a drop long":                     "no other setting",
		"a.b from key":                    "top-level",
		"a from key rename b":             "remove rename",
		"a rename _META":                  "Lakeward's own",
		"_text rename line":               "has no settings",
		"_key from key":                   "decoded keys",
		"_KEY.email drop":                 "drop _key whole",
		"_meta.key drop":                  "its fields have no settings",
		"a long, A drop":                  "given twice",
		"a rename b, b from key":          "same column",
		"a int rename c, b long rename c": "same column",
		"a.b long, a drop":                "is dropped",
		"a long, a.b long":                "has no fields",
		"`a long":                         "closing `",
		strings.Repeat("a", 1<<20):        "longer than",
	} {
		if _, err := operatorSettings(t).With(map[string]string{"lakeward.columns": text}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.50s: got %v", text, err)
		}
	}
	for yaml, want := range map[string]string{
		"columns:\n  a: long\n  b: {typ: long}": `c.yaml:3: unknown key "typ"; the nearest known one here is "type"`,
		"columns:\n  a: long\n  b: dat":         `c.yaml:3: column "b": unknown word "dat"; the nearest known one is "date"`,
		"columns:\n  a: {type: decimal(10,2)}":  "quote a type",
		"columns:\n  a: long, b long":           "a key of its own",
		"columns:\n  a:":                        "nothing is said",
		"columns:\n  - a: long":                 "without a dash",
	} {
		if _, err := parseFile("c.yaml", []byte(yaml)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", yaml, err)
		}
	}
}

func FuzzColumns(f *testing.F) {
	f.Add("a.`b c`[] map<int,struct<d decimal(4,1), e timestamp>> rename to f; g from header.h, i drop, j epoch_unit s")
	f.Fuzz(func(t *testing.T, text string) {
		columns, _ := ParseColumns(text)
		for _, c := range columns {
			w := words{rest: quoteName(c.Name())}
			if name := w.name(); name != c.Name() || w.finish() != nil {
				t.Fatalf("%q came back as %q", c.Name(), name)
			}
			if c.Type != nil && innermost(c.Type).Kind == 0 {
				t.Fatalf("%+v has a type of no kind", c)
			}
		}
	})
}

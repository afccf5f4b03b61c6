package delta

import (
	"encoding/json"
	"strings"
	"testing"
)

const everyShape = `{"type":"struct","fields":[` +
	`{"name":"a.b","type":"decimal(38,0)","nullable":false,"metadata":{"id":9007199254740993}},` +
	`{"name":"l","type":{"type":"array","elementType":"timestamp_ntz","containsNull":false},"nullable":true,"metadata":{}},` +
	`{"name":"m","type":{"type":"map","keyType":"string","valueType":{"type":"struct","fields":[]},"valueContainsNull":true},"nullable":true,"metadata":{}}]}`

func TestSchemaJSON(t *testing.T) {
	schema, err := ParseSchema(everyShape)
	must(t, err)
	equal(t, "String", schema.String(), "struct<a.b:decimal(38,0),l:array<timestamp_ntz>,m:map<string,struct<>>>")
	encoded, err := json.Marshal(schema)
	must(t, err)
	equal(t, "JSON", string(encoded), everyShape)

	for name, want := range map[string]Kind{"decimal(10, 2)": Decimal, "decimal(39,0)": Other, "decimal(2,3)": Other, "decimal(1,0)x": Other} {
		got, err := parseTypeName(name)
		must(t, err)
		equal(t, name, got.Kind, want)
	}
	for text, schema := range map[string]string{
		"not a struct": `"long"`,
		"has no name":  `{}`,
		"is missing":   `{"type":"map","keyType":"long"}`,
		"deeper than":  strings.Repeat(`{"type":"array","elementType":`, 300) + `"long"` + strings.Repeat("}", 300),
	} {
		_, err := ParseSchema(schema)
		wantError(t, err, nil, text)
	}
}

func TestEqualAndFits(t *testing.T) {
	schema, err := ParseSchema(everyShape)
	must(t, err)
	for _, test := range []struct {
		old, changed string
		equal, fits  bool
	}{
		{`"id":9007199254740993`, ``, true, true},
		{`"nullable":false`, `"nullable":true`, false, true},
		{`"containsNull":false`, `"containsNull":true`, false, true},
		{`"fields":[]`, `"fields":[` + idField + `]`, false, true},
		{`"fields":[]`, `"fields":[{"name":"x","type":"long"}]`, false, false},
		{`"valueContainsNull":true`, `"valueContainsNull":false`, false, false},
		{`"keyType":"string"`, `"keyType":"binary"`, false, false},
		{`(38,0)`, `(38,1)`, false, false},
		{`timestamp_ntz`, `void`, false, false},
		{`"l"`, `"L"`, false, false},
	} {
		changed, err := ParseSchema(strings.Replace(everyShape, test.old, test.changed, 1))
		must(t, err)
		equal(t, "Equal with "+test.changed, schema.Equal(changed), test.equal)
		equal(t, "fits with "+test.changed, fits(schema, changed) == nil, test.fits)
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(everyShape)
	f.Add(`{"type":"struct","fields":[{"name":"u","type":{"type":"udt"}},null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		schema, err := ParseSchema(text)
		if err != nil {
			return
		}
		encoded, err := json.Marshal(schema)
		must(t, err)
		again, err := ParseSchema(string(encoded))
		if err != nil || !again.Equal(schema) {
			t.Fatalf("%s came back as %s, %v", schema, again, err)
		}
	})
}

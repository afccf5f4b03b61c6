package jsonschema

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"lakeward/internal/schemas"
)

func source(text string, references ...string) *schemas.Source {
	s := &schemas.Source{Kind: schemas.JSON, Text: text, References: map[string]*schemas.Source{}}
	for pair := range slices.Chunk(references, 2) {
		s.References[pair[0]] = source(pair[1])
	}
	return s
}

func parse(t *testing.T, text string, references ...string) *Schema {
	t.Helper()
	s, err := Parse(source(text, references...))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func TestParseTakesWhatPeopleRegister(t *testing.T) {
	for _, text := range []string{
		`true`, "\ufeff{}\r\n",
		`{"$schema":"http://json-schema.org/draft-04/schema#","minimum":1,"exclusiveMinimum":true}`,
		`{"$schema":"http://json-schema.org/draft-06/schema#","const":1}`,
		`{"$schema":"https://json-schema.org/draft/2019-09/schema","$recursiveAnchor":true,"items":{"$recursiveRef":"#"}}`,
		`{"$schema":"https://json-schema.org/draft/2020-12/schema","prefixItems":[{"$ref":"#/$defs/a b"}],"$defs":{"a b":{}}}`,
		`{"$schema":"http://json-schema.org/schema#","items":[{}]}`,
		`{"$schema":"https://example.com/own-dialect"}`,
		`{"pattern":"^(?!x)(a)\\1\\p{IsLatin}$","patternProperties":{"(?<=a)b":{}}}`,
		`{"$id":"http://example.com/root.json","properties":{"a":{"$id":"#/properties/a"}}}`,
		`{"$ref":"address.json"}`, `{"$ref":"address.json#/definitions/zip"}`, `{"$ref":"com.example.Address"}`,
		`{"$id":"https://example.com/a/b.json","items":{"$ref":"address.json"}}`,
		`{"items":{"$id":"https://example.com/inner/","items":{"$ref":"address.json"}}}`,
		`{"$ref":"https://example.com/absolute.json"}`,
	} {
		const address = `{"definitions":{"zip":{"type":"string"}}}`
		parse(t, text, "address.json", address, "com.example.Address", address, "https://example.com/absolute.json", address)
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	file := filepath.Join(t.TempDir(), "valid.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		``:                                    "ends early",
		`{"type":"string"} x`:                 "text after the schema",
		`{"type":"text"}`:                     "/type",
		`{"$ref":"#/definitions/missing"}`:    "#/definitions/missing",
		`{"$ref":"other.json"}`:               `$ref "other.json": it is none of the schema's references`,
		`{"$ref":"file://` + file + `"}`:      "nothing is fetched",
		`{"maximum":1e999999}`:                "digits",
		strings.Repeat(`{"not":`, depthMax+1): "nested deeper",
		`{"anyOf":[` + strings.Repeat(`{},`, objectsMax) + `{}]}`: "more than 10000 objects",
	} {
		if _, err := Parse(source(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "registry://") {
			t.Errorf("%.50s: got %v, want %q", text, err, want)
		}
	}
}

func TestNormalIgnoresLayout(t *testing.T) {
	a, b, c := parse(t, `{"type":"string","title":"a"}`), parse(t, "{ \"title\": \"\\u0061\",\n\"type\": \"string\" }\n"), parse(t, `{"type":"string"}`)
	if a.Normal() != b.Normal() || a.Normal() == c.Normal() {
		t.Errorf("%s, %s, %s", a.Normal(), b.Normal(), c.Normal())
	}
}

func TestCanRead(t *testing.T) {
	text, err := os.ReadFile("testdata/changes.txt")
	if err != nil {
		t.Fatal(err)
	}
	for change := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		lines := strings.Split(change, "\n")
		lines = lines[len(lines)-4:]
		before, after := parse(t, lines[0]), parse(t, lines[1])
		for i, reasons := range [][]string{after.CanRead(before), before.CanRead(after)} {
			_, want, _ := strings.Cut(lines[2+i], " ")
			if got := strings.Join(reasons, "\n"); want == "yes" && got != "" || want != "yes" && !strings.Contains(got, want) {
				t.Errorf("%s\ngot %q, want %s", change, got, lines[2+i])
			}
		}
	}
}

func TestCanReadFollowsReferences(t *testing.T) {
	for _, text := range []string{`{"items":{"$ref":"id"}}`, `{"not":{"$ref":"id"}}`} {
		a, b := parse(t, text, "id", `{"type":"integer"}`), parse(t, text, "id", `{"type":"string"}`)
		if a.CanRead(b) == nil || a.CanRead(parse(t, text, "id", `{"type":"integer"}`)) != nil {
			t.Errorf("%s: the reference was not compared", text)
		}
	}
}

func TestCanReadGivesUp(t *testing.T) {
	choices := strings.Repeat(`{"anyOf":[{"minimum":1},{"maximum":0}]},`, 40)
	if got := parse(t, `{"type":"number"}`).CanRead(parse(t, `{"allOf":[`+choices+`{}]}`)); len(got) != 1 || !strings.Contains(got[0], "too many") {
		t.Errorf("got %q", got)
	}
}

func pick(random *rand.Rand, options ...string) string { return options[random.IntN(len(options))] }

func randomSchema(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(8) == 0 {
		return pick(random, `true`, `false`, `{"type":"integer"}`, `{"type":"number"}`, `{"type":"string"}`, `{"items":{"$ref":"#"}}`)
	}
	var keywords []string
	for range 1 + random.IntN(3) {
		keyword := pick(random, `"type":"object"`, `"type":"array"`, `"type":["integer","null"]`, `"type":"number"`, `"enum":[1,"a",null]`, `"const":N`,
			`"minimum":N`, `"maximum":N`, `"exclusiveMinimum":N`, `"exclusiveMaximum":N`, `"multipleOf":2`, `"minLength":N`, `"maxLength":N`, `"pattern":"^a"`,
			`"properties":{"a":S}`, `"properties":{"a":S,"b":S}`, `"required":["a"]`, `"additionalProperties":S`, `"additionalProperties":false`,
			`"patternProperties":{"^a":S}`, `"patternProperties":{"b":S}`, `"maxProperties":N`, `"items":S`, `"prefixItems":[S]`, `"minItems":N`, `"maxItems":N`,
			`"uniqueItems":true`, `"anyOf":[S,S]`, `"allOf":[S,S]`, `"not":S`, `"contains":S`, `"unevaluatedProperties":false`, `"unevaluatedItems":false`)
		for keyword = strings.Replace(keyword, "N", fmt.Sprint(random.IntN(3)), 1); strings.Contains(keyword, "S"); {
			keyword = strings.Replace(keyword, "S", randomSchema(random, depth-1), 1)
		}
		keywords = append(keywords, keyword)
	}
	return "{" + strings.Join(keywords, ",") + "}"
}

func randomValue(random *rand.Rand, depth int) string {
	value := pick(random, `null`, `true`, `-1`, `0`, `1`, `2`, `3`, `0.5`, `1.5`, `""`, `"a"`, `"bbb"`, `[]`, `{}`)
	if depth > 0 && random.IntN(4) > 0 {
		value = pick(random, `[V]`, `[V,V]`, `{"a":V}`, `{"b":V}`, `{"ab":V}`, `{"c":V}`, `{"a":V,"b":V}`, `{"a":V,"c":V}`)
	}
	for strings.Contains(value, "V") {
		value = strings.Replace(value, "V", randomValue(random, depth-1), 1)
	}
	return value
}

// The library's validator is the oracle.
func TestCanReadIsSound(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	values := make([]any, 600)
	for i := range values {
		values[i], _ = library.UnmarshalJSON(strings.NewReader(randomValue(random, i%3)))
	}
	all, allows := make([]*Schema, 400), make([][]bool, 400)
	for i := range all {
		all[i] = parse(t, `{"$schema":"https://json-schema.org/draft/2020-12/schema","allOf":[`+randomSchema(random, 2)+`]}`)
		for _, value := range values {
			allows[i] = append(allows[i], all[i].Root.Validate(value) == nil)
		}
	}
	compatible := 0
	for r, reader := range all {
		// A description keeps it from being recognised as the same text.
		if reasons := reader.CanRead(parse(t, `{"description":"",`+reader.Normal()[1:])); reasons != nil {
			t.Errorf("%s cannot read itself: %s", reader.Normal(), reasons)
		}
		for w, writer := range all[:150] {
			if reader.CanRead(writer) != nil {
				continue
			}
			compatible++
			for v, value := range values {
				if allows[w][v] && !allows[r][v] {
					t.Fatalf("%s\nis said to read\n%s\nbut refuses %s", reader.Normal(), writer.Normal(), jsonText(value))
				}
			}
		}
	}
	if compatible < 2000 {
		t.Errorf("only %d pairs are compatible, which tests little", compatible)
	}
}

func FuzzParse(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		f.Add(randomSchema(random, 2), randomSchema(random, 2))
	}
	f.Add(`{"$ref":"#"}`, `{"allOf":[{"$ref":"#"},{"$ref":"other"}]}`)
	f.Fuzz(func(t *testing.T, a, b string) {
		reader, readerErr := Parse(source(a))
		writer, writerErr := Parse(source(b, "other", a))
		if readerErr != nil || writerErr != nil {
			return
		}
		if reasons := reader.CanRead(writer); len(reasons) > reasonsMax {
			t.Errorf("%d reasons", len(reasons))
		}
		parse(t, reader.Normal())
	})
}

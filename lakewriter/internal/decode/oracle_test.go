package decode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
)

// object is a JSON object as encoding/json tokenises it, repeated keys included.
type object []mapEntry

func parse(d *json.Decoder) (value any, depth int) {
	token, _ := d.Token()
	members, elements := object{}, []any{}
	switch token {
	case json.Delim('{'), json.Delim('['):
		for d.More() {
			var key any
			if token == json.Delim('{') {
				key, _ = d.Token()
			}
			v, inner := parse(d)
			members, elements, depth = append(members, mapEntry{key, v}), append(elements, v), max(depth, inner)
		}
		if end, _ := d.Token(); end == json.Delim('}') {
			return members, depth + 1
		}
		return elements, depth + 1
	default:
		return token, 0
	}
}

func parseText(text []byte) (value any, depth int) {
	if !json.Valid(text) {
		return fmt.Errorf("invalid JSON %q", text), 0
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return parse(d)
}

// search finds each value of one record in its row or among its rescued values.
type search struct{ rescued object }

func (s *search) take(pointer string, sent any) bool {
	i := slices.IndexFunc(s.rescued, func(m mapEntry) bool { return m.key == pointer && reflect.DeepEqual(m.value, sent) })
	if i >= 0 {
		s.rescued = slices.Delete(s.rescued, i, i+1)
	}
	return i >= 0
}

var pointerStep = strings.NewReplacer("~", "~0", "/", "~1")

func (s *search) find(pointer string, sent any, t *delta.Type, stored any) error {
	if stored == nil {
		if sent == nil || s.take(pointer, sent) {
			return nil
		}
		return fmt.Errorf("%s: %v is lost", pointer, sent)
	}
	switch t.Kind {
	case delta.Struct:
		return s.findMembers(pointer, sent.(object), t, stored.(map[string]any))
	case delta.Array:
		if len(sent.([]any)) != len(stored.([]any)) {
			break
		}
		for i, element := range sent.([]any) {
			if err := s.find(pointer+"/"+strconv.Itoa(i), element, t.Element, stored.([]any)[i]); err != nil {
				return err
			}
		}
		return nil
	default:
		if same(sent, stored) {
			return nil
		}
	}
	return fmt.Errorf("%s: %#v was stored as %#v", pointer, sent, stored)
}

func (s *search) findMembers(pointer string, sent object, t *delta.Type, stored map[string]any) error {
	filled := map[string]bool{}
	for _, m := range sent {
		key := m.key.(string)
		at := pointer + "/" + pointerStep.Replace(key)
		i := slices.IndexFunc(t.Fields, func(f delta.Field) bool { return strings.ToLower(naming.Key(f)) == strings.ToLower(key) }) //nolint:staticcheck // EqualFold folds more
		switch {
		case i >= 0 && !filled[t.Fields[i].Name]:
			f := t.Fields[i]
			if err := s.find(at, m.value, f.Type, stored[f.Name]); err != nil {
				return err
			}
			filled[f.Name] = true
		case !s.take(at, m.value) && m.value != nil:
			return fmt.Errorf("%s: %v is lost", at, m.value)
		}
	}
	for name := range stored {
		if !filled[name] {
			return fmt.Errorf("%s: column %s has a value that was not sent", pointer, name)
		}
	}
	return nil
}

// same compares a primitive with what was sent, by the standard library's conversions.
func same(sent, stored any) bool {
	text := fmt.Sprint(sent)
	exact, isNumber := new(big.Rat).SetString(text)
	switch stored := stored.(type) {
	case string:
		if _, quoted := sent.(string); quoted {
			return stored == text
		}
		parsed, _ := parseText([]byte(stored))
		return reflect.DeepEqual(parsed, sent)
	case bool:
		return strings.ToLower(text) == strconv.FormatBool(stored)
	case int64, decimal:
		want, _ := new(big.Rat).SetString(fmt.Sprint(stored))
		return isNumber && exact.Cmp(want) == 0
	case float64:
		f, err := strconv.ParseFloat(text, 64)
		if isNumber && !strings.ContainsAny(text, ".eE") && exact.Cmp(new(big.Rat).SetFloat64(stored)) != 0 {
			return false
		}
		return err == nil && (math.Float64bits(f) == math.Float64bits(stored) || math.IsNaN(f) && math.IsNaN(stored))
	case time.Time:
		// Other spellings are in the scripts and in package values' tests.
		want, err := time.Parse(time.RFC3339Nano, text)
		return err != nil || want.Truncate(time.Microsecond).Equal(stored)
	}
	return false
}

// Where the decoder departs from encoding/json on purpose, and exponents too large for big.Rat.
var (
	acceptsMore = regexp.MustCompile(`NaN|Infinity|^\x{feff}`)
	unlikeJSON  = regexp.MustCompile(`(?i)\\ud[89a-f][^"]*"\s*:|e[-+]?\d{4}`)
)

// checkAgainstJSON commits the records in two parts, so that the second meets
// columns that don't suit it, and holds every result to encoding/json.
func checkAgainstJSON(records [][]byte) error {
	table := testTable{options: Options{Format: config.FormatJSON, Evolve: true}}
	for _, part := range [][][]byte{records[:len(records)/2], records[len(records)/2:]} {
		for i, r := range table.commit(part...) {
			if err := checkResult(part[i], r, table.schema); err != nil {
				return fmt.Errorf("%q in %s: %w", part[i], userColumns(table.schema), err)
			}
		}
	}
	return nil
}

func checkResult(record []byte, r result, schema *delta.Type) error {
	sent, depth := parseText(record)
	_, isObject := sent.(object)
	valid := isObject && utf8.Valid(record) && depth <= 64
	rescued, _ := parseText([]byte(r.rescued))
	members, rescuedValid := rescued.(object)
	switch {
	case strings.Contains(r.rejected, "fault in Lakeward"), valid && r.row == nil:
		return fmt.Errorf("rejected: %s", r.rejected)
	case r.rescued != "" && !rescuedValid:
		return fmt.Errorf("_rescued is %q", r.rescued)
	case !valid && r.row != nil && !acceptsMore.Match(record):
		return fmt.Errorf("stored as %v", r.row)
	case !valid, unlikeJSON.Match(record):
		return nil
	}
	s := search{rescued: members}
	if err := s.find("", sent, schema, r.row); err != nil {
		return err
	}
	if slices.ContainsFunc(s.rescued, func(m mapEntry) bool { return m.value != nil }) {
		return fmt.Errorf("rescued but not sent, or stored as well: %v", s.rescued)
	}
	return nil
}

func FuzzAgainstEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"a":1,"b":{"c":[1,2.5,null]},"t":"2024-01-31T10:00:00Z"}` + "\n" + `{"A":"x","b":{"c":[[]],"d":{}},"t":1e9,"a":2}`))
	f.Add([]byte(`{"a b":"\ud83d\ude00 é \n","big":123456789012345678901}` + "\n" + `{"a_b":true,"big":"1.0","_meta":[{"x":-0.0}]}`))
	f.Add([]byte(`{"l":[{"a":1},{"b":[NaN]}]}` + "\n" + `{"l":[{"a":1},{"b":[1,}]}` + "\n" + ` { "l" : [ { } ] } `))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := checkAgainstJSON(bytes.Split(append([]byte{}, data...), []byte("\n"))); err != nil {
			t.Fatal(err)
		}
	})
}

func drawJSON(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, 7).Draw(t, "kind")
	switch {
	case depth == 0, depth < 4 && kind < 2:
		var members []string
		for range rapid.IntRange(0, 5).Draw(t, "members") {
			key := rapid.SampledFrom([]string{
				`"a"`, `"A"`, `"b"`, `"c" `, `"a b"`, `"a_b"`, `"\u0061"`, `"~/"`, `"_meta"`,
				`"a key of over 16 bytes: 1"`, `"a key of over 16 bytes: 2"`,
			}).Draw(t, "key")
			members = append(members, key+":"+drawJSON(t, depth+1))
		}
		return "{" + strings.Join(members, ",") + "}"
	case depth < 4 && kind < 4:
		var elements []string
		for range rapid.IntRange(0, 3).Draw(t, "elements") {
			elements = append(elements, drawJSON(t, depth+1))
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case kind == 4:
		text, _ := json.Marshal(rapid.String().Draw(t, "text"))
		return string(text)
	case kind == 5:
		return rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?(e-?[0-9]{1,2})?`).Draw(t, "number")
	default:
		return rapid.SampledFrom([]string{"null", "true", "7", `"7"`, `"2024-01-31T10:00:00.1234567+02:00"`}).Draw(t, "word")
	}
}

func TestRandomRecordsAgainstEncodingJSON(t *testing.T) {
	records := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) []byte {
		record := []byte(drawJSON(t, 0))
		if rapid.IntRange(0, 5).Draw(t, "broken") == 0 {
			return record[:rapid.IntRange(0, len(record)).Draw(t, "cut")]
		}
		return record
	}), 1, 12)
	for seed := range 600 {
		if err := checkAgainstJSON(records.Example(seed)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

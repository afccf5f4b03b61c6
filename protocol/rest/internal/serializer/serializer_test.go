package serializer

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	twmb "github.com/twmb/avro"

	"lakeward/internal/readers"
	"lakeward/internal/schemas"
	"lakeward/protocol/rest/internal/rawjson"
)

var errNoRoom = errors.New("no room")

// serialize returns what follows the prefix.
func serialize(t *testing.T, kind schemas.Kind, schema, text string) ([]byte, error) {
	t.Helper()
	s, err := new(Cache).Get(&schemas.Source{Kind: kind, Text: schema}, len(schema))
	if err != nil {
		return nil, err
	}
	value, err := rawjson.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	data, err := s.Serialize(258, value, func(size int) error {
		if size > 64<<20 {
			return errNoRoom
		}
		return nil
	})
	data, framed := bytes.CutPrefix(data, []byte{0, 0, 0, 1, 2})
	if err == nil && !framed {
		t.Errorf("%x lacks its prefix", data)
	}
	return data, err
}

func TestBytesAreThoseOfOutsideLibraries(t *testing.T) {
	count := 0
	for line := range bytes.Lines(readers.Run(t, "testdata/oracle.py")) {
		var c struct {
			Kind               schemas.Kind
			Schema, Value, Hex string
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		if got, err := serialize(t, c.Kind, c.Schema, c.Value); err != nil || hex.EncodeToString(got) != c.Hex {
			t.Errorf("%s\n%s\ngot %x, %v; want %s", c.Schema, c.Value, got, err, c.Hex)
		}
		count++
	}
	if count != 320 {
		t.Errorf("the oracle gave %d cases", count)
	}
}

const (
	user  = `{"type":"record","name":"U","fields":[{"name":"a","type":"int"},{"name":"b","type":["null","string"],"default":null},{"name":"c","type":"long","default":9007199254740993}]}`
	chain = `{"type":"record","name":"L","fields":[{"name":"n","type":["null","L"]}]}`
	money = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`
)

// avroCases have the bytes in hex, or a part of the refusal.
var avroCases = [][3]string{
	{user, `{"a":1}`, "02008280808080808020"},
	{user, `{"c":1,"b":"x","a":5.0}`, "0a02027802"},
	{user, `{"a":1,"b":{"string":"x"},"c":1}`, "0202027802"},
	{user, `{}`, `lacks the field "a"`},
	{user, `{"a":1,"z":1}`, `no field "z"`},
	{user, `{"a":1,"a":2}`, "twice"},
	{user, `{"a":"1"}`, `at "/a"`},
	{user, `{"a":1.5}`, "cannot hold"},
	{user, `{"a":2147483648}`, "cannot hold"},
	{user, `{"a":1e999999999}`, "cannot hold"},
	{user, `{"a":1,"b":{"text":"x"}}`, "does not say which"},
	{`["int","long"]`, `1`, "does not say which"},
	{`"double"`, `9007199254740993`, "cannot hold"},
	{`"float"`, `1e39`, "cannot hold"},
	{`"float"`, `"-Infinity"`, "000080ff"},
	{`"string"`, `"\ud83d"`, "half a character"},
	{`"bytes"`, `"\u00ff"`, "ff"},
	{`"bytes"`, `"€"`, "has the character"},
	{`{"type":"fixed","name":"F","size":2}`, `"a"`, "takes 2"},
	{`{"type":"enum","name":"E","symbols":["A"],"default":"A"}`, `"B"`, "no symbol"},
	{money, `-1.29`, "ff7f"},
	{money, `1.28`, "0080"},
	{money, `1.234`, "cannot hold"},
	{money, `100`, "cannot hold"},
	{money, `"12.34"`, "without quotes"},
	{chain, strings.Repeat(`{"n":`, 64) + "null" + strings.Repeat("}", 64), strings.Repeat("02", 63) + "00"},
	{chain, strings.Repeat(`{"n":`, 65) + "null" + strings.Repeat("}", 65), "nested more than 64"},
}

func TestAvroIsExactOrRefused(t *testing.T) {
	for _, c := range avroCases {
		got, err := serialize(t, schemas.Avro, c[0], c[1])
		if err == nil && hex.EncodeToString(got) != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s as %s: got %x, %v; want %s", c[1], c[0], got, err, c[2])
		}
	}
}

func TestDefaultsCannotMultiplyWithoutEnd(t *testing.T) {
	schema := `{"type":"record","name":"R0","fields":[{"name":"a","type":"string","default":"` + strings.Repeat("x", 10_000) + `"}]}`
	for i := 1; i < 40; i++ {
		schema = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s,"default":{}},{"name":"b","type":"R%d","default":{}}]}`, i, schema, i-1)
	}
	if _, err := serialize(t, schemas.Avro, schema, `{}`); !errors.Is(err, errNoRoom) {
		t.Errorf("got %v", err)
	}
}

func FuzzAvroIsReadByAnotherLibrary(f *testing.F) {
	schema := `{"type":"record","name":"All","fields":[{"name":"u","type":` + user + `,"default":{"a":1}},{"name":"m","type":["null",` + money + `],"default":null},
		{"name":"l","type":{"type":"array","items":["double","All",{"type":"map","values":"bytes"}]},"default":[]}]}`
	other := twmb.MustParse(schema)
	f.Add(`{"u":{"a":1,"b":"x"},"m":1.5,"l":[1e3,{"All":{}},{"map":{"k":"\u00ff"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if data, err := serialize(t, schemas.Avro, schema, text); err == nil {
			var value any
			if rest, err := other.Decode(data, &value); err != nil || len(rest) > 0 {
				t.Errorf("%x: %v, with %x left", data, err, rest)
			}
		}
	})
}

func TestJSONSchemaAndProtobufRefusals(t *testing.T) {
	const object = `{"type":"object","properties":{"a":{"type":"integer"},"b":{"pattern":"^x{1,200}$"},"c":{"format":"date"}},"required":["a"]}`
	var doubling []string
	for i := range 50 {
		doubling = append(doubling, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/definitions/d%d"},{"$ref":"#/definitions/d%[2]d"}]}`, i, i+1))
	}
	for _, c := range [][3]string{
		{object, `{"a": 9007199254740993, "b":"xx"}`, ""},
		{object, `{"a":"1"}`, "/a"},
		{object, `{}`, "missing property"},
		{object, `{"a":1,"b":"y"}`, "pattern"},
		{object, `{"a":1,"c":"soon"}`, "date"},
		{object, `{"a":"x","a":1}`, "twice"},
		{object, `{"a":1e99999999}`, "digits"},
		{`{}`, strings.Repeat("[", 65) + strings.Repeat("]", 65), "nested"},
		{`{"pattern":"(?!a)"}`, `"b"`, "RE2"},
		{`{"pattern":"` + strings.Repeat("a{1000}", 101) + `"}`, `"b"`, "repeat too much"},
		{`{"$ref":"#/definitions/d0","definitions":{` + strings.Join(doubling, ",") + `,"d50":{}}}`, `1`, "steps"},
	} {
		got, err := serialize(t, schemas.JSON, c[0], c[1])
		if c[2] == "" && string(got) != c[1] || c[2] != "" && (err == nil || !strings.Contains(err.Error(), c[2])) {
			t.Errorf("%.50s as %.50s: got %s, %v; want %q", c[1], c[0], got, err, c[2])
		}
	}
	for _, value := range []string{`{"z":1}`, `{"a":1.5}`, `{"a":2147483648}`} {
		if _, err := serialize(t, schemas.Protobuf, `syntax = "proto3"; message M { int32 a = 1; }`, value); err == nil || !strings.Contains(err.Error(), "does not match") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

package input

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestJSON(t *testing.T) {
	const two = `{"a":1}` + "\n" + `{"a":2}`
	const exact = `{"n":9007199254740993,"f":1.10,"e":1E5,"s":"\u00e9 \" } \\","x":[NaN,Infinity,-Infinity],"n":null}`
	for _, e := range []example{
		{name: "values keep their text", content: exact, records: exact},
		{name: "blank lines", content: "\n  \n{\"a\":1}\n\t\n{\"a\":2}\n\n\x1a", records: two},
		{name: "on one line", content: `{"a":1}{"a":2}`, records: two},
		{name: "commas after lines", content: "{\"a\":1},\n{\"a\":2},\n", records: two},
		{name: "comma after the last item", content: `[{"a":1},{"a":2},]`, records: two},
		{name: "joined files", content: "\ufeff[{\"a\":1}]\n\ufeff[{\"a\":2}]", records: two},
		{name: "jq --seq", content: "\x1e{\"a\":1}\n\x1e{\"a\":2}\n", records: two},
		{name: "lines left out", content: "// by\r\n{\"a\":1}\r\n{\"a\r\n{\"a\":2}", options: Options{SkipLines: list("1", "3")}, records: two},
		{name: "wrapped", content: `{"data":[{"a":1},{"a":2}],"next":null}`, records: `{"data":[{"a":1},{"a":2}],"next":null}`, notice: `one row.* "data".* jq`},
		{name: "two with lists", content: `{"a":[{},{}]}{"a":[{},{}]}`, records: `{"a":[{},{}]}` + "\n" + `{"a":[{},{}]}`},
		{name: "pandas's columns", content: `{"a":{"0":1,"1":2}}`, records: `{"a":{"0":1,"1":2}}`, notice: `one row.* orient="records"`},
		{name: "empty array", content: "[]", notice: "has no records"},
		{name: "cut array", content: "\n[{\"a\":1},\n", refusal: "line 2: the array .* never ends"},
		{name: "cut record", content: "{\"a\":1}\r\n{\"a\":", refusal: "line 2: the record .* never ends"},
		{name: "cut record amid others", content: "{\"a\":1}\r{\"a\":2\r{\"a\":3}\r", refusal: "line 2: the record is not valid JSON: invalid character '{'"},
		{name: "open string", content: "{\"a\":\"b\n{\"a\":3}", refusal: "line 1: .* a line ends within a string"},
		{name: "comma in an object", content: "{}\n{\"a\":1,}", refusal: "line 2: the record is not valid JSON"},
		{name: "space in a number", content: `{"a":1 000}`, refusal: "not valid JSON"},
		{name: "NaN in a number", content: `{"a":1NaN}`, refusal: "not valid JSON"},
		{name: "Python's repr", content: `{'a': None}`, refusal: "not valid JSON"},
		{name: "comment", content: "// export\n{}", refusal: "line 1: JSON has no comments"},
		{name: "scalars", content: "[1,2]", refusal: `line 1: a record must be a JSON object, and "1,2\]" is not`},
		{name: "arrays", content: `[["a"],[1]]`, refusal: "must be a JSON object"},
		{name: "text between", content: "{}\nWARN slow\n{}", refusal: `line 2: .*"WARN slow"`},
		{name: "too large", content: `{"a":"` + strings.Repeat("x", RecordBytesMax) + `"}`, refusal: "line 1: the record is larger than the limit of 15 MiB"},
	} {
		e.check(t, "a.json")
	}
}

func jsonRecords(data []byte) (records [][]byte, err error) {
	var c charset
	err = readJSON(c.decode(bytes.NewReader(data)), &c, nil, func(record []byte, _ int64) error {
		records = append(records, bytes.Clone(record))
		return nil
	})
	return records, err
}

// FuzzJSON compares with encoding/json, in both directions.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1, {"b": "}\""}]}`, "[{}, {\"a\":-Infinity}]", "{\"a\":1 2}\r\n{"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		records, err := jsonRecords(data)
		var want bytes.Buffer
		if json.Compact(&want, data) == nil && want.Bytes()[0] == '{' && utf8.Valid(data) && (err != nil || len(records) != 1 || !bytes.Equal(records[0], want.Bytes())) {
			t.Fatalf("got %q, %v", records, err)
		}
		bare := strings.NewReplacer("-Infinity", "null", "Infinity", "null", "NaN", "null")
		for _, record := range records {
			if !json.Valid([]byte(bare.Replace(string(record)))) || !utf8.Valid(record) || bytes.ContainsAny(record, "\r\n") {
				t.Fatalf("gave %q", record)
			}
		}
	})
}

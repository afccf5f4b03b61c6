package connect

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
)

func TestSplit(t *testing.T) {
	for record, want := range map[string]string{
		`{"schema":{"a":1},"payload":[2]}`:                  `{"a":1} [2]`,
		"{ \"payload\" : null ,\r\n \"schema\" : {} } \r\n": `{} null`,
		`{"schema":"v2","payload":{}}`:                      "",
		`{"schema":null,"payload":{}}`:                      "",
		`{"schema":{}}`:                                     "",
		`{"schema":{},"schema":{}}`:                         "",
		`{"schema":{},"payload":{},"more":1}`:               "",
		`{"schema":{},"payload":{}} x`:                      "",
		`{"schema":{},"payload":{`:                          "",
		`{"schemas":{},"payload":{}}`:                       "",
		`{`:                                                 "",
	} {
		schema, payload, ok := Split([]byte(record))
		if got := strings.TrimSpace(string(schema) + " " + string(payload)); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v", record, got, ok)
		}
	}
}

func TestCompileRefusesOtherSchemas(t *testing.T) {
	for _, text := range []string{
		`{}`, `{"type":"object","properties":{}}`, `{"type":"record","fields":[]}`, `{"type":"struct"}`, `{"type":"array"}`,
		`{"type":"struct","fields":[{"name":"a","type":"string"}]}`, `{"type":"struct","fields":[null]}`, `{"type":"map","keys":{"type":"string"}}`,
	} {
		if _, err := Compile([]byte(text)); err == nil {
			t.Errorf("%s was taken for Connect's", text)
		}
	}
}

const (
	decimal  = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"9"}`
	date     = `"type":"int32","name":"io.debezium.time.Date"`
	clock    = `"type":"int32","name":"org.apache.kafka.connect.data.Time"`
	variable = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}]`
)

// rewrites are a field's schema, its column, a payload and the text for it.
var rewrites = [][4]string{
	{`"type":"int8"`, "byte", `{"f":300}`, `{"f":300}`},
	{`"type":"bytes"`, "binary", `{"f":"AQ=="}`, `{"f":"AQ=="}`},
	{decimal, "decimal(9,2)", `{"f":"z8c="}`, `{"f":-123.45}`},
	{decimal, "decimal(9,2)", `{"f":"\/w=="}`, `{"f":-0.01}`},
	{decimal, "decimal(9,2)", `{"f":123.45}`, `{"f":123.45}`},
	{decimal, "decimal(9,2)", `{"f":"12.5","other":[1, 2]}`, `{"f":"12.5","other":[1, 2]}`},
	{decimal, "decimal(9,2)", `{"f":""}`, `{"f":""}`},
	{variable, "string", `{"f":{"value":"MDk=","scale":3}}`, `{"f":12.345}`},
	{variable, "string", `{"f":{"scale":3,"value":"MDk=","more":1}}`, `{"f":{"scale":3,"value":"MDk=","more":1}}`},
	{date, "date", ` { "F" : 19753 , "\u0066":0} `, `{"F" : "2024-01-31","\u0066":"1970-01-01"}`},
	{date, "date", `{"f":{"a":1.5}}`, `{"f":{"a":1.5}}`},
	{clock, "long", `{"f":"12"}`, `{"f":12000}`},
	{`"type":"int64","name":"io.debezium.time.MicroTimestamp"`, "timestamp", `{"f":1}`, `{"f":"1970-01-01T00:00:00.000001"}`},
	{`"type":"string","name":"io.debezium.time.MicroTimestamp"`, "string", `{"f":"1"}`, `{"f":"1"}`},
	{date + `,"default":1`, "date", `{"f":null}`, `{"f":null}`},
	{date + `,"default":1`, "date", `{"g":2}`, `{"g":2,"f":"1970-01-02"}`},
	{`"type":"array","items":{` + date + `}`, "array<date>", `{"f":[0,null,"x"]}`, `{"f":["1970-01-01",null,"x"]}`},
	{`"type":"map","keys":{"type":"string"},"values":{` + clock + `}`, "map<string,long>", `{"f":{"a":1,"b":2}}`, `{"f":{"a":1000,"b":2000}}`},
	{
		`"type":"map","keys":{` + date + `},"values":{` + clock + `}`, "array<struct<key:date,value:long>>",
		`{"f":[[0, 1],[1],[1,2,3],7]}`, `{"f":[{"key":"1970-01-01","value":1000},[1],[1,2,3],7]}`,
	},
	{`"type":"struct","fields":[]`, "string", `{"f":{}}`, `{"f":{}}`},
}

func schemaOf(field string) []byte {
	return []byte(`{"type":"struct","fields":[{"field":"f",` + field + `}]}`)
}

func bind(t *testing.T, schema []byte) typed.Binding {
	m, err := Compile(schema)
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	return m.Bind(nil)
}

func TestValuesAreRewrittenOrKeptAsSent(t *testing.T) {
	for _, c := range rewrites {
		b := bind(t, schemaOf(c[0]))
		record := []byte(`{"schema":` + string(schemaOf(c[0])) + `,"payload":` + c[2] + `}`)
		var text []byte
		var err error
		allocations := testing.AllocsPerRun(10, func() {
			_, payload, _ := Split(record)
			text, err = b.AppendJSON(text[:0], payload)
		})
		if column := b.Type().Fields[0].Type.String(); column != c[1] || string(text) != c[3] || err != nil || allocations > 0 {
			t.Errorf("%s with %s: got %s, %s, %v and %v allocations; want %s, %s", c[0], c[2], column, text, err, allocations, c[1], c[3])
		}
	}
}

func TestDefaultsCannotGrowARecordWithoutBound(t *testing.T) {
	b := bind(t, schemaOf(`"type":"array","items":{"type":"struct","fields":[{"field":"s","type":"string","default":"`+strings.Repeat("x", 1<<20)+`"}]}`))
	if _, err := b.AppendJSON(nil, []byte(`{"f":[`+strings.Repeat(`{},`, 200)+`{}]}`)); err == nil || !strings.Contains(err.Error(), "takes more than") {
		t.Errorf("got %v", err)
	}
}

func FuzzEnvelope(f *testing.F) {
	for _, c := range rewrites {
		f.Add(schemaOf(c[0]), []byte(c[2]))
	}
	f.Fuzz(func(t *testing.T, schema, payload []byte) {
		record := bytes.Join([][]byte{[]byte(`{"schema":`), schema, []byte(`,"payload":`), payload, []byte(`}`)}, nil)
		if _, _, ok := Split(record); ok && !isJSON(record) {
			t.Fatalf("%s was split", record)
		}
		m, err := Compile(schema)
		if err != nil {
			return
		}
		text, err := m.Bind(nil).AppendJSON(nil, payload)
		if err == nil && (!isJSON(text) || !isJSON(bytes.TrimPrefix(payload, []byte("\ufeff"))) || json.Valid(payload) && !json.Valid(text)) {
			t.Fatalf("%s became %s", payload, text)
		}
	})
}

func isJSON(text []byte) bool {
	scan := jsonscan.Scanner{Data: text}
	return jsonscan.Space(text, scan.Skip(jsonscan.Space(text, 0), -jsonscan.DepthMax)) == len(text)
}

func TestStringsAndBytesAreWrittenForTheirColumn(t *testing.T) {
	const text, data = `"type":"string"`, `"type":"bytes"`
	for _, c := range [][4]string{
		{text, "binary", `"test"`, `"dGVzdA=="`},
		{text, "binary", `""`, `""`},
		{text, "string", `"test"`, `"test"`},
		{data, "string", `"dGVzdAo="`, `"test\u000a"`},
		{data, "string", `"/w=="`, `{"base64":"/w=="}`},
		{clock, "long", `12`, `12`},
		{data, "long", `"1234"`, `{"base64":"1234"}`},
		{`"type":"array","items":{` + text + `}`, "array<binary>", `["test",null]`, `["dGVzdA==",null]`},
		{`"type":"map","keys":{` + text + `},"values":{` + data + `}`, "map<string,string>", `{"k":"dGVzdA=="}`, `{"k":"test"}`},
		{`"type":"map","keys":{` + data + `},"values":{` + text + `}`, "array<struct<key:string,value:binary>>", `[["dGVzdA==","test"]]`, `[{"key":"test","value":"dGVzdA=="}]`},
	} {
		table, err := config.ParseType("struct<f:" + c[1] + ">")
		if err != nil {
			t.Fatal(err)
		}
		m, err := Compile(schemaOf(c[0]))
		if err != nil {
			t.Fatal(err)
		}
		got, err := m.Bind(typed.NewTarget(columns.New(table).Root)).AppendJSON(nil, []byte(`{"f":`+c[2]+`}`))
		if want := `{"f":` + c[3] + `}`; string(got) != want || err != nil {
			t.Errorf("%s into %s: got %s, %v; want %s", c[2], c[1], got, err, want)
		}
	}
}

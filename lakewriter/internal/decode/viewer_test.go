package decode

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/tail"
	"lakeward/lakewriter/internal/avro"
	"lakeward/lakewriter/internal/typed"
)

func showDecoded(d tail.Decoded) string {
	var parts []string
	for text, present := range map[string]bool{"dropped": d.Dropped, "tombstone": d.Tombstone} {
		if present {
			parts = append(parts, text)
		}
	}
	if d.Key != nil {
		parts = append(parts, "key "+string(d.Key))
	}
	return strings.TrimSpace(strings.Join(append(parts, string(d.Value)+d.Fault), " "))
}

func TestViewer(t *testing.T) {
	const (
		change  = `{"before":{"a":1,"pin":2},"after":null,"op":"d","source":{"pos":7,"host":"h"},"ts_ms":1,"extra":true}`
		connect = `{"schema":{"type":"struct","fields":[{"field":"p","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},"payload":%s}`
	)
	for _, c := range []struct {
		columns    string
		unwrap     bool
		format     config.Format
		key, value string
		want       string
	}{
		{value: "\ufeff { \"a\" : [ 1.10 , 1e400, NaN, -Infinity, 18446744073709551617 ] }\r\n", want: `{"a":[1.10,1e400,"NaN","-Infinity",18446744073709551617]}`},
		{value: "a \"line\"\r\n", want: `"a \"line\""`},
		{value: `{"a":1}`, format: config.FormatText, want: `"{\"a\":1}"`},
		{value: `{"a":1}`, format: config.FormatBytes, want: ""},
		{value: `[1]`, format: config.FormatJSON, want: "expected a JSON object at byte 0"},
		{value: `{"a":1} x`, want: "text after the JSON object at byte 8"},
		{value: "\xff", want: "invalid UTF-8 at byte 0"},
		{value: "null record", want: "tombstone"},
		{value: fmt.Sprintf(connect, `{"p":"MDk="}`), want: `{"p":123.45}`},
		{value: fmt.Sprintf(connect, "null"), want: "tombstone"},
		{key: string(framed(1, `{ "a":1 }`)), value: string(framed(1, `{"a":2}`)), want: `key {"a":1} {"a":2}`},
		{key: string(framed(9, `{}`)), value: string(framed(3, `["x"]`)), want: `{"value":["x"]}`},
		{value: string(framed(1, "!")), want: "schema id 1: malformed at byte 0"},
		{value: string(framed(9, "{}")), want: "schema id 9: it is not registered"},
		{value: change, want: change},
		{value: change, unwrap: true, want: `{"a":1,"pin":2,"_op":"d","_source":{"pos":7,"host":"h"},"_envelope":{"extra":true}}`},
		{value: `{"op":"t","source":{}}`, unwrap: true, want: `{"_op":"t","_source":{}}`},
		{value: `{"beat":1}`, unwrap: true, want: `{"beat":1}`},

		{columns: "pin drop, _source.host drop", value: change, unwrap: true, want: `dropped {"a":1,"_op":"d","_source":{"pos":7},"_envelope":{"extra":true}}`},
		{columns: "pin drop", value: `{"P\u0069N":1,"o":{"pin":2},"pin":3}`, want: `dropped {"o":{"pin":2}}`},
		{columns: "pin drop, a rename b", value: `{"a":1}`, want: `{"a":1}`},
		{columns: "o.pin drop", value: `{"o":[{"pin":1,"a":2},[{"pin":3}]],"pin":4}`, want: `dropped {"o":[{"a":2},[{}]],"pin":4}`},
		{columns: "o.pin drop", value: `{"o":{"might be a map":{"pin":1}}}`, want: `dropped {"o":{"might be a map":{}}}`},
		{columns: "old rename o, old.pin drop", value: `{"o":{"pin":1},"old":{"pin":2}}`, want: `dropped {"o":{},"old":{}}`},
		{columns: "o.a drop", value: string(framed(1, `{"a":1,"o":{"b":"alias"}}`)), want: `dropped {"a":1,"o":{}}`},
		{columns: "o.pin drop", value: string(framed(1, `{"o":{"m":{"1":"x"},"pin":1}}`)), want: `dropped {"o":{"m":{"1":"x"}}}`},
		{columns: "pin drop", value: `{"pin":1,`, want: "dropped the JSON ends early, before a key in double quotes at byte 9"},
	} {
		table, err := withSettings(c.columns, c.unwrap)
		if err != nil {
			t.Fatal(err)
		}
		table.options.Format = c.format
		record := entry.NewRecord(1, []byte(c.key), []byte(c.value))
		if c.value == "null record" {
			record.Value = nil
		}
		if got := showDecoded(NewViewer(table.options).View(&record)); got != c.want {
			t.Errorf("%q with %q:\n got %s\nwant %s", c.value, c.columns, got, c.want)
		}
	}
}

func TestViewerReadsWhatTheDoorSays(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"code","aliases":["pin"],"type":"int"},{"name":"m","type":{"type":"map","values":
		["null",{"type":"record","name":"S","fields":[{"name":"secret","aliases":["cvv"],"type":"int"},{"name":"b","type":"bytes"}]}]}}]}`
	table, _ := withSettings("pin drop, m.cvv drop", false)
	table.options.StreamSchemas = func(r entry.Reading) (typed.Message, error) { return avro.CompileBare(r.Schema) }
	v := NewViewer(table.options)
	for _, c := range []struct {
		reading     entry.Reading
		value, want string
	}{
		{entry.Reading{Format: entry.Avro, Schema: schema}, "\x02\x02\x02k\x02\x04\x02\xff\x00", `dropped {"m":{"k":{"b":"/w=="}}}`},
		{entry.Reading{Format: entry.JSON}, "text", "dropped expected a JSON object at byte 0"},
		{entry.Reading{}, "text", `"text"`},
	} {
		v.Begin(c.reading)
		if got := showDecoded(v.View(&entry.Record{Value: []byte(c.value)})); got != c.want {
			t.Errorf("%v: got %s, want %s", c.reading.Format, got, c.want)
		}
	}
}

// FuzzViewer holds the viewer to encoding/json, and to the table: it shows each record
// that is stored, and no marked value that the settings keep out of the row.
func FuzzViewer(f *testing.F) {
	const mark = "secret"
	f.Add("o.a drop", []byte(`{"o":{"a":"secret"},"b":[NaN,"\ud800"]}`), false)
	f.Add("a drop", framed(2, `{"c":"secret"}`), false)
	f.Add("x rename o, x.b drop", framed(1, `{"o":{"b":"secret"}}`), false)
	f.Add("a drop", []byte(`{"after":{"a":"secret"},"op":"c","source":{"a":NaN}}`), true)
	f.Fuzz(func(t *testing.T, columns string, value []byte, unwrap bool) {
		table, err := withSettings(columns, unwrap)
		if err != nil || len(value) == 0 {
			t.Skip()
		}
		shown := NewViewer(table.options).View(&entry.Record{Value: value})
		if shown.Value != nil && !json.Valid(shown.Value) {
			t.Fatalf("not JSON: %s", shown.Value)
		}
		stored := table.commit(value)[0]
		if stored.rejected == "" && shown.Fault != "" {
			t.Fatalf("the table stores what the viewer cannot read: %s", shown.Fault)
		}
		kept := fmt.Sprintf("%s %s", stored.row, stored.rescued)
		if stored.rejected == "" && strings.Contains(string(shown.Value), `:"`+mark+`"`) && !strings.Contains(kept, mark) {
			t.Fatalf("the viewer shows %s, and the table has %s", shown.Value, kept)
		}
	})
}

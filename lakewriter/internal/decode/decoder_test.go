package decode

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/infer"
)

func evolving() *testTable {
	return &testTable{options: Options{Format: config.FormatAuto, Evolve: true}}
}

func TestMetaHoldsWhatTheProducerSent(t *testing.T) {
	var builder entry.Builder
	builder.Add(1706695200123, []byte("k"), []byte("{}"),
		entry.RecordHeader{Key: "h", Value: []byte{1}}, entry.RecordHeader{Key: "h"}, entry.RecordHeader{Key: "caf\xe9", Value: []byte{}})
	builder.Add(5, nil, []byte("{"))
	builder.Add(-1, []byte{}, nil)
	builder.Add(math.MaxInt64/2, nil, []byte("{}"))
	header := entry.Header{Stream: uuid.UUID{15: 1}, Client: "app", Partition: 3}
	parsed, err := entry.Parse(builder.Entry(header))
	var reader entry.Reader
	if err != nil || reader.Reset(parsed) != nil {
		t.Fatal(err, reader.Err())
	}

	d := New(Prepare(nil, config.FormatAuto), Options{})
	var record entry.Record
	for offset := int64(10); reader.Next(&record); offset++ {
		d.Add(&record, offset)
	}
	d.EndBatch(&Batch{Header: header, Lane: 2, IngestedMicros: 7})

	const batch = `stream="00000000-0000-0000-0000-000000000001" client="app" lane=2 offset=%d ingested_at=1970-01-01T00:00:00.000007Z`
	want := fmt.Sprintf(`{_meta={`+batch+` timestamp=2024-01-31T10:00:00.123Z partition=3 key=0x6b headers=[{key="h" value=0x01} {key="h"} {key="caf\\xe9" value=0x}] tombstone=false}}
{_meta={`+batch+` partition=3 key=0x headers=[] tombstone=true}}
{_rescued="{\"/_meta/timestamp\":4611686018427387903}" _meta={`+batch+` partition=3 headers=[] tombstone=false}}
{_meta={`+batch+` timestamp=1970-01-01T00:00:00.005Z partition=3 headers=[] tombstone=false} value=0x7b reason="the JSON ends early, before a key in double quotes at byte 1"}
`, 10, 12, 13, 11)
	var got strings.Builder
	for _, row := range assemble(d.Rows) {
		fmt.Fprintln(&got, show(d.Rows.Root.Type, row))
	}
	fmt.Fprintln(&got, show(RejectedSchema, assemble(d.Rejected)[0]))
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestMetaKeepsRareValuesInTheirRows(t *testing.T) {
	d := New(Prepare(nil, config.FormatAuto), Options{})
	for i := range 300 {
		var key []byte
		var headers []entry.RecordHeader
		value, millis := []byte("{}"), int64(i)
		switch i % 17 {
		case 3:
			key = []byte("k")
		case 7:
			headers = []entry.RecordHeader{{Key: "a"}, {Key: "b"}}
		case 9:
			value = nil
		case 12:
			millis = -1
		case 15:
			value = []byte(`{"new":1}`)
		}
		record := entry.NewRecord(millis, key, value, headers...)
		if d.Add(&record, int64(i)); i%100 == 99 {
			d.LeaveBatch(&Batch{Header: entry.Header{Stream: uuid.UUID{15: byte(i / 100)}}})
		}
	}
	d.Settle()
	for i, row := range assemble(d.Rows) {
		m := row["_meta"].(map[string]any)
		if m["offset"] != int64(i) || m["stream"] != (uuid.UUID{15: byte(i / 100)}).String() ||
			(m["key"] != nil) != (i%17 == 3) || (len(m["headers"].([]any)) == 2) != (i%17 == 7) ||
			m["tombstone"] != (i%17 == 9) || (m["timestamp"] == nil) != (i%17 == 12) || (row["_rescued"] != nil) != (i%17 == 15) {
			t.Fatalf("row %d is %v", i, row)
		}
	}
}

func TestTimestampThatCannotBeKeptRejectsItsRecord(t *testing.T) {
	d := New(structOf(metaField), Options{})
	d.Add(&entry.Record{TimestampMillis: 1 << 60, Value: []byte("{}")}, 0)
	d.EndBatch(&Batch{})
	if rejected := assemble(d.Rejected); len(rejected) != 1 || !strings.Contains(rejected[0]["reason"].(string), "1152921504606846976") {
		t.Errorf("rejected %v", rejected)
	}
}

func TestNestingLimits(t *testing.T) {
	nest := func(open, closer string, levels int) []byte {
		return []byte(`{"a":` + strings.Repeat(open, levels-1) + "1" + strings.Repeat(closer, levels-1) + "}")
	}
	for _, c := range []struct {
		open, closer, column string
		columns              int
	}{{`{"a":`, "}", "struct<", 31}, {"[", "]", "array<", 12}} {
		table := evolving()
		deepest := nest(c.open, c.closer, 64)
		results := table.commit(deepest, nest(c.open, c.closer, 65), nest(c.open, c.closer, 1e6))
		if err := checkResult(deepest, results[0], table.schema); err != nil || results[0].rescued != "" {
			t.Errorf("64 levels of %s: %v, rescued %q", c.open, err, results[0].rescued)
		}
		if got := strings.Count(userColumns(table.schema), c.column); got != c.columns {
			t.Errorf("%d levels of %s, want %d and then text", got, c.column, c.columns)
		}
		for _, r := range results[1:] {
			if !strings.HasPrefix(r.rejected, "nested deeper than 64 levels at byte") {
				t.Errorf("too many levels of %s: %q", c.open, r.rejected)
			}
		}
	}
}

func keyedByIDs(from, to int) string {
	var members []string
	for id := from; id < to; id++ {
		members = append(members, fmt.Sprintf(`"id%d":%d`, id, id))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestFieldsPastTheColumnLimitAreRescued(t *testing.T) {
	table := evolving()
	record := []byte(`{"byId":` + keyedByIDs(0, 2100) + `,"name":"x"}`)
	r := table.commit(record)[0]
	if err := checkResult(record, r, table.schema); err != nil {
		t.Fatal(err)
	}
	if leaves := infer.Leaves(table.schema); leaves != 2000 || r.row["name"] != "x" || !strings.HasPrefix(r.rescued, `{"/byId/id1999":1999,`) {
		t.Errorf("%d leaves, name %v, rescued %.50s", leaves, r.row["name"], r.rescued)
	}
	if r := table.commit([]byte(`{"late":1}`))[0]; r.rescued != `{"/late":1}` {
		t.Errorf("rescued %q", r.rescued)
	}
}

func TestLongPathIsRescued(t *testing.T) {
	outer := strings.Repeat("k", 1020)
	if r := evolving().commit([]byte(`{"` + outer + `":[{"four":1,"five5":2}]}`))[0]; r.rescued != `{"/`+outer+`/0/five5":2}` {
		t.Errorf("got %v", r)
	}
	fits, long := strings.Repeat("k", 1024), strings.Repeat("k", 1025)
	r := evolving().commit([]byte(`{"` + fits + `":1,"` + long + `":2}`))[0]
	if r.row[fits] != int64(1) || r.rescued != `{"/`+long+`":2}` {
		t.Errorf("got %v", r)
	}
}

func TestRecordThatWouldExhaustMemoryIsRejected(t *testing.T) {
	key := strings.Repeat("k", 1000)
	table := evolving()
	table.commit([]byte(`{"wide":[` + keyedByIDs(0, 1000) + `],"` + key + `":[1]}`))
	results := table.commit(
		[]byte(`{"wide":[`+strings.Repeat("null,", 9000)+`{}]}`),
		[]byte(`{"`+key+`":[`+strings.Repeat("0.5,", 40000)+`1]}`),
		[]byte(`{"wide":[{"id7":7}]}`),
	)
	if !strings.Contains(results[0].rejected, "more than 8388608 values and nulls") ||
		!strings.Contains(results[1].rejected, "more than 32 MiB") ||
		show(table.schema, results[2].row) != "{wide=[{id7=7}]}" {
		t.Errorf("got %.300v", results)
	}
}

func TestPanicRejectsOneRecord(t *testing.T) {
	d := New(Prepare(schemaOf("a:long,b:long"), config.FormatAuto), Options{})
	d.root.byKey["b"].leaf = nil
	for i, value := range []string{`{"a":1}`, `{"a":2,"b":2}`, `{"a":3}`} {
		d.Add(&entry.Record{Value: []byte(value)}, int64(i))
	}
	d.EndBatch(&Batch{})
	rows, rejected := assemble(d.Rows), assemble(d.Rejected)
	if len(rows) != 2 || rows[1]["a"] != int64(3) || !strings.Contains(rejected[0]["reason"].(string), "fault in Lakeward") {
		t.Errorf("rows %v, rejected %v", rows, rejected)
	}
}

func TestCheckRefusesOtherUsesOfSystemNames(t *testing.T) {
	for columns, ok := range map[string]bool{
		"a:long": true, "_rescued:string": true, "_Rescued:long": false, "_rescued:string!": false, "_meta:struct<a:long>": false,
	} {
		if err := Check(schemaOf(columns)); (err == nil) != ok {
			t.Errorf("%s: %v", columns, err)
		}
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	schema := schemaOf("n:long,d:double,f:float,c:decimal(38,2),s:string,t:timestamp,b:binary,o:struct<l:array<boolean>>,m:map<string,date>")
	d := New(Prepare(schema, config.FormatAuto), Options{Timezone: berlin, Evolve: true})
	d.Observe(true)
	values := []string{
		`{"n":1,"d":0.12345678901234567,"f":1.5,"c":"1.25","s":"a\né","t":"2024-01-31T10:00:00Z","b":"AQI=","o":{"l":[true]},"m":{"k":1}}`,
		`{ "T" : "2024-01-31 10:00", "s": {"k": [1]}, "\u006e": "x", "d": 18014398509481984, "new": [], "n": 2 }`,
		`{"t":1706695200123,"o":null}`,
	}
	records := make([]entry.Record, len(values))
	for i, value := range values {
		records[i] = entry.Record{Key: []byte("k"), Value: []byte(value)}
	}
	allocations := testing.AllocsPerRun(20, func() {
		d.Reset()
		for i := range records {
			d.Add(&records[i], 0)
		}
	})
	if allocations != 0 || d.Rows.Rows != len(records) {
		t.Errorf("%v allocations for %d rows", allocations, d.Rows.Rows)
	}
}

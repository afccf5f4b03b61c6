package decode

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/avro"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/protobuf"
	"lakeward/lakewriter/internal/typed"
)

var ruleKeys = map[string]string{
	"generated": delta.GenerationKey, "made": delta.OwnGenerationKey, "default": delta.DefaultKey,
	"width": delta.WidthKey, "invariant": delta.InvariantKey, "identity": "delta.identity.start",
}

// ruledTable takes rules such as "generated day date(ts)", "check name n > 0" and "partition p".
func ruledTable(fields string, rules ...string) *testTable {
	tt := &testTable{schema: schemaOf(fields), options: Options{Evolve: true, Timezone: time.FixedZone("", 2*3600)}}
	tt.options.Layout.Properties = map[string]string{}
	for _, rule := range rules {
		switch words := append(strings.SplitN(rule, " ", 3), ""); words[0] {
		case "foreign":
			tt.options.Evolve = false
		case "check":
			tt.options.Layout.Properties[delta.ConstraintPrefix+words[1]] = words[2]
		case "partition":
			tt.options.Layout.Partitions = append(tt.options.Layout.Partitions, words[1])
		default:
			f := &tt.schema.Fields[fieldIndex(tt.schema, words[1])]
			*f = naming.With(*f, ruleKeys[words[0]], words[2])
		}
	}
	return tt
}

// expect takes records, each followed by its result or by a part of its reason.
func (tt *testTable) expect(t *testing.T, pairs ...string) {
	t.Helper()
	var records [][]byte
	for i := 0; i < len(pairs); i += 2 {
		if records = append(records, []byte(pairs[i])); pairs[i] == "TOMBSTONE" {
			records[i/2] = nil
		}
	}
	for i, r := range tt.commit(records...) {
		got, want := strings.TrimSpace(show(tt.schema, r.row)+" "+r.rescued), pairs[2*i+1]
		if r.row != nil && got != want || r.row == nil && (want[0] == '{' || !strings.Contains(r.rejected, want)) {
			t.Errorf("%q\n got %s%s\nwant %s", records[i], got, r.rejected, want)
		}
	}
}

const lateEvening = `"ts":"2024-01-31T23:30:00Z"`

func TestGeneratedColumns(t *testing.T) {
	ruledTable("ts:timestamp,day:date,y:long,m:string", "generated day date(ts)", "generated y year(ts)", "generated m date_format(ts,'MM')").expect(t,
		`{`+lateEvening+`}`, `{ts=2024-01-31T23:30:00Z day=2024-02-01 y=2024 m="02"}`,
		`{"day":[2024,2,1],"y":null,"m":"02",`+lateEvening+`}`, `{ts=2024-01-31T23:30:00Z day=2024-02-01 y=2024 m="02"}`,
		`{"DAY":[2024, 1, 31],"y":1999,"m":2,`+lateEvening+`}`, `{ts=2024-01-31T23:30:00Z day=2024-02-01 y=2024 m="02"} {"/DAY":[2024,1,31],"/y":1999,"/m":2}`,
		`{"day":"soon",`+lateEvening+`}`, `{ts=2024-01-31T23:30:00Z day=2024-02-01 y=2024 m="02"} {"/day":"soon"}`,
		`{"ts":"soon","day":0}`, `{} {"/ts":"soon","/day":0}`,
		`{"ts":"9999-12-31T23:00:00Z"}`, `"day" needs a time outside`,
		`TOMBSTONE`, `{}`)
	ruledTable("day:date!,ts:timestamp", "generated day date(ts)", "foreign").expect(t,
		`{}`, `"day" is null, and the column is NOT NULL`,
		`{"day":0,`+lateEvening+`}`, `/day is not the one that its column generates and the table has no _rescued`,
		`{"day":null,`+lateEvening+`}`, `{day=2024-02-01 ts=2024-01-31T23:30:00Z}`,
		`{`+lateEvening+`}`, `{day=2024-02-01 ts=2024-01-31T23:30:00Z}`)
}

func TestMadeColumnsAreInUTC(t *testing.T) {
	ruledTable("s:struct<ts:timestamp>,day:date,hour:timestamp,in:timestamp,sent:date,later:date",
		"made day CAST(`s`.`ts` AS DATE)", "made hour DATE_TRUNC('HOUR', `s`.`ts`)", "made later CAST(`absent` AS DATE)",
		"made in DATE_TRUNC('SECOND', `_meta`.`ingested_at`)", "made sent CAST(`_meta`.`timestamp` AS DATE)").expect(t,
		`{"s":{`+lateEvening+`}}`, `{s={ts=2024-01-31T23:30:00Z} day=2024-01-31 hour=2024-01-31T23:00:00Z in=1970-01-01T00:00:00Z sent=1970-01-01}`,
		`{"s":null}`, `{in=1970-01-01T00:00:00Z sent=1970-01-01}`)

	tt := ruledTable("in:date,sent:date", "made in date(_meta.ingested_at)", "made sent date(_meta.timestamp)")
	d := New(Prepare(tt.schema, ""), tt.options)
	d.BeginBatch(&Batch{IngestedMicros: 3 * 86400e6})
	d.Add(&entry.Record{Value: []byte(`{}`), TimestampMillis: 2 * 86400e3}, 0)
	d.Add(&entry.Record{Value: []byte(`{}`), TimestampMillis: -1}, 1)
	d.EndBatch(&Batch{})
	if rows := assemble(d.Rows); show(tt.schema, rows[0])+show(tt.schema, rows[1]) != "{in=1970-01-04 sent=1970-01-03}{in=1970-01-04}" {
		t.Errorf("the rows are %v", rows)
	}
}

func TestConstraints(t *testing.T) {
	invariant, _ := json.Marshal(map[string]any{"expression": map[string]string{"expression": "s.w IS NULL OR s.w < 0"}})
	ruledTable("n:long,s:struct<w:decimal(30,1)>,l:array<long>", "check positive n > 0", "check listed l IS NULL OR n > 5", "invariant s "+string(invariant)).expect(t,
		`{"n":0,"new":1}`, `the row breaks the CHECK constraint "positive" (n > 0)`,
		`{"n":1,"s":{"w":-0.1}}`, `{n=1 s={w=-0.1}}`,
		`{"n":"x"}`, `"positive" (n > 0), which is null for it`,
		`{"n":1,"s":{"w":0}}`, `the invariant of column "s"`,
		`{"n":1,"l":[]}`, `"listed"`,
		`{"n":6,"l":[1,null]}`, `{n=6 l=[1 null]}`,
		`TOMBSTONE`, `"positive"`)
}

func TestWidthsAndPartitions(t *testing.T) {
	ruledTable("v:string,c:string!,m:map<string,array<string>>", "width v varchar(2)", "width c char(2)", "width m map<char(1),array<varchar(1)>>").expect(t,
		`{"v":"é😀","c":"a"}`, `{v="é😀" c="a"}`,
		`{"v":"ab ","c":12}`, `{c="12"} {"/v":"ab "}`,
		`{"v":[10],"c":""}`, `{c=""} {"/v":[10]}`,
		`{"c":"abc"}`, `NOT NULL and the record's value is longer than its column's 2 characters`,
		`{"c":"","m":{"kk":[],"k":["ab","a",10]}}`, `{c="" m=["k":[null "a" null]]} {"/m/kk":[],"/m/k/0":"ab","/m/k/2":10}`)
	ruledTable("_text:string", "width _text varchar(2)").expect(t, "ab", `{_text="ab"}`, "abc", "the value is longer")
	ruledTable("p:string,q:string!,b:binary", "partition p", "partition q", "partition b").expect(t,
		`{"p":"","q":"a","b":"/w=="}`, `{q="a"} {"/p":"","/b":"/w=="}`,
		`{"q":""}`, "is empty, which a partition column reads as null")
	ruledTable("p:string,v:string", "partition p", "width v char(1)", "foreign").expect(t, `{"p":""}`, `{}`, `{"v":"ab"}`, "has no _rescued column")
}

// Spark would hide such a field, and its UPDATE would erase the values.
func TestAStructWithACharGainsNoField(t *testing.T) {
	for _, how := range []string{"inferred", "by a schema", "by the settings"} {
		tt := ruledTable("s:struct<a:string>,l:array<struct<a:string>>", "width s struct<a:char(2)>", "width l array<struct<a:varchar(2)>>")
		switch how {
		case "by a schema":
			tt.options.Unframed = newFake("struct<s:struct<a:string,b:long>,l:array<struct<b:long>>,n:long>")
		case "by the settings":
			settings, err := config.ParseColumns("s.b long, l.b long")
			if err != nil {
				t.Fatal(err)
			}
			tt.options.Columns = Rules(settings, false)
		}
		tt.expect(t, `{"s":{"a":"x","b":5},"l":[{"b":6}],"n":1}`, `{s={a="x"} l=[{}] n=1} {"/s/b":5,"/l/0/b":6}`)
	}
}

func TestANewColumnBreaksNoRule(t *testing.T) {
	ruledTable("status:string", `check known status IN ( "NEW" , "Paid" )`).expect(t,
		`{"status":"NEW","new":true,"paid":"no"}`, `{status="NEW" new=true paid="no"}`)
	// The made column's source was renamed or dropped.
	ruledTable("day:date", "made day CAST(`at` AS DATE)").expect(t, `{"at":1706745599}`, `{at=1706745599}`)
}

func TestAPartitionsValueIsBounded(t *testing.T) {
	most := strings.Repeat("x", partitionValueBytesMax)
	ruledTable("p:string,q:string!", "partition p", "partition q").expect(t,
		`{"p":"`+most+`","q":"a"}`, `{p="`+most+`" q="a"}`,
		`{"p":["`+most+`"],"q":"a"}`, `{q="a"} {"/p":["`+most+`"]}`,
		`{"q":"x`+most+`"}`, "longer than the 4 KiB")
	ruledTable("_text:string", "partition _text").expect(t, "x"+most, "longer than the 4 KiB")
	raw := ruledTable("_bytes:binary", "partition _bytes")
	raw.options.Format = config.FormatBytes
	raw.expect(t, "x"+most, "longer than the 4 KiB")
}

func TestDefaultsAndIdentities(t *testing.T) {
	ruledTable("s:string,n:double,at:timestamp,p:string", "default s 'new'", "default n 1.5", "default at current_timestamp()", "default p ''", "partition p").expect(t,
		`{}`, `{s="new" n=1.5 at=1970-01-01T00:00:00.000007Z}`,
		`{"s":null,"n":"x","at":null}`, `{} {"/n":"x"}`,
		`{"n":2,"at":null}`, `{s="new" n=2}`,
		`TOMBSTONE`, `{}`)
	ruledTable("id:long,l:array<long>", "identity id 1", "default l array(1)").expect(t,
		`{"id":1,"l":[]}`, `{id=1 l=[]}`,
		`{"id":1}`, `its default (array(1)) cannot be evaluated`,
		`{"l":null}`, `identity column`)
}

func formatRules(t *testing.T, compile func(*schemas.Source) (typed.Schema, error), source schemas.Source) *testTable {
	schema, err := compile(&source)
	if err != nil {
		t.Fatal(err)
	}
	tt := ruledTable("n:long,v:array<string>,same:long,s:string", "check positive n > 0", "width v array<char(1)>", "generated same n", "default s 'new'")
	if tt.options.Unframed, _, err = schema.Select([]byte{0}); err != nil {
		t.Fatal(err)
	}
	return tt
}

// The records that have s can be filled without JSON.
func TestRulesHoldForAvroAndProtobuf(t *testing.T) {
	formatRules(t, avro.Compile, schemas.Source{Kind: schemas.Avro, Text: `{"type":"record","name":"r","fields":[{"name":"n","type":"long"},
		{"name":"v","type":{"type":"array","items":"string"}},{"name":"same","type":["null","long"]},{"name":"s","type":["null","string"]}]}`}).expect(t,
		"\x02\x02\x02a\x00\x00\x02\x02x", `{n=1 v=["a"] same=1 s="x"}`,
		"\x03\x00\x00\x02\x02x", `"positive"`,
		"\x02\x04\x04ab\x02a\x00\x00\x02\x02x", `{n=1 v=[null "a"] same=1 s="x"} {"/v/0":"ab"}`,
		"\x02\x00\x02\x04\x02\x02x", `{n=1 v=[] same=1 s="x"} {"/same":2}`,
		"\x02\x00\x00\x00", `{n=1 v=[] same=1}`)
	formatRules(t, protobuf.Compile, schemas.Source{Kind: schemas.Protobuf, Text: `syntax = "proto3"; message R { int64 n = 1; repeated string v = 2; optional string s = 3; }`}).expect(t,
		"\x08\x01\x12\x01a", `{n=1 v=["a"] same=1 s="new"}`,
		"\x08\x01\x12\x02ab\x1a\x00", `{n=1 v=[null] same=1 s=""} {"/v/0":"ab"}`,
		"\x12\x01a\x1a\x00", `"positive"`)
}

func TestRulesThatCannotBeKept(t *testing.T) {
	for rule, want := range map[string]string{
		"check c hash(n) > 0":      `the CHECK constraint "c" (hash(n) > 0) cannot be enforced: hash(long) is not supported; drop it`,
		"check c _rescued IS NULL": `reading "_rescued"`,
		"generated d date(gone)":   `generated column "d"`,
		"generated d d":            `generated too`,
		"generated d date(n)":      `a cast from long to date`,
		"width n char(1)":          `limit of column "n"`,
		"invariant n {}":           `invariant of column "n"`,
	} {
		tt := ruledTable("n:long,d:date", rule)
		if err := CheckTable(tt.schema, tt.options.Layout, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", rule, err)
		}
		tt.expect(t, `{"n":1}`, want)
	}
}

func TestRulesAllocateNothing(t *testing.T) {
	if plain := New(Prepare(schemaOf("n:long"), config.FormatAuto), Options{}); plain.demands != nil {
		t.Error("a table without rules has demands")
	}
	tt := ruledTable("ts:timestamp,day:string,v:string,s:string", "generated day date_format(ts,'dd')", "width v char(2)", "default s 'new'", "check c v LIKE '_%'")
	d, record := New(Prepare(tt.schema, ""), tt.options), &entry.Record{Value: []byte(`{"day":"01","v":"éé",` + lateEvening + `}`)}
	allocations := testing.AllocsPerRun(10, func() { d.Reset(); d.Add(record, 0) })
	if allocations > 0 || d.Rows.Rows != 1 || d.RescuedRows > 0 {
		t.Errorf("%v allocations; %s", allocations, d.Verdict())
	}
}

func TestEnforce(t *testing.T) {
	const fields = "l:array<long>,ts:timestamp,day:date,in:date,v:string"
	// The rows come from a table that has the columns without the rules.
	enforce := func(record string, rules ...string) (string, error) {
		plain, ruled := ruledTable(fields), ruledTable(fields, rules...)
		decoded := plain.decode([][]byte{[]byte(`{"l":[1,2]}`), []byte(record)}).Rows
		rows := columns.New(Prepare(ruled.schema, ""))
		for i, leaf := range decoded.Root.Leaves {
			if *rows.Root.Leaves[i] = *leaf; len(leaf.Repeats) > 0 && leaf.Storage == columns.Ints {
				rows.Root.Leaves[i].Ints, rows.Root.Leaves[i].Repeats = []int64{leaf.Ints[0], leaf.Ints[0]}, nil
			}
		}
		rows.Rows = decoded.Rows
		err := Enforce(rows, ruled.options)
		all := assemble(rows)
		return show(ruled.schema, all[0]) + show(ruled.schema, all[1]), err
	}
	got, err := enforce(`{`+lateEvening+`}`, "generated day date(ts)", "made in date(_meta.ingested_at)", "check c l IS NOT NULL OR day > '2024-01-31'")
	if want := "{l=[1 2] in=1970-01-01}{ts=2024-01-31T23:30:00Z day=2024-02-01 in=1970-01-01}"; err != nil || got != want {
		t.Errorf("%s, %v", got, err)
	}
	for rule, want := range map[string]string{
		"generated day date(ts)": "is not the stored one", "check c l IS NOT NULL": `breaks the CHECK constraint "c"`,
		"width v char(1)": "is longer", "check c v > 1": "cannot be enforced",
	} {
		if _, err := enforce(`{"day":0,"v":"ab",`+lateEvening+`}`, rule); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", rule, err)
		}
	}
}

func TestFitterKeepsRules(t *testing.T) {
	tt := ruledTable("ts:timestamp,day:date,v:string", "generated day date(ts)", "width v char(1)")
	f := NewFitter(Prepare(tt.schema, ""), tt.options)
	fits := func(column int, value string) bool {
		_, ok := f.Fit(f.Rows.Root.Children[column], []byte(value), 0)
		return ok
	}
	if fits(1, `"2024-01-01"`) || fits(2, `"ab"`) || !fits(2, `"a"`) {
		t.Error("a repair could break a rule")
	}
}

func TestRulesHoldThroughAliasesAndForFilledColumns(t *testing.T) {
	tt := ruledTable("v:string,client:string", "width v char(1)", "width client char(1)")
	settings, err := config.ParseColumns("client from _meta.client")
	if err != nil {
		t.Fatal(err)
	}
	tt.options.Columns, tt.options.Unframed = Rules(settings, false), newFake("struct<renamed|v:string>")
	tt.expect(t, `{"renamed":"ab"}`, `{} {"/renamed":"ab","/client":"app"}`)
}

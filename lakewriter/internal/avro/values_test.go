package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/typed"
)

func record(fields string) string { return `{'type':'record','name':'R','fields':[` + fields + `]}` }
func field(t string) string       { return record(`{'name':'a','type':` + t + `}`) }
func means(base, name string) string {
	return `{'type':'` + base + `','logicalType':'` + name + `'}`
}

func connect(base, name string) string {
	return `{'type':'` + base + `','connect.name':'` + name + `'}`
}

// raw is bytes without a length.
type raw string

// encode writes ints as Avro's longs, and strings with their length.
func encode(parts ...any) []byte {
	dst := []byte{}
	for _, part := range parts {
		switch part := part.(type) {
		case int:
			dst = binary.AppendVarint(dst, int64(part))
		case string:
			dst = appendBytes(dst, part)
		case raw:
			dst = append(dst, part...)
		default:
			dst, _ = binary.Append(dst, binary.LittleEndian, part)
		}
	}
	return dst
}

// stored shows the values of a row, and what was rescued.
func stored(d *decode.Decoder) string {
	var shown []string
	d.EndBatch(&decode.Batch{})
	for _, l := range d.Rows.Root.Leaves {
		switch {
		case l.Path[0] == "_meta", len(l.Ints)+len(l.Floats)+len(l.Ends) == 0:
		case l.Storage == columns.Ints:
			shown = append(shown, fmt.Sprint(l.Ints))
		case l.Storage == columns.Floats:
			shown = append(shown, fmt.Sprint(l.Floats))
		case l.Type.Kind == delta.String:
			shown = append(shown, string(l.Data))
		default:
			shown = append(shown, fmt.Sprintf("%x", l.Data))
		}
	}
	return strings.Join(shown, " ")
}

const (
	decimal92 = `{'type':'bytes','logicalType':'decimal','precision':9,'scale':2}`
	point     = `{'type':'record','name':'geo.Point','fields':[{'name':'x','type':'int'}]}`
)

// A row whose stored form ends in a _rescued object is expected off the fast path, and any other on it.
var typeCases = []struct {
	avro           string
	data           []byte
	column, stored string
}{
	{`'boolean'`, encode(true), "boolean", "[1]"},
	{`'int'`, encode(math.MinInt32), "integer", "[-2147483648]"},
	{`'long'`, encode(math.MaxInt64), "long", "[9223372036854775807]"},
	{`'float'`, encode(float32(1e20)), "float", "[1.0000000200408773e+20]"},
	{`'double'`, encode(math.NaN()), "double", "[NaN]"},
	{`'bytes'`, encode("\xff"), "binary", "ff"},
	{`{'type':'fixed','name':'F','size':2}`, encode(raw("\x01\x02")), "binary", "0102"},
	{`{'type':'enum','name':'E','symbols':['A','B']}`, encode(1), "string", "B"},
	{`['null','string'],'default':'x'`, encode(0), "string", ""},
	{`['string','null'],'default':'x'`, encode(1), "string", ""},
	{`['string','null']`, encode(0, "é"), "string", "é"},
	{`['null','int',` + point + `]`, encode(2, 7), "struct<int:integer,Point:struct<x:integer>>", "[7]"},
	{`[` + point + `,{'type':'fixed','name':'b.Point','size':1}]`, encode(0, 7), "struct<geo.Point:struct<x:integer>,b.Point:binary>", "[7]"},
	{`{'type':'array','items':'int'}`, encode(2, 1, 2, -1, 1, 3, 0), "array<integer>", "[1 2 3]"},
	{`{'type':'map','values':['null','long']}`, encode(1, "k", 0, 1, "l", 1, 5, 0), "map<string,long>", "kl [5]"},
	{`{'type':'map','values':'int'}`, encode(2, "k", 1, "k", 2, 0), "map<string,integer>", `k [1] {"/a/k":2}`},
	{`['null',{'type':'record','name':'Empty','fields':[]}]`, encode(1), "string", "{}"},
	{`['null','R']`, encode(1, 1, 0), "string", `{"a":{"a":null}}`},
	{decimal92, encode("\xff\x00"), "decimal(9,2)", "[-256]"},
	{decimal92, encode("\x3b\x9a\xca\x00"), "decimal(9,2)", `{"/a":10000000.00}`},
	{`{'type':'fixed','name':'F','size':9,'logicalType':'decimal','precision':20}`, encode(raw("\xff"), int64(-1)), "decimal(20,0)", strings.Repeat("f", 32)},
	{`{'type':'bytes','logicalType':'decimal','precision':50,'scale':1}`, encode("\x01" + strings.Repeat("\x00", 17)), "string", "8711228593176024664662389950253266213273.6"},
	{means("bytes", "big-decimal"), encode(3, "\x7f", 1), "string", "12.7"},
	{`{'type':'bytes','logicalType':'decimal','precision':2,'scale':3}`, encode("\x01"), "binary", "01"},
	{`{'type':'fixed','name':'F','size':1,'logicalType':'decimal','precision':3}`, encode(raw("\x01")), "binary", "01"},
	{means("long", "date"), encode(1), "long", "[1]"},
	{means("int", "unheard-of"), encode(1), "integer", "[1]"},
	{means("int", "date"), encode(-1), "date", "[-1]"},
	{means("int", "date"), encode(1700000000), "date", `{"/a":"1700000000 days since 1970"}`},
	{means("int", "time-millis"), encode(5), "long", "[5000]"},
	{means("long", "time-micros"), encode(5), "long", "[5]"},
	{means("long", "timestamp-millis"), encode(5), "timestamp", "[5000]"},
	{means("long", "timestamp-millis"), encode(1700000000000000), "timestamp", `{"/a":"1700000000000000 ms since 1970"}`},
	{means("long", "timestamp-micros"), encode(253402300799000000), "timestamp", "[253402300799000000]"},
	{means("long", "timestamp-nanos"), encode(-1), "timestamp", "[-1]"},
	{means("long", "local-timestamp-millis"), encode(0), "timestamp", "[-3600000000]"},
	{means("long", "local-timestamp-nanos"), encode(1000), "timestamp", "[-3599999999]"},
	{means("long", "local-timestamp-micros"), encode(1711852200000000), "timestamp", `{"/a":"2024-03-31T02:30:00"}`},
	{means("string", "uuid"), encode("not one"), "string", "not one"},
	{`{'type':'fixed','name':'F','size':16,'logicalType':'uuid'}`, encode(raw("0123456789abcdef")), "string", "30313233-3435-3637-3839-616263646566"},
	{`{'type':'fixed','name':'F','size':12,'logicalType':'duration'}`, encode([]uint32{1, 2, math.MaxUint32}), "struct<months:long,days:long,milliseconds:long>", "[1] [2] [4294967295]"},
	{connect("long", "io.debezium.time.MicroTimestamp"), encode(1), "timestamp", "[-3599999999]"},
	{connect("long", "io.debezium.time.NanoTime"), encode(1500), "long", `{"/a":1.500}`},
	{connect("string", "io.debezium.time.ZonedTimestamp"), encode("1970-01-01T02:00:01+02:00"), "timestamp", "[1000000]"},
	{connect("string", "io.debezium.time.ZonedTimestamp"), encode("infinity"), "timestamp", `{"/a":"infinity"}`},
	{connect("string", "io.debezium.time.Date"), encode("x"), "string", "x"},
	{
		`{'type':'bytes','logicalType':'decimal','precision':64,'scale':2,'connect.name':'org.apache.kafka.connect.data.Decimal','connect.parameters':{'scale':'2'}}`,
		encode("\x01"), "decimal(38,2)", strings.Repeat("0", 31) + "1",
	},
	{
		`{'type':'record','name':'V','connect.name':'io.debezium.data.VariableScaleDecimal','fields':[{'name':'scale','type':'int'},{'name':'value','type':'bytes'}]}`,
		encode(3, "\x85"), "string", "-0.123",
	},
}

func inBerlin(t *testing.T) decode.Options {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return decode.Options{Timezone: zone}
}

func TestEachType(t *testing.T) {
	for _, c := range typeCases {
		w := newWriter(t, field(c.avro))
		table := tableFor(w)
		d, filled := bothWays(t, w, table, inBerlin(t), c.data)
		if column := table.Fields[0].Type.String(); column != c.column || stored(d) != c.stored || d.Rows.Rows != 1 {
			t.Errorf("%s: %s %q (%s), want %s %q", c.avro, column, stored(d), d.Verdict(), c.column, c.stored)
		}
		if filled+d.RescuedRows != 1 {
			t.Errorf("%s: %d filled and %d rescued", c.avro, filled, d.RescuedRows)
		}
	}
}

func TestNoTypeAllocates(t *testing.T) {
	for _, c := range typeCases {
		w := newWriter(t, field(c.avro))
		buffer := columns.New(w.Bind(nil).Type())
		b := w.Bind(typed.NewTarget(buffer.Root))
		var text []byte
		if allocations := testing.AllocsPerRun(3, func() {
			buffer.Reset()
			b.Fill(c.data)
			text, _ = b.AppendJSON(text[:0], c.data)
		}); allocations > 0 {
			t.Errorf("%s: %v allocations", c.avro, allocations)
		}
	}
}

func TestTablesOfOtherVersions(t *testing.T) {
	two := func(a, b string) string {
		return record(`{'type':'int','name':` + a + `},{'type':'int','name':` + b + `}`)
	}
	for _, c := range []struct {
		table, writer string
		data          []byte
		stored        string
		filled        int
	}{
		{field(`'long'`), field(`'int'`), encode(5), "[5]", 1},
		{field(`'int'`), field(`'long'`), encode(1 << 40), `{"/a":1099511627776}`, 0},
		{field(`'double'`), field(`'long'`), encode(1 << 53), "[9.007199254740992e+15]", 1},
		{field(`'double'`), field(`'long'`), encode(1<<53 + 1), `{"/a":9007199254740993}`, 0},
		{field(`'double'`), field(`'float'`), encode(float32(0.1)), "[0.10000000149011612]", 1},
		{field(`'bytes'`), field(`'string'`), encode("abcd"), "61626364", 1},
		{field(`'string'`), field(`'bytes'`), encode("abcd"), "abcd", 1},
		{field(`'string'`), field(`'bytes'`), encode("\xff"), `{"base64":"/w=="}`, 0},
		{field(`'long'`), field(`'bytes'`), encode("\xd7\x6d\xf8"), `{"/a":{"base64":"1234"}}`, 0},
		{field(`'long'`), field(means("long", "timestamp-millis")), encode(5), "[5]", 1},
		{field(`'long'`), field(connect("long", "io.debezium.time.NanoTime")), encode(5000), "[5000]", 1},
		{field(`'long'`), field(means("int", "time-millis")), encode(5), "[5]", 1},
		{field(`'double'`), field(means("int", "time-millis")), encode(5), "[5]", 1},
		{field(means("long", "time-micros")), field(means("int", "time-millis")), encode(5), "[5000]", 1},
		{field(`'string'`), field(`['int','string']`), encode(1, "x"), "x", 1},
		{field(strings.Replace(decimal92, "2", "4", 1)), field(decimal92), encode("\xff"), "[-100]", 1},
		{two(`'z'`, `'a'`), field(`'int'`), encode(5), "[5]", 1},
		{field(`'int'`), record(`{'name':'a','type':'int'},{'name':'new','type':['null','int']}`), encode(5, 0), "[5]", 1},
		{field(`'int'`), two(`'a'`, `'A'`), encode(5, 6), `[5] {"/A":6}`, 0},
		{field(`'int'`), two(`'dropped'`, `'a'`), encode(5, 6), "[6]", 1},
		{field(`'int'`), record(`{'name':'b','aliases':['a'],'type':'int'}`), encode(5), "[5]", 1},
		{record(`{'name':'b','aliases':['a'],'type':'int'}`), field(`'int'`), encode(5), "[5]", 1},
		{field(`'int'`), two(`'b','aliases':['a']`, `'a'`), encode(5, 6), `[6] {"/b":5}`, 0},
	} {
		options := decode.Options{Columns: rules.New([]config.Column{{Path: []string{"dropped"}, Drop: true}})}
		d, filled := bothWays(t, newWriter(t, c.writer), tableFor(newWriter(t, c.table)), options, c.data)
		if stored(d) != c.stored || filled != c.filled {
			t.Errorf("%s into %s: %q with %d filled, want %q with %d", c.writer, c.table, stored(d), filled, c.stored, c.filled)
		}
	}
}

func TestBindingPicksTheAliasThatTheTableHas(t *testing.T) {
	target := typed.NewTarget(columns.New(tableFor(newWriter(t, field(`'int'`)))).Root)
	b := newWriter(t, record(`{'name':'b','aliases':['c','a'],'type':'int'}`)).Bind(target)
	text, _ := b.AppendJSON(nil, encode(5))
	if f := b.Type().Fields[0]; string(text) != `{"a":5}` || f.Name != "a" || string(f.Metadata[typed.AliasesKey]) != `["c","b"]` {
		t.Errorf("%s, with the field %s %s", text, f.Name, f.Metadata)
	}
}

func TestSchemasThatAreNotRecords(t *testing.T) {
	for _, c := range []struct {
		avro         string
		data         []byte
		column, text string
	}{
		{`'string'`, encode("k"), "string", `"k"`},
		{`['null','long']`, encode(1, 7), "long", "7"},
		{`'bytes'`, []byte("abc"), "binary", `"YWJj"`},
		{`'null'`, encode(), "none", "null"},
		{record(``), encode(), "none", "{}"},
		{`[` + point + `,'int']`, encode(0, 1), "struct<Point:struct<x:integer>,int:integer>", `{"Point":{"x":1}}`},
	} {
		b := newWriter(t, c.avro).Bind(nil)
		if text, err := b.AppendJSON(nil, c.data); err != nil || string(text) != c.text || b.Type().String() != c.column {
			t.Errorf("%s: %s %s (%v), want %s %s", c.avro, b.Type(), text, err, c.column, c.text)
		}
	}
}

// doubling returns a record whose tree has 2^levels leaves.
func doubling(levels int, leaf string) string {
	inner, name := leaf, leaf
	for i := range levels {
		inner = fmt.Sprintf(`{'type':'record','name':'D%d','fields':[{'name':'l','type':%s},{'name':'r','type':%s}]}`, i, inner, name)
		name = fmt.Sprintf("'D%d'", i)
	}
	return inner
}

func TestColumnsAreBounded(t *testing.T) {
	if leaves := infer.Leaves(newWriter(t, doubling(60, `'int'`)).Bind(nil).Type()); leaves != 1024 {
		t.Errorf("a doubling schema has %d columns", leaves)
	}
	w := newWriter(t, field(strings.Repeat(`{'type':'array','items':`, 14)+`'int'`+strings.Repeat("}", 14)))
	d, filled := bothWays(t, w, tableFor(w), decode.Options{}, encode(raw(strings.Repeat("\x02", 15)+strings.Repeat("\x00", 14))))
	if stored(d) != "[[1]]" || filled != 1 {
		t.Errorf("deep arrays: %q with %d filled", stored(d), filled)
	}
}

func TestBindingIsBounded(t *testing.T) {
	fields := make([]string, 2000)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{'name':'f%d','type':'int'}`, i)
	}
	uses := func(inner ...string) writer {
		return newWriter(t, strings.Replace(doubling(9, `'R'`), `'R'`, record(strings.Join(inner, ",")), 1))
	}
	target := typed.NewTarget(columns.New(uses(fields[0]).Bind(nil).Type()).Root)
	var w viewer
	if w.view(uses(fields...).Message.(*message).root, target); w.places < placesMax || w.places > placesMax+len(fields) {
		t.Errorf("%d places", w.places)
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	array := func(t string) string { return `{'type':'array','items':` + t + `}` }
	longSymbol := `{'type':'enum','name':'E','symbols':['` + strings.Repeat("S", 1<<20) + `']}`
	for _, c := range []struct {
		avro string
		data []byte
		want string
	}{
		{`'long'`, encode(), `ends inside a value, at byte 0 of its data, in "/a"`},
		{point, encode(raw("\x80")), `ends inside a value, at byte 0 of its data, in "/a/x"`},
		{`'string'`, encode(5, raw("ab")), "ends inside a value, at byte 0"},
		{`'string'`, encode(-1), "a length is negative, at byte 0"},
		{`'string'`, encode("ab\xff"), "not UTF-8, at byte 3"},
		{`{'type':'map','values':'int'}`, encode(1, "\xff", 1, 0), "not UTF-8, at byte 2"},
		{`'int'`, encode(1, 1), "more bytes follow its last value, at byte 1"},
		{`'int'`, encode(1 << 31), "more than 32 bits, at byte 0"},
		{`'long'`, encode(raw(strings.Repeat("\xff", 9) + "\x02")), "more than 64 bits, at byte 0"},
		{`'boolean'`, encode(1), "neither 0 nor 1, at byte 0"},
		{`['null','int']`, encode(2), "no branch of this number, at byte 0"},
		{`['int']`, encode(1), "no branch of this number, at byte 0"},
		{`{'type':'enum','name':'E','symbols':['A']}`, encode(-1), "no symbol of this number, at byte 0"},
		{means("bytes", "big-decimal"), encode(2, "\x01"), "big-decimal"},
		{array(`'int'`), encode(1<<40, 0), "more entries than the record has bytes left, at byte 0"},
		{array(`'int'`), encode(-1, 9, 1, 0), "a block is larger than the rest of the record, at byte 0"},
		{array(`'int'`), encode(math.MinInt64, 0), "more entries"},
		{array(`'null'`), encode(1<<40, 0), "values that take no bytes, at byte 0"},
		{array(`'null'`), encode(60000, 60000, 0), "values that take no bytes, at byte 3"},
		{`['null',` + doubling(60, `'null'`) + `]`, encode(1), "values that take no bytes, at byte 1"},
		{array(`'int'`), encode(typed.SlotsMax+1, make([]byte, typed.SlotsMax+2)), "more than 8388608 values, at byte 0"},
		{array(longSymbol), encode(130, make([]byte, 131)), "larger than 128 MiB"},
		{`['null','R']`, encode(raw(strings.Repeat("\x02", 64)), 0), "deeper than 64 levels, at byte 64"},
		{`'R'`, encode(), "deeper than 64 levels, at byte 0"},
	} {
		w := newWriter(t, field(c.avro))
		if d, _ := bothWays(t, w, tableFor(w), decode.Options{}, c.data); d.Rejected.Rows != 1 || !strings.Contains(d.Verdict(), c.want) {
			t.Errorf("%.100s: %q, want %q", c.avro, d.Verdict(), c.want)
		}
	}
}

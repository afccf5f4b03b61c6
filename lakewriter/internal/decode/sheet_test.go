package decode

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakeward/internal/bench"
	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/columns"
)

// sheetSchema has a field for each op, and for each way of being lent.
var sheetSchema = Prepare(schemaOf("d:double,n:long,i:integer,h:short,y:byte,s:string,b:boolean,t:timestamp,f:float,c:decimal(30,2),"+
	"v:variant,x:binary,e:date,z:timestamp_ntz,"+
	"o:struct<s:string,n:long,p:struct<t:timestamp,ls:array<string>>>,r:struct<n:long!,d:double>,"+
	"ls:array<string>,ld:array<double>,ln:array<long!>,lb:array<boolean>,lo:array<struct<n:long>>,m:map<string,long>,"+
	"a_key_of_just_29_bytes_______:long,a_key_of_just_30_bytes________:long"), config.FormatAuto)

func sameBits(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func differingLeaf(a, b *columns.Buffer) error {
	for i, l := range a.Root.Leaves {
		m := b.Root.Leaves[i]
		if a.Rows != b.Rows || !bytes.Equal(l.Def, m.Def) || !bytes.Equal(l.Rep, m.Rep) || !bytes.Equal(l.Data, m.Data) ||
			!slices.Equal(l.Ints, m.Ints) || !slices.EqualFunc(l.Floats, m.Floats, sameBits) || !slices.Equal(l.Ends, m.Ends) {
			return fmt.Errorf("in a sheet:\n%.2000s\notherwise:\n%.2000s", fmt.Sprint(*l), fmt.Sprint(*m))
		}
	}
	return nil
}

// withoutRuns makes the weights comparable, as numberRun does not weigh its nulls.
func withoutRuns(n *node) {
	n.runs = false
	for _, child := range n.children {
		withoutRuns(child)
	}
}

// checkSheet decodes the same records with and without a sheet, and returns how many it took.
func checkSheet(t *testing.T, schema *delta.Type, records ...string) (taken int) {
	t.Helper()
	with, without := New(schema, Options{Evolve: true}), New(schema, Options{Evolve: true})
	without.root.triedSheet = true
	seenWith, seenWithout := with.Observe(true), without.Observe(true)
	var beyond [][]byte
	for _, d := range []*Decoder{with, without} {
		withoutRuns(d.root)
		for _, l := range d.Rows.Root.Leaves {
			room := make([]byte, 300) // Without any, every string is lent.
			l.Data, beyond = room[:0:200], append(beyond, room[200:])
		}
	}
	for i, text := range records {
		value := []byte(text)
		if text == "tombstone" {
			value = nil
		}
		addLent(t, with, value, int64(i))
		without.Add(&entry.Record{Value: value}, int64(i))
		if with.Verdict() != without.Verdict() || with.WeightBytes() != without.WeightBytes() {
			t.Fatalf("%q in a sheet: %q, weight %d; otherwise: %q, weight %d", text, with.Verdict(), with.WeightBytes(), without.Verdict(), without.WeightBytes())
		}
		if h := with.root.sheet; h != nil {
			if h.penalty == 0 && text != "tombstone" && text != "text" {
				taken++
			}
			h.rest, h.penalty = 0, 0
		}
	}
	with.EndBatch(&Batch{})
	without.EndBatch(&Batch{})
	if written := bytes.Trim(slices.Concat(beyond...), "\x00"); len(written) > 0 {
		t.Fatalf("%q was written beyond a leaf's room", written)
	}
	for _, err := range []error{differingLeaf(with.Rows, without.Rows), differingLeaf(with.Rejected, without.Rejected)} {
		if err != nil {
			t.Fatalf("%.2000q: %v", records, err)
		}
	}
	if a, b := seenWith.Evolve(schema), seenWithout.Evolve(schema); !a.Equal(b) || len(seenWith.Misfits()) != len(seenWithout.Misfits()) {
		t.Fatalf("%.2000q: a sheet leads to %s, and otherwise to %s", records, a, b)
	}
	return taken
}

// checkValues puts each value in every kind of place.
func checkValues(t *testing.T, values ...string) {
	t.Helper()
	var records []string
	for _, v := range values {
		for _, key := range strings.Fields("d n i h y s b t f c v x o ls m unknown") {
			records = append(records, fmt.Sprintf(`{"r":{"n":1},%q:%s}`, key, v), fmt.Sprintf(`{"o":{"s":"x"}, %q: %s,"r":{"n":1}}`, key, v))
		}
		for _, key := range strings.Fields("ls ld ln lb") {
			records = append(records, fmt.Sprintf(`{"r":{"n":1},%q:[%s,%[2]s , %[2]s]}`, key, v))
		}
		records = append(records, `{"r":{"n":1},"s":`+v, `{"r":{"n":1},"d":`+v)
	}
	checkSheet(t, sheetSchema, records...)
}

func TestSheetReadsNumbersAsTheGeneralPathDoes(t *testing.T) {
	checkValues(t, "null", "-null", "nul", "nulls", "NaN", "-Infinity", "", "-", "1e5", "1E+2", "1.5e-3", "1\xff", "1.\xb05", "1 ", "--1", "1.2.3", "1:", "1/", "1-",
		"127", "128", "-129", "32768", "2147483648", "9007199254740993", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
		"9007199254740993.0", "9007199254740993.001", "9007199254740995.0", "1234567890123456.7.8", "0.1234567890123456e3", "-/234567890123456789")
	for _, sign := range []string{"", "-"} {
		for _, digits := range []string{"987654321098765432109", "000000000000000000000", "012345678901234567890", "100000000000000000009"} {
			var values []string
			for length := range len(digits) + 1 {
				values = append(values, sign+digits[:length])
				for point := range length + 1 {
					values = append(values, sign+digits[:point]+"."+digits[point:length])
				}
			}
			checkValues(t, values...)
		}
	}
}

func TestSheetRoundsDoublesAsStrconvDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	d := New(schemaOf("d:double"), Options{})
	var want []float64
	for i := range 100_000 {
		digits := strconv.FormatUint(r.Uint64N(1e19)>>r.IntN(24)|1<<20, 10)
		point := 1 + r.IntN(len(digits)-1)
		text := digits[:point] + "." + digits[point:]
		if i%4 == 0 { // halfway between two doubles, or next to that
			text = fmt.Sprintf("-%d.%d", 1<<52+r.Uint64N(1<<52), 499+r.IntN(3))
		}
		f, _ := strconv.ParseFloat(text, 64)
		want = append(want, f)
		d.Add(&entry.Record{Value: []byte(`{"d":` + text + "}")}, 0)
	}
	d.EndBatch(&Batch{})
	for i, f := range want {
		if got := d.Rows.Root.Leaves[0].Floats[i]; !sameBits(got, f) {
			t.Fatalf("value %d is %v, want %v", i, got, f)
		}
	}
}

func TestSheetReadsStringsAsTheGeneralPathDoes(t *testing.T) {
	checkValues(t, "true", "false", "tru", "fals", "falsy", "truee", "True", `"true"`, `"12"`, `"a"e`, "{}", "{ }", "[]", "[ ]", "[1,]", "[null]", `{"s":1,}`,
		`"2024-01-31T10:00:00Z"`, `"2024-02-30T10:00:00Z"`, `"2024-01-31 10:00"`, `"2024-01-31T10:00:00.5\u005a"`, "1706695200123",
		"["+strings.Repeat("1,", 63)+"1]", "["+strings.Repeat(`"x",`, 64)+`"y"]`, "["+strings.Repeat(`"x",`, 63)+`"y"]`)
	for _, special := range []string{
		"", `\"`, `\\`, `\/\b\f\n\r\t`, `\x`, `\`, "\t", "\x00", "\x1f", "\x7f", "é", "€", "😀", "\xc3", "\xed\xa0\x80", "\xff",
		`\u0000`, `\u007F`, `\u0080`, `\u07ff`, `\u0800`, `\uD7FF`, `\ue000`, `\uffff`, `\u12`, `\ug000`, `\u000g`,
		`\ud800\udc00`, `\udbff\udfff`, `\ud83d`, `\ude00\ude00`, `\ud83d\u0041`, `\ud83d\ue000`, `\ud83d\udeXX`, `\ud83dxude00`,
	} {
		var values []string
		for _, before := range []int{0, 1, 27, 30, 31, 32, 33, 64, 150} {
			values = append(values, `"`+strings.Repeat("x", before)+special+`"`, `"`+strings.Repeat("x", before)+special+`y"`, `"`+strings.Repeat("x", before)+special)
		}
		checkValues(t, values...)
		for room := 150; room < 210; room++ {
			checkSheet(t, schemaOf("s:string"), `{"s":"`+strings.Repeat("x", room%32)+`"}`, `{"s":"`+strings.Repeat("x", room/32*32-1)+special+`"}`)
		}
	}
}

// randomValue is usually one of the type, with its keys in any order.
func randomValue(r *rand.Rand, t *delta.Type, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	space := func() string { return pick("", "", "", " ", "\r\n\t ") }
	if depth > 0 && r.IntN(40) == 0 {
		return pick("null", "null", "null", "null", `"text"`, "1.5", `{"x":[1]}`, "[]")
	}
	var parts []string
	switch t.Kind {
	case delta.Struct:
		for _, i := range r.Perm(len(t.Fields)) {
			if f := t.Fields[i]; f.Name[0] != '_' && (r.IntN(3) > 0 || f.Name == "r" || !f.Nullable) {
				key := f.Name
				if r.IntN(60) == 0 {
					key = pick(strings.ToUpper(key), strings.ToUpper(key), "new", "other", "n")
				}
				parts = append(parts, space()+`"`+key+`"`+pick(":", ":", ":", ":", ": ", " :")+randomValue(r, f.Type, depth+1)+space())
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	case delta.Array:
		for range r.IntN(4) {
			parts = append(parts, space()+randomValue(r, t.Element, depth+1)+space())
		}
		return "[" + strings.Join(parts, ",") + "]"
	case delta.Map:
		return pick("{}", `{"k":1,"l":2}`)
	case delta.String:
		return `"` + strings.Repeat(pick("a", "é", `\n`, "word "), r.IntN(20)) + `"`
	case delta.Boolean:
		return pick("true", "false")
	case delta.Timestamp:
		return pick(`"2024-01-31T10:00:00.123Z"`, `"1999-12-31T23:59:59+02:00"`, "1706695200123")
	case delta.Double:
		return strconv.FormatFloat(r.NormFloat64()*100, 'f', r.IntN(8)-1, 64)
	default:
		return strconv.Itoa(r.IntN(256) - 128)
	}
}

func TestSheetAgreesWithTheGeneralPathOnRandomRecords(t *testing.T) {
	const seeds, each = 40, 200
	taken := 0
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 0))
		records := make([]string, each)
		for i := range records {
			switch records[i] = randomValue(r, sheetSchema, 0); r.IntN(50) {
			case 0:
				records[i] = records[i][:r.IntN(len(records[i]))]
			case 1, 2:
				damaged := []byte(records[i])
				damaged[r.IntN(len(damaged))] = "\"\\{}[],: -.0e9un\x00\xff"[r.IntN(18)]
				records[i] = string(damaged)
			case 3:
				records[i] = []string{"tombstone", "text", records[i] + " ", records[i] + "x", "{}"}[r.IntN(5)]
			}
		}
		taken += checkSheet(t, sheetSchema, records...)
	}
	if readsMembers && taken < seeds*each/2 {
		t.Errorf("sheets took only %d of %d records", taken, seeds*each)
	}
}

func TestSheetTakesEveryUsualRecord(t *testing.T) {
	for _, workload := range []bench.Workload{bench.Event, bench.Wide} {
		for _, variant := range bench.Variants {
			var records []string
			var raw [][]byte
			for rows := (bench.Data{Workload: workload, Variant: variant}).Generator(); len(records) < 200; {
				raw = append(raw, rows(nil))
				records = append(records, string(raw[len(raw)-1]))
			}
			table := evolving()
			table.decode(raw)
			if taken := checkSheet(t, table.schema, records...); readsMembers && taken != len(records) {
				t.Errorf("%s, %s: a sheet took %d of %d records", workload.Name, variant, taken, len(records))
			}
		}
	}
}

func FuzzSheet(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 8 {
		f.Add(randomValue(r, sheetSchema, 0) + "|" + randomValue(r, sheetSchema, 0))
	}
	f.Fuzz(func(t *testing.T, records string) { checkSheet(t, sheetSchema, strings.Split(records, "|")...) })
}

func FuzzSheetValue(f *testing.F) {
	for _, value := range []string{"-12.5", "0.12345678901234567", `"a\n\u00e9\ud83d\ude00"`, `"2024-01-31T10:00:00.123Z"`} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) { checkValues(t, value) })
}

package rewrite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
)

func schemaOf(t testing.TB, fields string) *delta.Type {
	t.Helper()
	schema, err := config.ParseType("struct<" + fields + ">")
	if err != nil {
		t.Fatal(err)
	}
	return decode.Prepare(schema, config.FormatJSON)
}

func decoded(schema *delta.Type, records ...string) *columns.Buffer {
	d := decode.New(schema, decode.Options{})
	for _, record := range records {
		d.Add(&entry.Record{TimestampMillis: -1, Value: []byte(record)}, 0)
		d.EndBatch(&decode.Batch{})
	}
	return d.Rows
}

func mended(t testing.TB, in *columns.Buffer, to *delta.Type) *Mender {
	t.Helper()
	m := NewMender(Plan{From: in.Root.Type, To: to, Fold: true})
	for i, l := range in.Root.Leaves {
		*m.In.Root.Leaves[i] = *l
	}
	if m.In.Rows = in.Rows; m.Mend() != nil {
		t.Fatal(m.err)
	}
	return m
}

// shown has each row's columns as JSON, and its rescued values in the order of their keys.
func shown(b *columns.Buffer) (rows []string) {
	cursors, system := b.Cursors(), newSystem(b)
	for range b.Rows {
		r, own := renderer{to: b.Root.Type}, cursors
		for _, column := range b.Root.Children[:len(b.Root.Children)-2] {
			r.value(column, own[:len(column.Leaves)], nil, 0)
			r.out, own = append(r.out, ' '), own[len(column.Leaves):]
		}
		text, _ := system.next(Plan{}.Period)
		members, _ := parseRescued(text)
		slices.SortStableFunc(members, func(a, b *member) int { return slices.Compare(a.steps, b.steps) })
		for _, m := range members {
			r.out = fmt.Appendf(r.out, "%s=%s ", m.pointer, m.value)
		}
		rows = append(rows, strings.TrimSpace(string(r.out)))
	}
	return rows
}

func TestMending(t *testing.T) {
	for _, c := range []struct{ from, to, record, want string }{
		{"a:long", "a:double", `{"a":1.5}`, `1.5`},
		{"a:long", "a:double", `{"a":9007199254740993}`, `null /a=9007199254740993`},
		{"a:string", "a:long", `{"a":"12"}`, `12`},
		{"a:string", "a:long", `{"a":"007"}`, `null /a="007"`},
		{"a:string", "a:long", `{"a":"[1]\n"}`, `null /a="[1]\u000a"`},
		{"a:string", "a:timestamp", `{"a":1700000000}`, `"2023-11-14T22:13:20Z"`},
		{"a:string", "a:timestamp", `{"a":[2026,8,20,5,45]}`, `"2026-08-20T05:45:00Z"`},
		{"a:string", "a:struct<b:long>", `{"a":{"b":1,"c/d":2}}`, `{"b":1} /a/c~1d=2`},
		{"a:double", "a:long", `{"a":1152921504606846976}`, `1152921504606846976`},
		{"a:double", "a:long", `{"a":NaN}`, `null /a="NaN"`},
		{"a:float", "a:double", `{"a":0.1}`, `0.10000000149011612`},
		{"a:float", "a:string", `{"a":0.1}`, `"0.1"`},
		{"a:decimal(38,2)", "a:decimal(5,1)", `{"a":-12.5}`, `-12.5`},
		{"a:decimal(38,2)", "a:decimal(5,1)", `{"a":-12.55}`, `null /a=-12.55`},
		{"a:decimal(38,2)", "a:double", `{"a":9007199254740993.00}`, `null /a=9007199254740993`},
		{"a:array<decimal(38,2)>", "a:map<string,double>", `{"a":[1.50]}`, `null /a=[1.50]`},
		{"a:binary", "a:long", `{"a":"AP8="}`, `null /a="AP8="`},
		{"a:array<long>", "a:array<double>", `{"a":[1,null,2.5,"x"]}`, `[1,null,2.5,null] /a/3="x"`},
		{"a:array<long>", "a:string", `{"a":[1,2.5]}`, `"[1,2.5]"`},
		{"a:long", "a:array<long>", `{"a":[1,"x"]}`, `[1,null] /a/1="x"`},
		{"a:map<int,string>", "a:map<int,long>", `{"a":{"1":"2","3":"x","k":4}}`, `{"1":2,"3":null} /a/3="x" /a/k=4`},
		{"a:struct<x:long,y:long>", "a:map<string,double>", `{"a":{"x":1,"y":2.5,"z":3}}`, `{"x":1,"y":2.5,"z":3}`},
		// The first of a repeated key is the column's, wherever it is.
		{"a:long", "a:double", `{"a":1,"A":2.5}`, `1 /A=2.5`},
		{"a:long", "a:double", `{"a":"x","a":2.5}`, `null /a="x" /a=2.5`},
		{"a:string", "a:long", `{"a":"x","a":2}`, `null /a="x" /a=2`},
		{"a:long", "a:double", `{"A":0.5,"_meta":1,"\ud83d":2}`, `0.5 /\ud83d=2 /_meta=1`},
	} {
		to := schemaOf(t, c.to)
		once := mended(t, decoded(schemaOf(t, c.from), c.record), to).Out
		if got := shown(once)[0]; got != c.want {
			t.Errorf("%s from %s to %s: got %s, want %s", c.record, c.from, c.to, got, c.want)
		}
		if again := mended(t, once, to); again.Folded != 0 {
			t.Errorf("%s from %s to %s changes again, to %s", c.record, c.from, c.to, shown(again.Out))
		}
	}
}

// Only rows with rescued values have a stamp, so it must not decide what a stored number becomes.
func TestAStampHasNoSayInAConversion(t *testing.T) {
	d := decode.New(schemaOf(t, "a:long,b:long,s:struct<x:long>"), decode.Options{})
	batch := &decode.Batch{Header: entry.Header{Reading: entry.Reading{Format: entry.JSON, EpochMicros: true}}}
	d.BeginBatch(batch)
	for _, record := range []string{`{"a":1700000000}`, `{"a":1700000000,"b":"x","s":{"t":5}}`} {
		d.Add(&entry.Record{TimestampMillis: -1, Value: []byte(record)}, 0)
	}
	d.EndBatch(batch)
	got := shown(mended(t, d.Rows, schemaOf(t, "a:timestamp,b:long,s:map<string,timestamp>")).Out)
	want := []string{`"2023-11-14T22:13:20Z" null null`, `"2023-11-14T22:13:20Z" null {"t":"1970-01-01T00:00:00.000005Z"} /b="x"`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Whatever type a place had, mending gives the rows that decoding into the new one gives.
func TestMendingEqualsDecoding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var shape func(depth int) (typed string, value func() string)
	shape = func(depth int) (string, func() string) {
		scalar := func() string { return []string{"null", "1", "-7", "2.5", "300", `"x"`, "true"}[random.IntN(7)] }
		if depth == 0 {
			return "%[1]s", scalar
		}
		inner, value := shape(depth - 1)
		kind := random.IntN(3)
		return fmt.Sprintf([]string{"array<%s>", "map<string,%s>", "struct<k0:%s,k1:boolean>"}[kind], inner), func() string {
			if random.IntN(8) == 0 {
				return scalar()
			}
			items := make([]string, random.IntN(3))
			for i := range items {
				if items[i] = value(); kind > 0 {
					items[i] = fmt.Sprintf(`"k%d":%s`, i, items[i])
				}
			}
			return fmt.Sprintf([]string{"[%s]", "{%s}", "{%s}"}[kind], strings.Join(items, ","))
		}
	}
	for range 300 {
		typed, value := shape(random.IntN(4))
		types := []string{"byte", "long", "double", "boolean"}
		from, to := types[random.IntN(4)], types[random.IntN(4)]
		records := make([]string, 20)
		for i := range records {
			records[i] = fmt.Sprintf(`{"a":%s,"b":[%d]}`, value(), i)
		}
		with := func(leaf string) *delta.Type { return schemaOf(t, "a:"+fmt.Sprintf(typed, leaf)+",b:array<long>") }
		got, want := shown(mended(t, decoded(with(from), records...), with(to)).Out), shown(decoded(with(to), records...))
		if !slices.Equal(got, want) {
			t.Fatalf("%s from %s to %s:\n%q\n%q\n%q", typed, from, to, records, got, want)
		}
	}
}

func TestRescuedKeysEarnColumns(t *testing.T) {
	schema := schemaOf(t, "a:array<struct<b:long>>")
	s := NewSurvey(schema, decode.Options{Evolve: true}, Plan{}.Period)
	in := decoded(schema, `{"a":[{"c":1}],"#7":"OAE=","_meta":1,"e":[]}`, `{"a":[{"c":1.5}],"x y":{"z":true}}`)
	*s.In.Root.Leaves[0], s.In.Rows = *newSystem(in).rescued.Leaf, in.Rows
	s.In.Root.Leaves[1].Fill(0, in.Rows)
	s.Take()
	if got := fmt.Sprint(Added(schema, s.Schema())); got != "[{a.element.c double} {x_y struct<z:boolean>}]" {
		t.Error(got)
	}
}

// Another writer can put any text into _rescued.
func FuzzRescuedText(f *testing.F) {
	for _, text := range []string{`{"/a/0/b":1}`, `{"/a":[{"b":"x"}],"":1,"a":2}`, `{"/a/1":{"b":2}}`, "", "{", `{} `, `[1]`} {
		f.Add(text)
	}
	schema := schemaOf(f, "a:array<struct<b:long>>")
	f.Fuzz(func(t *testing.T, text string) {
		in := decoded(schema, `{"a":[{},null]}`, `{}`)
		rescued := newSystem(in).rescued.Leaf
		rescued.Def = nil
		rescued.AddBytes([]byte(text), 0)
		rescued.AddBytes([]byte(text), 0)
		m := mended(t, in, schema)
		if out := newSystem(m.Out).rescued.Leaf; len(shown(m.Out)) != 2 || m.Folded == 0 && string(out.Data) != text+text {
			t.Errorf("%q became %q", text, out.Data)
		}
	})
}

func TestMendingKeepsVariantsAndWallClocks(t *testing.T) {
	of := func(kinds ...delta.Kind) *delta.Type {
		row := &delta.Type{Kind: delta.Struct}
		for i, kind := range kinds {
			row.Fields = append(row.Fields, delta.Field{Name: string(rune('a' + i)), Type: &delta.Type{Kind: kind}, Nullable: true})
		}
		return decode.Prepare(row, config.FormatJSON)
	}
	const record = `{"a":{"k":[1.5]},"b":{"k":[1.5]},"c":"2026-01-31T10:00:00.5"}`
	from := of(delta.Variant, delta.String, delta.TimestampNTZ)
	want := decoded(from, record).Root.Leaves[0].Data
	out := mended(t, decoded(from, record), of(delta.Variant, delta.Variant, delta.String)).Out.Root.Leaves
	if !slices.Equal(out[0].Data, want) || !slices.Equal(out[1].Data, want) || string(out[2].Data) != "2026-01-31T10:00:00.5" {
		t.Errorf("got %q, %q and %q", out[0].Data, out[1].Data, out[2].Data)
	}

	m := NewMender(Plan{From: from, To: of(delta.String, delta.String, delta.TimestampNTZ)})
	for i, l := range decoded(from, record).Root.Leaves {
		*m.In.Root.Leaves[i] = *l
	}
	m.In.Rows = 1
	if err := m.Mend(); err == nil || !strings.Contains(err.Error(), "holds a variant") {
		t.Errorf("a variant became a string, with the error %v", err)
	}
}

package decode

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/typed"
)

// fake is a format whose payload is its JSON text. One that starts with "!" is
// malformed, and "=" fills a row's one string column with a long text.
type fake struct {
	columns *delta.Type
	open    bool
	kind    schemas.Kind
}

type fakeBinding struct {
	*fake
	target *typed.Target
}

// newFake reads a type in which a field "b|a" has the alias a.
func newFake(text string) *fake {
	text, open := strings.CutPrefix(text, "open ")
	f := &fake{open: open, kind: schemas.Avro}
	if text != "any" {
		f.columns, _, _ = parseType(text)
		splitAliases(f.columns)
	}
	return f
}

func splitAliases(t *delta.Type) {
	for i, f := range t.Fields {
		if names := strings.Split(f.Name, "|"); len(names) > 1 {
			f.Name = names[0]
			t.Fields[i] = naming.With(f, typed.AliasesKey, names[1:])
		}
		splitAliases(f.Type)
	}
	if t.Element != nil {
		splitAliases(t.Element)
	}
}

func (f *fake) Select([]byte) (typed.Message, int, error) { return f, 0, nil }
func (f *fake) Kind() schemas.Kind                        { return f.kind }
func (f *fake) Bind(t *typed.Target) typed.Binding        { return fakeBinding{f, t} }
func (f *fake) Type() *delta.Type                         { return f.columns }
func (f *fake) Open() bool                                { return f.open }

var longSymbol = bytes.Repeat([]byte("x"), 1000)

func (b fakeBinding) Fill(payload []byte) (int, bool) {
	if len(b.target.Children) == 0 {
		return 0, false
	}
	// Whatever the payload, a part of a row is left for the decoder to drop.
	first := b.target.Children[0]
	if string(payload) != "=" {
		first.Absent(0, 0)
		return 0, false
	}
	first.Leaves[0].AddBytes(longSymbol, 0)
	return 1, true
}

func (fakeBinding) AppendJSON(dst, payload []byte) ([]byte, error) {
	switch {
	case len(payload) == 0, payload[0] == '!', payload[0] == 0:
		return nil, errors.New("malformed at byte 0")
	case payload[0] == '=':
		return append(dst, "{}"...), nil
	}
	return append(dst, payload...), nil
}

type fakeRegistry map[schemas.Ref]typed.Schema

func (r fakeRegistry) find(ref schemas.Ref) (typed.Schema, error) {
	if r[ref] == nil {
		return nil, errors.New("it is not registered")
	}
	return r[ref], nil
}

func framed(id byte, payload string) []byte { return append([]byte{0, 0, 0, 0, id}, payload...) }

// recordOf takes a record through an entry, which is the only way to give it headers.
func recordOf(key, value []byte, headers ...entry.RecordHeader) *entry.Record {
	var builder entry.Builder
	builder.Add(1706695200123, key, value, headers...)
	var reader entry.Reader
	record := &entry.Record{}
	if parsed, err := entry.Parse(builder.Entry(entry.Header{})); err != nil || reader.Reset(parsed) != nil || !reader.Next(record) {
		panic(fmt.Sprint(err, reader.Err()))
	}
	return record
}

func TestSchemaIsNamedInAPrefixOrAHeader(t *testing.T) {
	guid, schema := uuid.UUID{3: 9}, newFake("struct<a:long>")
	registry := fakeRegistry{{ID: 7}: schema, {GUID: guid}: schema}
	d := New(Prepare(schemaOf("a:long"), config.FormatAuto), Options{Schemas: registry.find})
	named := func(value []byte) entry.RecordHeader { return entry.RecordHeader{Key: valueSchemaHeader, Value: value} }
	byGUID, row := append([]byte{1}, guid[:]...), []byte(`{"a":1}`)
	for _, c := range []struct {
		record *entry.Record
		want   string
	}{
		{recordOf(nil, framed(7, `{"a":1}`)), ""},
		{recordOf(nil, append(bytes.Clone(byGUID), row...)), ""},
		{recordOf(nil, row, named(framed(8, "")), named(byGUID)), ""},
		{recordOf(nil, nil, named(framed(8, ""))), ""},
		{recordOf(nil, []byte("!"), named(framed(7, ""))), "schema id 7: malformed at byte 0"},
		{recordOf(nil, row, named(framed(8, ""))), "schema id 8: it is not registered"},
		{recordOf(nil, row, named([]byte("7"))), "the header __value_schema_id holds neither a schema's id nor its GUID"},
	} {
		if d.Add(c.record, 0); d.Verdict() != c.want {
			t.Errorf("%q: got %q, want %q", c.record.Value, d.Verdict(), c.want)
		}
	}
	registry[schemas.Ref{ID: 8}] = schema
	if d.Add(recordOf(nil, framed(8, "{}")), 0); d.Verdict() != "" {
		t.Errorf("an error was kept: %s", d.Verdict())
	}
}

func TestFilledRecordsAreWeighedAndDoNotAllocate(t *testing.T) {
	registry := fakeRegistry{{ID: 1}: newFake("struct<s:string>"), {ID: 2}: newFake("struct<s:string,n:long>")}
	d := New(Prepare(schemaOf("s:string"), config.FormatAuto), Options{Schemas: registry.find, Evolve: true})
	d.Observe(true)
	filled, general := recordOf(nil, framed(1, "=")), recordOf(nil, framed(2, `{"s":"x","n":1}`))
	const count = 5000
	allocations := testing.AllocsPerRun(3, func() {
		d.Reset()
		for range count {
			d.Add(filled, 0)
			d.Add(general, 0)
		}
	})
	if allocations != 0 || d.Rows.Rows != 2*count || d.WeightBytes() < count*len(longSymbol)*9/10 {
		t.Errorf("%v allocations, %d rows, weight %d", allocations, d.Rows.Rows, d.WeightBytes())
	}
}

func TestMisfitsSayWhatWouldHaveFitted(t *testing.T) {
	for _, c := range []struct{ column, values, want string }{
		{"long", `1.5 2 "2.5" NaN`, "[a] 3 double true"},
		{"long", `1.5 "x"`, "[a] 2 string false"},
		{"long", `18446744073709551616`, "[a] 1 decimal(20,0) false"},
		{"long", `18446744073709551617 0.25`, "[a] 2 decimal(22,2) false"},
		{"byte", `300`, "[a] 1 short false"},
		{"byte", `300 70000`, "[a] 2 integer false"},
		{"integer", `3000000000`, "[a] 1 long false"},
		{"integer", `0.5`, "[a] 1 double false"},
		{"float", `16777217`, "[a] 1 double false"},
		{"double", `9007199254740993`, "[a] 1 string false"},
		{"decimal(4,2)", `123.5 0.125`, "[a] 2 decimal(6,3) false"},
		{"decimal(38,0)", `0.5`, "[a] 1 string false"},
		{"date", `"2024-01-31T10:00:00Z"`, "[a] 1 timestamp false"},
		{"struct<b:long>", `1`, "[a] 1 string false"},
		{"array<struct<b:long>>", `[{"b":0.5}]`, "[a element b] 1 double true"},
		{"map<long,long>", `{"x":1} {"1":0.5,"1":2}`, "[a key] 1 string false[a value] 1 double true"},
		{"long", `1 0.5,`, ""},
	} {
		// Each record has a decoder of its own, which does not look for new columns.
		var all infer.Observations
		for _, value := range strings.Fields(c.values) {
			d := New(Prepare(schemaOf("a:"+c.column), config.FormatAuto), Options{})
			seen := d.Observe(false)
			d.Add(&entry.Record{Value: []byte(`{"a":` + value + "}")}, 0)
			all.Merge(seen)
		}
		if got := showMisfits(&all); got != c.want {
			t.Errorf("%s meets %s: got %q, want %q", c.column, c.values, got, c.want)
		}
	}
}

func showMisfits(o *infer.Observations) (text string) {
	for _, m := range o.Misfits() {
		text += fmt.Sprint(m.Path, " ", m.Values, " ", m.Wants, " ", m.Automatic)
	}
	return text
}

func TestVerdictNamesWhatWasRescued(t *testing.T) {
	d := New(Prepare(schemaOf("a:long,l:array<boolean>"), config.FormatAuto), Options{})
	for value, want := range map[string]string{
		`{"a":1,"new":null}`:           "",
		`{"a":"secret","a":2,"b":[1]}`: "the value of /a does not fit its column's type, long; the value of /a repeats a key; the value of /b has no column",
		`{"l":[1,2,3,4,5,6]}`:          "/l/3 does not fit its column's type, boolean; and 2 more",
		`{"a":"x",`:                    "the JSON ends early, before a key in double quotes at byte 9",
	} {
		if d.Add(&entry.Record{Value: []byte(value)}, 0); !strings.HasSuffix(d.Verdict(), want) || want == "" && d.Verdict() != "" {
			t.Errorf("%s: got %q", value, d.Verdict())
		}
	}
}

package avro

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/typed"
)

// evolving is a table that takes one record for each commit.
type evolving struct {
	*testing.T
	schema   *delta.Type
	settings string
	unwrap   bool
}

// commit returns what is stored of a record. An empty schema stands for none.
func (e *evolving) commit(keySchema string, key []byte, valueSchema string, value []byte) string {
	e.Helper()
	columns, err := config.ParseColumns(e.settings)
	if err != nil {
		e.Fatal(err)
	}
	registry := map[int32]typed.Schema{}
	frame := func(id byte, schema string, payload []byte) []byte {
		if schema == "" {
			return payload
		}
		registry[int32(id)] = newWriter(e.T, schema).Message.(typed.Schema)
		return slices.Concat([]byte{0, 0, 0, 0, id}, payload)
	}
	find := func(ref schemas.Ref) (typed.Schema, error) { return registry[ref.ID], nil }
	options := decode.Options{Evolve: true, Schemas: find, KeySchemas: find, Columns: decode.Rules(columns, e.unwrap), UnwrapDebezium: e.unwrap}
	r := &entry.Record{Key: frame(1, keySchema, key), Value: frame(2, valueSchema, value)}
	if e.schema == nil {
		e.schema = decode.Prepare(&delta.Type{Kind: delta.Struct}, "")
	}
	d := decode.New(e.schema, options)
	seen := d.Observe(true)
	d.Add(r, 0)
	e.schema = seen.Evolve(e.schema)
	d = decode.New(e.schema, options)
	d.Add(r, 0)
	return stored(d) + d.Verdict()
}

func TestValuesMeetTheirColumnsByEveryRoute(t *testing.T) {
	const (
		settings = "s binary, b string, ts long"
		want     = "74657374 test [5]"
	)
	row := record(`{'name':'s','type':'string'},{'name':'b','type':'bytes'},{'name':'ts','type':` + means("long", "timestamp-millis") + `}`)
	envelope := `{'type':'record','name':'E','fields':[{'name':'before','type':['null',` + row + `]},{'name':'after','type':['null','R']},
		{'name':'source','type':'R'},{'name':'op','type':'string'}]}`
	data := raw(encode("test", "test", 5))
	for _, c := range []struct {
		settings, keySchema, valueSchema string
		key, value                       []byte
		want                             string
	}{
		{settings, "", row, nil, encode(data), want},
		{settings + ", _source drop", "", envelope, nil, encode(0, 1, data, data, "c"), want + " c"},
		{settings + ", _source drop", "", envelope, nil, encode(1, data, 0, data, "d"), want + " d"},
		{"_source struct<s binary, b string, ts long>", "", envelope, nil, encode(0, 0, data, "t"), want + " t"},
		{"value binary", "", `'string'`, nil, encode("test"), "74657374"},
		{"value array<string>", "", `{'type':'array','items':'bytes'}`, nil, encode(1, "test", 0), "test"},
		{"s binary from key.s, b string from key.b, ts long from key.ts", row, "", encode(data), nil, "test 74657374 [5000] " + want},
	} {
		for _, unwrap := range []bool{c.valueSchema == envelope, true} {
			table := evolving{T: t, settings: c.settings, unwrap: unwrap}
			if got := table.commit(c.keySchema, c.key, c.valueSchema, c.value); got != c.want {
				t.Errorf("%s, unwrap %t: got %q, want %q", c.settings, unwrap, got, c.want)
			}
		}
	}

	table := evolving{T: t}
	table.commit(field(`'bytes'`), encode("test"), "", nil)
	if got := table.commit(field(`'string'`), encode("test"), "", nil); got != "74657374" {
		t.Errorf("a key's string in a binary column: %q", got)
	}
}

func TestAKnownFrameComesBeforeTheTopicsSchema(t *testing.T) {
	const id = 0x38413552
	w := newWriter(t, record(`{'name':'id','type':'long'},{'name':'name','type':'string'}`))
	frame, name := raw("\x00\x38\x41\x35\x52"), strings.Repeat("x", 23)
	asked := map[int32]bool{}
	d := decode.New(tableFor(w), decode.Options{
		Unframed: w,
		Known:    func(ref schemas.Ref) bool { return ref.ID == id },
		Schemas: func(ref schemas.Ref) (typed.Schema, error) {
			asked[ref.ID] = true
			return w.Message.(typed.Schema), nil
		},
	})
	for _, c := range []struct {
		value []byte
		want  string
	}{
		{encode(frame, 7, name), "[7] " + name},
		// These two are not framed: one fails as that, and the other names no known schema.
		{encode(frame, raw("xx"+name)), "[0] A5Rxx" + name},
		{encode(0, "name"), "[0] name"},
	} {
		d.Reset()
		if d.Add(&entry.Record{Value: c.value}, 0); stored(d) != c.want || len(asked) != 1 {
			t.Errorf("%q: got %q (%s), after asking for %v", c.value, stored(d), d.Verdict(), asked)
		}
	}
}

func TestTimesAreScaledOnlyInColumnsMadeForThem(t *testing.T) {
	millis := means("int", "time-millis")
	for first, want := range map[string]string{
		`{"a":1}`: "[5]",
		`{"schema":{"type":"struct","fields":[{"field":"a","type":"int64","name":"io.debezium.time.MicroTime"}]},"payload":{"a":1}}`: "[5000]",
	} {
		table := evolving{T: t}
		table.commit("", nil, "", []byte(first))
		if got := table.commit("", nil, field(millis), encode(5)); got != want {
			t.Errorf("after %s: got %q, want %q", first, got, want)
		}
	}
	table := evolving{T: t, settings: "k from key.a"}
	if got := table.commit(field(millis), encode(5), `{'type':'array','items':`+millis+`}`, encode(1, 6, 0)); got != "[6000] [5000] [5000]" {
		t.Errorf("in value, _key and a column filled from the key: %q", got)
	}
}

func TestAliasesOfATypeThatManyColumnsUseAreBounded(t *testing.T) {
	const uses = 2000
	schema := func(name, aliases string) string {
		fields := `{'name':'f','type':{'type':'record','name':'T','fields':[{'type':'boolean','name':'` + name + `','aliases':[` + aliases + `]}]}}`
		for i := 1; i < uses; i++ {
			fields += fmt.Sprintf(`,{'name':'f%d','type':'T'}`, i)
		}
		return record(fields)
	}
	sizeBytes := func(columns *delta.Type) (total int) {
		for _, f := range columns.Fields {
			for _, inner := range f.Type.Fields {
				total += len(inner.Metadata[typed.AliasesKey])
			}
		}
		return total
	}
	long, data := strings.Repeat("x", 1000), []byte(strings.Repeat("\x01", uses))
	first := schema("a", `'`+long+`'`)
	if got := sizeBytes(newWriter(t, first).Bind(nil).Type()); got > aliasBytesMax+2*len(long) {
		t.Errorf("the writer's type has %d bytes of aliases", got)
	}
	// The second version's name would be remembered by every column. Both still fill them all.
	table := evolving{T: t}
	for _, version := range []string{first, schema(long+"y", `'a'`)} {
		row := table.commit("", nil, version, data)
		if got := sizeBytes(table.schema); got == 0 || got > infer.AliasBytesMax || row != strings.Repeat(" [1]", uses)[1:] {
			t.Errorf("the table has %d bytes of aliases, and the row is %.100s", got, row)
		}
	}
}

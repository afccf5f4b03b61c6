package avro

import (
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	parser "lakeward/internal/schemas/avro"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/typed"
)

// writer is a schema, as tests encode by it and as it is decoded.
type writer struct {
	typed.Message
	root *parser.Type
}

// newWriter takes single quotes for double ones.
func newWriter(tb testing.TB, text string) writer {
	tb.Helper()
	source := &schemas.Source{Kind: schemas.Avro, Text: strings.ReplaceAll(text, "'", `"`)}
	parsed, err := parser.Parse(source)
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	schema, err := Compile(source)
	if err != nil {
		tb.Fatal(err)
	}
	m, _, _ := schema.Select(nil)
	return writer{m, parsed.Root}
}

// watched counts the records that Fill takes, or lets it take none.
type watched struct {
	typed.Message
	general bool
	filled  int
}

type watchedBinding struct {
	typed.Binding
	*watched
}

func (w *watched) Bind(target *typed.Target) typed.Binding {
	return watchedBinding{w.Message.Bind(target), w}
}

func (w watchedBinding) Fill(payload []byte) (slots int, ok bool) {
	if w.general {
		return 0, false
	}
	if slots, ok = w.Binding.Fill(payload); ok {
		w.filled++
	}
	return slots, ok
}

// tableFor returns the schema that a writer gives a new table.
func tableFor(w writer) *delta.Type {
	table := decode.Prepare(&delta.Type{Kind: delta.Struct}, "")
	if own := w.Bind(nil).Type(); own != nil {
		d := decode.New(table, decode.Options{Evolve: true})
		seen := d.Observe(true)
		seen.Declare(own, rules.Record)
		return seen.Evolve(table)
	}
	return table
}

// bothWays decodes records with Fill and without, and fails unless the results are the same.
func bothWays(t *testing.T, m typed.Message, table *delta.Type, options decode.Options, records ...[]byte) (d *decode.Decoder, filled int) {
	t.Helper()
	return bothWaysUnder(t, entry.Reading{}, m, table, options, records...)
}

func bothWaysUnder(t *testing.T, r entry.Reading, m typed.Message, table *delta.Type, options decode.Options, records ...[]byte) (d *decode.Decoder, filled int) {
	t.Helper()
	var results [2][]string
	fast := &watched{Message: m}
	for i, way := range []*watched{{Message: m, general: true}, fast} {
		options.Unframed = way
		d = decode.New(table, options)
		d.BeginBatch(&decode.Batch{Header: entry.Header{Reading: r}})
		for offset, record := range records {
			d.Add(&entry.Record{Value: append([]byte{}, record...)}, int64(offset))
		}
		d.EndBatch(&decode.Batch{})
		results[i] = append(dump(d.Rows), dump(d.Rejected)...)
	}
	for i, want := range results[0] {
		if got := results[1][i]; got != want {
			t.Fatalf("in %s, Fill gives\n%.2000s\nand the general path\n%.2000s", table, got, want)
		}
	}
	return d, fast.filled
}

func dump(b *columns.Buffer) []string {
	var lines []string
	for _, l := range b.Root.Leaves {
		lines = append(lines, fmt.Sprintf("%v: %v %v %v %v %q %v", l.Path, l.Def, l.Rep, l.Ints, l.Floats, l.Data, l.Ends))
	}
	return lines
}

package decode

import (
	"strings"
	"testing"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/typed"
)

func TestADecoderKeepsFewLargeSchemas(t *testing.T) {
	d := New(schemaOf("a:long"), Options{StreamSchemas: func(entry.Reading) (typed.Message, error) { return newFake("struct<a:long>"), nil }})
	for i := range 10 {
		b := &Batch{Header: entry.Header{Reading: entry.Reading{Format: entry.Avro, Schema: strings.Repeat(" ", entry.SchemaBytesMax-i), EpochMicros: i%2 == 0}}}
		d.BeginBatch(b)
		d.Add(&entry.Record{Value: []byte(`{"a":1}`)}, int64(i))
		d.EndBatch(b)
	}
	if kept := len(d.bindings.byMessage) + len(d.microsBindings.byMessage); kept != 2 || d.Rows.Rows != 10 {
		t.Errorf("%d schemas are kept after %d rows", kept, d.Rows.Rows)
	}
}

package lakewriter

import (
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/decode"
)

var (
	// Both schemas have one field, the 64-bit integer t.
	asProtobuf = entry.Reading{Format: entry.Protobuf, Schema: "\x0a\x01M\x12\x09\x0a\x01t\x18\x01\x20\x01\x28\x03", EpochMicros: true}
	asAvro     = entry.Reading{Format: entry.Avro, Schema: `{"type":"record","name":"R","fields":[{"name":"t","type":"long"}]}`, EpochMicros: true}
	asMicros   = entry.Reading{Format: entry.JSON, EpochMicros: true}
)

func entryOf(reading entry.Reading, value string, headers ...entry.RecordHeader) []byte {
	var batch entry.Builder
	batch.Add(-1, nil, []byte(value), headers...)
	return batch.Entry(entry.Header{Reading: reading})
}

func TestReadingsMixInOneChunk(t *testing.T) {
	r := newRig(t)
	r.settings.Columns = "t timestamp"
	r.openLog()
	for range 2 {
		r.add(entryOf(asProtobuf, "\x08\x01"), entryOf(entry.Reading{}, `{"t":1700000000}`), entryOf(asAvro, "\x04"),
			entryOf(asMicros, `{"t":1700000000}`), entryOf(asProtobuf, ""),
			entryOf(entry.Reading{Format: entry.Protobuf, Schema: asProtobuf.Schema}, "\x08\x80\xe2\xcf\xaa\x06"))
	}
	r.start().land("t")
	r.expect("t", "t", strings.TrimSpace(strings.Repeat("1 1700000000000000 2 1700000000 null 1700000000000000 ", 2)))
	if version := r.table("t").Version(); version != 0 {
		t.Errorf("the table is at version %d", version)
	}
}

func TestCompiledSchemasAreSharedAndBounded(t *testing.T) {
	const schemaBytes = 1000
	for memoryBytes, want := range map[int64]int{0: 2, 5 * schemaBytes * compiledPerTextByte: 5} {
		cache := streamSchemas{memoryBytes: memoryBytes}
		for i := range 20 {
			r := entry.Reading{Format: entry.Avro, Schema: fmt.Sprintf("%*s%*s", i, "", i-schemaBytes, asAvro.Schema)}
			first, err := cache.compile(r)
			r.EpochMicros = true
			if again, _ := cache.compile(r); err != nil || again != first {
				t.Fatalf("schema %d was compiled twice, or with %v", i, err)
			}
		}
		if len(cache.compiled) != want || cache.textBytes != want*schemaBytes {
			t.Errorf("%d bytes hold %d schemas of %d bytes, want %d", memoryBytes, len(cache.compiled), cache.textBytes, want)
		}
	}
}

func TestRejectedRecordsAreSentAgainAsTheyCame(t *testing.T) {
	r := newRig(t)
	r.commitOutside("t", field("other", delta.Long))
	forged := entry.RecordHeader{Key: decode.StampHeader, Value: []byte("json; epoch_unit=us")}
	r.start().add(entryOf(asProtobuf, "\x08\x01"), entryOf(asAvro, "\x04"), entryOf(asMicros, `{"t":1700000000}`),
		entryOf(entry.Reading{}, `{"t":1700000000}`, forged), entryOf(entry.Reading{Format: entry.JSON}, "text"))
	r.land("t")
	r.kill()
	r.commitOutside("t", field("other", delta.Long), field("t", delta.Timestamp), field("_text", delta.String))
	kept := "t/_lakeward/schema-" + decode.SchemaDigest(asAvro.Schema)
	for _, spoil := range []func() error{
		func() error { return r.store().Put(t.Context(), kept, []byte(`"long"`)) },
		func() error { return r.store().Delete(t.Context(), kept) },
	} {
		r.must(spoil())
		report := r.start().repair(repair.Request{Rejected: true})
		if len(report.Left) != 2 || !strings.Contains(report.Left[0].Name+report.Left[1].Name, "missing or damaged; put back /lake/"+kept) {
			t.Errorf("left are %+v", report.Left)
		}
		r.expect("t", "t", "1 1700000000 1700000000000000")
		r.kill()
	}
	r.must(r.store().Put(t.Context(), kept, []byte(asAvro.Schema)))
	r.start().repair(repair.Request{Rejected: true})
	r.expect("t", "t", "1 1700000000 1700000000000000 2")
	r.expect("t~rejected", "value", "text")
}

func TestNoRecordIsRejectedBeforeItsSchemaIsKept(t *testing.T) {
	r := newRig(t)
	r.fail("put", "schema-")
	r.start().add(entryOf(asAvro, "\xff"))
	r.await("t", "failed", func(s TableStatus) bool { return strings.Contains(s.Reason, "keeping the schema") })
	r.expect("t~rejected", "value", "")
	r.hook.Store(nil)
	r.land("t")
	r.expect("t~rejected", "value", "\xff")
}

func TestRescuedNumbersKeepTheirUnit(t *testing.T) {
	r := newRig(t)
	r.commitOutside("t", decode.Prepare(nil, config.FormatAuto).Fields...)
	own := entry.RecordHeader{Key: "own", Value: []byte("x")}
	r.start().add(entryOf(asMicros, `{"t":1700000000}`), entryOf(entry.Reading{}, `{"t":1700000000}`, own),
		entryOf(asProtobuf, "\x08\x01", own), entryOf(asMicros, `{"t":1700000000000000000}`), entryOf(asMicros, `{}`))
	r.land("t")
	r.commitOutside("t", append(r.table("t").Schema().Fields, field("t", delta.Timestamp))...)
	r.repair(repair.Request{})
	r.expect("t", "t", "1700000000 1700000000000000 1 null null")
	r.expect("t", "_rescued", `null null null {"/t":1700000000000000000} null`)
}

func TestVerdictsFollowTheReading(t *testing.T) {
	r := newRig(t)
	r.settings.Columns = "t timestamp"
	r.start()
	for _, c := range []struct {
		reading entry.Reading
		value   string
		bad     int
	}{{asMicros, `{"t":5}`, 0}, {entry.Reading{}, `{"t":5}`, 1}, {asProtobuf, "\x08\x01", 0}, {asProtobuf, "\x10\x01", 1}, {asAvro, "\x04", 0}, {asAvro, "", 1}} {
		e, err := entry.Parse(entryOf(c.reading, c.value))
		r.must(err)
		if bad, err := r.writer.Judge(r.log)(t.Context(), "t", e, func(int, string) {}); bad != c.bad || err != nil {
			t.Errorf("%q as %s: %d bad, %v", c.value, c.reading.Format, bad, err)
		}
	}
}

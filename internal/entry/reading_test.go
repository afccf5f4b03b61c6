package entry

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
)

const (
	avroSchema = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"}]}`
	// descriptor is message M { optional int64 n = 1; }.
	descriptor = "\x0a\x01M\x12\x09\x0a\x01n\x18\x01\x20\x01\x28\x03"
)

func TestEntriesKeepTheirReading(t *testing.T) {
	for _, r := range []Reading{{}, {EpochMicros: true}, {Format: JSON}, {Protobuf, descriptor, true}, {Avro, avroSchema, false}} {
		b := build()
		data := b.Entry(Header{Client: "c", Reading: r})
		if e, err := Parse(data); err != nil || e.Reading != r || e.Client != "c" || !bytes.Equal(e.Batch, b.Batch()) {
			t.Errorf("%+v became %+v, %v", r, e.Header, err)
		}
		for size := range len(data) - len(b.Batch()) + batchHeaderBytes {
			if _, err := Parse(data[:size]); err == nil {
				t.Errorf("%+v: the first %d bytes were parsed", r, size)
			}
		}
	}
}

func TestStoredHeaders(t *testing.T) {
	fixed := strings.Repeat("\x00", 16) + "\x00\x00\x00\x07\x00\x00\x00\x09\x00\x01c\x00\x00"
	batch := string(build().Batch())
	for stored, r := range map[string]Reading{
		"\x01" + fixed: {},
		"\x02" + fixed + "\x01\x01\x00\x00\x00\x00":      {JSON, "", true},
		"\x02" + fixed + "\x03\x00\x00\x00\x00\x03\"a\"": {Avro, `"a"`, false},
	} {
		h := Header{Client: "c", Partition: 7, InflatedBytes: 9, Reading: r}
		if e, err := Parse([]byte(stored + batch)); string(h.Append(nil)) != stored || err != nil || e.Header != h {
			t.Errorf("%+v is stored as %q, and %q is read as %+v, %v", h, h.Append(nil), stored, e.Header, err)
		}
	}
	for _, damaged := range []string{"\x04\x00\x00\x00\x00\x00", "\x01\x02\x00\x00\x00\x00", "\x02\x00\x00\x00\x00\x00", "\x01\x00\x00\x00\x00\x01x", "\x02\x00\xff\xff\xff\xff"} {
		if _, err := Parse([]byte("\x02" + fixed + damaged + batch)); !errors.Is(err, errEntryDamaged) {
			t.Errorf("%q: %v", damaged, err)
		}
	}
}

func TestParsingCopiesNoKnownSchema(t *testing.T) {
	data := build().Entry(Header{Reading: Reading{Format: Avro, Schema: strings.Repeat(" ", 5000)}})
	if allocations := testing.AllocsPerRun(100, func() { _, _ = Parse(data) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestNewReading(t *testing.T) {
	for _, c := range []struct {
		format Format
		schema string
		kind   error
		text   string
	}{
		{JSON, "", nil, ""},
		{Protobuf, descriptor, nil, ""},
		{Avro, avroSchema + strings.Repeat(" ", SchemaBytesMax-len(avroSchema)), nil, ""},
		{Avro, avroSchema + strings.Repeat(" ", SchemaBytesMax), ErrTooLarge, "the limit is 262144"},
		{JSON, "{}", ErrInvalid, "json records take no schema"},
		{Protobuf, "", ErrInvalid, "protobuf records need their schema"},
		{Protobuf, avroSchema, ErrInvalid, "not a named DescriptorProto"},
		{Avro, `{"type":"lng"}`, ErrInvalid, "lng"},
		{Avro + 1, "", ErrInvalid, "format 4 is unknown"},
	} {
		r, err := NewReading(c.format, []byte(c.schema), true)
		if !errors.Is(err, c.kind) || err != nil && !strings.Contains(err.Error(), c.text) || err == nil && r != (Reading{c.format, c.schema, true}) {
			t.Errorf("%s with %.80q: %v", c.format, c.schema, err)
		}
	}
}

func FuzzReadingRoundTrip(f *testing.F) {
	f.Add(build().Entry(Header{Client: "c"}))
	f.Add(build().Entry(Header{Reading: Reading{Protobuf, descriptor, true}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := Parse(data)
		if err != nil {
			return
		}
		e.Client, e.Principal = "", "" // Append mends those.
		if again, err := Parse(append(e.Append(nil), e.Batch...)); err != nil || again.Header != e.Header || !bytes.Equal(again.Batch, e.Batch) {
			t.Errorf("%+v became %+v, %v", e.Header, again.Header, err)
		}
	})
}

func TestABuilderAllocatesNothingForItsRecords(t *testing.T) {
	var b Builder
	value, header := make([]byte, 300), RecordHeader{Key: "k", Value: []byte("v")}
	allocations := testing.AllocsPerRun(10, func() {
		for b.Reset(); b.Count() < 1000; {
			b.Add(-1, nil, value, header)
		}
		b.Batch()
	})
	// The race detector makes the compiler allocate the header's zeros.
	if allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAddValueIsAdd(t *testing.T) {
	values := bytes.Repeat([]byte("v"), 1<<20+1)
	for _, firstTimestamp := range []int64{-1, 5} {
		var plain, quick Builder
		// Whatever a pooled buffer held must not show.
		quick.batch = bytes.Repeat([]byte{0xff}, 3<<20)[:0]
		plain.Add(firstTimestamp, nil, nil)
		quick.Add(firstTimestamp, nil, nil)
		for i := range 9000 {
			value := values[:i%140]
			if i%1000 == 0 {
				value = values[:[]int{8183, 8192, len(values)}[i/1000%3]]
			}
			plain.Add(-1, nil, value)
			if len(value) == 0 {
				value = nil
			}
			quick.AddValue(value)
		}
		if !bytes.Equal(plain.Batch(), quick.Batch()) {
			t.Errorf("after a timestamp of %d, the batches differ", firstTimestamp)
		}
	}
}

func TestAGrownBuilderTakesItsRecordsInPlace(t *testing.T) {
	var plain, grown Builder
	sizes, total := []int{0, 63, 64, 8191, 8192, 1 << 20}, 0
	for _, size := range sizes {
		total += 2 * size
	}
	for _, b := range []*Builder{&plain, &grown} {
		b.Add(math.MinInt64/2, nil, nil)
	}
	grown.Grow(BatchBytes(len(sizes), total))
	start := &grown.Batch()[0]
	for _, size := range sizes {
		for _, b := range []*Builder{&plain, &grown} {
			b.Add(math.MaxInt64/2, bytes.Repeat([]byte("k"), size), bytes.Repeat([]byte("v"), size))
		}
	}
	batch := grown.Batch()
	if _, err := new(Reader).CheckRecords(batch, len(batch)); err != nil || !bytes.Equal(batch, plain.Batch()) {
		t.Errorf("the batch is not the plain builder's: %v", err)
	}
	if &batch[0] != start || grown.Size() != len(batch) || len(batch) > BatchBytes(1+len(sizes), total) {
		t.Errorf("a batch of %d bytes has moved, or is not of %d within %d", len(batch), grown.Size(), BatchBytes(1+len(sizes), total))
	}
	if grown.Release(); grown.Size() != 0 || grown.Batch() != nil {
		t.Error("a released builder is not empty")
	}
}

package entry

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type plainRecord struct {
	Time       int64
	Key, Value []byte
	Headers    []RecordHeader
}

var sample = []plainRecord{
	{Time: 1000, Key: nil, Value: []byte{}},
	{Time: 400, Key: []byte{}, Value: nil, Headers: []RecordHeader{{"a", []byte("1")}, {"a", nil}, {"", []byte{}}}},
	{Time: -1, Key: []byte("k"), Value: bytes.Repeat([]byte("several blocks "), 20_000)},
}

func streamed[W interface {
	Write([]byte) (int, error)
	Close() error
}](open func(*bytes.Buffer) W) func([]byte) []byte {
	return func(data []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}
}

var compressors = map[string]struct {
	codec    Codec
	compress func([]byte) []byte
}{
	"none":          {Uncompressed, bytes.Clone},
	"gzip":          {Gzip, streamed(func(b *bytes.Buffer) *gzip.Writer { return gzip.NewWriter(b) })},
	"snappy raw":    {Snappy, func(data []byte) []byte { return snappy.Encode(nil, data) }},
	"snappy xerial": {Snappy, func(data []byte) []byte { return xerial.Encode(nil, data) }},
	"lz4": {LZ4, streamed(func(b *bytes.Buffer) *lz4.Writer {
		w := lz4.NewWriter(b)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
		return w
	})},
	"zstd streamed": {Zstd, streamed(func(b *bytes.Buffer) *zstd.Encoder {
		w, _ := zstd.NewWriter(b, zstd.WithEncoderConcurrency(1))
		return w
	})},
	"zstd sized": {Zstd, func(data []byte) []byte {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		return w.EncodeAll(data, nil)
	}},
}

// encode builds a batch with kmsg, which shares no code with this package.
func encode(records []plainRecord, change func(*kmsg.RecordBatch)) []byte {
	b := kmsg.RecordBatch{
		Magic: 2, NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
		FirstTimestamp: records[0].Time, MaxTimestamp: records[0].Time, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, r := range records {
		record := kmsg.Record{TimestampDelta64: r.Time - b.FirstTimestamp, OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kmsg.Header{Key: h.Key, Value: h.Value})
		}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		b.Records = record.AppendTo(b.Records)
	}
	change(&b)
	return reseal(b.AppendTo(nil))
}

func reseal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[atLength:], uint32(len(batch)-atLeaderEpoch))
	binary.BigEndian.PutUint32(batch[atCRC:], crc32.Checksum(batch[atAttributes:], castagnoli))
	return batch
}

func compressed(name string, records []plainRecord) []byte {
	return encode(records, func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = int16(compressors[name].codec), compressors[name].compress(b.Records)
		b.MaxTimestamp, b.PartitionLeaderEpoch = -1, 7
	})
}

func check(r *Reader, batch []byte, limit int) (int, error) {
	if _, err := CheckHeader(batch); err != nil {
		return 0, err
	}
	return r.CheckRecords(batch, limit)
}

func readAll(t *testing.T, r *Reader, data []byte) (records []plainRecord) {
	t.Helper()
	e, err := Parse(data)
	if err := errors.Join(err, r.Reset(e)); err != nil {
		t.Fatal(err)
	}
	for record := (Record{}); r.Next(&record); {
		plain := plainRecord{Time: record.TimestampMillis, Key: record.Key, Value: record.Value}
		for key, value := range record.Headers() {
			plain.Headers = append(plain.Headers, RecordHeader{string(key), value})
		}
		if len(plain.Headers) != record.HeaderCount {
			t.Fatalf("walked %d headers of %d", len(plain.Headers), record.HeaderCount)
		}
		records = append(records, plain)
	}
	if r.Err() != nil {
		t.Fatal(r.Err())
	}
	return records
}

func TestEveryCodecUpToItsLimit(t *testing.T) {
	size := len(compressed("none", sample)) - batchHeaderBytes
	shared := new(Reader)
	for name := range compressors {
		t.Run(name, func(t *testing.T) {
			batch := compressed(name, sample)
			for _, r := range []*Reader{new(Reader), shared} {
				if _, err := check(r, batch, size-1); !errors.Is(err, ErrTooLarge) {
					t.Errorf("one byte over the limit: %v", err)
				}
				if _, err := check(r, reseal(bytes.Clone(batch[:len(batch)-10])), size); !errors.Is(err, ErrInvalid) {
					t.Errorf("cut short: %v", err)
				}
				if got, err := check(r, batch, size); got != size || err != nil {
					t.Fatalf("at the limit: got %d, %v; want %d", got, err, size)
				}
			}
			h := Header{InflatedBytes: size}
			for _, r := range []*Reader{new(Reader), shared} {
				if got := readAll(t, r, append(h.Append(nil), batch...)); !reflect.DeepEqual(got, sample) {
					t.Errorf("got %.40v", fmt.Sprint(got))
				}
			}
		})
	}
}

// A codec must not depend on how its blocks fall against the buffer's end.
func TestAnySizeInflatesInAFreshBuffer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for len(text) < 1100<<10 {
		text = fmt.Appendf(text, `{"id":%d,"name":"user"}`, random.IntN(100))
	}
	for _, size := range []int{0, 64<<10 - 12, 128 << 10, 256<<10 - 12, 390 << 10, 520 << 10, 1100 << 10} {
		records := []plainRecord{{Value: text[:size]}}
		want := len(compressed("none", records)) - batchHeaderBytes
		for name := range compressors {
			batch := compressed(name, records)
			for _, limit := range []int{want, 64 << 20} {
				if got, err := check(new(Reader), batch, limit); got != want || err != nil {
					t.Errorf("%s, %d bytes, limit %d: got %d, %v", name, want, limit, got, err)
				}
			}
			if _, err := check(new(Reader), batch, want/2); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%s, %d bytes, half the room: %v", name, want, err)
			}
		}
	}
}

func TestBombsAndFalseLengthsAllocateLittle(t *testing.T) {
	batches := map[string][]byte{"snappy that lies": encode(sample[:1], func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = int16(Snappy), binary.AppendUvarint(nil, 60<<20)
	})}
	for name := range compressors {
		batches[name] = compressed(name, []plainRecord{{Value: make([]byte, 5<<20)}})
	}
	for name, batch := range batches {
		limit := 256 << 10
		if strings.Contains(name, "lies") {
			limit = 64 << 20
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := check(new(Reader), batch, limit)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 4<<20 {
			t.Errorf("%s: allocated %d bytes, error %v", name, allocated, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	good := encode(sample[:2], func(*kmsg.RecordBatch) {})
	with := func(change func(*kmsg.RecordBatch)) []byte { return encode(sample[:2], change) }
	one := func(record ...byte) []byte {
		return encode(sample[:1], func(b *kmsg.RecordBatch) { b.Records = append([]byte{byte(2 * len(record))}, record...) })
	}
	for name, c := range map[string]struct {
		batch []byte
		want  error
	}{
		"good":                 {good, nil},
		"smallest record":      {one(0, 0, 0, 1, 1, 0), nil},
		"empty":                {nil, ErrInvalid},
		"truncated":            {good[:len(good)-1], ErrCorrupt},
		"header only part":     {good[:30], ErrCorrupt},
		"trailing byte":        {append(slices.Clone(good), 0), ErrCorrupt},
		"flipped byte":         {append(slices.Clone(good[:len(good)-1]), 9), ErrCorrupt},
		"two batches":          {slices.Concat(good, good), ErrInvalid},
		"transactional, no id": {with(func(b *kmsg.RecordBatch) { b.Attributes, b.ProducerID = transactionalBit, -1 }), ErrInvalid},
		"control":              {with(func(b *kmsg.RecordBatch) { b.Attributes = controlBit }), ErrInvalid},
		"unknown codec":        {with(func(b *kmsg.RecordBatch) { b.Attributes = 5 }), ErrInvalid},
		"base offset":          {with(func(b *kmsg.RecordBatch) { b.FirstOffset = 1 }), ErrInvalid},
		"wrong last delta":     {with(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 5 }), ErrInvalid},
		"no records":           {with(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }), ErrInvalid},
		"too few records":      {with(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), ErrInvalid},
		"too many records":     {with(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }), ErrInvalid},
		"id without epoch":     {with(func(b *kmsg.RecordBatch) { b.ProducerID = 1 }), ErrInvalid},
		"value too long":       {one(0, 0, 0, 1, 20, 0), ErrInvalid},
		"null header key":      {one(0, 0, 0, 1, 1, 2, 1, 1), ErrInvalid},
		"header cut short":     {one(0, 0, 0, 1, 1, 2, 0), ErrInvalid},
		"bytes in a record":    {one(0, 0, 0, 1, 1, 0, 0), ErrInvalid},
	} {
		if _, err := check(new(Reader), c.batch, 1<<20); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func build() *Builder {
	b := new(Builder)
	b.Add(5, nil, []byte("discarded"))
	b.Reset()
	for _, r := range sample {
		b.Add(r.Time, r.Key, r.Value, r.Headers...)
	}
	return b
}

func TestBuilderAgreesWithKmsg(t *testing.T) {
	if !bytes.Equal(build().Batch(), encode(sample, func(*kmsg.RecordBatch) {})) {
		t.Error("the batches differ")
	}
}

func TestHeaderRoundTrip(t *testing.T) {
	h := Header{Stream: uuid.New(), Client: "a\xffb", Principal: strings.Repeat("é", 40_000), Partition: 7}
	data := build().Entry(h)
	e, err := Parse(data)
	h.Client, h.Principal, h.InflatedBytes = "a\uFFFDb", strings.Repeat("é", nameBytesMax/2), len(e.Batch)-batchHeaderBytes
	if err != nil || e.Header != h {
		t.Errorf("got %.80v, %v", e.Header, err)
	}
	data[0] = 3
	if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("a newer entry: %v", err)
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	e, _ := Parse(build().Entry(Header{}))
	var r Reader
	headers := 0
	allocations := testing.AllocsPerRun(10, func() {
		_ = r.Reset(e)
		for record := (Record{}); r.Next(&record); {
			for range record.Headers() {
				headers++
			}
		}
	})
	if allocations != 0 || headers == 0 {
		t.Errorf("%v allocations, %d headers", allocations, headers)
	}
}

// Whatever passes the check can be read, to the last record.
func FuzzCheck(f *testing.F) {
	for name := range compressors {
		f.Add(compressed(name, sample[:2]))
	}
	var checker, reader Reader
	f.Fuzz(func(t *testing.T, batch []byte) {
		_, _ = CheckHeader(batch)
		if len(batch) < batchHeaderBytes {
			return
		}
		batch = reseal(bytes.Clone(batch))
		size, err := check(&checker, batch, 1<<20)
		if err != nil {
			return
		}
		h := Header{InflatedBytes: size}
		described, _ := Describe(batch)
		if got := len(readAll(t, &reader, append(h.Append(nil), batch...))); got != described.Count {
			t.Errorf("read %d records of %d", got, described.Count)
		}
	})
}

func FuzzParse(f *testing.F) {
	h := Header{Client: "c", Principal: "p", InflatedBytes: len(compressed("none", sample[:2])) - batchHeaderBytes}
	for name := range compressors {
		f.Add(append(h.Append(nil), compressed(name, sample[:2])...))
	}
	var r Reader
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := Parse(data)
		if err != nil || e.InflatedBytes > 1<<20 || r.Reset(e) != nil {
			return
		}
		total := 0
		for record := (Record{}); r.Next(&record); {
			total += len(record.Key) + len(record.Value)
			for key, value := range record.Headers() {
				total += len(key) + len(value)
			}
		}
		if total > e.InflatedBytes {
			t.Errorf("%d bytes of fields in %d bytes", total, e.InflatedBytes)
		}
	})
}

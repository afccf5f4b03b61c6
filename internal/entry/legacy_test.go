package entry

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var legacyCodecs = []string{"gzip", "snappy raw", "snappy xerial", "lz4"}

// messageOf builds a message with kmsg. Its offset is one that no client would send.
func messageOf(magic int8, codec Codec, r plainRecord) []byte {
	if magic == 0 {
		return resealMessage((&kmsg.MessageV0{Offset: -7, Attributes: int8(codec), Key: r.Key, Value: r.Value}).AppendTo(nil))
	}
	return resealMessage((&kmsg.MessageV1{Offset: -7, Magic: magic, Attributes: int8(codec), Timestamp: r.Time, Key: r.Key, Value: r.Value}).AppendTo(nil))
}

func resealMessage(m []byte) []byte {
	binary.BigEndian.PutUint32(m[atMessageSize:], uint32(len(m)-atMessageCRC))
	binary.BigEndian.PutUint32(m[atMessageCRC:], crc32.ChecksumIEEE(m[atMagic:]))
	return m
}

func setOf(magic int8, records ...plainRecord) (set []byte) {
	for _, r := range records {
		set = append(set, messageOf(magic, Uncompressed, r)...)
	}
	return set
}

func wrap(magic int8, name string, set []byte) []byte {
	return messageOf(magic, compressors[name].codec, plainRecord{Time: 9, Value: compressors[name].compress(set)})
}

func generous() Conversion {
	return Conversion{BatchBytesMax: 16 << 20, RecordsMax: 1 << 20, Grow: func(int) error { return nil }}
}

func convert(r *Reader, c Conversion, data []byte, limit int) (_ Conversion, err error) {
	if c.Set, err = CheckLegacy(data); err == nil {
		_, err = r.Convert(&c, limit)
	}
	return c, err
}

// converted checks a batch as the broker checks a client's, and reads it.
func converted(t *testing.T, c Conversion) []plainRecord {
	t.Helper()
	if size, err := check(new(Reader), c.Batch, c.InflatedBytes); err != nil || size != c.InflatedBytes {
		t.Fatalf("the batch has %d bytes, not %d: %v", size, c.InflatedBytes, err)
	}
	h := Header{InflatedBytes: c.InflatedBytes}
	return readAll(t, new(Reader), append(h.Append(nil), c.Batch...))
}

func TestLegacySetsBecomeOneBatch(t *testing.T) {
	var shared Reader
	for magic := range int8(2) {
		records := slices.Concat(sample, []plainRecord{{Time: math.MinInt64}, {Time: math.MaxInt64}})
		for i := range records {
			if records[i].Headers = nil; magic == 0 {
				records[i].Time = -1
			}
		}
		plain := setOf(magic, records...)
		c, err := convert(&shared, generous(), plain, len(plain))
		if want := encode(records, func(b *kmsg.RecordBatch) { b.MaxTimestamp = records[4].Time }); err != nil || !bytes.Equal(c.Batch, want) {
			t.Errorf("magic %d: the batch is not kmsg's: %v", magic, err)
		}
		for _, name := range legacyCodecs {
			set := slices.Concat(wrap(magic, name, plain), setOf(magic, records[:2]...), wrap(magic, "snappy raw", setOf(magic, records[1])))
			want := slices.Concat(records, records[:2], records[1:2])
			size := len(setOf(magic, want...))
			if _, err := convert(&shared, generous(), set, size-1); !errors.Is(err, ErrTooLarge) {
				t.Errorf("magic %d, %s, one byte over the limit: %v", magic, name, err)
			}
			c, err := convert(&shared, generous(), set, size)
			if err != nil {
				t.Fatalf("magic %d, %s: %v", magic, name, err)
			}
			if got := converted(t, c); !reflect.DeepEqual(got, want) {
				t.Errorf("magic %d, %s: got %.200v", magic, name, fmt.Sprint(got))
			}
			if b, _ := Describe(c.Batch); b.Codec != compressors[name].codec || b.ProducerID != -1 || len(c.Batch) > 2*len(set) {
				t.Errorf("magic %d, %s: %d bytes became %d, %+v", magic, name, len(set), len(c.Batch), b)
			}
		}
	}
}

func TestOldLZ4HeaderChecksum(t *testing.T) {
	set := setOf(0, sample[0])
	for _, sized := range []uint64{0, uint64(len(set))} {
		frame := streamed(func(b *bytes.Buffer) *lz4.Writer {
			w := lz4.NewWriter(b)
			_ = w.Apply(lz4.SizeOption(sized))
			return w
		})(set)
		end := 6 + 8*min(sized, 1)
		frame[end] = byte(shortXXH32(frame[:end]) >> 8)
		old := messageOf(0, LZ4, plainRecord{Value: frame})
		sent := bytes.Clone(old)
		if _, err := convert(new(Reader), generous(), old, 1<<20); err != nil || !bytes.Equal(old, sent) {
			t.Errorf("content size %d: %v", sized, err)
		}
		if _, err := convert(new(Reader), generous(), messageOf(1, LZ4, plainRecord{Value: frame}), 1<<20); !errors.Is(err, lz4.ErrInvalidHeaderChecksum) {
			t.Errorf("content size %d, magic 1: %v", sized, err)
		}
	}
}

func TestLegacyRefusals(t *testing.T) {
	good := setOf(1, plainRecord{Key: []byte("k"), Value: []byte("v")})
	flipped := append(bytes.Clone(good[:len(good)-1]), 'w')
	for name, c := range map[string]struct {
		set  []byte
		want error
	}{
		"good":                  {slices.Concat(good, wrap(1, "gzip", slices.Concat(good, good))), nil},
		"too many records":      {slices.Concat(good, good, wrap(1, "gzip", slices.Concat(good, good))), ErrTooLarge},
		"batch too large":       {setOf(1, plainRecord{Value: make([]byte, 950)}), ErrTooLarge},
		"second checksum":       {slices.Concat(good, flipped), ErrCorrupt},
		"inner checksum":        {wrap(1, "gzip", slices.Concat(good, flipped)), ErrInvalid},
		"cut short":             {slices.Concat(good, good[:len(good)-1]), ErrCorrupt},
		"trailing bytes":        {slices.Concat(good, good[:5]), ErrCorrupt},
		"inner cut short":       {wrap(1, "lz4", good[:len(good)-1]), ErrInvalid},
		"value too long":        {resealMessage(bytes.Clone(good[:len(good)-1])), ErrInvalid},
		"no timestamp":          {resealMessage(bytes.Clone(good[:20])), ErrInvalid},
		"bytes in a message":    {resealMessage(append(bytes.Clone(good), 0)), ErrInvalid},
		"mixed magic":           {slices.Concat(good, setOf(0, sample[0])), ErrInvalid},
		"mixed magic inside":    {wrap(0, "gzip", good), ErrInvalid},
		"then a batch":          {slices.Concat(good, compressed("none", sample[:1])), ErrInvalid},
		"nested":                {wrap(1, "gzip", wrap(1, "gzip", good)), ErrInvalid},
		"empty wrapper":         {wrap(1, "gzip", nil), ErrInvalid},
		"null wrapper":          {messageOf(0, LZ4, plainRecord{}), ErrInvalid},
		"wrapper is not gzip":   {messageOf(1, Gzip, plainRecord{Value: good}), ErrInvalid},
		"zstd":                  {wrap(1, "zstd sized", good), ErrUnsupported},
		"codec that is unknown": {messageOf(1, 5, plainRecord{Value: good}), ErrInvalid},
	} {
		limits := generous()
		limits.RecordsMax, limits.BatchBytesMax = 3, 1000
		if _, err := convert(new(Reader), limits, c.set, 1<<20); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// Equal messages with equal offsets compress better than any batch, whose records are numbered.
func TestBatchAsksForWhatItTakes(t *testing.T) {
	const count = 200_000
	messages := bytes.Repeat(setOf(0, plainRecord{Value: []byte("{}")}), count)
	var shared Reader
	for _, name := range []string{"gzip", "lz4"} {
		set, refusal := wrap(0, name, messages), errors.New("no memory")
		c, granted := generous(), 0
		c.Grow = func(int) error { return refusal }
		if _, err := convert(&shared, c, set, len(messages)); !errors.Is(err, refusal) {
			t.Errorf("%s, without memory: %v", name, err)
		}
		c.Grow = func(more int) error { granted += more; return nil }
		c, err := convert(&shared, c, set, len(messages))
		if err != nil || cap(c.Batch) != c.Set.RoomBytes()+granted || len(c.Batch) > 6*count || len(converted(t, c)) != count {
			t.Errorf("%s: %d bytes of %d, %d granted, %v", name, len(c.Batch), cap(c.Batch), granted, err)
		}
	}
}

// Whatever is converted is a batch that passes the check and can be read.
func FuzzConvert(f *testing.F) {
	for magic := range int8(2) {
		plain := setOf(magic, sample[:2]...)
		for i, name := range legacyCodecs {
			f.Add(slices.Concat(plain, wrap(magic, name, plain)), uint8(i))
		}
	}
	var r Reader
	f.Fuzz(func(t *testing.T, data []byte, pick uint8) {
		if !IsLegacy(data) {
			return
		}
		sealed := bytes.Clone(data)
		for rest := sealed; len(rest) >= messageHeaderBytes; {
			size := min(max(atMessageCRC+int(int32At(rest, atMessageSize)), messageHeaderBytes), len(rest))
			resealMessage(rest[:size])
			rest = rest[size:]
		}
		for _, set := range [][]byte{data, sealed, wrap(int8(data[atMagic]), legacyCodecs[1+pick%3], sealed)} {
			if c, err := convert(&r, generous(), set, 1<<20); err == nil {
				converted(t, c)
			}
		}
	})
}

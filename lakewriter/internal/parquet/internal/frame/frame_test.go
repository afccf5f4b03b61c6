package frame

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

var decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))

func roundTrip(t *testing.T, c *Compressor, page []byte, content Content, valuesAt int) []byte {
	t.Helper()
	frame, err := c.Append([]byte("before"), page, content, valuesAt)
	frame, kept := bytes.CutPrefix(frame, []byte("before"))
	if err != nil || !kept {
		t.Fatal(err, kept)
	}
	if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, page) {
		t.Fatalf("%d bytes came back as %d: %v", len(page), len(got), err)
	}
	return frame
}

// shape makes up one kind of value, as a float64 or a string.
type shape struct {
	name  string
	value func(r *rand.Rand, i int) any
	// searched says that the zstd package is needed.
	searched bool
}

var shapes = []shape{
	{"prices", func(r *rand.Rand, _ int) any { return float64(r.IntN(100_000)) / 100 }, false},
	{"readings", func(r *rand.Rand, _ int) any { return math.Round(r.NormFloat64()*1e5) / 1e3 }, false},
	{"whole doubles", func(r *rand.Rand, _ int) any { return float64(r.IntN(1e6)) }, false},
	{"noise", func(r *rand.Rand, _ int) any { return r.Float64() }, false},
	{"long runs", func(_ *rand.Rand, i int) any { return math.Sqrt(float64(i / 100)) }, true},
	{"ids", func(r *rand.Rand, _ int) any { return fmt.Sprintf("%016x-%016x", r.Uint64(), r.Uint64()) }, false},
	{"base64", func(r *rand.Rand, _ int) any { return base64.StdEncoding.EncodeToString(noise(r, 60)) }, false},
	{"binaries", func(r *rand.Rand, _ int) any { return string(noise(r, 100+r.IntN(200))) }, false},
	{"paths", func(r *rand.Rand, _ int) any {
		return fmt.Sprint([]string{"/shop/", "/articles/"}[r.IntN(2)], r.IntN(1e6))
	}, false},
	{"serials", func(_ *rand.Rand, i int) any { return fmt.Sprintf("order-%010d", 7*i) }, false},
	{"prose", func(r *rand.Rand, i int) any { return fmt.Sprint(r.Uint32(), strings.Repeat(" and so on", i%20)) }, true},
}

func noise(r *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// fill appends values until the page has sizeBytes.
func (s shape) fill(page []byte, r *rand.Rand, sizeBytes int) (_ []byte, content Content) {
	for i := 0; len(page) < sizeBytes; i++ {
		switch v := s.value(r, i).(type) {
		case float64:
			page, content = binary.LittleEndian.AppendUint64(page, math.Float64bits(v)), Doubles
		case string:
			page, content = append(binary.LittleEndian.AppendUint32(page, uint32(len(v))), v...), Strings
		}
	}
	return page, content
}

func TestPagesShrinkAsWithSnappyAndFewAreSearched(t *testing.T) {
	for _, s := range shapes {
		var c Compressor
		page, content := s.fill([]byte("odd"), rand.New(rand.NewPCG(1, 0)), 3*BlockBytes)
		frame, snappy := roundTrip(t, &c, page, content, 3), s2.EncodeSnappy(nil, page)
		if len(frame) > len(snappy)+32 || s.searched != (c.full != nil) {
			t.Errorf("%s: %d bytes where snappy takes %d; searched: %v", s.name, len(frame), len(snappy), c.full != nil)
		}
	}
}

func TestMixedPagesDecompress(t *testing.T) {
	var c Compressor
	r := rand.New(rand.NewPCG(1, 0))
	available := useAssembly
	defer func() { useAssembly = available }()
	for round := range 600 {
		useAssembly = available && round%2 == 0
		valuesAt := []int{0, 6, r.IntN(300), r.IntN(3000)}[r.IntN(4)]
		size := []int{0, bytesToCompressMin - 4, 1000, 5000, pairedBytesMin, 30_000, BlockBytes - 20, BlockBytes + 300}[r.IntN(8)] + r.IntN(40)
		page, content := shapes[r.IntN(len(shapes))].fill(noise(r, valuesAt), r, size/(1+r.IntN(2)))
		page, _ = shapes[r.IntN(len(shapes))].fill(page, r, size)
		for range min(len(page), r.IntN(3)) {
			page[r.IntN(len(page))] = byte(r.Uint32())
		}
		roundTrip(t, &c, page, content, valuesAt)
	}
}

func TestEveryCountOfLiteralsDecompresses(t *testing.T) {
	var c Compressor
	r := rand.New(rand.NewPCG(1, 0))
	for gap := 0; gap < BlockBytes-2*trialBytes; gap += 1 + gap/8 {
		page, _ := shapes[9].fill(nil, r, trialBytes+100)
		page = append(binary.LittleEndian.AppendUint32(page, uint32(gap)), noise(r, gap)...)
		page, _ = shapes[9].fill(page, r, len(page)+1000)
		frame, ok := c.appendMatched(nil, page, Strings, 0)
		if got, err := decoder.DecodeAll(frame, nil); !ok || err != nil || !bytes.Equal(got, page) {
			t.Fatalf("a gap of %d bytes: %v, %v", gap, ok, err)
		}
	}
}

func TestIdsAfterLevelsNeedNoFullCount(t *testing.T) {
	var c Compressor
	page, _ := shapes[5].fill([]byte{0xff, 0xfe}, rand.New(rand.NewPCG(1, 0)), BlockBytes/2)
	if frame := roundTrip(t, &c, page, Strings, 2); c.literals.general != nil || len(frame) > len(page)*6/10 {
		t.Errorf("%d bytes of %d; counted in full: %v", len(frame), len(page), c.literals.general != nil)
	}
}

func TestAByteThatTheSampleMissedIsKept(t *testing.T) {
	var c Compressor
	page, _ := shapes[5].fill(nil, rand.New(rand.NewPCG(1, 0)), 2*pairedBytesMin)
	available := useAssembly
	defer func() { useAssembly = available }()
	for i, stray := range []byte{'z', 'z', 'a' | 0x80, 'a' | 0x80} {
		useAssembly = available && i%2 == 0
		for back := 1; back < 20; back++ {
			changed := bytes.Clone(page)
			changed[len(page)-back] = stray
			roundTrip(t, &c, changed, Strings, 0)
		}
	}
}

func FuzzFramesDecompress(f *testing.F) {
	for _, s := range shapes {
		page, content := s.fill(nil, rand.New(rand.NewPCG(1, 0)), 600)
		f.Add(page, uint8(content), uint8(0), uint8(20))
	}
	var c Compressor
	f.Fuzz(func(t *testing.T, page []byte, content, valuesAt, copies uint8) {
		page = bytes.Repeat(page, 1+int(copies))
		roundTrip(t, &c, page, Content(content%4), int(valuesAt))
		// Append would mostly prefer the zstd package for such copies.
		matched, ok := c.appendMatched(nil, page, Doubles+Content(content%2), int(valuesAt))
		if !ok {
			matched = c.appendUnmatched(nil, page, int(valuesAt))
		}
		if got, err := decoder.DecodeAll(matched, nil); err != nil || !bytes.Equal(got, page) {
			t.Fatalf("%d bytes came back as %d: %v", len(page), len(got), err)
		}
	})
}

func BenchmarkShapes(b *testing.B) {
	library, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	for _, s := range shapes {
		page, content := s.fill(nil, rand.New(rand.NewPCG(1, 0)), 2*BlockBytes)
		run := func(name string, compress func(dst []byte) []byte) {
			b.Run(s.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(page)))
				var frame []byte
				for b.Loop() {
					frame = compress(frame[:0])
				}
				b.ReportMetric(float64(len(frame))/float64(len(page)), "ratio")
			})
		}
		var c Compressor
		run("lakeward", func(dst []byte) []byte { dst, _ = c.Append(dst, page, content, 0); return dst })
		run("zstd", func(dst []byte) []byte { return library.EncodeAll(page, dst) })
	}
}

package gunzip

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	fastgzip "github.com/klauspost/compress/gzip"
)

func inflate(d *Decoder, member []byte) ([]byte, bool) {
	size, ok := Size(member)
	if !ok {
		return nil, false
	}
	output := make([]byte, size+SlackBytes)
	return output[:size], d.Inflate(output, slices.Clip(member))
}

// agree fails if the decoder takes a member that the standard library reads otherwise.
func agree(t *testing.T, d *Decoder, member []byte) (taken bool) {
	t.Helper()
	got, taken := inflate(d, member)
	if !taken {
		return false
	}
	r, err := gzip.NewReader(bytes.NewReader(member))
	var want []byte
	if err == nil {
		want, err = io.ReadAll(r)
	}
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%.200x: got %d bytes, and the library %d and %v", member, len(got), len(want), err)
	}
	return true
}

// deflate flushes once on the way, which makes an empty stored block.
func deflate(w interface {
	io.WriteCloser
	Flush() error
}, data []byte) {
	// They write to memory.
	_, _ = w.Write(data[:len(data)/3])
	_ = w.Flush()
	_, _ = w.Write(data[len(data)/3:])
	_ = w.Close()
}

// members returns data as two encoders write it at several levels.
func members(data []byte) (all [][]byte) {
	for _, level := range []int{gzip.HuffmanOnly, gzip.NoCompression, gzip.BestSpeed, gzip.DefaultCompression} {
		var standard, fast bytes.Buffer
		w, _ := gzip.NewWriterLevel(&standard, level)
		deflate(w, data)
		v, _ := fastgzip.NewWriterLevel(&fast, level)
		deflate(v, data)
		all = append(all, standard.Bytes(), fast.Bytes())
	}
	return all
}

// skewed has rare literals and distances, which get the longest codes, and matches of every length.
func skewed(random *rand.Rand, size int) (data []byte) {
	for len(data) < size {
		data = append(data, byte(random.ExpFloat64()*6))
		if random.IntN(8) == 0 {
			distance := 1 + random.IntN(min(len(data), 1<<random.IntN(16)))
			for range random.IntN(1 << random.IntN(10)) {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data[:size]
}

func TestEveryKindOfBlock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	inputs := [][]byte{make([]byte, 100_000), bytes.Repeat([]byte("seven b"), 1000), skewed(random, 300_000)}
	for _, size := range []int{0, 1, 2, 9, 40, 259, 1000, 5000} {
		inputs = append(inputs, skewed(random, size))
	}
	var d Decoder
	for _, data := range inputs {
		for i, member := range members(data) {
			if got, ok := inflate(&d, member); !ok || !bytes.Equal(got, data) {
				t.Errorf("%d bytes, encoding %d: taken: %v", len(data), i, ok)
			}
		}
	}
}

// frame gives a deflate stream the trailer that its output, as far as it gets,
// calls for. Otherwise the checksum would hide what the decoder makes of damage.
func frame(stream []byte) []byte {
	data, _ := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(stream)), 1<<20))
	member := slices.Concat(plainHeader, make([]byte, headerBytes-len(plainHeader)), stream)
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(member, crc32.ChecksumIEEE(data)), uint32(len(data)))
}

func TestDamagedMembers(t *testing.T) {
	var d Decoder
	taken := 0
	for _, member := range members(skewed(rand.New(rand.NewPCG(3, 4)), 400))[3:] {
		for _, longer := range [][]byte{slices.Concat(member, member), slices.Concat(member, member[len(member)-trailerBytes:])} {
			if agree(t, &d, longer) {
				t.Error("it took a member with more behind it")
			}
		}
		for i := range member {
			agree(t, &d, member[:i])
			for _, bit := range []byte{1, 8, 64} {
				member[i] ^= bit
				agree(t, &d, member)
				if agree(t, &d, frame(member[headerBytes:len(member)-trailerBytes])) {
					taken++
				}
				member[i] ^= bit
			}
		}
	}
	if taken == 0 {
		t.Error("no damage left a sound stream, so nothing was compared")
	}
}

// emptyBlock has codes of one length for the literal 0 and the end, and no others.
func emptyBlock(literals, distances, codeLength int) (stream []byte) {
	count := 0
	put := func(value, bits int) {
		for i := range bits {
			if count%8 == 0 {
				stream = append(stream, 0)
			}
			stream[count/8] |= byte(value>>i&1) << (count % 8)
			count++
		}
	}
	one := map[bool]int{true: 1}
	put(1|dynamicBlock<<1, 3)
	put(literals-257, 5)
	put(distances-1, 5)
	put(len(lengthOrder)-4, 4)
	for _, length := range lengthOrder {
		put(one[length == 0 || int(length) == codeLength], 3)
	}
	for symbol := range literals + distances {
		put(one[symbol == 0 || symbol == 256], 1)
	}
	put(1<<(codeLength-1), codeLength)
	return stream
}

func TestHeadersThatOnlyALenientDecoderWouldRead(t *testing.T) {
	for name, c := range map[string]struct {
		stream []byte
		taken  bool
	}{
		"the most symbols":   {emptyBlock(literalSymbols, distanceSymbols, 1), true},
		"too many literals":  {emptyBlock(literalSymbols+1, 1, 1), false},
		"too many distances": {emptyBlock(257, distanceSymbols+1, 1), false},
		"an incomplete code": {emptyBlock(257, 1, 2), false},
		"stored":             {[]byte{1, 0, 0, 0xff, 0xff}, true},
		"wrong complement":   {[]byte{1, 0, 0, 0xff, 0xfe}, false},
	} {
		if taken := agree(t, new(Decoder), frame(c.stream)); taken != c.taken {
			t.Errorf("%s: taken: %v", name, taken)
		}
	}
}

func TestSizeIsNoMoreThanDeflateCanReach(t *testing.T) {
	member := frame([]byte{3, 0})
	binary.LittleEndian.PutUint32(member[len(member)-4:], 1<<20)
	if size, ok := Size(member); ok {
		t.Errorf("it believes that %d bytes hold %d", len(member), size)
	}
}

func FuzzInflate(f *testing.F) {
	for _, size := range []int{20, 600} {
		for _, member := range members(skewed(rand.New(rand.NewPCG(5, 6)), size)) {
			f.Add(member[headerBytes : len(member)-trailerBytes])
		}
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, stream []byte) {
		agree(t, &d, frame(stream))
		agree(t, &d, slices.Concat(plainHeader, stream))
	})
}

func BenchmarkInflate(b *testing.B) {
	random := rand.New(rand.NewPCG(7, 8))
	var data []byte
	for len(data) < 1<<20 {
		data = fmt.Appendf(data, `{"id":"%016x","user":{"id":%d,"plan":"enterprise"},"amount":%.2f,"retried":%t}`, random.Uint64(), random.IntN(1e6), random.ExpFloat64()*40, random.IntN(9) == 0)
	}
	member, output := members(data)[6], make([]byte, len(data)+SlackBytes)
	var d Decoder
	var library fastgzip.Reader
	for name, inflate := range map[string]func() bool{
		"decoder": func() bool { return d.Inflate(output, member) },
		"klauspost": func() bool {
			_ = library.Reset(bytes.NewReader(member)) // Read repeats it.
			n, _ := io.ReadFull(&library, output)
			return n == len(data)
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if !inflate() {
					b.Fatal("it did not inflate")
				}
			}
		})
	}
}

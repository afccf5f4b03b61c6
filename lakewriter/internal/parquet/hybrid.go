package parquet

import (
	"bytes"
	"encoding/binary"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
)

// Parquet's hybrid encoding is runs of one value, and packed groups of eight. Runs are looked for
// only in strides, as shorter ones cost both us and readers more time than their bytes are worth.
const groupValues, strideValues = 8, 32

// appendHybrid appends values of so many bits. pack writes whole groups, and has a word to spare in out.
func appendHybrid[T uint8 | int32](dst []byte, values []T, width int, pack func(out []byte, values []T, width uint)) []byte {
	packed := 0
	appendPacked := func(end int) {
		if groups := (end - packed) / groupValues; groups > 0 {
			var out []byte
			dst, out = extend(binary.AppendUvarint(dst, uint64(groups)<<1|1), groups*width+8)
			pack(out, values[packed:packed+groups*groupValues], uint(width))
			dst, packed = dst[:len(dst)-8], packed+groups*groupValues
		}
	}
	// A run that saves less than this is not worth ending the packed groups for.
	stride := strideValues * max(1, 4/width)
	for at := 0; at+stride <= len(values); at += stride {
		end := at
		for end+stride <= len(values) && values[end] == values[at] && allSame(values[end:end+stride]) {
			end += stride
		}
		if end > at {
			appendPacked(at)
			dst, packed, at = appendRun(dst, int32(values[at]), end-at, width), end, end-stride
		}
	}
	if rest := values[packed:]; len(rest) > 0 && !allSame(rest) {
		appendPacked(len(values))
	}
	for rest := values[packed:]; len(rest) > 0; {
		run := 1
		for run < len(rest) && rest[run] == rest[0] {
			run++
		}
		dst, rest = appendRun(dst, int32(rest[0]), run, width), rest[run:]
	}
	return dst
}

func allSame[T uint8 | int32](values []T) bool {
	// Comparing them as bytes, each with the next, uses the processor's widest instructions.
	return bytes.Equal(unsafecast.Slice[byte](values[1:]), unsafecast.Slice[byte](values[:len(values)-1]))
}

func appendIndexes(dst []byte, indexes []int32, width int) []byte {
	return appendHybrid(dst, indexes, width, bitpack.Pack[int32])
}

// packLevels closes the gaps between a word's bytes, then between their pairs, then between its halves.
func packLevels(out, levels []uint8, width uint) {
	gap := (8 - width) % 8
	for ; len(levels) >= groupValues; out, levels = out[width:], levels[groupValues:] {
		w := binary.LittleEndian.Uint64(levels)
		w = w&0x00ff00ff00ff00ff | w&0xff00ff00ff00ff00>>gap
		w = w&0x0000ffff0000ffff | w&0xffff0000ffff0000>>(2*gap)
		binary.LittleEndian.PutUint64(out, w&0x00000000ffffffff|w&0xffffffff00000000>>(4*gap))
	}
}

// appendRun appends one run of the hybrid encoding.
func appendRun(dst []byte, value int32, length, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(length)<<1)
	return binary.LittleEndian.AppendUint32(dst, uint32(value))[:len(dst)+(width+7)/8]
}

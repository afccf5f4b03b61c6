package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sys/cpu"

	"lakeward/lakewriter/internal/columns"
)

// values is a leaf's stored values, or a dictionary's.
type values struct {
	physical format.Type
	// words holds integers, or floats as the bits of a float64. Comparing bits
	// keeps -0 apart from 0 and lets a NaN equal itself.
	words []int64
	// data and ends are as in columns.Leaf.
	data []byte
	ends []uint32
	// repeated says that each value stands for a run of rows.
	repeated bool
}

func valuesOf(l *columns.Leaf) values {
	v := values{physical: physicalType(l.Type), words: l.Ints, data: l.Data, ends: l.Ends, repeated: len(l.Repeats) > 0}
	if l.Storage == columns.Floats {
		// Both types are eight bytes without pointers, and the cast saves a copy of every float.
		v.words = unsafecast.Slice[int64](l.Floats)
	}
	return v
}

func (v *values) len() int { return len(v.words) + len(v.ends) }

func (v *values) start(i int) uint32 {
	if i == 0 {
		return 0
	}
	return v.ends[i-1]
}

func (v *values) bytes(i int) []byte { return v.data[v.start(i):v.ends[i]] }

// constant reports whether there are values, all the same, and one fits in a page.
func (v *values) constant() bool {
	data, size := unsafecast.Slice[byte](v.words), 8
	if len(v.ends) > 0 {
		data, size = v.data[:v.ends[len(v.ends)-1]], int(v.ends[0])
	}
	if len(data) != size*v.len() || size > pageBytesMax-4 || v.len() == 0 || !bytes.Equal(data[size:], data[:len(data)-size]) {
		return false
	}
	for i, end := range v.ends {
		if int(end) != (i+1)*size {
			return false
		}
	}
	return true
}

func isFloat(physical format.Type) bool { return physical == format.Float || physical == format.Double }

func isBytes(physical format.Type) bool {
	return physical == format.ByteArray || physical == format.FixedLenByteArray
}

// appendPlain appends values from up to to in the plain encoding. parquet-go's
// would need them copied into a slice of the physical type first.
func (v *values) appendPlain(dst []byte, from, to int) []byte {
	var out []byte
	switch v.physical {
	case format.Boolean:
		dst, out = extend(dst, (to-from+7)/8)
		packBooleans(out, v.words[from:to])
	case format.Int32:
		dst, out = extend(dst, 4*(to-from))
		for i, w := range v.words[from:to] {
			binary.LittleEndian.PutUint32(out[4*i:], uint32(w))
		}
	case format.Float:
		dst, out = extend(dst, 4*(to-from))
		for i, w := range v.words[from:to] {
			binary.LittleEndian.PutUint32(out[4*i:], math.Float32bits(float32(math.Float64frombits(uint64(w)))))
		}
	case format.FixedLenByteArray:
		dst = append(dst, v.data[v.start(from):v.start(to)]...)
	case format.ByteArray:
		dst, out = extend(dst, 4*(to-from)+int(v.start(to)-v.start(from)))
		putByteArrays(out, v.data, v.ends[from:to], v.start(from))
	default:
		if !cpu.IsBigEndian {
			// The words are in memory as the page has them.
			return append(dst, unsafecast.Slice[byte](v.words[from:to])...)
		}
		dst, out = extend(dst, 8*(to-from))
		for i, w := range v.words[from:to] {
			binary.LittleEndian.PutUint64(out[8*i:], uint64(w))
		}
	}
	return dst
}

func packBooleans(out []byte, words []int64) {
	for ; len(words) >= 8; out, words = out[1:], words[8:] {
		out[0] = byte(words[0] | words[1]<<1 | words[2]<<2 | words[3]<<3 | words[4]<<4 | words[5]<<5 | words[6]<<6 | words[7]<<7)
	}
	clear(out)
	for i, w := range words {
		out[0] |= byte(w) << i
	}
}

func putByteArrays(out, data []byte, ends []uint32, start uint32) {
	// Moving a fixed size needs no call, and the next value overwrites the excess.
	const step, shortBytes = 16, 3 * 16
	at := 0
	for _, end := range ends {
		size := int(end - start)
		if size <= shortBytes && at+4+shortBytes <= len(out) && int(start)+shortBytes <= len(data) {
			to, from := (*[4 + shortBytes]byte)(out[at:]), (*[shortBytes]byte)(data[start:])
			binary.LittleEndian.PutUint32(to[:], uint32(size))
			*(*[step]byte)(to[4:]) = [step]byte(from[:])
			*(*[step]byte)(to[4+step:]) = [step]byte(from[step:])
			*(*[step]byte)(to[4+2*step:]) = [step]byte(from[2*step:])
		} else {
			binary.LittleEndian.PutUint32(out[at:], uint32(size))
			copy(out[at+4:], data[start:end])
		}
		at, start = at+4+size, end
	}
}

// extend lengthens s by n elements of any content, and returns those too.
func extend[T any](s []T, n int) (all, added []T) {
	all = slices.Grow(s, n)[:len(s)+n]
	return all, all[len(s):]
}

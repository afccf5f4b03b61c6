package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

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
		clear(out)
		for i, w := range v.words[from:to] {
			out[i/8] |= byte(w) << (i % 8)
		}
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
		start := v.start(from)
		dst, out = extend(dst, 4*(to-from)+int(v.start(to)-start))
		for _, end := range v.ends[from:to] {
			binary.LittleEndian.PutUint32(out, end-start)
			out = out[4+copy(out[4:], v.data[start:end]):]
			start = end
		}
	default:
		dst, out = extend(dst, 8*(to-from))
		for i, w := range v.words[from:to] {
			binary.LittleEndian.PutUint64(out[8*i:], uint64(w))
		}
	}
	return dst
}

// extend lengthens s by n elements of any content, and returns those too.
func extend[T any](s []T, n int) (all, added []T) {
	all = slices.Grow(s, n)[:len(s)+n]
	return all, all[len(s):]
}

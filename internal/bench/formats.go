package bench

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/hamba/avro/v2"
	"google.golang.org/protobuf/encoding/protowire"
)

// appendJSON takes names and strings to be escaped already.
func appendJSON(dst []byte, o *object) []byte {
	dst = append(dst, '{')
	for i := range o.fields {
		f := &o.fields[i]
		if f.presence == omitted {
			continue
		}
		if dst[len(dst)-1] != '{' {
			dst = append(dst, ',')
		}
		dst = appendJSONValue(append(appendQuoted(dst, f.name), ':'), f)
	}
	return append(dst, '}')
}

func appendJSONValue(dst []byte, f *field) []byte {
	if f.presence == null {
		return append(dst, "null"...)
	}
	switch f.kind {
	case longKind:
		return strconv.AppendInt(dst, f.integer, 10)
	case doubleKind:
		return appendDecimal(dst, f.integer, f.unit)
	case booleanKind:
		return strconv.AppendBool(dst, f.integer != 0)
	case stringKind:
		return appendQuoted(dst, f.text)
	case timestampKind:
		return time.UnixMilli(f.integer).UTC().AppendFormat(dst, `"2006-01-02T15:04:05.000Z"`)
	case stringsKind:
		dst = append(dst, '[')
		for i, text := range f.texts {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendQuoted(dst, text)
		}
		return append(dst, ']')
	default:
		return appendJSON(dst, f.object)
	}
}

func appendQuoted(dst []byte, text string) []byte {
	return append(append(append(dst, '"'), text...), '"')
}

// appendDecimal writes scaled/unit less any trailing zeros but one, as most JSON
// libraries do. strconv is several times slower at this.
func appendDecimal(dst []byte, scaled, unit int64) []byte {
	if scaled < 0 {
		dst, scaled = append(dst, '-'), -scaled
	}
	dst = strconv.AppendInt(dst, scaled/unit, 10)
	// Adding unit keeps the fraction's leading zeros, and its 1 makes room for the point.
	point := len(dst)
	dst = strconv.AppendInt(dst, unit+scaled%unit, 10)
	dst[point] = '.'
	for len(dst) > point+2 && dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// appendProtobuf writes what generated code would: fields in order, numbered
// from 1, and no zero of a field that is not optional.
func appendProtobuf(dst []byte, o *object) []byte {
	for i := range o.fields {
		f, number := &o.fields[i], protowire.Number(i+1)
		if f.presence != present {
			continue
		}
		switch f.kind {
		case longKind, booleanKind:
			if f.optional || f.integer != 0 {
				dst = appendVarintField(dst, number, f.integer)
			}
		case doubleKind:
			if f.optional || f.integer != 0 {
				dst = protowire.AppendFixed64(protowire.AppendTag(dst, number, protowire.Fixed64Type), math.Float64bits(f.double()))
			}
		case stringKind:
			if f.optional || f.text != "" {
				dst = protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), f.text)
			}
		case stringsKind:
			for _, text := range f.texts {
				dst = protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), text)
			}
		case timestampKind, objectKind:
			dst = appendMessage(protowire.AppendTag(dst, number, protowire.BytesType), f)
		}
	}
	return dst
}

func appendMessage(dst []byte, f *field) []byte {
	start := len(dst)
	if f.kind == objectKind {
		dst = appendProtobuf(dst, f.object)
	} else if dst = appendVarintField(dst, 1, f.integer/1000); f.integer%1000 != 0 {
		dst = appendVarintField(dst, 2, f.integer%1000*1e6)
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, protowire.AppendVarint(length[:0], uint64(len(dst)-start))...)
}

func appendVarintField(dst []byte, number protowire.Number, v int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(v))
}

func newAvroEncoder() func([]byte, *object) []byte {
	w := avro.NewWriter(nil, 4096)
	return func(dst []byte, o *object) []byte {
		w.Reset(nil)
		writeAvro(w, o)
		return append(dst, w.Buffer()...)
	}
}

func writeAvro(w *avro.Writer, o *object) {
	for i := range o.fields {
		f := &o.fields[i]
		if f.presence != present {
			// This is both a union's first branch and an empty array.
			w.WriteLong(0)
			continue
		}
		if f.nullable() {
			w.WriteLong(1)
		}
		switch f.kind {
		case longKind, timestampKind:
			w.WriteLong(f.integer)
		case doubleKind:
			w.WriteDouble(f.double())
		case booleanKind:
			w.WriteBool(f.integer != 0)
		case stringKind:
			w.WriteString(f.text)
		case stringsKind:
			w.WriteLong(int64(len(f.texts)))
			for _, text := range f.texts {
				w.WriteString(text)
			}
			w.WriteLong(0)
		case objectKind:
			writeAvro(w, f.object)
		}
	}
}

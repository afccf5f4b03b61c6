package protobuf

import (
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/lakewriter/internal/logical"
)

const secondNanos = 1_000_000_000

// validTimestamp holds a Timestamp to the years 1 to 9999.
func validTimestamp(seconds, nanos int64) bool {
	return seconds >= -62_135_596_800 && seconds <= 253_402_300_799 && uint64(nanos) < secondNanos
}

func validDuration(seconds, nanos int64) bool {
	return seconds >= -durationSecondsMax && seconds <= durationSecondsMax && nanos > -secondNanos && nanos < secondNanos &&
		(seconds >= 0 && nanos >= 0 || seconds <= 0 && nanos <= 0)
}

// wellKnown writes a scanned message as the value that it stands for.
func (w *writer) wellKnown(m *message, to *outlet, fields []occurrence) {
	if len(fields) > 0 && int(fields[len(fields)-1].rank) >= len(m.fields) {
		w.lossy = true
	}
	first, rest := cut(fields, 0)
	switch m.form {
	case dynamic:
		w.dynamic(m, to, fields)
	case timestamp, duration:
		second, _ := cut(rest, 1)
		secondBits, _ := w.scalar(m.fields[0], first)
		nanoBits, _ := w.scalar(m.fields[1], second)
		switch seconds, nanos := int64(secondBits), int64(int32(nanoBits)); {
		case m.form == timestamp && validTimestamp(seconds, nanos):
			w.out = append(time.Unix(seconds, nanos).UTC().AppendFormat(append(w.out, '"'), time.RFC3339Nano), '"')
		case m.form == duration && validDuration(seconds, nanos):
			w.out = appendDuration(w.out, seconds, nanos)
		default:
			// An object fits neither column, so the decoder rescues it.
			w.object(m, nil, fields)
		}
	default:
		w.field(m.fields[0], to, first)
	}
}

func (w *writer) dynamic(m *message, to *outlet, fields []occurrence) {
	if len(fields) == 0 || int(fields[0].rank) >= len(m.fields) {
		w.out, w.lossy = append(w.out, "null"...), true
		return
	}
	f := m.fields[fields[0].rank]
	run, _ := cut(fields, f.index)
	switch f.kind {
	case protoreflect.EnumKind:
		w.out = append(w.out, "null"...)
		return
	case protoreflect.DoubleKind:
		// JSON has only strings for these.
		bits, _ := w.scalar(f, run)
		number := math.Float64frombits(bits)
		w.lossy = w.lossy || math.IsNaN(number) || math.IsInf(number, 0)
	case protoreflect.MessageKind:
		to = nil // all of it is one value of the column
	}
	w.value(f, to, run)
}

func appendDuration(dst []byte, seconds, nanos int64) []byte {
	if seconds < 0 || nanos < 0 {
		dst, seconds, nanos = append(dst, '-'), -seconds, -nanos
	}
	if dst = strconv.AppendInt(dst, seconds, 10); nanos > 0 {
		dst = append(dst, '.')
	}
	for unit := int64(secondNanos / 10); nanos > 0; unit /= 10 {
		dst, nanos = append(dst, byte('0'+nanos/unit)), nanos%unit
	}
	return dst
}

func appendScalar(dst []byte, f *field, bits uint64, text []byte) []byte {
	switch f.kind {
	case protoreflect.StringKind:
		return appendString(dst, text)
	case protoreflect.BytesKind:
		return logical.AppendBase64(dst, text)
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, bits != 0)
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return appendFloat(dst, float(f.kind, bits))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return strconv.AppendUint(dst, bits, 10)
	case protoreflect.EnumKind:
		if name := f.enum.names[int32(bits)]; name != "" {
			return append(append(append(dst, '"'), name...), '"')
		}
	}
	return strconv.AppendInt(dst, integer(f.kind, bits), 10)
}

func float(kind protoreflect.Kind, bits uint64) float64 {
	if kind == protoreflect.FloatKind {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// appendFloat writes a float with the digits of a double, so that either column gets
// it exactly. A large one has an exponent: the decoder takes an integer at its word.
func appendFloat(dst []byte, v float64) []byte {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return append(dst, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(dst, `"-Infinity"`...)
	case v == 0 && math.Signbit(v):
		return append(dst, "-0.0"...)
	case v == 0 || size >= 1e-6 && size < 1<<53:
		return strconv.AppendFloat(dst, v, 'f', -1, 64)
	default:
		return strconv.AppendFloat(dst, v, 'e', -1, 64)
	}
}

// appendString writes a byte that is not UTF-8 as half a surrogate pair, U+DC00 plus
// the byte, like Python's "surrogateescape". That loses nothing, and the decoder rescues it.
func appendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, done = append(dst, text[done:i]...), i+1
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, '\\', 'n')
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, '\\', 'u', 'd', 'c', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[done:]...), '"')
}

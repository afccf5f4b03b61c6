package logical

import (
	"strconv"
	"time"
)

// The years 1 to 9999, which is what date and timestamp columns hold.
const (
	FirstDay    = -719162
	LastDay     = 2932896
	FirstSecond = FirstDay * daySeconds
	LastSecond  = (LastDay+1)*daySeconds - 1
	FirstMicro  = FirstSecond * 1_000_000
	LastMicro   = (LastSecond+1)*1_000_000 - 1

	daySeconds = 86400
)

// AppendInteger appends the JSON value for an integer of the type. A date or timestamp
// outside the years 1 to 9999 is text such as "253402300800000 ms since 1970", because
// a bare number could be taken for one in another unit. A time is in microseconds,
// with a fraction if it has one.
func (t Type) AppendInteger(dst []byte, v int64) []byte {
	switch t.Kind {
	case Date:
		if v < FirstDay || v > LastDay {
			return appendSince(dst, v, "days")
		}
		return append(time.Unix(v*daySeconds, 0).UTC().AppendFormat(append(dst, '"'), time.DateOnly), '"')
	case Timestamp, LocalTimestamp:
		return t.appendTimestamp(dst, v)
	case Time:
		return t.Unit.appendMicros(dst, v)
	default:
		return strconv.AppendInt(dst, v, 10)
	}
}

func (t Type) appendTimestamp(dst []byte, v int64) []byte {
	seconds, part := v/int64(t.Unit), v%int64(t.Unit)
	if part < 0 {
		seconds, part = seconds-1, part+int64(t.Unit)
	}
	if seconds < FirstSecond || seconds > LastSecond {
		// Nanoseconds never get here: 64 bits of them span 585 years.
		if t.Unit == Millis {
			return appendSince(dst, v, "ms")
		}
		return appendSince(dst, v, "us")
	}
	dst = time.Unix(seconds, part*int64(Nanos/t.Unit)).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano)
	if t.Kind == LocalTimestamp {
		dst = dst[:len(dst)-len("Z")]
	}
	return append(dst, '"')
}

func appendSince(dst []byte, v int64, unit string) []byte {
	dst = append(strconv.AppendInt(append(dst, '"'), v, 10), ' ')
	return append(append(dst, unit...), ` since 1970"`...)
}

func (u Unit) appendMicros(dst []byte, v int64) []byte {
	switch {
	case u == Millis && v != 0:
		return append(strconv.AppendInt(dst, v, 10), "000"...)
	case u == Nanos && v%1000 == 0:
		return strconv.AppendInt(dst, v/1000, 10)
	case u == Nanos:
		var digits [20]byte
		magnitude := uint64(v)
		if v < 0 {
			dst, magnitude = append(dst, '-'), -magnitude
		}
		return appendScaled(dst, strconv.AppendUint(digits[:0], magnitude, 10), 3)
	default:
		return strconv.AppendInt(dst, v, 10)
	}
}

package decode

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/values"
)

// Each function here adds a value to its column and returns true, or adds nothing.

func addInt(n *node, rep uint8, v int64, ok bool) bool {
	if ok {
		n.leaf.AddInt(v, rep)
	}
	return ok
}

func addFloat(n *node, rep uint8, v float64, ok bool) bool {
	if ok {
		n.leaf.AddFloat(v, rep)
	}
	return ok
}

func (d *Decoder) fitNumber(n *node, number *jsonscan.Number, text []byte, rep uint8) bool {
	switch n.kind {
	case delta.Long:
		v, ok := values.Int(number, text)
		return addInt(n, rep, v, ok)
	case delta.Integer:
		v, ok := values.Int(number, text)
		return addInt(n, rep, v, ok && v == int64(int32(v)))
	case delta.Short:
		v, ok := values.Int(number, text)
		return addInt(n, rep, v, ok && v == int64(int16(v)))
	case delta.Byte:
		v, ok := values.Int(number, text)
		return addInt(n, rep, v, ok && v == int64(int8(v)))
	case delta.Double:
		v, ok := values.Float(number, text, 64)
		return addFloat(n, rep, v, ok)
	case delta.Float:
		v, ok := values.Float(number, text, 32)
		return addFloat(n, rep, v, ok)
	case delta.Decimal:
		return fitDecimal(n, number, text, rep)
	case delta.Timestamp:
		v, ok := d.epoch(n, number, text)
		return addInt(n, rep, v, ok)
	case delta.TimestampNTZ:
		// Zerobus's clients count the wall clock's own microseconds.
		v, ok := d.epoch(n, number, text)
		if ok && !d.reading.EpochMicros {
			v, ok = values.WallClock(v, d.options.Timezone)
		}
		return addInt(n, rep, v, ok)
	case delta.Date:
		v, ok := values.DayNumber(number, text)
		return addInt(n, rep, v, ok)
	case delta.String:
		n.leaf.AddBytes(text, rep)
		return true
	default:
		return false
	}
}

func (d *Decoder) epoch(n *node, number *jsonscan.Number, text []byte) (micros int64, ok bool) {
	switch {
	case d.reading.EpochMicros:
		return values.EpochIn(number, text, time.Microsecond)
	case n.epochUnit != 0:
		return values.EpochIn(number, text, n.epochUnit)
	default:
		return values.Epoch(number, text)
	}
}

func fitDecimal(n *node, number *jsonscan.Number, text []byte, rep uint8) bool {
	leaf := n.leaf
	v, ok := values.Decimal(number, text, leaf.Type.Precision, leaf.Type.Scale)
	if !ok || leaf.Storage == columns.Ints {
		return addInt(n, rep, int64(v.Low), ok)
	}
	leaf.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(leaf.Data, v.High), v.Low)
	leaf.EndBytes(rep)
	return true
}

func (d *Decoder) fitText(n *node, text []byte, rep uint8) bool {
	switch n.kind {
	case delta.String:
		n.leaf.AddBytes(text, rep)
		return true
	case delta.Timestamp:
		v, ok := values.Timestamp(text, d.options.Timezone)
		// With its unit given, a number may come as text, as it does in a header.
		if ok || n.epochUnit == 0 {
			return addInt(n, rep, v, ok)
		}
	case delta.TimestampNTZ:
		v, ok := values.LocalTimestamp(text, d.options.Timezone)
		if ok || n.epochUnit == 0 {
			return addInt(n, rep, v, ok)
		}
	case delta.Date:
		v, ok := values.Date(text)
		return addInt(n, rep, v, ok)
	case delta.Boolean:
		if len(text) == len("true") {
			return addInt(n, rep, 1, bytes.EqualFold(text, []byte("true")))
		}
		return addInt(n, rep, 0, len(text) == len("false") && bytes.EqualFold(text, []byte("false")))
	case delta.Binary:
		return fitBase64(n.leaf, text, rep)
	case delta.Double, delta.Float:
		if v, ok := values.NonFinite(text); ok {
			return addFloat(n, rep, v, true)
		}
	}
	var number jsonscan.Number
	return number.Scan(text, 0) == len(text) && d.fitNumber(n, &number, text, rep)
}

var base64Forms = [...]*base64.Encoding{
	base64.StdEncoding.Strict(), base64.URLEncoding.Strict(),
	base64.RawStdEncoding.Strict(), base64.RawURLEncoding.Strict(),
}

func fitBase64(leaf *columns.Leaf, text []byte, rep uint8) bool {
	for _, form := range base64Forms {
		if data, err := form.AppendDecode(leaf.Data, text); err == nil {
			leaf.Data = data
			leaf.EndBytes(rep)
			return true
		}
	}
	return false
}

// fitContainer takes a valid object or array for a column of another kind.
func (d *Decoder) fitContainer(n *node, raw []byte, rep uint8) bool {
	switch n.kind {
	case delta.String:
		n.leaf.Data = d.appendKept(n.leaf.Data, raw, n.scope.Rule, false)
		n.leaf.EndBytes(rep)
		return true
	case delta.Timestamp:
		civil, parts := civilArray(raw)
		v, ok := civil.In(d.options.Timezone)
		return addInt(n, rep, v, ok && (parts == 3 || parts >= 5))
	case delta.TimestampNTZ:
		civil, parts := civilArray(raw)
		v, ok := civil.In(time.UTC)
		return addInt(n, rep, v, ok && (parts == 3 || parts >= 5))
	case delta.Date:
		civil, parts := civilArray(raw)
		v, ok := civil.Days()
		return addInt(n, rep, v, ok && parts == 3)
	default:
		return false
	}
}

// civilArray reads Jackson's [2026,8,20,5,45]. Anything else has no parts.
func civilArray(raw []byte) (civil values.Civil, parts int) {
	if raw[0] != '[' {
		return civil, 0
	}
	scan := jsonscan.Scanner{Data: raw}
	for i, more := scan.Open(0, 1); more; parts++ {
		var number jsonscan.Number
		end := number.Scan(raw, i)
		if end == failed || parts == len(civil) {
			return civil, 0
		}
		var whole bool
		if civil[parts], whole = values.Int(&number, raw[i:end]); !whole {
			return civil, 0
		}
		i, more = scan.Next(end, ']')
	}
	return civil, parts
}

package expression

import (
	"fmt"
	"math"
	"strings"
	"time"

	"lakeward/internal/delta"
)

// exactDigits is how many digits of a decimal a double always holds.
const exactDigits = 15

// assign converts a result for its column.
func (c *compiler) assign(t term, to *delta.Type) (term, error) {
	if to.Kind == delta.Boolean {
		return t, checkBoolean(t)
	}
	if t.Kind == delta.String && to.Kind != delta.String && !t.constant {
		return term{}, fmt.Errorf("its result is a string, not a %.100s", to)
	}
	return c.cast(t, to)
}

// cast leaves out the casts that can fail on a row.
func (c *compiler) cast(t term, to *delta.Type) (term, error) {
	same := func(v Value) Value { return v }
	switch from := t.Kind; {
	case t.isNull():
		return constant(to, null), nil
	case t.Equal(to) && to.Kind != delta.Other && to.Kind < delta.Variant:
		return t, nil
	case isTime(from) && isTime(to.Kind):
		return c.castTime(t, to.Kind), nil
	case t.constant && from == delta.String:
		return c.read(string(t.evaluate().Bytes), to)
	case t.constant && isExact(from):
		return c.read(exactText(t.evaluate(), t.Type), to)
	case t.constant && from == delta.Double && to.Kind == delta.Float:
		return constant(to, Value{Float: float64(float32(t.evaluate().Float))}), nil
	case isInteger(from) && integerBits[from] <= integerBits[to.Kind], from == delta.Float && to.Kind == delta.Double:
		return c.apply(t, to, same), nil
	case isInteger(from) && to.Kind == delta.Double:
		return c.apply(t, to, func(v Value) Value { return Value{Float: float64(v.Int)} }), nil
	case isInteger(from) && to.Kind == delta.Decimal && to.Precision-to.Scale >= integerDigits[from]:
		return c.apply(t, to, func(v Value) Value { return Value{Int: v.Int, High: v.Int >> 63}.shifted(to.Scale) }), nil
	case from == delta.Decimal && to.Kind == delta.Decimal && to.Scale >= t.Scale && to.Precision-to.Scale >= t.Precision-t.Scale:
		return c.apply(t, to, func(v Value) Value { return v.shifted(to.Scale - t.Scale) }), nil
	case from == delta.Decimal && to.Kind == delta.Double && t.Precision <= exactDigits:
		unit := math.Pow10(t.Scale)
		return c.apply(t, to, func(v Value) Value { return Value{Float: float64(v.Int) / unit} }), nil
	case t.digits > 0 && isInteger(to.Kind) && t.digits < integerDigits[to.Kind]-1:
		return c.apply(t, to, readDigits), nil
	}
	return term{}, fmt.Errorf("a cast from %.100s to %.100s is not supported", t.Type, to)
}

func readDigits(v Value) (n Value) {
	for _, digit := range v.Bytes {
		n.Int = n.Int*10 + int64(digit-'0')
	}
	return n
}

var arrowKinds = map[string]delta.Kind{
	"Int8": delta.Byte, "Int16": delta.Short, "Int32": delta.Integer, "Int64": delta.Long,
	"Float32": delta.Float, "Float64": delta.Double, "Utf8": delta.String, "Utf8View": delta.String, "Date32": delta.Date,
	"Timestamp(Microsecond,None)": delta.TimestampNTZ, "Timestamp(µs)": delta.TimestampNTZ,
	`Timestamp(Microsecond,Some("UTC"))`: delta.Timestamp, `Timestamp(µs,"UTC")`: delta.Timestamp,
}

// arrowCast is how delta-rs stores a cast. Only it reads them, and it is always in UTC.
func (c *compiler) arrowCast(t term, name string) (term, error) {
	kind := arrowKinds[strings.ReplaceAll(name, " ", "")]
	if kind == delta.Other {
		return term{}, fmt.Errorf("a cast to %.100s is not supported", name)
	}
	defer func(zone *time.Location) { c.Zone = zone }(c.Zone)
	c.Zone = time.UTC
	return c.cast(t, of(kind))
}

package serializer

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"lakeward/internal/schemas/avro"
	"lakeward/protocol/rest/internal/rawjson"
)

// digitsMax bounds the text, the exponent and the scale of a number that is taken exactly.
const digitsMax = 1000

var notFinite = map[string]float64{`"NaN"`: math.Float64frombits(0x7ff8 << 48), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1)}

func kindOf(t *avro.Type) rawjson.Kind {
	switch t.Kind {
	case avro.Null:
		return rawjson.Null
	case avro.Boolean:
		return rawjson.Boolean
	case avro.Int, avro.Long, avro.Float, avro.Double:
		return rawjson.Number
	case avro.Array:
		return rawjson.Array
	case avro.Record, avro.Map:
		return rawjson.Object
	}
	return rawjson.String
}

// takes reports whether v is of a kind that can stand for a t, which is no union.
func takes(t *avro.Type, v rawjson.Value) (ok bool) {
	switch kind := v.Kind(); {
	case kind == kindOf(t):
		ok = true
	case kind == rawjson.Number:
		_, _, ok = t.Decimal()
	case t.Kind == avro.Float || t.Kind == avro.Double:
		_, ok = notFinite[string(v)]
	}
	return ok
}

func mismatch(t *avro.Type, v rawjson.Value) error {
	name := string(t.Kind)
	if logical := t.Text("logicalType"); logical != "" {
		name = fmt.Sprintf("%s (%.40s)", name, logical)
	}
	return fmt.Errorf("it is %.40s, and the type %s takes %s", v, name, kindOf(t))
}

func (w *avroWriter) scalar(t *avro.Type, v rawjson.Value) error {
	switch t.Kind {
	case avro.Null:
		return nil
	case avro.Boolean:
		w.out.WriteBool(v[0] == 't')
		return nil
	case avro.Int, avro.Long:
		n, ok := integer(v)
		if !ok || t.Kind == avro.Int && n != int64(int32(n)) {
			return fmt.Errorf("the type %s cannot hold %.40s", t.Kind, v)
		}
		w.out.WriteLong(n)
		return nil
	case avro.Float:
		n, err := floating(t, v, 32)
		w.out.WriteFloat(float32(n))
		return err
	case avro.Double:
		n, err := floating(t, v, 64)
		w.out.WriteDouble(n)
		return err
	case avro.Bytes:
		data, err := bytesOf(t, v)
		w.out.WriteBytes(data)
		return err
	case avro.Fixed:
		data, err := bytesOf(t, v)
		if err == nil && len(data) != t.Size {
			return fmt.Errorf("it has %d bytes, and %.200s takes %d", len(data), t.Name, t.Size)
		}
		_, _ = w.out.Write(data)
		return err
	}
	text, err := v.Text()
	if err != nil || t.Kind == avro.String {
		w.out.WriteBytes(text)
		return err
	}
	symbol, known := w.places[t][string(text)]
	if !known {
		return fmt.Errorf("the enum %.200s has no symbol %.100s", t.Name, v)
	}
	w.out.WriteLong(int64(symbol))
	return nil
}

// modest reports whether a number is quick to take exactly.
func modest(number []byte) bool {
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		if exponent, err := strconv.Atoi(string(number[at+1:])); err != nil || exponent < -digitsMax || exponent > digitsMax {
			return false
		}
	}
	return len(number) <= digitsMax
}

// shifted returns a number times a power of ten, or nil if that is not whole.
func shifted(number []byte, places int) *big.Int {
	if !modest(number) || places > digitsMax {
		return nil
	}
	n, ok := new(big.Rat).SetString(string(number))
	if !ok || !n.Mul(n, new(big.Rat).SetInt(power(places))).IsInt() {
		return nil
	}
	return n.Num()
}

func power(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func integer(v rawjson.Value) (int64, bool) {
	if n, err := strconv.ParseInt(string(v), 10, 64); err == nil {
		return n, true
	}
	if n := shifted(v, 0); n != nil && n.IsInt64() {
		return n.Int64(), true
	}
	return 0, false
}

// floating rounds a fraction, and refuses to round an integer.
func floating(t *avro.Type, v rawjson.Value, bits int) (float64, error) {
	if v.Kind() == rawjson.String {
		return notFinite[string(v)], nil
	}
	const exactDigits = 7
	n, err := strconv.ParseFloat(string(v), bits)
	// JavaScript and Go write a large double as its shortest digits and then zeros.
	if err != nil || len(v) > exactDigits && !bytes.ContainsAny(v, ".eE") &&
		string(v) != strconv.FormatFloat(n, 'f', 0, bits) && string(v) != strconv.FormatFloat(n, 'f', -1, bits) {
		return 0, fmt.Errorf("the type %s cannot hold %.40s", t.Kind, v)
	}
	return n, nil
}

// bytesOf reads a string whose characters each stand for a byte, or a decimal's number.
func bytesOf(t *avro.Type, v rawjson.Value) ([]byte, error) {
	if !takes(t, v) {
		return nil, mismatch(t, v)
	}
	if v.Kind() == rawjson.Number {
		return decimal(t, v)
	}
	text, err := v.Text()
	data := make([]byte, 0, len(text))
	for _, c := range string(text) {
		if c > math.MaxUint8 {
			return nil, fmt.Errorf(`it has the character %q, and bytes are written as \u0000 to \u00ff`, c)
		}
		data = append(data, byte(c))
	}
	if precision, _, ok := t.Decimal(); ok && len(data) <= digitsMax && len(bytes.Trim(data, "0123456789.")) == 0 &&
		len(new(big.Int).SetBytes(data).String()) > precision {
		return nil, fmt.Errorf("a decimal's string holds its bytes, and %.40s has too many; write the number without quotes", v)
	}
	return data, err
}

// decimal returns the unscaled value in two's complement.
func decimal(t *avro.Type, v rawjson.Value) ([]byte, error) {
	precision, scale, _ := t.Decimal()
	n := shifted(v, scale)
	if n == nil || len(new(big.Int).Abs(n).String()) > precision || t.Size > digitsMax {
		return nil, fmt.Errorf("decimal(%d,%d) cannot hold %.40s", precision, scale, v)
	}
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	data := n.FillBytes(make([]byte, max(t.Size, n.BitLen()/8+1)))
	if negative {
		for i := range data {
			data[i] = ^data[i]
		}
	}
	return data, nil
}

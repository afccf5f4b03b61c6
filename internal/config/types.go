package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"lakeward/internal/delta"
)

// The limits of a type, which are those of the readers.
const (
	maxTypeDepth     = 31
	maxListDepth     = 12
	maxDecimalDigits = 38
)

var typeNames = map[string]delta.Kind{
	"boolean": delta.Boolean, "bool": delta.Boolean,
	"byte": delta.Byte, "tinyint": delta.Byte,
	"short": delta.Short, "smallint": delta.Short, "int16": delta.Short,
	"integer": delta.Integer, "int": delta.Integer, "int32": delta.Integer,
	"long": delta.Long, "bigint": delta.Long, "int64": delta.Long,
	"float": delta.Float, "real": delta.Float, "float32": delta.Float,
	"double": delta.Double, "float64": delta.Double,
	"decimal": delta.Decimal, "numeric": delta.Decimal, "dec": delta.Decimal,
	"string": delta.String, "text": delta.String, "varchar": delta.String, "char": delta.String, "json": delta.String, "uuid": delta.String,
	"binary": delta.Binary, "bytes": delta.Binary, "varbinary": delta.Binary, "blob": delta.Binary, "bytea": delta.Binary,
	"date":      delta.Date,
	"timestamp": delta.Timestamp, "timestamptz": delta.Timestamp, "timestamp_ltz": delta.Timestamp, "datetime": delta.Timestamp,
	"timestamp_ntz": delta.TimestampNTZ, "variant": delta.Variant,
	"struct": delta.Struct, "array": delta.Array, "list": delta.Array, "map": delta.Map,
}

// ParseType reads a type as SQL spells it, such as bigint or map<string,decimal(10,2)>.
// Its fields and elements are nullable.
func ParseType(text string) (*delta.Type, error) {
	w := words{rest: text}
	t := w.dataType(0, 0)
	if err := w.finish(); err != nil {
		return nil, err
	}
	return t, nil
}

func (w *words) dataType(depth, lists int) *delta.Type {
	name := w.word()
	kind, known := typeNames[strings.ToLower(name)]
	t := &delta.Type{Kind: kind}
	switch {
	case name == "":
		w.expected("a type")
	case !known:
		w.fail("unknown type %.40q; the nearest known one is %q", name, nearest(name, slices.Sorted(maps.Keys(typeNames))))
	case kind >= delta.Struct && depth == maxTypeDepth, kind > delta.Struct && lists == maxListDepth:
		w.fail("a type may nest %d levels, %d of them arrays and maps; use string for the rest", maxTypeDepth, maxListDepth)
	case kind == delta.Double:
		w.phrase("precision")
	case kind == delta.Timestamp:
		w.phrase("with time zone")
	case kind == delta.String && w.take("("):
		// Delta's strings have no length, and no value is cut to one.
		w.number()
		w.need(")")
	case kind == delta.Decimal:
		w.digits(t)
	case kind == delta.Struct:
		w.fields(t, depth+1, lists)
	case kind > delta.Struct:
		if w.need("<"); kind == delta.Map {
			if t.Key = w.dataType(depth+1, lists+1); t.Key.Kind >= delta.Variant {
				w.fail("a map's key cannot be a variant, a struct, an array or a map")
			}
			w.need(",")
		}
		t.Element, t.ElementNullable = w.dataType(depth+1, lists+1), true
		w.need(">")
	}
	return t
}

func (w *words) number() int {
	n, err := strconv.ParseUint(w.word(), 10, 31)
	if err != nil {
		w.fail("expected a number in the brackets")
	}
	return int(n)
}

func (w *words) digits(t *delta.Type) {
	// Engines disagree on what a bare decimal is, and some would drop the fraction.
	if !w.take("(") {
		w.fail("a decimal needs its digits, like decimal(10,2)")
	}
	if t.Precision = w.number(); w.take(",") {
		t.Scale = w.number()
	}
	if w.need(")"); t.Precision < 1 || t.Precision > maxDecimalDigits || t.Scale > t.Precision {
		w.fail("a decimal has 1 to %d digits, and no more of them after the point than in all", maxDecimalDigits)
	}
}

func (w *words) fields(t *delta.Type, depth, lists int) {
	w.need("<")
	names := map[string]bool{}
	for more := true; more; more = w.take(",") {
		name := w.name()
		if names[strings.ToLower(name)] {
			w.fail("a struct has the field %q twice", name)
		}
		names[strings.ToLower(name)] = true
		w.take(":")
		t.Fields = append(t.Fields, delta.Field{Name: name, Type: w.dataType(depth, lists), Nullable: true})
	}
	w.need(">")
}

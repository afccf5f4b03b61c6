package protobuf

import (
	"cmp"
	"math"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/typed"
)

// op is how a value gets from the wire into its column.
type op uint8

const (
	opInt64 op = iota
	opInt32
	opUint32
	opSint64
	opBool
	opDouble
	opFloat
	opEnum
	opString
	opBytes
	// opNumber is any other number, and any whose column is narrower than its type.
	opNumber
	// opDecimalText is a string in a decimal column.
	opDecimalText
	opMessage
	opTimestamp
	opDuration
	// opText is a message in a string column.
	opText
	opList
	opMap
	opDrop
)

// planValue returns the step for one value of a field, unless its column is of another type.
func planValue(m *message, f *field, column *typed.Target, depth int) (s step, ok bool) {
	if column.General {
		return s, false
	}
	s = step{leaf: column.Leaves[0], detail: &detail{field: f, column: column.Node, owner: m, depth: depth, weight: 1}}
	if f.message != nil {
		ok = s.planMessage(column)
	} else {
		ok = s.planScalar(column)
	}
	switch {
	case !f.implied && column.Nullable:
		s.absence = absentNull
	case !f.implied, !utf8.Valid(f.defaultText) && s.op == opString, s.op == opDecimalText:
		s.absence = absentUnusual
	case f.message != nil || f.enum != nil || f.defaultBits != 0 || len(f.defaultText) > 0 || isUnsigned64(f.kind):
		s.absence = absentDefault
	case s.leaf.Storage == columns.Ints:
		s.absence = absentZeroInt
	case s.leaf.Storage == columns.Floats:
		s.absence = absentZeroFloat
	default:
		s.absence = absentZeroBytes
	}
	return s, ok
}

func (s *step) planMessage(column *typed.Target) bool {
	m, t := s.field.message, column.Type
	switch {
	case m.form == plain && t.Kind == delta.Struct:
		s.plan = planStruct(m, column, s.depth+1)
	case m.form == wrapper:
		if value, ok := planValue(m, m.fields[0], column, s.depth); ok {
			s.plan = newPlan([]step{value})
		}
	case t.Kind == delta.String:
		s.op = opText
		return true
	case s.field.wire == protowire.StartGroupType:
		return false
	case m.form == timestamp:
		s.op = opTimestamp
		return t.Kind == delta.Timestamp || t.Kind == delta.TimestampNTZ && cmp.Or(column.Zone, time.UTC) == time.UTC
	case m.form == duration:
		s.op = opDuration
		return t.Kind == delta.Decimal && t.Precision >= durationDigits && t.Scale == durationScale
	}
	if s.plan == nil {
		return false
	}
	if s.op, s.weight = opMessage, max(s.plan.weight, 1); s.field.wire == protowire.StartGroupType {
		s.plan.groupEnd = protowire.EncodeTag(s.field.number, protowire.EndGroupType)
	}
	return true
}

var integerBits = map[delta.Kind]int{delta.Byte: 8, delta.Short: 16, delta.Integer: 32, delta.Long: 64}

func (s *step) planScalar(column *typed.Target) bool {
	f, t := s.field, column.Type
	s.weight += len(f.defaultText) / slotBytes
	s.op, s.least, s.most = opNumber, math.MinInt64, math.MaxInt64
	fits := t.Kind == scalarType(f.kind).Kind
	switch f.kind {
	case protoreflect.StringKind, protoreflect.BytesKind:
		if f.kind == protoreflect.StringKind && t.Kind == delta.Decimal {
			s.op = opDecimalText
			return true
		}
		// Either column takes either's bytes, which must be UTF-8 unless both are binary.
		if s.op = opString; fits && t.Kind == delta.Binary {
			s.op = opBytes
		}
		fits = t.Kind == delta.String || t.Kind == delta.Binary
	case protoreflect.BoolKind:
		s.op = opBool
	case protoreflect.DoubleKind:
		s.op = opDouble
	case protoreflect.FloatKind:
		s.op, fits = opFloat, fits || t.Kind == delta.Double
	case protoreflect.EnumKind:
		s.op, s.names, s.weight = opEnum, f.enum.leading, 1+f.enum.longest/slotBytes
	default:
		return s.planInteger(column)
	}
	return fits
}

func (s *step) planInteger(column *typed.Target) bool {
	t := column.Type
	kind, bits := s.field.kind, integerBits[t.Kind]
	switch {
	case bits > 0:
		s.least, s.most = math.MinInt64>>(64-bits), math.MaxInt64>>(64-bits)
	case t.Kind == delta.Date:
		s.least, s.most = logical.FirstDay, logical.LastDay
	case column.EpochMicros && (t.Kind == delta.Timestamp || t.Kind == delta.TimestampNTZ):
		s.least, s.most = logical.FirstMicro, logical.LastMicro
	default:
		return isUnsigned64(kind) && t.Kind == delta.Decimal && t.Precision >= unsigned64Digits && t.Scale == 0
	}
	switch {
	case isUnsigned64(kind):
		s.least = 0
	case kind == protoreflect.Int32Kind && bits >= 32:
		s.op = opInt32
	case kind == protoreflect.Int64Kind && bits == 64:
		s.op = opInt64
	case kind == protoreflect.Uint32Kind && bits == 64:
		s.op = opUint32
	case kind == protoreflect.Sint64Kind && bits == 64:
		s.op = opSint64
	}
	return true
}

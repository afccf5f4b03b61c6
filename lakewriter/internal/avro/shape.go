package avro

import (
	"fmt"

	parser "lakeward/internal/schemas/avro"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/naming"
)

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	// kindUnsigned is four bytes of a duration, little-endian.
	kindUnsigned
	kindFloat
	kindDouble
	kindString
	kindEnum
	// The next three are bytes or fixed.
	kindBinary
	kindDecimal
	kindUUID
	// kindBigDecimal is bytes that hold the bytes of an unscaled value and an int scale.
	kindBigDecimal
	// kindVariableDecimal is Debezium's record of an int scale and those bytes.
	kindVariableDecimal
	kindRecord
	kindArray
	kindMap
	// kindOptional is a union with one branch besides any null, which stands for that branch.
	kindOptional
	kindUnion
)

// The sizes of bytes that are not fixed.
const (
	sizePrefixed = -1
	sizeRest     = -2
)

// shape is a type as the decoder needs it. Shapes can form cycles, and never change.
type shape struct {
	kind kind
	// hollow says that a value takes no bytes, so a record's size does not bound their number.
	hollow  bool
	size    int
	logical logical.Type
	symbols []string
	// members are a record's fields or a union's branches.
	members []member
	// element is an array's item, a map's value, or an optional's branch.
	element *shape
}

type member struct {
	*shape
	name    string
	aliases []string
	// key is the name as JSON, with its colon.
	key string
}

func newMember(name string, aliases []string, s *shape) member {
	return member{s, name, aliases, jsonKey(name)}
}

func jsonKey(name string) string { return string(appendQuoted(nil, name)) + ":" }

var plainKinds = map[parser.Kind]kind{
	parser.Null: kindNull, parser.Boolean: kindBoolean, parser.Int: kindInt, parser.Long: kindLong,
	parser.Float: kindFloat, parser.Double: kindDouble, parser.String: kindString, parser.Enum: kindEnum,
	parser.Bytes: kindBinary, parser.Fixed: kindBinary, parser.Record: kindRecord,
	parser.Array: kindArray, parser.Map: kindMap, parser.Union: kindUnion,
}

// shapes has those that are made or being made.
type shapes map[*parser.Type]*shape

func (made shapes) of(t *parser.Type) *shape {
	if s := made[t]; s != nil {
		return s
	}
	s := &shape{kind: plainKinds[t.Kind], symbols: t.Symbols, size: sizePrefixed, hollow: t.Kind == parser.Null}
	made[t] = s
	switch t.Kind {
	case parser.Int, parser.Long:
		s.logical = integerType(t)
	case parser.String:
		if connect := connectType(t); connect.Kind == logical.ZonedTimestamp {
			s.logical = connect
		}
	case parser.Bytes, parser.Fixed:
		s.setBytes(t)
	case parser.Array, parser.Map:
		s.element = made.of(t.Element)
	case parser.Record:
		made.record(s, t)
	case parser.Union:
		made.union(s, t)
	default:
	}
	return s
}

func (made shapes) record(s *shape, t *parser.Type) {
	if f := t.Fields; connectType(t).Kind == logical.VariableDecimal && len(f) == 2 &&
		f[0].Name == "scale" && f[0].Type.Kind == parser.Int && f[1].Name == "value" && f[1].Type.Kind == parser.Bytes {
		s.kind = kindVariableDecimal
		return
	}
	hollow := true
	for _, f := range t.Fields {
		field := made.of(f.Type)
		s.members, hollow = append(s.members, newMember(f.Name, f.Aliases, field)), hollow && field.hollow
	}
	s.hollow = hollow
}

// union names each branch by its type, and by its full name where two would clash.
func (made shapes) union(s *shape, t *parser.Type) {
	uses := map[string]int{}
	for _, branch := range t.Branches {
		uses[naming.Fold(branch.ShortName())]++
	}
	var present []*shape
	for _, branch := range t.Branches {
		name := branch.ShortName()
		if uses[naming.Fold(name)] > 1 && branch.Name != "" {
			name = branch.Name
		}
		var aliases []string
		for _, alias := range branch.Aliases {
			aliases = append(aliases, (&parser.Type{Name: alias}).ShortName())
		}
		s.members = append(s.members, newMember(name, aliases, made.of(branch)))
		if branch.Kind != parser.Null {
			present = append(present, made.of(branch))
		}
	}
	switch len(present) {
	case 0:
		s.kind, s.element = kindOptional, &shape{kind: kindNull, hollow: true}
	case 1:
		s.kind, s.element = kindOptional, present[0]
	}
}

func (s *shape) setBytes(t *parser.Type) {
	if t.Kind == parser.Fixed {
		s.size, s.hollow = t.Size, t.Size == 0
	}
	precision, scale, isDecimal := t.Decimal()
	const widestColumn = 38
	switch name, connect := t.Text("logicalType"), connectType(t); {
	// Connect's converter writes the precision 64 when it has none.
	case connect.Kind == logical.Decimal && (!isDecimal || precision > widestColumn && scale == connect.Scale):
		s.kind, s.logical = kindDecimal, connect
	case isDecimal:
		s.kind, s.logical = kindDecimal, logical.Type{Kind: logical.Decimal, Precision: precision, Scale: scale}
	case name == "big-decimal" && t.Kind == parser.Bytes:
		s.kind = kindBigDecimal
	case name == "uuid" && s.size == 16:
		s.kind = kindUUID
	case name == "duration" && s.size == 12:
		s.kind = kindRecord
		for _, part := range []string{"months", "days", "milliseconds"} {
			s.members = append(s.members, newMember(part, nil, &shape{kind: kindUnsigned}))
		}
	}
}

// integerTypes are the specification's, by their base and name.
var integerTypes = map[string]logical.Type{
	"int date":                    {Kind: logical.Date},
	"int time-millis":             {Kind: logical.Time, Unit: logical.Millis},
	"long time-micros":            {Kind: logical.Time, Unit: logical.Micros},
	"long timestamp-millis":       {Kind: logical.Timestamp, Unit: logical.Millis},
	"long timestamp-micros":       {Kind: logical.Timestamp, Unit: logical.Micros},
	"long timestamp-nanos":        {Kind: logical.Timestamp, Unit: logical.Nanos},
	"long local-timestamp-millis": {Kind: logical.LocalTimestamp, Unit: logical.Millis},
	"long local-timestamp-micros": {Kind: logical.LocalTimestamp, Unit: logical.Micros},
	"long local-timestamp-nanos":  {Kind: logical.LocalTimestamp, Unit: logical.Nanos},
}

func integerType(t *parser.Type) logical.Type {
	if own, ok := integerTypes[string(t.Kind)+" "+t.Text("logicalType")]; ok {
		return own
	}
	if connect := connectType(t); connect.OnInteger() {
		return connect
	}
	return logical.Type{}
}

func connectType(t *parser.Type) logical.Type {
	written, _ := t.Attributes["connect.parameters"].(map[string]any)
	parameters := map[string]string{}
	for name, value := range written {
		parameters[name] = fmt.Sprint(value)
	}
	return logical.Connect(t.Text("connect.name"), parameters)
}

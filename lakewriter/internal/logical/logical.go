package logical

import (
	"strconv"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/values"
)

// Kind is what a value means.
type Kind uint8

// The kinds, with what carries each. On any other carrier a type counts as None.
const (
	None Kind = iota
	// Date is an integer of days since 1970.
	Date
	// Timestamp is an integer of Units since 1970 in UTC.
	Timestamp
	// LocalTimestamp is an integer of Units since 1970 on a wall clock of no stated zone.
	LocalTimestamp
	// Time is an integer of Units since midnight.
	Time
	// Decimal is bytes: the unscaled value in big-endian two's complement.
	Decimal
	// VariableDecimal is a struct of an integer "scale" and the bytes "value".
	VariableDecimal
	// ZonedTimestamp is ISO 8601 text with an offset, which fits its column as it is.
	ZonedTimestamp
)

// Unit is a unit of time, as how many of it make a second.
type Unit int64

// The units.
const (
	Millis Unit = 1e3
	Micros Unit = 1e6
	Nanos  Unit = 1e9
)

// Type is a logical type. The zero value is none.
type Type struct {
	Kind Kind
	Unit Unit
	// Precision and Scale belong to a Decimal. Connect allows any scale, even a negative one.
	Precision, Scale int
}

var connectNames = map[string]Type{
	"org.apache.kafka.connect.data.Date":      {Kind: Date},
	"org.apache.kafka.connect.data.Time":      {Kind: Time, Unit: Millis},
	"org.apache.kafka.connect.data.Timestamp": {Kind: Timestamp, Unit: Millis},
	"io.debezium.time.Date":                   {Kind: Date},
	"io.debezium.time.Time":                   {Kind: Time, Unit: Millis},
	"io.debezium.time.MicroTime":              {Kind: Time, Unit: Micros},
	"io.debezium.time.NanoTime":               {Kind: Time, Unit: Nanos},
	// Debezium uses these three for columns without a zone, such as DATETIME.
	"io.debezium.time.Timestamp":            {Kind: LocalTimestamp, Unit: Millis},
	"io.debezium.time.MicroTimestamp":       {Kind: LocalTimestamp, Unit: Micros},
	"io.debezium.time.NanoTimestamp":        {Kind: LocalTimestamp, Unit: Nanos},
	"io.debezium.time.ZonedTimestamp":       {Kind: ZonedTimestamp},
	"io.debezium.time.IsoTimestamp":         {Kind: ZonedTimestamp},
	"io.debezium.data.VariableScaleDecimal": {Kind: VariableDecimal},
}

// Connect returns the type that a Connect schema's name and parameters stand for.
// Names whose carrier already is the right column (Json, Uuid, Enum, Bits, Year,
// ZonedTime, MicroDuration) are None, like unknown ones.
func Connect(name string, parameters map[string]string) Type {
	if name != "org.apache.kafka.connect.data.Decimal" {
		return connectNames[name]
	}
	scale, err := strconv.ParseInt(parameters["scale"], 10, 32)
	if err != nil {
		return Type{}
	}
	precision, err := strconv.ParseInt(parameters["connect.decimal.precision"], 10, 32)
	if err != nil || precision < 1 {
		precision = values.DigitsMax + min(scale, 0)
	}
	return Type{Kind: Decimal, Precision: int(max(precision, 1)), Scale: int(scale)}
}

// OnInteger says whether an integer carries the type.
func (t Type) OnInteger() bool { return t.Kind >= Date && t.Kind <= Time }

// timeColumn is known by its address, since Delta has no type for a time of day.
var timeColumn = &delta.Type{Kind: delta.Long}

// HoldsTime says whether a writer's type is what Column gave for a Time, or arrays and maps of that.
func HoldsTime(t *delta.Type) bool {
	for t.Element != nil {
		t = t.Element
	}
	return t == timeColumn
}

// Column returns the column for the type's values, or nil for None. Decimals that
// no decimal column can hold are strings.
func (t Type) Column() *delta.Type {
	switch t.Kind {
	case Date:
		return &delta.Type{Kind: delta.Date}
	case Timestamp, LocalTimestamp, ZonedTimestamp:
		return &delta.Type{Kind: delta.Timestamp}
	case Time:
		return timeColumn
	case Decimal:
		if digits := max(t.Precision-min(t.Scale, 0), t.Scale); digits <= values.DigitsMax {
			return &delta.Type{Kind: delta.Decimal, Precision: digits, Scale: max(t.Scale, 0)}
		}
		return &delta.Type{Kind: delta.String}
	case VariableDecimal:
		return &delta.Type{Kind: delta.String}
	default:
		return nil
	}
}

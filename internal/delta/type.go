package delta

import "encoding/json"

// Kind is a Delta data type without its parameters.
type Kind uint8

// The kinds that Lakeward can write, and Other for the rest.
const (
	Other Kind = iota
	Boolean
	Byte
	Short
	Integer
	Long
	Float
	Double
	Decimal
	String
	Binary
	Date
	Timestamp
	TimestampNTZ
	Variant
	// Void has only nulls, and files leave it out.
	Void
	Struct
	Array
	Map
)

// Type is a Delta data type; a table's schema is a Type of kind Struct. Types
// are shared and never changed: evolving a schema builds new ones.
type Type struct {
	Kind Kind
	// Name is the type's name in the log when Kind is Other.
	Name string
	// Precision and Scale belong to a Decimal.
	Precision, Scale int
	// Fields belong to a Struct.
	Fields []Field
	// Key belongs to a Map.
	Key *Type
	// Element is an Array's element or a Map's value.
	Element         *Type
	ElementNullable bool
}

// Field is one field of a struct.
type Field struct {
	Name     string
	Type     *Type
	Nullable bool
	// Metadata stays raw so that other writers' large integers survive.
	Metadata map[string]json.RawMessage
}

// MetadataText returns the string under a key, or the JSON of any other value.
func (f Field) MetadataText(key string) (text string, has bool) {
	raw, has := f.Metadata[key]
	if has && json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	return text, has
}

// ColumnStats describes one column of one file. A column here is a primitive,
// an array or a map that is reached from the root through structs alone.
type ColumnStats struct {
	Path []string
	Type *Type
	// Nulls counts the rows in which the column or one of its parents is null.
	Nulls int64
	// Min and Max are nil where there is no usable bound. Otherwise they are
	// exact: an int64 for integers, dates (days) and timestamps (microseconds),
	// a finite float64 for Float and Double, an unscaled *big.Int for Decimal.
	// For String they are strings, which may be cut to their first
	// StatsStringBytes bytes, at any byte.
	Min, Max any
}

// StatsStringBytes is how much of a string bound ColumnStats must keep.
const StatsStringBytes = 512

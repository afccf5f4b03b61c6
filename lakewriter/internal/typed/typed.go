package typed

import (
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/naming"
)

// The limits on one record, whatever its format.
const (
	// SlotsMax bounds the values and nulls in its arrays and maps.
	SlotsMax = 8 << 20
	// JSONBytesMax bounds its JSON text, which names and defaults can make far larger than it is.
	JSONBytesMax = 128 << 20
)

// AliasesKey is the field metadata that lists, as a JSON array, other keys for a column.
const AliasesKey = naming.AliasesKey

// Schema is a compiled schema. It is safe for concurrent use.
type Schema interface {
	// Select returns the message that the bytes after a schema id choose, and how many
	// of them did. Only Protobuf takes any. One message is always the same value.
	Select(after []byte) (m Message, used int, err error)
}

// Kinded is a Schema that knows its language. A topic's pinned format refuses the others.
type Kinded interface {
	Kind() schemas.Kind
}

// Message is the type of some records. It is comparable, and safe for concurrent use.
type Message interface {
	// Bind matches the message to columns. The target is nil if there are none yet. It
	// is a column of any type where the message is a key or a single value, and Fill is then not called.
	Bind(*Target) Binding
}

// Binding reads one message's records. One goroutine uses it at a time, and it does
// not allocate once it has seen a few records.
type Binding interface {
	// Type returns the columns that the records need, all nullable. Fields are named
	// by the keys that AppendJSON writes, which need not be legal in Delta, and no
	// struct is empty. It is nil if the schema says nothing of use.
	Type() *delta.Type
	// Open says that keys which Type lacks earn columns by inference, as in plain
	// JSON. Otherwise they are rescued.
	Open() bool
	// Fill adds a record to the target: one value or null for each of its Children.
	// Leaves outside lists may lack it until their buffer is settled. It returns about
	// how many slots that took. After false, the caller drops the partial row and calls
	// AppendJSON, which is also what finds a record's faults.
	Fill(payload []byte) (slots int, ok bool)
	// AppendJSON appends a record as JSON text. The error, which names the fault and
	// its byte position, is the reason for rejecting the record.
	AppendJSON(dst, payload []byte) ([]byte, error)
}

// Verbatim is a Binding that can say whether AppendJSON would only check and copy a
// record. The decoder then reads an object as it stands. Its Fill is never called.
type Verbatim interface {
	Verbatim() bool
}

// Target is a column that records may fill, or the table's row.
type Target struct {
	*columns.Node
	// Children are a struct's fields, an array's element, or a map's key and value.
	// A row's leave out the columns that the decoder fills itself.
	Children []*Target
	// Fields has a struct's Children by their folded keys. A key that the topic's
	// settings drop has nil.
	Fields map[string]*Target
	// General says that a setting applies to the column which only the general path knows.
	General bool
	// Watched says that each row is read from the leaves as soon as it is filled, so it may not go to strips.
	Watched bool
	// TimeOfDay says that the column was made for microseconds since midnight.
	TimeOfDay bool
	// Zone is the topic's time zone, in which local timestamps are read. Nil is UTC.
	Zone *time.Location
	// EpochMicros is the reading's: an integer in a timestamp column, with a zone or without,
	// is stored as it is, and text in a variant column may be JSON.
	EpochMicros bool
}

// NewStrip returns the root of the strips that Fill is to use, or nil if it must add to the leaves.
func (t *Target) NewStrip() *columns.Strip {
	if t == nil || t.Watched {
		return nil
	}
	return columns.NewStrip(t.Node)
}

// Field returns the column of a key, or nil. Its values are to be skipped if dropped.
func (t *Target) Field(key string) (field *Target, dropped bool) {
	field, known := t.Fields[naming.Fold(key)]
	return field, known && field == nil
}

// NewTarget returns a column with all below it, as they are without any settings.
func NewTarget(column *columns.Node) *Target {
	t := &Target{Node: column}
	if column.Type.Kind != delta.Struct {
		for _, child := range column.Children {
			t.Children = append(t.Children, NewTarget(child))
		}
		return t
	}
	t.Fields = map[string]*Target{}
	for i, f := range column.Type.Fields {
		if column.Name == "" && naming.IsSystem(f.Name) {
			continue
		}
		child := NewTarget(column.Children[i])
		inner := child
		for inner.Type.Element != nil {
			inner = inner.Children[len(inner.Children)-1]
		}
		inner.TimeOfDay = naming.HoldsTimeOfDay(f)
		t.Children = append(t.Children, child)
		if key := naming.Fold(naming.Key(f)); t.Fields[key] == nil {
			t.Fields[key] = child
		}
	}
	return t
}

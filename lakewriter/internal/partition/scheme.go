package partition

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

// Values is what the log says of a file's partition: a text or null by physical name.
type Values = map[string]*string

// Key stands for one partition of a Scheme. It holds, for each column, the length of
// the stored value and its bytes. Null has none, as in Delta an empty value is null.
type Key string

// Scheme is the partition columns of one schema. It never changes. An unpartitioned
// table has one without columns, and all its rows have the empty Key.
type Scheme struct{ columns []column }

type column struct {
	delta.Field
	physical string
	// index is among the schema's fields.
	index int
}

// NewScheme fails for partition columns that Delta does not allow.
func NewScheme(schema *delta.Type, layout delta.Layout) (*Scheme, error) {
	s := &Scheme{}
	for _, name := range layout.Partitions {
		i := indexOf(schema, name)
		if i < 0 {
			return nil, fmt.Errorf("the partition column %q is not in its schema; create the table anew", name)
		}
		f := schema.Fields[i]
		if f.Type.Kind == delta.Other || f.Type.Kind >= delta.Variant {
			return nil, fmt.Errorf("the partition column %q is of type %s, which has no partition values; create the table anew", name, f.Type)
		}
		s.columns = append(s.columns, column{f, layout.PhysicalName(f), i})
	}
	return s, nil
}

func indexOf(schema *delta.Type, name string) int {
	if i := slices.IndexFunc(schema.Fields, func(f delta.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(schema.Fields, func(f delta.Field) bool { return strings.EqualFold(f.Name, name) })
}

// Partitioned reports whether there are any partition columns.
func (s *Scheme) Partitioned() bool { return len(s.columns) > 0 }

func appendPart(key, stored []byte) []byte {
	return append(binary.AppendUvarint(key, uint64(len(stored))), stored...)
}

// appendNext adds the value at a cursor to a key, and moves on.
func appendNext(key []byte, c *columns.Cursor) []byte {
	defer c.Skip()
	var word [8]byte
	switch l := c.Leaf; {
	case c.Def() < l.MaxDef:
		return appendPart(key, nil)
	case l.Storage == columns.Ints:
		return appendPart(key, appendInt(word[:0], l.Ints[c.Value]))
	case l.Storage == columns.Floats:
		return appendPart(key, appendFloat(word[:0], l.Floats[c.Value]))
	default:
		return appendPart(key, l.Value(c.Value))
	}
}

func appendInt(dst []byte, v int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(v)) }

func appendFloat(dst []byte, v float64) []byte {
	if math.IsNaN(v) {
		v = math.NaN() // All have one text, so they are one partition.
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(v))
}

func intOf(stored []byte) int64     { return int64(binary.BigEndian.Uint64(stored)) }
func floatOf(stored []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(stored)) }

// parts returns each column's stored value, which is empty for null.
func (k Key) parts() (parts [][]byte) {
	for rest := []byte(k); len(rest) > 0; {
		length, n := binary.Uvarint(rest)
		parts, rest = append(parts, rest[n:n+int(length)]), rest[n+int(length):]
	}
	return parts
}

// Values returns a partition's values for the log, or nil for an unpartitioned table.
func (s *Scheme) Values(key Key) Values {
	if !s.Partitioned() {
		return nil
	}
	values := make(Values, len(s.columns))
	for i, stored := range key.parts() {
		c := s.columns[i]
		if values[c.physical] = nil; len(stored) > 0 {
			values[c.physical] = new(format(c.Type, stored))
		}
	}
	return values
}

// Key reads any writer's partition values. Those that differ only in spelling have one key.
func (s *Scheme) Key(values Values) (Key, error) {
	var key []byte
	for _, c := range s.columns {
		var stored []byte
		if text := c.textIn(values); text != "" {
			var ok bool
			if stored, ok = parse(c.Type, text); !ok {
				return "", fmt.Errorf("its value %.80q for the partition column %q is not a %s", text, c.Name, c.Type)
			}
		}
		key = appendPart(key, stored)
	}
	return Key(key), nil
}

func (c *column) textIn(values Values) string {
	text, found := values[c.physical]
	for name, other := range values {
		if !found && strings.EqualFold(name, c.physical) {
			text = other
		}
	}
	if text == nil {
		return ""
	}
	return *text
}

package decode

import (
	"unicode/utf8"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/expression"
)

// partitionValueBytesMax bounds a text that every reader of the log has to hold. Spark
// cannot open a table at all whose log has one of 20 million characters.
const partitionValueBytesMax = 4 << 10

// demands are the rules that a table puts on each row, beyond its types, as compiled
// for one buffer. A table without any has none, and its records pay nothing.
type demands struct {
	// all is in the order of the schema.
	all         []*demand
	byColumn    map[*columns.Node]*demand
	generated   []*demand
	constraints []constraint
	// fault is why the rules did not compile. No row can then be known to keep them.
	fault error

	// readers has a reader for each column that an expression reads.
	readers []*reader
	// ingested and timestamp are those of the row's _meta, which gets them later.
	ingested, timestamp expression.Value
}

// demand is what a table asks of one primitive column.
type demand struct {
	column *columns.Node
	leaf   *columns.Leaf
	path   string
	width  *expression.Width
	// partition says that readers take an empty value for null, and that the log holds it as text.
	partition bool
	identity  bool

	// fallback is the default. If that could not be compiled, noFallback says why.
	fallback   *expression.Expression
	noFallback error

	generator *expression.Expression
	order     func(a, b expression.Value) int
	// given is the record's own value for a generated column, as a member of _rescued
	// whose pointer ends at pointerEnd.
	given      []byte
	pointerEnd int
}

type constraint struct {
	*expression.Expression
	// name is as a reason has it.
	name string
}

// attach tells a plan's nodes of their demands, and returns it.
func (all *demands) attach(n *node) *node {
	if all == nil {
		return n
	}
	if n.demand = all.byColumn[n.column]; n.demand != nil {
		n.runs = false
	}
	for _, child := range n.children {
		all.attach(child)
	}
	return n
}

// takes says whether a column can store a text.
func (m *demand) takes(text []byte) bool {
	return m == nil || (m.width == nil || m.width.Fits(text)) &&
		(!m.partition || len(text) > 0 && len(text) <= partitionValueBytesMax && utf8.Valid(text))
}

// generates says that a null is no more than a place for endRow to fill.
func (m *demand) generates() bool { return m != nil && m.generator != nil }

// reader reads a column that is outside any list, or says whether a container is null.
type reader struct {
	column *columns.Node
	// cursor is nil if the row at hand is the buffer's last.
	cursor *columns.Cursor
}

func (r *reader) read() expression.Value {
	leaf := r.column.Leaves[0]
	slot, index := len(leaf.Def)-1, storedValues(leaf)-1
	if r.cursor != nil {
		slot, index = r.cursor.Slot, r.cursor.Value
	}
	if isNull := leaf.Def[slot] < r.column.Def; isNull || r.column.Children != nil {
		return expression.Value{Null: isNull}
	}
	return valueOf(leaf, index)
}

func isText(t *delta.Type) bool { return t.Kind == delta.String || t.Kind == delta.Binary }

package decode

import (
	"bytes"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
)

// Fitter puts single JSON values into columns, by the rules that hold for records.
// Its caller fills the other columns of Rows, and counts the rows.
type Fitter struct {
	Rows *columns.Buffer

	d *Decoder
	// filled is the part of the row that does not come from a record's fields.
	filled *node
	nodes  map[*columns.Node]*node
	mark   columns.Mark
}

// NewFitter compiles a schema that has passed Check.
func NewFitter(schema *delta.Type, options Options) *Fitter {
	d := New(schema, options)
	f := &Fitter{Rows: d.Rows, d: d, filled: newRoot(d.Rows.Root, options.Columns, rules.Filled), nodes: map[*columns.Node]*node{}}
	f.index(f.filled)
	f.index(d.root)
	return f
}

func (f *Fitter) index(n *node) {
	f.nodes[n.column] = n
	for _, child := range n.children {
		f.index(child)
	}
}

// Field returns the column that a key fills in a struct, or nil.
func (f *Fitter) Field(parent *columns.Node, key string) *columns.Node {
	n, folded := f.nodes[parent], naming.Fold(key)
	if n == f.d.root && n.byKey[folded] == nil {
		n = f.filled
	}
	if n == nil || n.byKey[folded] == nil {
		return nil
	}
	return n.byKey[folded].column
}

// Key returns the key under which records send a field, whose column this is.
func (f *Fitter) Key(column *columns.Node, field delta.Field) string {
	if n := f.nodes[column]; n != nil && n.scope.Rule != nil && n.scope.Rule.Rename != "" {
		return n.scope.Rule.Key
	}
	return naming.Key(field)
}

// Fit adds a valid JSON value to a column, or adds nothing and returns false. rescued
// is the parts that did not fit, as in _rescued but with pointers into the value.
func (f *Fitter) Fit(column *columns.Node, value []byte, rep uint8) (rescued []byte, fits bool) {
	d, n := f.d, f.nodes[column]
	if n == nil {
		return nil, false
	}
	f.mark.Set(column)
	d.begin()
	d.scan.Data = value
	if d.value(n, 0, rep, 0) != len(value) || bytes.HasPrefix(d.rescued, []byte(`{"":`)) {
		f.mark.Restore()
		return nil, false
	}
	if len(d.rescued) == 0 {
		return nil, true
	}
	return append(bytes.Clone(d.rescued), '}'), true
}

// Observe returns where Try notes the keys that have no column.
func (f *Fitter) Observe() *infer.Observations { return f.d.Observe(true) }

// Try observes a value as Fit would take it, and adds nothing.
func (f *Fitter) Try(column *columns.Node, value []byte) {
	if _, fits := f.Fit(column, value, 0); fits {
		f.d.observe()
		f.mark.Restore()
	}
}

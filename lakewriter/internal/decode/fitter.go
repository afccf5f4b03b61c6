package decode

import (
	"bytes"

	"lakeward/internal/config"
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
	f := &Fitter{Rows: d.Rows, d: d, filled: d.demands.attach(newRoot(d.Rows.Root, options.Columns, rules.Filled)), nodes: map[*columns.Node]*node{}}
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

// WithoutDrops returns options under which no value is discarded. The drop setting
// is about records to come, not about what is stored.
func (o Options) WithoutDrops() Options {
	var kept []config.Column
	var collect func(*rules.Rule)
	collect = func(parent *rules.Rule) {
		for _, r := range parent.Children() {
			if len(r.Path) > 0 && !r.Drop {
				kept = append(kept, r.Column)
			}
			collect(r)
		}
	}
	collect(o.Columns)
	o.Columns = rules.New(kept)
	return o
}

// Settled says that the value at a pointer earns no column: it has the name of a
// filled one, or lies in one whose type somebody has chosen.
func (f *Fitter) Settled(steps []string) bool {
	n := f.d.root
	if f.filled.byKey[naming.Fold(steps[0])] != nil {
		return true
	}
	for _, step := range steps {
		if n.column.Type.Element != nil {
			n = n.children[len(n.children)-1]
		} else if n = n.byKey[naming.Fold(step)]; n == nil {
			return false
		}
		if n.declaredBy == naming.BySettings {
			return true
		}
	}
	return false
}

// Field returns the column that a record's key fills in a struct, or nil. That is
// never a filled column, or a producer could put its own word in the server's place.
func (f *Fitter) Field(parent *columns.Node, key string) *columns.Node {
	n, folded := f.nodes[parent], naming.Fold(key)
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

// Follow makes Fit read values as they were meant in a row with this stamp.
func (f *Fitter) Follow(s Stamp) { f.d.reading.EpochMicros = s.EpochMicros }

// Fit adds a valid JSON value to a column, or adds nothing and returns false. rescued
// is the parts that did not fit, as in _rescued but with pointers into the value.
func (f *Fitter) Fit(column *columns.Node, value []byte, rep uint8) (rescued []byte, fits bool) {
	d, n := f.d, f.nodes[column]
	if n == nil || n.demand.generates() {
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

package lakereader

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"

	"lakeward/internal/delta"
)

// printer appends the JSON of the next value of one field.
type printer func(out []byte) []byte

// assembler turns a file's columns back into rows, led by the table's schema:
// a field that the file lacks is null, and a column that the schema lacks is not read.
type assembler struct {
	naming   naming
	calendar calendar
	columns  []*column
	row      printer
	// err is the first value that JSON cannot carry.
	err error
}

func constant(text []byte) printer { return func(out []byte) []byte { return append(out, text...) } }

var null = constant([]byte("null"))

func (a *assembler) fail(path string, err error) {
	if a.err == nil {
		a.err = fmt.Errorf("column %q: %w", path, err)
	}
}

func (a *assembler) open(leaf *parquet.Column) *column {
	c := openColumn(leaf)
	a.columns = append(a.columns, c)
	return c
}

// field compiles a value that may be null.
func (a *assembler) field(path string, t *delta.Type, node *parquet.Column) (printer, error) {
	if node.Repeated() {
		return nil, mismatch(path, t, "a repeated field outside a three-level list")
	}
	first := len(a.columns)
	present, err := a.value(path, t, node)
	if err != nil {
		return nil, err
	}
	return nullable(slices.Clone(a.columns[first:]), node.MaxDefinitionLevel(), present), nil
}

// nullable prints a value that is present from a definition level on.
func nullable(leaves []*column, level int, present printer) printer {
	return func(out []byte) []byte {
		if v := leaves[0].peek(); v.DefinitionLevel() >= level {
			return present(out)
		}
		skip(leaves)
		return null(out)
	}
}

// skip passes the one placeholder that each leaf has for a null or empty parent.
func skip(leaves []*column) {
	for _, leaf := range leaves {
		leaf.take()
	}
}

// value compiles a value that is known to be present. It opens at least one column.
func (a *assembler) value(path string, t *delta.Type, node *parquet.Column) (printer, error) {
	nested := t.Kind == delta.Struct || t.Kind == delta.Array || t.Kind == delta.Map
	switch {
	case t.Kind == delta.Variant:
		return a.variant(path, t, node)
	case !nested && node.Leaf():
		return a.leaf(path, t, node)
	case !nested:
		return nil, mismatch(path, t, "a group")
	case node.Leaf():
		return nil, mismatch(path, t, node.Type().String())
	case t.Kind == delta.Struct:
		return a.structure(path, t, node)
	default:
		return a.collection(path, t, node)
	}
}

func (a *assembler) leaf(path string, t *delta.Type, node *parquet.Column) (printer, error) {
	format := formatter(t, node.Type())
	if format == nil {
		return nil, mismatch(path, t, node.Type().String())
	}
	return a.scalar(path, a.open(node), a.calendar.guard(format, node.Type())), nil
}

func (a *assembler) scalar(path string, c *column, format formatFunc) printer {
	return func(out []byte) []byte {
		v := c.take()
		if v.IsNull() {
			return null(out)
		}
		out, err := format(out, v)
		if err != nil {
			a.fail(path, err)
		}
		return out
	}
}

func (a *assembler) structure(path string, t *delta.Type, node *parquet.Column) (printer, error) {
	first := len(a.columns)
	object, err := a.object(path+".", t, node, nil)
	if err != nil || len(a.columns) > first {
		return object, err
	}
	// None of the fields is in this file, yet some column must tell whether the struct is null.
	leaf := node
	for len(leaf.Columns()) > 0 {
		leaf = leaf.Columns()[0]
	}
	if !leaf.Leaf() {
		return nil, mismatch(path, t, "an empty group")
	}
	witness, level := a.open(leaf), node.MaxRepetitionLevel()
	return func(out []byte) []byte {
		for witness.take(); witness.peek().RepetitionLevel() > level; {
			witness.take()
		}
		return object(out)
	}, nil
}

// object compiles a struct's fields. Those in fixed come from the log, not the file.
func (a *assembler) object(prefix string, t *delta.Type, node *parquet.Column, fixed map[string]printer) (printer, error) {
	children := a.naming.columns(node, t.Fields)
	keys, printers := make([][]byte, len(t.Fields)), make([]printer, len(t.Fields))
	for i, f := range t.Fields {
		keys[i] = memberKey(i, f.Name)
		switch child := children[i]; {
		case fixed[f.Name] != nil:
			printers[i] = fixed[f.Name]
		case child == nil || f.Type.String() == "void":
			printers[i] = null
		default:
			var err error
			if printers[i], err = a.field(prefix+f.Name, f.Type, child); err != nil {
				return nil, err
			}
		}
	}
	return members(keys, printers), nil
}

// memberKey returns what comes before the value of an object's member.
func memberKey(place int, name string) (key []byte) {
	if place > 0 {
		key = []byte{','}
	}
	return append(AppendString(key, []byte(name)), ':')
}

func members(keys [][]byte, printers []printer) printer {
	return func(out []byte) []byte {
		out = append(out, '{')
		for i, next := range printers {
			out = next(append(out, keys[i]...))
		}
		return append(out, '}')
	}
}

// collection compiles an array or a map: a group around one repeated group.
func (a *assembler) collection(path string, t *delta.Type, node *parquet.Column) (printer, error) {
	brackets, parts := "[]", 1
	if t.Kind == delta.Map {
		brackets, parts = "{}", 2
	}
	if len(node.Columns()) != 1 || !node.Columns()[0].Repeated() {
		return nil, mismatch(path, t, "a struct")
	}
	entries := node.Columns()[0]
	// By Parquet's rules for old files, these names make the repeated group itself the element.
	if len(entries.Columns()) != parts || entries.Name() == "array" || entries.Name() == node.Name()+"_tuple" {
		return nil, mismatch(path, t, "a two-level list")
	}
	first := len(a.columns)
	entry, err := a.field(path+"[]", t.Element, entries.Columns()[parts-1])
	if err != nil {
		return nil, err
	}
	if t.Kind == delta.Map {
		key, err := a.field(path+"[key]", t.Key, entries.Columns()[0])
		if err != nil {
			return nil, err
		}
		entry = mapEntry(key, entry)
	}
	return repeated(brackets, entries, slices.Clone(a.columns[first:]), entry, func([]byte) bool { return false }), nil
}

// repeated prints the entries of a repeated node. It gives up once the output is full.
func repeated(brackets string, entries *parquet.Column, leaves []*column, entry printer, full func([]byte) bool) printer {
	definition, repetition := entries.MaxDefinitionLevel(), entries.MaxRepetitionLevel()
	return func(out []byte) []byte {
		if leaves[0].peek().DefinitionLevel() < definition {
			skip(leaves)
			return append(out, brackets...)
		}
		out = entry(append(out, brackets[0]))
		for leaves[0].peek().RepetitionLevel() == repetition && !full(out) {
			out = entry(append(out, ','))
		}
		return append(out, brackets[1])
	}
}

// mapEntry quotes the JSON of a key that is not a string.
func mapEntry(key, value printer) printer {
	var text []byte
	return func(out []byte) []byte {
		if text = key(text[:0]); text[0] == '"' {
			out = append(out, text...)
		} else {
			out = AppendString(out, text)
		}
		return value(append(out, ':'))
	}
}

func mismatch(path string, t *delta.Type, stored string) error {
	return fmt.Errorf("column %q: reading %s from %s is not supported; %s", path, t, stored, otherReader)
}

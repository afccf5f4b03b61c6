package decode

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/expression"
	"lakeward/lakewriter/internal/naming"
)

var (
	boolean       = &delta.Type{Kind: delta.Boolean}
	errNoColumn   = errors.New("the table has no such column")
	errNotAString = errors.New("it is not a string")
)

// CheckTable is Check for a table that is to be written to. It also returns an error
// if the table has a rule which a Decoder cannot keep.
func CheckTable(schema *delta.Type, layout delta.Layout, zone *time.Location) error {
	if err := Check(schema); err != nil {
		return err
	}
	if all := compileDemands(columns.New(schema).Root, layout, zone); all != nil {
		return all.fault
	}
	return nil
}

// demandCompiler keeps the first fault and goes on.
type demandCompiler struct {
	*demands
	root *columns.Node
	zone *time.Location
}

// compileDemands returns nil if there are none.
func compileDemands(root *columns.Node, layout delta.Layout, zone *time.Location) *demands {
	c := demandCompiler{&demands{byColumn: map[*columns.Node]*demand{}}, root, cmp.Or(zone, time.UTC)}
	for i, f := range root.Type.Fields {
		column := root.Children[i]
		if isText(f.Type) && slices.ContainsFunc(layout.Partitions, func(name string) bool { return strings.EqualFold(name, f.Name) }) {
			c.demandOf(column, f.Name).partition = true
		}
		c.topLevel(column, f)
		c.field(column, f, f.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(layout.Properties)) {
		if strings.HasPrefix(strings.ToLower(key), delta.ConstraintPrefix) {
			c.constrain(fmt.Sprintf("the CHECK constraint %q", key[len(delta.ConstraintPrefix):]), layout.Properties[key])
		}
	}
	if len(c.all)+len(c.constraints) == 0 && c.fault == nil {
		return nil
	}
	return c.demands
}

func (c demandCompiler) refuse(rule, text string, cause error, wayOut string) {
	if c.fault == nil {
		c.fault = fmt.Errorf("%s (%.200s) cannot be enforced: %w; %s or send to another table", rule, text, cause, wayOut)
	}
}

func (c demandCompiler) demandOf(column *columns.Node, path string) *demand {
	if c.byColumn[column] == nil {
		c.byColumn[column] = &demand{column: column, leaf: column.Leaves[0], path: path}
		c.all = append(c.all, c.byColumn[column])
	}
	return c.byColumn[column]
}

func isGenerated(f delta.Field) bool {
	return f.Metadata[delta.GenerationKey] != nil || f.Metadata[delta.OwnGenerationKey] != nil
}

func (c demandCompiler) topLevel(column *columns.Node, f delta.Field) {
	if text, has := f.MetadataText(delta.GenerationKey); has {
		c.generate(column, f, text, c.zone)
	} else if text, has := f.MetadataText(delta.OwnGenerationKey); has {
		c.generate(column, f, text, time.UTC)
	}
	if f.IsIdentity() && f.Type.Kind == delta.Long {
		c.demandOf(column, f.Name).identity = true
	}
	if text, has := f.MetadataText(delta.DefaultKey); has && !isGenerated(f) && !naming.IsSystem(f.Name) {
		c.fallBack(column, f, text)
	}
}

func (c demandCompiler) fallBack(column *columns.Node, f delta.Field, text string) {
	// A default of NULL is none, and a void column stores nothing.
	if strings.EqualFold(strings.TrimSpace(text), "null") || len(column.Leaves) == 0 {
		return
	}
	m := c.demandOf(column, f.Name)
	now := func() int64 { return c.ingested.Int }
	if m.fallback, m.noFallback = expression.Compile(text, f.Type, expression.Scope{Zone: c.zone, Now: now}); m.noFallback != nil {
		m.noFallback = fmt.Errorf("its default (%.200s) cannot be evaluated: %w", text, m.noFallback)
	}
}

func (c demandCompiler) generate(column *columns.Node, f delta.Field, text string, zone *time.Location) {
	scope := expression.Scope{Zone: zone, Column: func(path []string) (expression.Column, error) {
		if i := fieldIndex(c.root.Type, naming.Fold(path[0])); i >= 0 && isGenerated(c.root.Type.Fields[i]) {
			return expression.Column{}, fmt.Errorf("column %q is generated too", path[0])
		}
		return c.column(path)
	}}
	generator, err := expression.Compile(text, f.Type, scope)
	if err != nil && f.Metadata[delta.GenerationKey] == nil {
		// Other engines let a made column's source be renamed or dropped, and a record can
		// then give its name to a column of any type. That must not stop the table.
		generator, err = expression.Compile("NULL", f.Type, scope)
	}
	if err == nil && (column.Children != nil || len(column.Leaves) == 0 || naming.IsSystem(f.Name) || f.Name == naming.Text || f.Name == naming.Bytes) {
		err = errors.New("such a column cannot be generated")
	}
	if err != nil {
		c.refuse(fmt.Sprintf("the expression of the generated column %q", f.Name), text, err, "drop the column")
		return
	}
	m := c.demandOf(column, f.Name)
	m.generator, m.order = generator, expression.Order(f.Type.Kind)
	c.generated = append(c.generated, m)
}

// field compiles what a field may have at any depth.
func (c demandCompiler) field(column *columns.Node, f delta.Field, path string) {
	if text, has := f.MetadataText(delta.WidthKey); has {
		width, err := expression.ParseWidth(text)
		if err == nil {
			err = c.limit(column, width, path)
		}
		if err != nil {
			c.refuse(fmt.Sprintf("the CHAR or VARCHAR limit of column %q", path), text, err, "make it a STRING")
		}
	}
	if text, has := f.MetadataText(delta.InvariantKey); has {
		var invariant struct{ Expression struct{ Expression string } }
		if json.Unmarshal([]byte(text), &invariant) == nil {
			text = invariant.Expression.Expression
		}
		c.constrain(fmt.Sprintf("the invariant of column %q", path), text)
	}
	c.below(column, path)
}

func (c demandCompiler) below(column *columns.Node, path string) {
	for i, child := range column.Children {
		if column.Type.Kind == delta.Struct {
			c.field(child, column.Type.Fields[i], path+"."+child.Name)
		} else {
			c.below(child, path+"."+child.Name)
		}
	}
}

func (c demandCompiler) limit(column *columns.Node, width *expression.Width, path string) error {
	switch {
	case width == nil:
		return nil
	case width.Inside == nil && column.Type.Kind == delta.String:
		c.demandOf(column, path).width = width
		return nil
	case width.Inside == nil:
		return errNotAString
	case len(width.Inside) > len(column.Children):
		// A struct may have gained fields since, but not lost any.
		return errors.New("it does not match the column's type")
	}
	for i, inside := range width.Inside {
		if err := c.limit(column.Children[i], inside, path+"."+column.Children[i].Name); err != nil {
			return err
		}
	}
	return nil
}

func (c demandCompiler) constrain(name, text string) {
	compiled, err := expression.Compile(text, boolean, expression.Scope{Zone: c.zone, Column: c.column})
	if err != nil {
		c.refuse(name, text, err, "drop it, rewrite it")
		return
	}
	c.constraints = append(c.constraints, constraint{compiled, fmt.Sprintf("%s (%.200s)", name, text)})
}

func (c demandCompiler) column(path []string) (expression.Column, error) {
	name := strings.Join(path, ".")
	if naming.IsSystem(path[0]) {
		v := map[string]*expression.Value{"_meta.ingested_at": &c.ingested, "_meta.timestamp": &c.timestamp}[naming.Fold(name)]
		if v == nil {
			return expression.Column{}, fmt.Errorf("reading %.100q is not supported", name)
		}
		return expression.Column{Type: &delta.Type{Kind: delta.Timestamp}, Read: func() expression.Value { return *v }}, nil
	}
	column := c.root
	for _, step := range path {
		i := fieldIndex(column.Type, naming.Fold(step))
		if i < 0 || len(column.Children[i].Leaves) == 0 {
			return expression.Column{}, fmt.Errorf("%.100q: %w", name, errNoColumn)
		}
		column = column.Children[i]
	}
	r := &reader{column: column}
	c.readers = append(c.readers, r)
	return expression.Column{Name: column.Name, Type: column.Type, Read: r.read}, nil
}

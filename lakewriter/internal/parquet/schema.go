package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

const int32DecimalDigitsMax = 9

func physicalType(t *delta.Type) format.Type {
	switch t.Kind {
	case delta.Boolean:
		return format.Boolean
	case delta.Byte, delta.Short, delta.Integer, delta.Date:
		return format.Int32
	case delta.Float:
		return format.Float
	case delta.Double:
		return format.Double
	case delta.String, delta.Binary:
		return format.ByteArray
	case delta.Decimal:
		if t.Precision <= int32DecimalDigitsMax {
			return format.Int32
		}
		if t.Precision > columns.IntDecimalDigitsMax {
			return format.FixedLenByteArray
		}
	}
	return format.Int64
}

// checkSchema refuses what Parquet has no way to store.
func checkSchema(n *columns.Node) error {
	culprit, path := unwritable(n)
	if culprit == nil {
		return nil
	}
	name := strings.Join(path, ".")
	switch {
	case culprit == n:
		return errors.New("the schema has no columns, which Parquet cannot store; add one to the table")
	case culprit.Type.Kind == delta.Struct:
		return fmt.Errorf("column %q: Parquet cannot store a struct without fields; give it a field or drop it", name)
	default:
		return fmt.Errorf("column %q: type %q is not supported; drop the column or send to another table", name, culprit.Type)
	}
}

func unwritable(n *columns.Node) (*columns.Node, []string) {
	if n.Type.Kind == delta.Other || n.Type.Kind == delta.Struct && storedFields(n) == 0 ||
		n.Type.Element != nil && slices.ContainsFunc(n.Leaves, func(l *columns.Leaf) bool { return l.Type.Kind == delta.Void }) {
		return n, nil
	}
	for _, child := range n.Children {
		if culprit, path := unwritable(child); culprit != nil {
			return culprit, slices.Insert(path, 0, child.Name)
		}
	}
	return nil, nil
}

// sameLayout reports whether two types are stored alike, whatever their metadata.
func sameLayout(a, b *delta.Type) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale &&
		a.ElementNullable == b.ElementNullable && sameLayout(a.Key, b.Key) && sameLayout(a.Element, b.Element) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y delta.Field) bool {
			return x.Name == y.Name && x.Nullable == y.Nullable && sameLayout(x.Type, y.Type)
		})
}

// fileSchema is a schema as a file has it.
type fileSchema struct {
	layout delta.Layout
	// elements is the schema flattened depth first, as the footer holds it.
	elements []format.SchemaElement
	stored   []storedColumn
}

type storedColumn struct {
	path []string
	// boundsAs is nil if bounds would mean nothing.
	boundsAs *delta.Type
}

func newFileSchema(root *columns.Node, layout delta.Layout) (fileSchema, error) {
	s := fileSchema{layout: layout}
	err := s.addStruct(format.SchemaElement{Name: "schema"}, root, nil)
	return s, err
}

func (s *fileSchema) addGroup(element format.SchemaElement, children int) {
	element.NumChildren = thrift.New(int32(children))
	s.elements = append(s.elements, element)
}

func (s *fileSchema) addStruct(element format.SchemaElement, n *columns.Node, path []string) error {
	s.addGroup(element, storedFields(n))
	for i, f := range n.Type.Fields {
		if f.Type.Kind == delta.Void {
			continue
		}
		field := format.SchemaElement{Name: s.layout.PhysicalName(f)}
		id, ok := s.layout.FieldID(f)
		if field.FieldID = id; s.layout.Mapped && !ok {
			return fmt.Errorf("column %q has no id, which column mapping needs; mend the table's schema or send to another table", f.Name)
		}
		if err := s.add(field, n.Children[i], path); err != nil {
			return err
		}
	}
	return nil
}

// add takes an element that has its name and id.
func (s *fileSchema) add(element format.SchemaElement, n *columns.Node, parent []string) error {
	path := append(slices.Clip(parent), element.Name)
	if element.RepetitionType = thrift.New(format.Required); n.Nullable {
		element.RepetitionType = thrift.New(format.Optional)
	}
	annotate(&element, n.Type)
	switch n.Type.Kind {
	case delta.Struct:
		return s.addStruct(element, n, path)
	case delta.Array, delta.Map:
		entries := format.SchemaElement{Name: "list", RepetitionType: thrift.New(format.Repeated)}
		if n.Type.Kind == delta.Map {
			entries.Name = "key_value"
		}
		s.addGroup(element, 1)
		s.addGroup(entries, len(n.Children))
		for _, child := range n.Children {
			if err := s.add(format.SchemaElement{Name: child.Name}, child, append(slices.Clip(path), entries.Name)); err != nil {
				return err
			}
		}
	case delta.Variant:
		s.addGroup(element, len(variantParts))
		for _, name := range variantParts {
			s.elements = append(s.elements, format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Required), Type: thrift.New(format.ByteArray)})
			s.stored = append(s.stored, storedColumn{path: append(slices.Clip(path), name)})
		}
	default:
		element.Type = thrift.New(physicalType(n.Type))
		if element.Type.V == format.FixedLenByteArray {
			element.TypeLength = thrift.New[int32](columns.WideDecimalBytes)
		}
		s.elements, s.stored = append(s.elements, element), append(s.stored, storedColumn{path, n.Type})
	}
	return nil
}

// storedFields counts a node's children, but for the void ones.
func storedFields(n *columns.Node) (count int) {
	for _, child := range n.Children {
		if child.Type.Kind != delta.Void {
			count++
		}
	}
	return count
}

// annotate sets both the logical type and its older form, because readers
// differ in which one they look at.
func annotate(element *format.SchemaElement, t *delta.Type) {
	set := func(logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
		element.LogicalType.Value = logical
		element.ConvertedType = thrift.New(converted)
	}
	switch t.Kind {
	case delta.Byte:
		set(&format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case delta.Short:
		set(&format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case delta.String:
		set(&format.StringType{}, deprecated.UTF8)
	case delta.Date:
		set(&format.DateType{}, deprecated.Date)
	case delta.Timestamp, delta.TimestampNTZ:
		micros := format.TimeUnit{Value: &format.MicroSeconds{}}
		set(&format.TimestampType{IsAdjustedToUTC: t.Kind == delta.Timestamp, Unit: micros}, deprecated.TimestampMicros)
	case delta.Decimal:
		precision, scale := int32(t.Precision), int32(t.Scale)
		set(&format.DecimalType{Precision: precision, Scale: scale}, deprecated.Decimal)
		element.Precision, element.Scale = thrift.New(precision), thrift.New(scale)
	case delta.Array:
		set(&format.ListType{}, deprecated.List)
	case delta.Map:
		set(&format.MapType{}, deprecated.Map)
	}
}

// eachStatsColumn visits the columns that delta.ColumnStats describes, depth
// first, with the index of each one's first column in the file.
func eachStatsColumn(n *columns.Node, first int, visit func(n *columns.Node, first int)) {
	switch n.Type.Kind {
	case delta.Void:
	case delta.Struct:
		for _, child := range n.Children {
			eachStatsColumn(child, first, visit)
			first += storedColumns(child)
		}
	default:
		visit(n, first)
	}
}

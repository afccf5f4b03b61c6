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

const maxInt32DecimalDigits = 9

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
		if t.Precision <= maxInt32DecimalDigits {
			return format.Int32
		}
		if t.Precision > columns.MaxIntDecimalDigits {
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
		return fmt.Errorf("column %q: type %q is not supported; drop the column or send to another table", name, culprit.Type.Name)
	}
}

func unwritable(n *columns.Node) (*columns.Node, []string) {
	if n.Type.Kind == delta.Other || n.Type.Kind == delta.Struct && len(n.Children) == 0 {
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

// schemaElements flattens a schema depth first, as the footer holds it.
func schemaElements(root *columns.Node) []format.SchemaElement {
	elements := []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(root.Children)))}}
	for _, child := range root.Children {
		elements = appendElements(elements, child)
	}
	return elements
}

func appendElements(elements []format.SchemaElement, n *columns.Node) []format.SchemaElement {
	element := format.SchemaElement{Name: n.Name, RepetitionType: thrift.New(format.Required)}
	if n.Nullable {
		element.RepetitionType = thrift.New(format.Optional)
	}
	annotate(&element, n.Type)
	children := thrift.New(int32(len(n.Children)))
	switch n.Type.Kind {
	case delta.Struct:
		element.NumChildren = children
		elements = append(elements, element)
	case delta.Array, delta.Map:
		entries := format.SchemaElement{Name: "list", RepetitionType: thrift.New(format.Repeated), NumChildren: children}
		if n.Type.Kind == delta.Map {
			entries.Name = "key_value"
		}
		element.NumChildren = thrift.New[int32](1)
		elements = append(elements, element, entries)
	default:
		element.Type = thrift.New(physicalType(n.Type))
		if element.Type.V == format.FixedLenByteArray {
			element.TypeLength = thrift.New[int32](columns.WideDecimalBytes)
		}
		return append(elements, element)
	}
	for _, child := range n.Children {
		elements = appendElements(elements, child)
	}
	return elements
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
	case delta.Timestamp:
		micros := format.TimeUnit{Value: &format.MicroSeconds{}}
		set(&format.TimestampType{IsAdjustedToUTC: true, Unit: micros}, deprecated.TimestampMicros)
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
// first, with the index of each one's first leaf.
func eachStatsColumn(n *columns.Node, firstLeaf int, visit func(n *columns.Node, firstLeaf int)) {
	if n.Type.Kind != delta.Struct {
		visit(n, firstLeaf)
		return
	}
	for _, child := range n.Children {
		eachStatsColumn(child, firstLeaf, visit)
		firstLeaf += len(child.Leaves)
	}
}

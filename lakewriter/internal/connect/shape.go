package connect

import (
	"encoding/json"
	"fmt"
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/naming"
)

// Shape is what a schema says of a JSON value: its column, and how it is encoded.
// It never changes. Nil is a value of which nothing is known.
type Shape struct {
	column *delta.Type
	// form is verbatim unless something in the value needs rewriting.
	form    form
	logical logical.Type
	fields  []Field
	// byKey has the places of the fields by their folded names.
	byKey        map[string]int
	hasDefaults  bool
	key, element *Shape
}

type form uint8

const (
	verbatim form = iota
	integerForm
	decimalForm
	variableDecimalForm
	structForm
	arrayForm
	mapForm
	pairsForm
	textAsBytesForm
	bytesAsTextForm
	bytesAsObjectForm
)

// Field is a member of a struct.
type Field struct {
	Name  string
	Shape *Shape
	// fallback is the value of a field that is left out, as its schema has it.
	fallback []byte
	// quoted is the name as JSON, with a colon. It is set if there is a fallback.
	quoted []byte
}

func (s *Shape) rewrites() bool { return s != nil && s.form != verbatim }

// Plain returns the shape of values that are sent as their column takes them.
func Plain(kind delta.Kind) *Shape { return Column(&delta.Type{Kind: kind}) }

// Column is Plain for any type.
func Column(t *delta.Type) *Shape { return &Shape{column: t} }

// Type returns the shape's column, or nil.
func (s *Shape) Type() *delta.Type {
	if s == nil {
		return nil
	}
	return s.column
}

// Equal says that two primitives have the same column and encoding.
func (s *Shape) Equal(other *Shape) bool {
	return s.column.Equal(other.column) && s.logical == other.logical
}

var primitives = map[string]delta.Kind{
	"boolean": delta.Boolean, "int8": delta.Byte, "int16": delta.Short, "int32": delta.Integer, "int64": delta.Long,
	"float": delta.Float, "float32": delta.Float, "double": delta.Double, "float64": delta.Double,
	"string": delta.String, "bytes": delta.Binary,
}

// Primitive returns the shape for one of Connect's primitive types, with the logical
// type that name and parameters may stand for, or nil if there is no such type.
func Primitive(typeName, name string, parameters map[string]any) *Shape {
	kind, known := primitives[typeName]
	if !known {
		return nil
	}
	texts := map[string]string{}
	for key, value := range parameters {
		texts[key] = fmt.Sprint(value) // People write a scale as a number, too.
	}
	switch t := logical.Connect(name, texts); {
	case t.OnInteger() && (kind == delta.Integer || kind == delta.Long):
		return &Shape{column: t.Column(), form: integerForm, logical: t}
	case t.Kind == logical.Decimal && kind == delta.Binary:
		return &Shape{column: t.Column(), form: decimalForm, logical: t}
	case t.Kind == logical.ZonedTimestamp && kind == delta.String:
		return Column(t.Column())
	}
	return Plain(kind)
}

// Struct returns the shape of an object, which its name may make a logical type. It is
// nil if nothing is known of any field.
func Struct(name string, fields []Field) *Shape {
	if t := logical.Connect(name, nil); t.Kind == logical.VariableDecimal {
		return &Shape{column: t.Column(), form: variableDecimalForm}
	}
	s := &Shape{column: &delta.Type{Kind: delta.Struct}, byKey: map[string]int{}}
	s.fields = slices.DeleteFunc(fields, func(f Field) bool { return f.Shape == nil })
	for i := range s.fields {
		f := &s.fields[i]
		if _, taken := s.byKey[naming.Fold(f.Name)]; taken {
			// The decoder rescues the second of two such keys, and must not be given one unasked.
			f.fallback = nil
		} else {
			s.byKey[naming.Fold(f.Name)] = i
			s.column.Fields = append(s.column.Fields, delta.Field{Name: f.Name, Type: f.Shape.column, Nullable: true})
		}
		if f.fallback != nil {
			f.quoted, _ = json.Marshal(f.Name) // a string always encodes
			f.quoted, s.hasDefaults = append(f.quoted, ':'), true
		}
		if f.Shape.rewrites() || s.hasDefaults {
			s.form = structForm
		}
	}
	if len(s.fields) == 0 {
		return nil
	}
	return s
}

// Array returns the shape of a list, or nil if nothing is known of its elements.
func Array(element *Shape) *Shape {
	return container(&delta.Type{Kind: delta.Array}, element, arrayForm)
}

// Map returns the shape of an object whose keys are data.
func Map(value *Shape) *Shape {
	return container(&delta.Type{Kind: delta.Map, Key: &delta.Type{Kind: delta.String}}, value, mapForm)
}

func container(t *delta.Type, element *Shape, f form) *Shape {
	if element == nil {
		return nil
	}
	t.Element, t.ElementNullable = element.column, true
	if !element.rewrites() {
		f = verbatim
	}
	return &Shape{column: t, form: f, element: element}
}

// pairs is a map whose keys are not strings. It is sent as [[key, value], ...], and
// stored as a list of structs, since a key may be null or a struct itself.
func pairs(key, value *Shape) *Shape {
	entry := Struct("", []Field{{Name: "key", Shape: key}, {Name: "value", Shape: value}})
	return &Shape{column: Array(entry).column, form: pairsForm, key: key, element: value}
}

package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	typeDepthMax        = 256
	decimalPrecisionMax = 38
)

var kindNames = [...]string{
	Boolean: "boolean", Byte: "byte", Short: "short", Integer: "integer", Long: "long", Float: "float",
	Double: "double", String: "string", Binary: "binary", Date: "date", Timestamp: "timestamp",
	TimestampNTZ: "timestamp_ntz", Variant: "variant", Void: "void",
}

// String returns the type as in "decimal(38,0)" or "struct<a:array<long>>".
func (t *Type) String() string {
	if t == nil {
		return "none"
	}
	switch t.Kind {
	case Other:
		return t.Name
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Array:
		return "array<" + t.Element.String() + ">"
	case Map:
		return "map<" + t.Key.String() + "," + t.Element.String() + ">"
	case Struct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = field.Name + ":" + field.Type.String()
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	default:
		return kindNames[t.Kind]
	}
}

// Equal compares names, order, types and nullability, but not field metadata.
// A nil type equals only nil.
func (t *Type) Equal(u *Type) bool {
	if t == u || t == nil || u == nil {
		return t == u
	}
	if t.Kind != u.Kind {
		return false
	}
	switch t.Kind {
	case Other:
		return t.Name == u.Name
	case Decimal:
		return t.Precision == u.Precision && t.Scale == u.Scale
	case Array, Map:
		return t.ElementNullable == u.ElementNullable && t.Key.Equal(u.Key) && t.Element.Equal(u.Element)
	case Struct:
		return slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool {
			return a.Name == b.Name && a.Nullable == b.Nullable && a.Type.Equal(b.Type)
		})
	default:
		return true
	}
}

// walkFields visits every field at any depth, until visit returns an error.
// The path is reused between calls.
func (t *Type) walkFields(path []string, visit func(path []string, field Field) error) error {
	if t == nil {
		return nil
	}
	for _, field := range t.Fields {
		path := append(path, field.Name)
		if err := visit(path, field); err != nil {
			return err
		}
		if err := field.Type.walkFields(path, visit); err != nil {
			return err
		}
	}
	if err := t.Key.walkFields(path, visit); err != nil {
		return err
	}
	return t.Element.walkFields(path, visit)
}

// typeJSON is a struct, array or map in Delta's schema JSON. T stands for a
// nested type.
type typeJSON[T any] struct {
	Type              string         `json:"type"`
	Fields            []fieldJSON[T] `json:"fields,omitzero"`
	ElementType       T              `json:"elementType,omitzero"`
	ContainsNull      *bool          `json:"containsNull,omitzero"`
	KeyType           T              `json:"keyType,omitzero"`
	ValueType         T              `json:"valueType,omitzero"`
	ValueContainsNull *bool          `json:"valueContainsNull,omitzero"`
}

type fieldJSON[T any] struct {
	Name     string                     `json:"name"`
	Type     T                          `json:"type"`
	Nullable bool                       `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

// MarshalJSON writes Delta's schema JSON.
func (t *Type) MarshalJSON() ([]byte, error) { return json.Marshal(t.toJSON()) }

func (t *Type) toJSON() any {
	if t == nil {
		return nil
	}
	switch t.Kind {
	case Array:
		return typeJSON[any]{Type: "array", ElementType: t.Element.toJSON(), ContainsNull: &t.ElementNullable}
	case Map:
		return typeJSON[any]{
			Type: "map", KeyType: t.Key.toJSON(), ValueType: t.Element.toJSON(), ValueContainsNull: &t.ElementNullable,
		}
	case Struct:
		fields := make([]fieldJSON[any], len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = fieldJSON[any]{field.Name, field.Type.toJSON(), field.Nullable, orEmpty(field.Metadata)}
		}
		return typeJSON[any]{Type: "struct", Fields: fields}
	default:
		return t.String()
	}
}

// UnmarshalJSON reads Delta's schema JSON. A type it doesn't know is of kind Other.
func (t *Type) UnmarshalJSON(data []byte) error {
	parsed, err := parseType(data, 0)
	if err != nil {
		return err
	}
	*t = *parsed
	return nil
}

// ParseSchema reads the schemaString of a table.
func ParseSchema(schema string) (*Type, error) {
	t := new(Type)
	if err := json.Unmarshal([]byte(schema), t); err != nil {
		return nil, fmt.Errorf("parsing a schema: %w", err)
	}
	if t.Kind != Struct {
		return nil, fmt.Errorf("parsing a schema: it is %s, not a struct", t)
	}
	return t, nil
}

func parseType(data []byte, depth int) (*Type, error) {
	switch {
	case depth > typeDepthMax:
		return nil, fmt.Errorf("types nest deeper than the limit of %d", typeDepthMax)
	case len(data) == 0:
		return nil, errors.New("a type is missing")
	case data[0] == '"':
		var name string
		if err := json.Unmarshal(data, &name); err != nil {
			return nil, err
		}
		return parseTypeName(name)
	}

	var raw typeJSON[json.RawMessage]
	err := json.Unmarshal(data, &raw)
	if err != nil {
		return nil, err
	}
	t := new(Type)
	switch raw.Type {
	case "array":
		t.Kind, t.ElementNullable = Array, valueOf(raw.ContainsNull)
		t.Element, err = parseType(raw.ElementType, depth+1)
	case "map":
		t.Kind, t.ElementNullable = Map, valueOf(raw.ValueContainsNull)
		if t.Key, err = parseType(raw.KeyType, depth+1); err == nil {
			t.Element, err = parseType(raw.ValueType, depth+1)
		}
	case "struct":
		t.Kind = Struct
		t.Fields, err = parseFields(raw.Fields, depth+1)
	default:
		return parseTypeName(raw.Type)
	}
	return t, err
}

func parseFields(raw []fieldJSON[json.RawMessage], depth int) ([]Field, error) {
	var fields []Field
	for _, field := range raw {
		t, err := parseType(field.Type, depth)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
		if len(field.Metadata) == 0 {
			field.Metadata = nil
		}
		fields = append(fields, Field{field.Name, t, field.Nullable, field.Metadata})
	}
	return fields, nil
}

func parseTypeName(name string) (*Type, error) {
	if name == "" {
		return nil, errors.New("a type has no name")
	}
	if kind := slices.Index(kindNames[:], name); kind >= 0 {
		return &Type{Kind: Kind(kind)}, nil
	}
	t := &Type{Kind: Decimal}
	compact := strings.ReplaceAll(name, " ", "")
	_, err := fmt.Sscanf(compact, "decimal(%d,%d)", &t.Precision, &t.Scale)
	if err == nil && t.String() == compact &&
		t.Precision >= 1 && t.Precision <= decimalPrecisionMax && t.Scale >= 0 && t.Scale <= t.Precision {
		return t, nil
	}
	return &Type{Name: name}, nil
}

// orEmpty keeps a map from being written as null.
func orEmpty[M ~map[string]V, V any](m M) M {
	if m == nil {
		return M{}
	}
	return m
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

package connect

import (
	"encoding/json"
	"errors"
	"fmt"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
)

// Split returns the texts of the schema and the payload if object, which starts with
// a brace, has exactly those two keys. For other records it returns at the first key.
func Split(object []byte) (schema, payload []byte, ok bool) {
	scan := jsonscan.Scanner{Data: object}
	i := jsonscan.Space(object, 1)
	for _, after := range [...]byte{',', '}'} {
		var part *[]byte
		switch rest := object[i:]; {
		case schema == nil && starts(rest, `"schema"`):
			part = &schema
		case payload == nil && starts(rest, `"payload"`):
			part = &payload
		default:
			return nil, nil, false
		}
		_, _, start := scan.Key(i)
		if start == failed || part == &schema && !starts(object[start:], "{") {
			return nil, nil, false
		}
		end := scan.Skip(start, 0)
		if i = jsonscan.Space(object, end); end == failed || i == len(object) || object[i] != after {
			return nil, nil, false
		}
		*part, i = object[start:end], jsonscan.Space(object, i+1)
	}
	if i < len(object) {
		return nil, nil, false
	}
	return schema, payload, true
}

func starts(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

// schemaBytesMax is several times what Debezium writes for a table of 4,096 columns.
const schemaBytesMax = 8 << 20

// schema is as JsonConverter writes it.
type schema struct {
	Type       string
	Name       string
	Parameters map[string]any
	Default    json.RawMessage
	// Field is the name that it has in its struct.
	Field               *string
	Fields              []*schema
	Items, Keys, Values *schema
}

// Compile fails if text is not a schema of Connect's. The record is then an ordinary one.
func Compile(text []byte) (typed.Message, error) {
	if len(text) > schemaBytesMax {
		return nil, fmt.Errorf("the schema is longer than %d bytes", schemaBytesMax)
	}
	var s schema
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	shape, err := s.shape()
	if err != nil {
		return nil, err
	}
	if s.Type == "struct" && len(s.Fields) == 0 {
		shape = &Shape{} // a row without columns, not a value that is kept as text
	}
	return NewMessage(shape, false), nil
}

func (s *schema) shape() (*Shape, error) {
	if s == nil {
		return nil, errors.New("a schema is missing")
	}
	switch s.Type {
	case "struct":
		return s.structure()
	case "array":
		element, err := s.Items.shape()
		return Array(element), err
	case "map":
		key, keyErr := s.Keys.shape()
		value, valueErr := s.Values.shape()
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		if s.Keys.Type == "string" {
			return Map(value), nil
		}
		return pairs(key, value), nil
	}
	if shape := Primitive(s.Type, s.Name, s.Parameters); shape != nil {
		return shape, nil
	}
	return nil, fmt.Errorf("%q is not a type of Connect's", s.Type)
}

func (s *schema) structure() (*Shape, error) {
	if s.Fields == nil {
		return nil, errors.New("a struct has no list of fields")
	}
	fields := make([]Field, len(s.Fields))
	for i, f := range s.Fields {
		shape, err := f.shape()
		if err != nil {
			return nil, err
		}
		if f.Field == nil {
			return nil, errors.New("a struct's field has no name")
		}
		fields[i] = Field{Name: *f.Field, Shape: shape}
		if f.Default != nil && string(f.Default) != "null" {
			fields[i].fallback = f.Default
		}
	}
	if len(fields) == 0 {
		return Plain(delta.String), nil
	}
	return Struct(s.Name, fields), nil
}

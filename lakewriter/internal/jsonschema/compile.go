package jsonschema

import (
	"lakeward/internal/delta"
	"lakeward/internal/schemas"
	"lakeward/internal/schemas/jsonschema"
	"lakeward/lakewriter/internal/connect"
	"lakeward/lakewriter/internal/typed"
)

type compiled struct{ message typed.Message }

func (c compiled) Select([]byte) (typed.Message, int, error) { return c.message, 0, nil }

// Compile returns an error whose text is fit for a rejected record's reason.
func Compile(source *schemas.Source) (typed.Schema, error) {
	schema, err := jsonschema.Parse(source)
	if err != nil {
		return nil, err
	}
	w := walk{Schema: schema, steps: stepsMax, inside: map[string]bool{}}
	shape := w.shape([][]*jsonschema.Node{{schema.Root}})
	if t := shape.Type(); t != nil && t.Kind == delta.Map {
		shape = nil // A row cannot be a map: its keys become columns, as in plain JSON.
	}
	return compiled{connect.NewMessage(shape, true)}, nil
}

package jsonschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"lakeward/internal/delta"
	"lakeward/internal/schemas/jsonschema"
	"lakeward/lakewriter/internal/connect"
	"lakeward/lakewriter/internal/values"
)

const (
	// stepsMax bounds the walk of a schema that uses its parts many times over. What it
	// does not reach is left to inference.
	stepsMax = 200_000
	// depthMax is beyond the depth at which columns become text anyway.
	depthMax = 40
)

// options are the schemas of one place. A value meets all the nodes of at least one option.
type options = [][]*jsonschema.Node

type walk struct {
	*jsonschema.Schema
	steps int
	// inside has the objects and arrays around the current place.
	inside map[string]bool
}

// shape returns nil where the schema allows anything, or only null.
func (w *walk) shape(place options) *connect.Shape {
	var cases []jsonschema.Case
	var kinds jsonschema.Kinds
	for _, nodes := range place {
		found, ok := jsonschema.Cases(nodes, &w.steps)
		if !ok {
			return nil
		}
		for _, c := range found {
			if c.Kinds = w.meant(c) &^ jsonschema.Null; c.Kinds != 0 {
				cases, kinds = append(cases, c), kinds|c.Kinds
			}
		}
	}
	if len(w.inside) == 0 && kinds&jsonschema.Object != 0 {
		kinds = jsonschema.Object // The record's objects are rows, whatever else it may be.
	}
	switch kinds {
	case 0, jsonschema.AnyKind &^ jsonschema.Null:
		return nil
	case jsonschema.Object, jsonschema.Array:
		return w.container(cases, kinds)
	}
	shape := w.scalar(cases[0])
	for _, c := range cases[1:] {
		if !w.scalar(c).Equal(shape) {
			return plain(kinds)
		}
	}
	return shape
}

// meant reads a schema without "type" as its author did.
func (w *walk) meant(c jsonschema.Case) jsonschema.Kinds {
	if c.Kinds != jsonschema.AnyKind {
		return c.Kinds
	}
	for _, n := range c.Nodes {
		if first, rest := jsonschema.Items(n); len(first)+len(rest) > 0 {
			return jsonschema.Array
		} else if len(n.Properties) > 0 {
			return jsonschema.Object
		}
	}
	return c.Kinds
}

// plain gives any mix of kinds a string column, which holds each value's JSON text.
func plain(kinds jsonschema.Kinds) *connect.Shape {
	switch kinds {
	case jsonschema.Boolean:
		return connect.Plain(delta.Boolean)
	case jsonschema.Integer:
		return connect.Plain(delta.Long)
	case jsonschema.Fraction, jsonschema.Integer | jsonschema.Fraction:
		return connect.Plain(delta.Double)
	default:
		return connect.Plain(delta.String)
	}
}

// keyword returns the first value of a type that any of the nodes has for a keyword.
func keyword[T any](w *walk, nodes []*jsonschema.Node, name string) (value T) {
	w.steps -= len(nodes) / 8
	for _, n := range nodes {
		if value, ok := w.Keywords(n)[name].(T); ok {
			return value
		}
	}
	return value
}

func (w *walk) scalar(c jsonschema.Case) *connect.Shape {
	carrier := keyword[string](w, c.Nodes, "connect.type")
	if c.Kinds == jsonschema.String {
		switch keyword[string](w, c.Nodes, "format") {
		case "date-time":
			return connect.Plain(delta.Timestamp)
		case "date":
			return connect.Plain(delta.Date)
		}
		carrier = cmp.Or(carrier, "string")
	}
	if c.Kinds == jsonschema.Integer && carrier == "" {
		if slices.ContainsFunc(c.Nodes, func(n *jsonschema.Node) bool { return beyondLong(n.Minimum) || beyondLong(n.Maximum) }) {
			return connect.Column(&delta.Type{Kind: delta.Decimal, Precision: values.DigitsMax})
		}
		carrier = "int64"
	}
	parameters := keyword[map[string]any](w, c.Nodes, "connect.parameters")
	return cmp.Or(connect.Primitive(carrier, keyword[string](w, c.Nodes, "title"), parameters), plain(c.Kinds))
}

// beyondLong rounds, since JavaScript prints the largest long as 9223372036854776000.
func beyondLong(bound *big.Rat) bool {
	if bound == nil {
		return false
	}
	rounded, _ := bound.Float64()
	return math.Abs(rounded) > 1<<63
}

// container makes one column of all the cases. A type that recurs is text from there on.
func (w *walk) container(cases []jsonschema.Case, kind jsonschema.Kinds) *connect.Shape {
	var names []string
	for _, c := range cases {
		for _, n := range c.Nodes {
			first, rest := jsonschema.Items(n)
			if len(first)+len(rest)+len(n.Properties)+len(n.PatternProperties)+len(jsonschema.Additional(n)) > 0 {
				names = append(names, fmt.Sprintf("%p", n))
			}
		}
	}
	slices.Sort(names)
	name := strings.Join(slices.Compact(names), "")
	if w.inside[name] || len(w.inside) == depthMax {
		return connect.Plain(delta.String)
	}
	w.inside[name] = true
	defer delete(w.inside, name)
	if kind == jsonschema.Array {
		return connect.Array(w.shape(elements(cases)))
	}
	return w.object(cases)
}

func elements(cases []jsonschema.Case) (place options) {
	for _, c := range cases {
		var all []*jsonschema.Node
		tuple := false
		for _, n := range c.Nodes {
			first, rest := jsonschema.Items(n)
			for _, item := range first {
				place, tuple = append(place, []*jsonschema.Node{item}), true
			}
			all = append(all, rest...)
		}
		if !tuple || len(all) > 0 {
			place = append(place, all)
		}
	}
	return place
}

func (w *walk) object(cases []jsonschema.Case) *connect.Shape {
	var keys []string
	var others options
	places := map[string]options{}
	for _, c := range cases {
		own := map[string][]*jsonschema.Node{}
		var additional []*jsonschema.Node
		for _, n := range c.Nodes {
			for _, key := range w.Properties(n) {
				if places[key] == nil && own[key] == nil {
					keys = append(keys, key)
				}
				own[key] = append(own[key], n.Properties[key])
			}
			for node := range maps.Values(n.PatternProperties) {
				others = append(others, []*jsonschema.Node{node})
			}
			additional = append(additional, jsonschema.Additional(n)...)
		}
		for key, nodes := range own {
			places[key] = append(places[key], nodes)
		}
		if len(additional) > 0 {
			others = append(others, additional)
		}
		if w.steps -= len(own); w.steps < 0 {
			return nil
		}
	}
	if len(keys) == 0 {
		return connect.Map(w.shape(others))
	}
	// Connect's converter numbers the fields, since it does not keep their order.
	indexes := map[string]int64{}
	for _, key := range keys {
		indexes[key], _ = keyword[json.Number](w, places[key][0], "connect.index").Int64() // 0 without one
	}
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(indexes[a], indexes[b]) })
	fields := make([]connect.Field, len(keys))
	for i, key := range keys {
		fields[i] = connect.Field{Name: key, Shape: w.shape(places[key])}
	}
	return connect.Struct(keyword[string](w, cases[0].Nodes, "title"), fields)
}

package jsonschema

import (
	"encoding/json"
	"math/big"
	"slices"
)

// Kinds is a set of the kinds of JSON value.
type Kinds uint8

// The kinds. The type "number" is Integer and Fraction.
const (
	Null Kinds = 1 << iota
	Boolean
	Integer
	Fraction
	String
	Array
	Object
	AnyKind = Object<<1 - 1
)

var kindNames = map[Kinds]string{
	Null: "null", Boolean: "a boolean", Integer: "an integer", Fraction: "a number with a fraction",
	String: "a string", Array: "an array", Object: "an object",
}

var kindsOfType = map[string]Kinds{
	"null": Null, "boolean": Boolean, "integer": Integer, "number": Integer | Fraction,
	"string": String, "array": Array, "object": Object,
}

// Case is one way to satisfy some schemas, with a branch taken at each anyOf and oneOf.
// Its values are of its Kinds, and meet the plain keywords of all its Nodes.
type Case struct {
	Nodes []*Node
	Kinds Kinds
}

const casesMax = 4096

// Cases returns the ways to satisfy all of the nodes. It takes its work from steps,
// and fails if that runs out or there are too many.
func Cases(nodes []*Node, steps *int) (cases []Case, ok bool) {
	type partial struct {
		Case
		open    []*Node
		choices [][]*Node
	}
	stack := []partial{{Case: Case{Kinds: AnyKind}, open: slices.Clone(nodes)}}
	for len(stack) > 0 {
		p := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for ; len(p.open) > 0 && p.Kinds != 0; p.open = p.open[1:] {
			n := p.open[0]
			if *steps -= 1 + len(p.Nodes)/16; slices.Contains(p.Nodes, n) {
				continue
			}
			p.Nodes, p.Kinds = append(p.Nodes, n), p.Kinds&typeKinds(n)
			if values, listed := listedValues(n); listed {
				var kinds Kinds
				for _, value := range values {
					kinds |= kindOf(value)
				}
				p.Kinds &= kinds
				*steps -= len(values) / 16
			}
			p.open = append(p.open, parts(n)...)
			p.choices = append(p.choices, choices(n)...)
		}
		switch {
		case *steps < 0 || len(cases) > casesMax:
			return nil, false
		case p.Kinds == 0:
		case len(p.choices) == 0:
			cases = append(cases, p.Case)
		default:
			for _, branch := range slices.Backward(p.choices[0]) {
				*steps--
				stack = append(stack, partial{Case{slices.Clip(p.Nodes), p.Kinds}, []*Node{branch}, slices.Clip(p.choices[1:])})
			}
		}
	}
	return cases, true
}

// parts returns the subschemas that hold wherever n does.
func parts(n *Node) []*Node {
	if n.Ref != nil {
		return append([]*Node{n.Ref}, n.AllOf...)
	}
	return n.AllOf
}

func choices(n *Node) [][]*Node {
	return slices.DeleteFunc([][]*Node{n.AnyOf, n.OneOf}, func(branches []*Node) bool { return len(branches) == 0 })
}

func typeKinds(n *Node) (kinds Kinds) {
	switch {
	case n.Bool != nil && !*n.Bool:
		return 0
	case n.Types == nil:
		return AnyKind
	}
	for _, name := range n.Types.ToStrings() {
		kinds |= kindsOfType[name]
	}
	return kinds
}

func listedValues(n *Node) (values []any, listed bool) {
	switch {
	case n.Const != nil:
		return []any{*n.Const}, true
	case n.Enum != nil:
		return n.Enum.Values, true
	}
	return nil, false
}

func kindOf(value any) Kinds {
	switch value := value.(type) {
	case nil:
		return Null
	case bool:
		return Boolean
	case json.Number:
		if exact(value).IsInt() {
			return Integer
		}
		return Fraction
	case string:
		return String
	case []any:
		return Array
	default:
		return Object
	}
}

func exact(number json.Number) *big.Rat {
	r, _ := new(big.Rat).SetString(string(number)) // the loader has checked it
	return r
}

var (
	never   = &Node{Bool: new(false)}
	nothing = []*Node{never}
)

// asNodes reads a keyword that is absent, a boolean or a schema.
func asNodes(keyword any) []*Node {
	switch keyword := keyword.(type) {
	case bool:
		if !keyword {
			return nothing
		}
	case *Node:
		if keyword != nil {
			return []*Node{keyword}
		}
	}
	return nil
}

// alone says that no other schema helps to decide what n leaves unevaluated.
func alone(n *Node) bool {
	return len(parts(n))+len(choices(n))+len(n.DependentSchemas)+len(n.Dependencies) == 0 &&
		n.If == nil && n.Contains == nil && n.DynamicRef == nil && n.RecursiveRef == nil
}

// Additional returns what n asks of the properties that it neither names nor matches.
func Additional(n *Node) []*Node {
	if n.AdditionalProperties == nil && alone(n) {
		return asNodes(n.UnevaluatedProperties)
	}
	return asNodes(n.AdditionalProperties)
}

// Items returns what n asks of an array's first items, one by one, and of the rest.
func Items(n *Node) (first, rest []*Node) {
	if tuple, ok := n.Items.([]*Node); ok {
		return tuple, asNodes(n.AdditionalItems)
	}
	return n.PrefixItems, slices.Concat(asNodes(n.Items), asNodes(n.Items2020))
}

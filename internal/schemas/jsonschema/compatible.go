package jsonschema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// The limits on one comparison.
const (
	stepsMax   = 2_000_000
	nestingMax = 1000
	reasonsMax = 20
)

// CanRead returns the reasons why s cannot read all that was written with writer.
//
// It returns none only if it can show that every value which writer allows is allowed
// by s, so a change that it cannot follow is a reason. As in Confluent's registry,
// format is not compared, a property with a default may become required, and the
// branches of a oneOf are taken not to overlap.
func (s *Schema) CanRead(writer *Schema) []string {
	if s.normal == writer.normal && len(s.documents) == 1 && len(writer.documents) == 1 {
		return nil
	}
	c := &comparison{
		reader: s, writer: writer, steps: stepsMax,
		results: map[string][]string{}, enums: map[*Node]map[string]bool{},
	}
	reasons := c.within([]*Node{writer.Root}, []*Node{s.Root}, "#")
	if c.steps < 0 {
		return []string{"the schemas have too many combinations of anyOf, oneOf and $ref to be compared; set the subject's compatibility to NONE"}
	}
	return reasons
}

type comparison struct {
	reader, writer *Schema
	steps, nesting int
	// results has no reasons for a pair that is still being compared, which ends
	// recursion. assumed lists the successes, which a failure around them takes back.
	results map[string][]string
	assumed []string
	enums   map[*Node]map[string]bool
}

// written is some of the values that the writer allows: those of one kind in one
// case, and only one of them if the writer lists them.
type written struct {
	nodes  []*Node
	kind   Kinds
	value  any
	single bool
}

func reason(path, format string, args ...any) []string {
	return []string{fmt.Sprintf("%.300s: ", path) + fmt.Sprintf(format, args...)}
}

func join(reasons, more []string) []string {
	for _, r := range more {
		if len(reasons) < reasonsMax && !slices.Contains(reasons, r) {
			reasons = append(slices.Clip(reasons), r)
		}
	}
	return reasons
}

// within returns why a value that all writers allow may not be allowed by all readers.
func (c *comparison) within(writers, readers []*Node, path string) (reasons []string) {
	if len(readers) == 0 {
		return nil
	}
	var name strings.Builder
	for _, n := range slices.Concat(writers, []*Node{nil}, readers) {
		fmt.Fprintf(&name, "%p", n)
	}
	key := name.String()
	if known, ok := c.results[key]; ok {
		return known
	}
	before := len(c.assumed)
	c.results[key], c.assumed = nil, append(c.assumed, key)
	for _, w := range c.split(writers) {
		for _, r := range readers {
			reasons = join(reasons, c.fits(w, r, path))
		}
	}
	if len(reasons) > 0 {
		for _, doubtful := range c.assumed[before:] {
			if len(c.results[doubtful]) == 0 {
				delete(c.results, doubtful)
			}
		}
		c.results[key], c.assumed = reasons, c.assumed[:before]
	}
	return reasons
}

func (c *comparison) split(writers []*Node) (all []written) {
	cases, ok := Cases(writers, &c.steps)
	if !ok {
		c.steps = -1
	}
	for _, one := range cases {
		var values []any
		listed := slices.ContainsFunc(one.Nodes, func(n *Node) (has bool) {
			values, has = listedValues(n)
			return has
		})
		if !listed {
			values = []any{nil, false, true}
			for kind := Integer; kind <= Object; kind <<= 1 {
				if one.Kinds&kind != 0 {
					all = append(all, written{nodes: one.Nodes, kind: kind})
				}
			}
		}
		if c.steps -= len(values); c.steps < 0 {
			return nil
		}
		for _, value := range values {
			w := written{one.Nodes, kindOf(value), value, true}
			if one.Kinds&w.kind != 0 && !w.promises(func(n *Node) bool { return c.listed(w, n, "") != nil }) {
				all = append(all, w)
			}
		}
	}
	return all
}

func (c *comparison) fits(w written, r *Node, path string) (reasons []string) {
	c.nesting++
	defer func() { c.nesting-- }()
	if c.steps--; c.steps < 0 || c.nesting > nestingMax {
		c.steps = -1
		return nil
	}
	if typeKinds(r)&w.kind == 0 {
		return reason(path, "the writer's schema allows %s, and the reader's does not", kindNames[w.kind])
	}
	reasons = c.listed(w, r, path)
	for _, part := range parts(r) {
		reasons = join(reasons, c.fits(w, part, path))
	}
	for _, branches := range choices(r) {
		reasons = join(reasons, c.fitsOne(w, branches, path))
	}
	switch w.kind {
	case Integer, Fraction:
		reasons = join(reasons, number(w, r, path))
	case String:
		reasons = join(reasons, text(w, r, path))
	case Array:
		reasons = join(reasons, c.array(w, r, path))
	case Object:
		reasons = join(reasons, c.object(w, r, path))
	}
	return join(reasons, c.unchanged(w, r, path))
}

// fitsOne explains a failure by the first branch of the right kind.
func (c *comparison) fitsOne(w written, branches []*Node, path string) []string {
	wrongKind := c.fits(w, never, path)
	nearest := wrongKind
	for _, branch := range branches {
		reasons := c.fits(w, branch, path)
		if len(reasons) == 0 {
			return nil
		}
		if slices.Equal(nearest, wrongKind) {
			nearest = reasons
		}
	}
	return nearest
}

func valueKey(value any) string {
	if number, ok := value.(json.Number); ok {
		return exact(number).RatString()
	}
	return jsonText(value)
}

func (c *comparison) listed(w written, r *Node, path string) []string {
	if r.Const == nil && r.Enum == nil {
		return nil
	}
	if !w.single {
		return reason(path, "the reader's schema allows only the values that it lists, and the writer's allows others")
	}
	if r.Enum != nil && c.enums[r] == nil {
		c.enums[r] = map[string]bool{}
		for _, value := range r.Enum.Values {
			c.enums[r][valueKey(value)] = true
		}
	}
	if key := valueKey(w.value); r.Enum != nil && !c.enums[r][key] || r.Const != nil && valueKey(*r.Const) != key {
		return reason(path, "the writer's schema allows the value %.100s, and the reader's does not", jsonText(w.value))
	}
	return nil
}

// unchanged judges the keywords that are not reasoned about: the writer must have them too.
func (c *comparison) unchanged(w written, r *Node, path string) (reasons []string) {
	require := func(has bool, kinds Kinds, keywords ...string) {
		if !has || w.kind&kinds == 0 {
			return
		}
		wanted := c.keywords(r)
		if !slices.ContainsFunc(w.nodes, func(n *Node) bool {
			got := c.keywords(n)
			return !slices.ContainsFunc(keywords, func(k string) bool { return !reflect.DeepEqual(got[k], wanted[k]) }) &&
				c.equivalent(subschemas(n, keywords[0]), subschemas(r, keywords[0]), path)
		}) {
			reasons = join(reasons, reason(path, "the reader's schema adds or changes %q, whose effect cannot be checked; leave it as it was, or set the subject's compatibility to NONE", keywords[0]))
		}
	}
	require(r.Not != nil, AnyKind, "not")
	require(r.If != nil, AnyKind, "if", "then", "else")
	require(r.DynamicRef != nil, AnyKind, "$dynamicRef")
	require(r.RecursiveRef != nil, AnyKind, "$recursiveRef")
	require(r.Contains != nil, Array, "contains", "minContains", "maxContains")
	require(r.UnevaluatedItems != nil, Array, "unevaluatedItems", "items", "prefixItems", "contains", "$ref", "allOf", "anyOf", "oneOf", "if", "then", "else")
	require(r.PropertyNames != nil, Object, "propertyNames")
	require(len(r.Dependencies) > 0, Object, "dependencies")
	require(len(r.DependentRequired) > 0, Object, "dependentRequired")
	require(len(r.DependentSchemas) > 0, Object, "dependentSchemas")
	require(r.UnevaluatedProperties != nil && !alone(r), Object, "unevaluatedProperties",
		"properties", "patternProperties", "additionalProperties", "dependentSchemas", "$ref", "allOf", "anyOf", "oneOf", "if", "then", "else")
	return reasons
}

// subschemas returns the schemas under a keyword, whose text can stay the same while
// what it refers to changes.
func subschemas(n *Node, keyword string) (nodes []*Node) {
	switch keyword {
	case "not":
		return []*Node{n.Not}
	case "if":
		return []*Node{n.If, n.Then, n.Else}
	case "contains":
		return []*Node{n.Contains}
	case "propertyNames":
		return []*Node{n.PropertyNames}
	case "$dynamicRef":
		if n.DynamicRef != nil {
			return []*Node{n.DynamicRef.Ref}
		}
	case "$recursiveRef":
		return []*Node{n.RecursiveRef}
	case "unevaluatedItems":
		return append(slices.Concat(choices(n)...), append([]*Node{n.UnevaluatedItems}, parts(n)...)...)
	case "unevaluatedProperties":
		return append(slices.Concat(choices(n)...), append([]*Node{n.UnevaluatedProperties}, parts(n)...)...)
	case "dependencies":
		for _, key := range sortedKeys(n.Dependencies) {
			nodes = append(nodes, asNodes(n.Dependencies[key])...)
		}
	case "dependentSchemas":
		for _, key := range sortedKeys(n.DependentSchemas) {
			nodes = append(nodes, n.DependentSchemas[key])
		}
	}
	return nodes
}

func (c *comparison) equivalent(a, b []*Node, path string) bool {
	return slices.EqualFunc(a, b, func(x, y *Node) bool {
		if (x == nil) != (y == nil) || len(c.within(asNodes(x), asNodes(y), path)) > 0 {
			return false
		}
		return len(c.within(asNodes(y), asNodes(x), path)) == 0
	})
}

// keywords serves the nodes of both schemas, since equivalent compares both ways.
func (c *comparison) keywords(n *Node) map[string]any {
	if keywords := c.reader.Keywords(n); keywords != nil {
		return keywords
	}
	return c.writer.Keywords(n)
}

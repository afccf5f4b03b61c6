package jsonschema

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"unicode/utf8"
)

func stricter(path, keyword string) []string {
	return reason(path, "the reader's %q refuses values that the writer's schema allows", keyword)
}

func (w written) promises(holds func(*Node) bool) bool { return slices.ContainsFunc(w.nodes, holds) }

func number(w written, r *Node, path string) (reasons []string) {
	if value, ok := w.value.(json.Number); ok {
		v := exact(value)
		w.nodes = append([]*Node{{Minimum: v, Maximum: v, MultipleOf: v}}, w.nodes...)
	}
	// side is 1 for a lower bound and -1 for an upper one.
	bound := func(keyword string, limit *big.Rat, side int, exclusive bool) {
		if limit != nil && !w.promises(func(n *Node) bool {
			closed, open := n.Minimum, n.ExclusiveMinimum
			if side < 0 {
				closed, open = n.Maximum, n.ExclusiveMaximum
			}
			var next *big.Rat
			if open != nil && open.IsInt() && w.kind == Integer {
				next = new(big.Rat).Add(open, big.NewRat(int64(side), 1))
			}
			inside := func(v *big.Rat) bool { return v != nil && (v.Cmp(limit)*side > 0 || !exclusive && v.Cmp(limit) == 0) }
			return inside(closed) || inside(next) || open != nil && open.Cmp(limit)*side >= 0
		}) {
			reasons = append(reasons, stricter(path, keyword)...)
		}
	}
	bound("minimum", r.Minimum, 1, false)
	bound("exclusiveMinimum", r.ExclusiveMinimum, 1, true)
	bound("maximum", r.Maximum, -1, false)
	bound("exclusiveMaximum", r.ExclusiveMaximum, -1, true)

	if r.MultipleOf == nil || r.MultipleOf.Sign() == 0 {
		return reasons
	}
	divides := func(step *big.Rat) bool { return step != nil && new(big.Rat).Quo(step, r.MultipleOf).IsInt() }
	if w.kind == Integer && divides(big.NewRat(1, 1)) || w.promises(func(n *Node) bool { return divides(n.MultipleOf) }) {
		return reasons
	}
	return append(reasons, stricter(path, "multipleOf")...)
}

// sizes judges the pair of keywords that bound a length or a count.
func sizes(w written, r *Node, path, noun string, of func(*Node) (least, most *int)) (reasons []string) {
	least, most := of(r)
	if least != nil && *least > 0 && !w.promises(func(n *Node) bool { has, _ := of(n); return has != nil && *has >= *least }) {
		reasons = stricter(path, "min"+noun)
	}
	if most != nil && !w.promises(func(n *Node) bool { _, has := of(n); return has != nil && *has <= *most }) {
		reasons = append(reasons, stricter(path, "max"+noun)...)
	}
	return reasons
}

func text(w written, r *Node, path string) []string {
	value, single := w.value.(string)
	if single {
		length := utf8.RuneCountInString(value)
		w.nodes = append([]*Node{{MinLength: &length, MaxLength: &length}}, w.nodes...)
	}
	reasons := sizes(w, r, path, "Length", func(n *Node) (*int, *int) { return n.MinLength, n.MaxLength })
	if r.Pattern == nil || single && r.Pattern.MatchString(value) ||
		w.promises(func(n *Node) bool { return n.Pattern != nil && n.Pattern.String() == r.Pattern.String() }) {
		return reasons
	}
	return append(reasons, reason(path, `the reader's schema adds or changes "pattern", which may refuse values that the writer's allows`)...)
}

func item(nodes []*Node, i int) (asked []*Node) {
	for _, n := range nodes {
		if first, rest := Items(n); i < len(first) {
			asked = append(asked, first[i])
		} else {
			asked = append(asked, rest...)
		}
	}
	return asked
}

func (c *comparison) array(w written, r *Node, path string) []string {
	reasons := sizes(w, r, path, "Items", func(n *Node) (*int, *int) { return n.MinItems, n.MaxItems })
	if r.UniqueItems && !w.promises(func(n *Node) bool { return n.UniqueItems }) {
		reasons = append(reasons, stricter(path, "uniqueItems")...)
	}
	positions := 0
	for _, n := range append([]*Node{r}, w.nodes...) {
		first, _ := Items(n)
		positions = max(positions, len(first))
	}
	for i := range positions + 1 {
		if c.steps--; w.promises(func(n *Node) bool { return n.MaxItems != nil && *n.MaxItems <= i }) {
			break
		}
		at := fmt.Sprintf("%s/%d", path, i)
		if i == positions {
			at = path + "/*"
		}
		reasons = join(reasons, c.within(item(w.nodes, i), item([]*Node{r}, i), at))
	}
	return reasons
}

// property returns what n asks of a key. Where a pattern cannot be read it errs towards
// less for a writer, and towards more for a reader, which is given what it has to read.
func (c *comparison) property(n *Node, key, path string, reading []*Node) (asked []*Node) {
	reader := reading != nil
	own, covered := n.Properties[key]
	if covered {
		asked = append(asked, own)
	}
	c.steps -= 1 + len(n.PatternProperties)
	for _, p := range patterns(n) {
		sure, possible := p.key.MatchString(key), mayMatch(p.key, key)
		if sure || possible && reader && len(c.within(under(reading, p), []*Node{p.node}, path)) > 0 {
			asked = append(asked, p.node)
		}
		covered = covered || sure || possible && !reader
	}
	if covered {
		return asked
	}
	return append(asked, Additional(n)...)
}

// under returns what the nodes ask of the keys that match a pattern.
func under(nodes []*Node, p patternProperty) (asked []*Node) {
	for _, n := range nodes {
		for _, own := range patterns(n) {
			if own.same(p) {
				asked = append(asked, own.node)
			}
		}
	}
	return asked
}

func (c *comparison) object(w written, r *Node, path string) []string {
	reasons := sizes(w, r, path, "Properties", func(n *Node) (*int, *int) { return n.MinProperties, n.MaxProperties })
	keys, required := map[string]bool{}, map[string]bool{}
	for _, n := range w.nodes {
		for key := range n.Properties {
			keys[key] = true
		}
		for _, key := range n.Required {
			required[key] = true
		}
		c.steps -= len(n.Required)
	}
	for _, key := range r.Required {
		if p := r.Properties[key]; !required[key] && (p == nil || p.Default == nil) {
			reasons = join(reasons, reason(path+"/"+key, "the reader's schema requires the property and the writer's does not; make it optional or give it a default"))
		}
	}
	for key := range r.Properties {
		if !keys[key] {
			keys[key] = false
		}
	}
	for _, key := range sortedKeys(keys) {
		if c.steps < 0 {
			return nil
		}
		var writers []*Node
		for _, n := range w.nodes {
			writers = append(writers, c.property(n, key, path, nil)...)
		}
		readers, at := c.property(r, key, path+"/*", append([]*Node{}, w.nodes...)), path+"/"+key
		found := c.within(writers, readers, at)
		switch {
		case len(found) == 0:
		case len(writers) == 0:
			found = reason(at, `the writer's object is open, so it allows any value in this property, and the reader's schema does not; `+
				`only an object with "additionalProperties": false can safely gain properties, so close it from its first version, or use FORWARD or NONE compatibility`)
		case slices.Contains(readers, never):
			found = reason(at, `the writer's schema has the property, and the reader's object lacks it and has "additionalProperties": false`)
		}
		reasons = join(reasons, found)
	}
	return join(reasons, c.unnamed(w, r, path+"/*"))
}

// unnamed judges the properties that neither side names.
func (c *comparison) unnamed(w written, r *Node, path string) (reasons []string) {
	// Of the writer's nodes with patterns only one is heard in full, which errs towards less.
	var always []*Node
	patterned := &Node{}
	for _, n := range w.nodes {
		if len(n.PatternProperties) == 0 {
			always = append(always, Additional(n)...)
		} else if len(patterned.PatternProperties) == 0 || slices.EqualFunc(patterns(n), patterns(r), patternProperty.same) {
			patterned = n
		}
	}
	ours, theirs := patterns(r), patterns(patterned)
	if c.steps -= len(ours) * len(theirs); c.steps < 0 {
		return nil
	}
	// What the reader may ask of a key, when the writer's same pattern does not settle it.
	var unsettled []*Node
	for _, p := range ours {
		if asked := under(w.nodes, p); len(asked) > 0 {
			reasons = join(reasons, c.within(append(asked, always...), []*Node{p.node}, path))
		} else {
			unsettled = append(unsettled, p.node)
		}
	}
	unmatched := slices.Concat(unsettled, Additional(r))
	for _, p := range theirs {
		readers := unmatched
		if slices.ContainsFunc(ours, p.same) {
			readers = unsettled
		}
		reasons = join(reasons, c.within(append([]*Node{p.node}, always...), readers, path))
	}
	found := c.within(slices.Concat(always, Additional(patterned)), unmatched, path)
	if len(found) > 0 && slices.Contains(unmatched, never) {
		found = reason(path, `the writer's schema allows properties that it does not name, and the reader's has "additionalProperties": false`)
	}
	return join(reasons, found)
}

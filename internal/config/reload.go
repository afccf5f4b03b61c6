package config

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
)

// Changes returns the keys in which next differs from the settings of a running
// node. It fails if the node cannot take all of them without a restart.
func (c *Config) Changes(next *Config) (keys []string, err error) {
	var fixed []string
	for _, s := range settings {
		if strings.HasPrefix(s.name, "server") || reflect.DeepEqual(c.source.alone(s), next.source.alone(s)) {
			continue
		}
		keys = append(keys, s.key())
		if !s.reloads() {
			fixed = append(fixed, s.key())
		}
	}
	if !slices.EqualFunc(c.source.patterns, next.source.patterns, pattern.equal) {
		keys = append(keys, topicsKey)
	}
	if placeOf(c.Defaults) == placeOf(next.Defaults) {
		for _, match := range movedPatterns(c.placements(), next.placements()) {
			fixed = append(fixed, fmt.Sprintf("the lake or catalog settings of the topics that match %s", match))
		}
	}
	if fixed != nil {
		return nil, fmt.Errorf("only a restart can change %s; restart the server, or undo that and reload again", strings.Join(fixed, ", "))
	}
	return keys, nil
}

// reloads reports whether a running node can take a new value.
func (s setting) reloads() bool {
	return s.name == "log-level" || s.topic != nil && s.name != "lake" && !strings.HasPrefix(s.name, "catalog")
}

// alone returns what one setting does by itself, in which two spellings of a value are equal.
func (f *file) alone(s setting) (c Config) {
	text := s.fallback
	if g, ok := f.values[s.key()]; ok {
		text = strings.TrimSpace(g.text)
	} else if text == "" {
		return c
	}
	_ = s.apply(&c, text) // It was taken when it was loaded.
	return c
}

func (p pattern) equal(other pattern) bool {
	return maps.EqualFunc(p.values, other.values, func(a, b given) bool { return a.text == b.text })
}

// place is the settings that say where a topic's table is.
type place struct {
	lake    string
	catalog TopicCatalog
}

func placeOf(t Topic) place { return place{t.Lake, t.Catalog} }

type placement struct {
	pattern string
	place   place
}

// placements returns the patterns without which some topic could be in another place.
// If two lists are equal, and the defaults too, then no topic has moved, whether it exists yet or not.
func (c *Config) placements() (needed []placement) {
	for _, r := range slices.Backward(c.rules) {
		p := placement{r.pattern, placeOf(r.topic)}
		shadows := func(later placement) bool { return later.place != p.place && mayOverlap(p.pattern, later.pattern) }
		if p.place != placeOf(c.Defaults) || slices.ContainsFunc(needed, shadows) {
			needed = slices.Insert(needed, 0, p)
		}
	}
	return needed
}

func movedPatterns(before, after []placement) (patterns []string) {
	for _, p := range slices.Concat(before, after) {
		if !slices.Contains(before, p) || !slices.Contains(after, p) {
			patterns = append(patterns, p.pattern)
		}
	}
	for i, p := range before {
		for _, later := range before[i+1:] {
			if at := slices.Index(after, later); at >= 0 && at < slices.Index(after, p) && later.place != p.place && mayOverlap(p.pattern, later.pattern) {
				patterns = append(patterns, later.pattern)
			}
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// mayOverlap is false only if no name matches both patterns.
func mayOverlap(a, b string) bool {
	const wildcards = `*?[]\`
	if !strings.ContainsAny(b, wildcards) {
		a, b = b, a
	}
	if !strings.ContainsAny(a, wildcards) {
		matched, _ := path.Match(b, a) // Patterns were checked when they were loaded.
		return matched
	}
	headA, headB := a[:strings.IndexAny(a, wildcards)], b[:strings.IndexAny(b, wildcards)]
	tailA, tailB := a[strings.LastIndexAny(a, wildcards)+1:], b[strings.LastIndexAny(b, wildcards)+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) &&
		(strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}

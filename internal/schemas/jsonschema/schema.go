package jsonschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"lakeward/internal/schemas"
)

// Node is a schema or one of its subschemas.
type Node = library.Schema

// Schema is a parsed schema. It is shared and never changed.
type Schema struct {
	Root *Node

	normal string
	// documents has the schema and the references that it uses, by URL.
	documents map[string]*document
}

// parsed counts the calls of Parse.
var parsed atomic.Uint64

// Parse returns an error whose text is fit for whoever registers the schema.
func Parse(source *schemas.Source) (*Schema, error) {
	// A made-up address, which messages leave out. It tells two schemas' nodes apart.
	base := fmt.Sprintf("registry://schema-%d/", parsed.Add(1))
	l := &loader{documents: map[string]*document{}, byURL: map[string]*schemas.Source{base: source}, byName: map[string]*schemas.Source{}}
	compiler := library.NewCompiler()
	compiler.DefaultDraft(library.Draft7)
	compiler.UseLoader(l)
	compiler.UseRegexpEngine(newPattern)
	root, err := compiler.Compile(base)
	if err != nil {
		return nil, explain(err, base)
	}
	return &Schema{Root: root, normal: l.documents[base].normal, documents: l.documents}, nil
}

func explain(err error, base string) error {
	if load, ok := errors.AsType[*library.LoadURLError](err); ok {
		if err = load.Err; load.URL != base {
			err = fmt.Errorf("$ref %q: %w", load.URL, err)
		}
	}
	text := strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), base, "")), " ")
	return fmt.Errorf("invalid JSON Schema: %.1000s", text)
}

// Normal returns a text that is equal for two schemas which differ only in layout.
func (s *Schema) Normal() string { return s.normal }

// Keywords returns a node as it was written, with the keywords that no draft defines.
func (s *Schema) Keywords(n *Node) map[string]any {
	keywords, _ := s.find(n)
	return keywords
}

// Properties returns the names of a node's properties, in the order of its text.
func (s *Schema) Properties(n *Node) []string {
	if len(n.Properties) == 0 {
		return nil
	}
	keywords, d := s.find(n)
	if properties, ok := keywords["properties"].(map[string]any); ok {
		return d.order[identity(properties)]
	}
	return sortedKeys(n.Properties)
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

// find returns nothing for true, false and the parts of a draft's own schema.
func (s *Schema) find(n *Node) (map[string]any, *document) {
	address, pointer, _ := strings.Cut(n.Location, "#")
	d := s.documents[address]
	if d == nil {
		return nil, nil
	}
	value := d.value
	for _, token := range strings.Split(pointer, "/")[1:] {
		token, _ = url.PathUnescape(token) // the library escaped it
		switch container := value.(type) {
		case map[string]any:
			value = container[unescapeToken.Replace(token)]
		case []any:
			i, _ := strconv.Atoi(token) // the library has followed the same pointer
			value = container[i]
		}
	}
	keywords, _ := value.(map[string]any)
	return keywords, d
}

// pattern is a regular expression that Go may be unable to read. Schemas are written
// for engines with look-ahead and back-references, and are no less valid for it.
type pattern struct {
	text string
	// compiled is nil if what the pattern matches is unknown.
	compiled *regexp.Regexp
}

// A few bytes of counted repeats compile to megabytes.
var largeRepeat = regexp.MustCompile(`\d{3}\}|\{\d{3}|\}\)+\{`)

func newPattern(text string) (library.Regexp, error) {
	const maxBytes = 1024
	p := &pattern{text: text}
	if len(text) <= maxBytes && !largeRepeat.MatchString(text) {
		p.compiled, _ = regexp.Compile(text)
	}
	return p, nil
}

func (p *pattern) String() string { return p.text }

// MatchString says that the pattern is known to match.
func (p *pattern) MatchString(s string) bool { return p.compiled != nil && p.compiled.MatchString(s) }

func mayMatch(r library.Regexp, s string) bool {
	p, ours := r.(*pattern)
	return ours && p.compiled == nil || r.MatchString(s)
}

// patternProperty is one entry of patternProperties.
type patternProperty struct {
	key  library.Regexp
	node *Node
}

func (p patternProperty) same(other patternProperty) bool {
	return p.key.String() == other.key.String()
}

func patterns(n *Node) (all []patternProperty) {
	for key, node := range n.PatternProperties {
		all = append(all, patternProperty{key, node})
	}
	slices.SortFunc(all, func(a, b patternProperty) int { return strings.Compare(a.key.String(), b.key.String()) })
	return all
}

func jsonText(value any) string {
	text, _ := json.Marshal(value) // it was read from JSON
	return string(text)
}

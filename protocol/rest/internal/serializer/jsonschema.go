package serializer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"lakeward/internal/schemas"
	"lakeward/internal/schemas/jsonschema"
	"lakeward/protocol/rest/internal/rawjson"
)

const (
	// stepsMax bounds the check of one value. A step is about one subschema applied to one part of it.
	stepsMax = 200_000
	// stepBytes is about what the library keeps of a step that fails.
	stepBytes = 256
	// stepChars is how many characters, or moves of a pattern, take as long as a step.
	stepChars = 256
	// instructionsMax bounds a schema's compiled patterns.
	instructionsMax = 100_000
)

var errSteps = fmt.Errorf("checking it against its JSON Schema takes more than %d steps; send smaller records, or simplify the schema", stepsMax)

// jsonSerializer checks a value, and leaves its bytes alone.
//
// A short schema can ask for exponential work, and the library cannot be cancelled. But
// it asks for a node's format before it descends, so every node gets a format that
// counts the work, and panics with a halt when that is too much.
type jsonSerializer struct {
	root         *jsonschema.Node
	instructions int

	mu                   sync.Mutex
	room                 Room
	steps, stepsWithRoom int
}

type halt struct{ err error }

func (s *jsonSerializer) compile(source *schemas.Source) error {
	schema, err := jsonschema.Parse(source)
	if err != nil {
		return err
	}
	s.root = schema.Root
	seen := map[*jsonschema.Node]bool{nil: true}
	for waiting := []*jsonschema.Node{s.root}; len(waiting) > 0; waiting = waiting[1:] {
		if n := waiting[0]; !seen[n] {
			seen[n], waiting = true, append(waiting, children(n)...)
			if err := s.meter(n); err != nil {
				return fmt.Errorf("records cannot be checked against this JSON Schema: %w", err)
			}
		}
	}
	return nil
}

func children(n *jsonschema.Node) []*jsonschema.Node {
	first, rest := jsonschema.Items(n)
	all := slices.Concat(n.AllOf, n.AnyOf, n.OneOf, first, rest, jsonschema.Additional(n),
		[]*jsonschema.Node{n.Ref, n.Not, n.If, n.Then, n.Else, n.PropertyNames, n.UnevaluatedProperties, n.Contains, n.UnevaluatedItems})
	all = slices.AppendSeq(all, maps.Values(n.Properties))
	all = slices.AppendSeq(all, maps.Values(n.PatternProperties))
	all = slices.AppendSeq(all, maps.Values(n.DependentSchemas))
	for _, dependency := range n.Dependencies {
		if child, ok := dependency.(*jsonschema.Node); ok {
			all = append(all, child)
		}
	}
	return all
}

func (s *jsonSerializer) meter(n *jsonschema.Node) (err error) {
	if n.DynamicRef != nil || n.RecursiveRef != nil {
		return errors.New("it has a $dynamicRef or $recursiveRef; use $ref")
	}
	if n.Pattern != nil {
		if n.Pattern, err = s.pattern(n.Pattern.String()); err != nil {
			return err
		}
	}
	patterns := n.PatternProperties
	n.PatternProperties = make(map[library.Regexp]*jsonschema.Node, len(patterns))
	for key, child := range patterns {
		if key, err = s.pattern(key.String()); err != nil {
			return err
		}
		n.PatternProperties[key] = child
	}

	branches := slices.Concat(n.AllOf, n.AnyOf, n.OneOf)
	steps := 1 + len(branches) + len(n.DependentSchemas) + len(n.Dependencies) + len(n.Required)/8
	format := library.Format{Validate: func(any) error { return nil }}
	if n.Format != nil {
		format = *n.Format
	}
	n.Format = &library.Format{Name: format.Name, Validate: func(value any) error {
		s.spend(steps)
		switch value := value.(type) {
		case map[string]any:
			s.spend(len(value) * (1 + len(patterns)))
		case []any:
			s.spend(len(value))
		case string:
			s.spend(len(value) / stepChars)
		}
		return format.Validate(value)
	}}
	return nil
}

type meteredPattern struct {
	*regexp.Regexp
	owner        *jsonSerializer
	instructions int
}

func (p *meteredPattern) MatchString(text string) bool {
	// Few of a pattern's instructions are live at once, unless it was made for that.
	const live = 16
	p.owner.spend(len(text) * (1 + p.instructions/live) / stepChars)
	return p.Regexp.MatchString(text)
}

// pattern compiles also those that the registry passes over.
func (s *jsonSerializer) pattern(text string) (library.Regexp, error) {
	const bytesMax = 1024
	if len(text) > bytesMax {
		return nil, fmt.Errorf("a pattern has more than %d bytes", bytesMax)
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w; write the pattern in RE2's syntax, without look-around and back-references", err)
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	if s.instructions += len(program.Inst); s.instructions > instructionsMax {
		return nil, errors.New("its patterns repeat too much; use minLength and maxLength")
	}
	compiled, err := regexp.Compile(text)
	return &meteredPattern{compiled, s, len(program.Inst)}, err
}

func (s *jsonSerializer) spend(steps int) {
	if s.steps += steps; s.steps > stepsMax {
		panic(halt{errSteps})
	}
	if s.steps > s.stepsWithRoom {
		s.stepsWithRoom = s.steps + s.steps/4 + 16
		if err := s.room(s.stepsWithRoom * stepBytes); err != nil {
			panic(halt{err})
		}
	}
}

func (s *jsonSerializer) Name() string { return s.root.Title }

func (s *jsonSerializer) Serialize(id int32, value rawjson.Value, room Room) (_ []byte, err error) {
	treeBytes := treeBytes(value)
	if err := room(treeBytes); err != nil {
		return nil, err
	}
	tree, err := decode(value, 0)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer func() {
		s.room = nil
		s.mu.Unlock()
		switch stop := recover().(type) {
		case nil:
		case halt:
			err = stop.err
		default:
			panic(stop)
		}
	}()
	s.steps, s.stepsWithRoom, s.room = 0, 0, func(size int) error { return room(treeBytes + size) }
	if fault, ok := errors.AsType[*library.ValidationError](s.root.Validate(tree)); ok {
		for len(fault.Causes) > 0 {
			fault = fault.Causes[0]
		}
		return nil, fmt.Errorf("it does not match its JSON Schema %.400s", fault.Error())
	}
	return append(prefix(id), value...), nil
}

// decode refuses what a check would pass over, or take long to read.
func decode(v rawjson.Value, depth int) (_ any, err error) {
	switch kind := v.Kind(); {
	case kind == rawjson.Null:
		return nil, nil
	case kind == rawjson.Boolean:
		return v[0] == 't', nil
	case kind == rawjson.String:
		text, err := v.Text()
		return string(text), err
	case kind == rawjson.Number:
		if !modest(v) {
			return nil, fmt.Errorf("the number %.40s has more than %d digits", v, digitsMax)
		}
		return json.Number(v), nil
	case depth == depthMax:
		return nil, errTooDeep
	case kind == rawjson.Array:
		list := []any{}
		for element := range v.Elements() {
			decoded, err := decode(element, depth+1)
			if list = append(list, decoded); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	object := map[string]any{}
	for quoted, member := range v.Members() {
		name, err := quoted.Text()
		if err != nil {
			return nil, err
		}
		if _, repeated := object[string(name)]; repeated {
			return nil, fmt.Errorf("it has the field %.100s twice", quoted)
		}
		if object[string(name)], err = decode(member, depth+1); err != nil {
			return nil, err
		}
	}
	return object, nil
}

// treeBytes is about what a library takes for a value's objects and their members.
func treeBytes(value rawjson.Value) int {
	const objectBytes, memberBytes = 512, 64
	return 2*len(value) + objectBytes*bytes.Count(value, []byte("{")) + memberBytes*(bytes.Count(value, []byte(","))+bytes.Count(value, []byte("[")))
}

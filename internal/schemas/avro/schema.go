package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	library "github.com/twmb/avro"

	"lakeward/internal/schemas"
)

// The limits on a schema together with all that it refers to.
const (
	textBytesMax  = 8 << 20
	referencesMax = 1000
	// depthMax counts types within types, unions included.
	depthMax = 256
)

// Kind is one of Avro's types, as a schema spells it.
type Kind string

// The kinds.
const (
	Null    Kind = "null"
	Boolean Kind = "boolean"
	Int     Kind = "int"
	Long    Kind = "long"
	Float   Kind = "float"
	Double  Kind = "double"
	Bytes   Kind = "bytes"
	String  Kind = "string"
	Record  Kind = "record"
	Enum    Kind = "enum"
	Fixed   Kind = "fixed"
	Array   Kind = "array"
	Map     Kind = "map"
	Union   Kind = "union"
)

// Type is a type in a schema. A named one is the same Type wherever it is used, so
// types can form cycles.
type Type struct {
	Kind Kind
	// Name and Aliases are the full names of a record, enum or fixed.
	Name    string
	Aliases []string
	Fields  []Field
	Symbols []string
	Size    int
	// Element is an array's item or a map's value.
	Element  *Type
	Branches []*Type
	// Attributes is the type's JSON object, if it has one. Numbers are json.Number.
	Attributes map[string]any
}

// Field is a field of a record.
type Field struct {
	Name       string
	Aliases    []string
	Type       *Type
	HasDefault bool
}

// ShortName returns a named type's name without its namespace, and any other's kind.
func (t *Type) ShortName() string {
	if t.Name == "" {
		return string(t.Kind)
	}
	return t.Name[strings.LastIndexByte(t.Name, '.')+1:]
}

// Text returns an attribute that is a string, or "".
func (t *Type) Text(attribute string) string {
	text, _ := t.Attributes[attribute].(string)
	return text
}

// Decimal returns the precision and scale of a valid decimal. The specification has
// an invalid one read as its base type.
func (t *Type) Decimal() (precision, scale int, ok bool) {
	if t.Kind != Bytes && t.Kind != Fixed || t.Text("logicalType") != "decimal" {
		return 0, 0, false
	}
	precision, ok = integer(t.Attributes["precision"])
	if written, has := t.Attributes["scale"]; has && ok {
		scale, ok = integer(written)
	}
	const digitsPerBit = 0.30102999566398120
	fits := t.Kind == Bytes || precision <= int((8*float64(t.Size)-1)*digitsPerBit)
	return precision, scale, ok && fits && precision > 0 && scale >= 0 && scale <= precision
}

func integer(v any) (int, bool) {
	n, err := strconv.ParseInt(fmt.Sprint(v), 10, 32)
	return int(n), err == nil
}

// Schema is a parsed schema. It is shared and never changed.
type Schema struct {
	Root   *Type
	normal string
}

// Parse returns an error whose text is fit for whoever registers the schema.
func Parse(source *schemas.Source) (*Schema, error) {
	p := parser{named: map[string]*Type{}, definitions: map[string]definition{}, read: map[string]bool{}}
	root, err := p.source(source)
	if err == nil {
		err = p.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	normal, err := json.Marshal(root.normal)
	return &Schema{Root: root.Type, normal: string(normal)}, err
}

// Normal returns a text that is equal for two schemas which differ only in layout:
// white space, comments, the order of attributes and how names are qualified. It is a
// schema itself, with the same references.
func (s *Schema) Normal() string { return s.normal }

// source reads a schema after the ones that it refers to.
func (p *parser) source(s *schemas.Source) (parsed, error) {
	if s.Kind != schemas.Avro && s.Kind != "" {
		return parsed{}, fmt.Errorf("it is a %s schema; Avro can only refer to Avro", s.Kind)
	}
	if p.textBytes += len(s.Text); p.textBytes > textBytesMax {
		return parsed{}, fmt.Errorf("with its references it is larger than %d MiB", textBytesMax>>20)
	}
	for _, name := range slices.Sorted(maps.Keys(s.References)) {
		reference := s.References[name]
		if reference == nil || p.read[reference.Text] {
			continue
		}
		if p.read[reference.Text] = true; len(p.read) > referencesMax {
			return parsed{}, fmt.Errorf("it refers to more than %d schemas", referencesMax)
		}
		if _, err := p.source(reference); err != nil {
			return parsed{}, fmt.Errorf("reference %q: %w", name, err)
		}
	}
	tree, err := decodeJSON(s.Text)
	if err != nil {
		return parsed{}, err
	}
	root, err := p.parse(tree, "", 0)
	p.outlines = append(p.outlines, root.outline)
	return root, err
}

// validate has the library judge the structure of all that was read: names that are
// unknown or repeated, and what a union may hold. It is given only outlines, because it
// refuses defaults, aliases and logical types that Java lets pass.
func (p *parser) validate() error {
	whole := p.outlines[0]
	if len(p.outlines) > 1 {
		fields := make([]any, len(p.outlines))
		for i, outline := range p.outlines {
			fields[i] = object{"name": "schema" + strconv.Itoa(i), "type": outline}
		}
		whole = object{"type": Record, "name": "(with references)", "fields": fields}
	}
	text, err := json.Marshal(whole)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(p.named)) {
		if p.named[name].Kind == "" {
			return fmt.Errorf("the type %.200q is not defined; define it, or add a reference to its schema", name)
		}
	}
	if _, err := library.Parse(string(text), library.WithLaxNames(nil)); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "avro: "))
	}
	return nil
}

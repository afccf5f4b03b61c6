package avro

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const (
	// Every use of a short name stands for a full one, so both those and their sum are bounded.
	nameBytesMax     = 1024
	allNamesBytesMax = 2 * textBytesMax
	// aliasesMax is for each type or field.
	aliasesMax = 100
)

// parser links the types of one schema and its references. Names never outlive it.
type parser struct {
	// named has a type without a Kind for a name that is used but not yet defined.
	named       map[string]*Type
	definitions map[string]definition
	// read has the texts of the references so far, and outlines the finished ones'.
	read      map[string]bool
	outlines  []any
	textBytes int
	nameBytes int
}

// definition is a named type's normal form, and the number of the schema that has it.
type definition struct {
	normal any
	schema int
}

// parsed is a type with two JSON forms: normal has all its attributes, and outline
// only those that decide how values are encoded.
type parsed struct {
	*Type
	normal, outline any
}

func isPrimitive(name string) bool {
	return slices.Contains([]Kind{Null, Boolean, Int, Long, Float, Double, Bytes, String}, Kind(name))
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (p *parser) parse(v any, namespace string, depth int) (parsed, error) {
	if depth > depthMax {
		return parsed{}, errTooDeep
	}
	if p.nameBytes > allNamesBytesMax {
		return parsed{}, fmt.Errorf("written in full, its names take more than %d MiB", allNamesBytesMax>>20)
	}
	switch v := v.(type) {
	case string:
		return p.use(v, namespace), nil
	case []any:
		union := &Type{Kind: Union}
		normal, outline := []any{}, []any{}
		for _, branch := range v {
			b, err := p.parse(branch, namespace, depth+1)
			if err != nil {
				return b, err
			}
			union.Branches = append(union.Branches, b.Type)
			normal, outline = append(normal, b.normal), append(outline, b.outline)
		}
		return parsed{union, normal, outline}, nil
	case object:
		return p.object(v, namespace, depth)
	case nil:
		return parsed{}, errors.New(`a type is missing or null; the null type is written "null", in quotes`)
	default:
		return parsed{}, fmt.Errorf("%.40v is not a type; a type is a name, an object or an array", v)
	}
}

var errTooDeep = fmt.Errorf("its types nest more than %d deep", depthMax)

// use returns the type of a name. Like Java, it falls back to the null namespace.
func (p *parser) use(name, namespace string) parsed {
	if isPrimitive(name) {
		return parsed{&Type{Kind: Kind(name)}, name, name}
	}
	full := qualify(name, namespace)
	if p.named[full] == nil && p.named[name] != nil {
		full = name
	}
	if p.nameBytes += len(full); p.named[full] == nil {
		p.named[full] = &Type{Name: full}
	}
	return parsed{p.named[full], full, full}
}

func (p *parser) object(o object, namespace string, depth int) (parsed, error) {
	kind, ok := o["type"].(string)
	if !ok {
		return parsed{}, errors.New(`an object that stands for a type needs a "type" that is a string`)
	}
	switch Kind(kind) {
	case Record, "error", Enum, Fixed:
		return p.define(o, Kind(kind), namespace, depth)
	case Array, Map:
		key := "items"
		if Kind(kind) == Map {
			key = "values"
		}
		if o[key] == nil {
			return parsed{}, fmt.Errorf("the %s has no %q", kind, key)
		}
		element, err := p.parse(o[key], namespace, depth+1)
		normal := maps.Clone(o)
		normal[key] = element.normal
		t := &Type{Kind: Kind(kind), Element: element.Type, Attributes: o}
		return parsed{t, normal, object{"type": kind, key: element.outline}}, err
	default:
		used := p.use(kind, namespace)
		if len(o) > 1 {
			normal := maps.Clone(o)
			normal["type"], used.normal = used.normal, normal
			if isPrimitive(kind) {
				used.Attributes = o
			}
		}
		return used, nil
	}
}

// define reads a record, enum or fixed.
func (p *parser) define(o object, kind Kind, enclosing string, depth int) (parsed, error) {
	name, _ := o["name"].(string)
	namespace, stated := o["namespace"].(string)
	if !stated {
		namespace = enclosing
	}
	full := qualify(name, namespace)
	if name == "" || len(full) > nameBytesMax {
		return parsed{}, fmt.Errorf(`each %s needs a "name", of at most %d bytes with its namespace`, kind, nameBytesMax)
	}
	namespace = full[:max(strings.LastIndexByte(full, '.'), 0)]
	if kind == "error" {
		kind = Record
	}

	t := p.named[full]
	if t == nil || t.Kind != "" {
		t = new(Type)
	}
	if p.named[full] == nil {
		p.named[full] = t
	}
	*t = Type{Kind: kind, Name: full, Attributes: o}
	normal, outline := maps.Clone(o), object{"type": kind, "name": full, "namespace": ""}
	normal["name"] = full
	delete(normal, "namespace")
	if namespace == "" && enclosing != "" {
		normal["namespace"] = ""
	}
	aliases := texts(o["aliases"])
	if p.nameBytes += len(full) * (1 + len(aliases)); len(aliases) > aliasesMax {
		return parsed{}, fmt.Errorf("the %s %s has more than %d aliases", kind, full, aliasesMax)
	}
	if slices.ContainsFunc(aliases, isTooLong) {
		return parsed{}, fmt.Errorf("the %s %s has an alias of more than %d bytes", kind, full, nameBytesMax)
	}
	for _, alias := range aliases {
		t.Aliases = append(t.Aliases, qualify(alias, namespace))
	}
	switch kind {
	case Enum:
		t.Symbols, outline["symbols"] = texts(o["symbols"]), o["symbols"]
		if _, ok := o["symbols"].([]any); !ok {
			return parsed{}, fmt.Errorf(`the enum %s needs an array of "symbols"`, full)
		}
	case Fixed:
		var ok bool
		if t.Size, ok = integer(o["size"]); !ok || t.Size < 0 {
			return parsed{}, fmt.Errorf(`the fixed %s needs a "size" that is a number of bytes`, full)
		}
		outline["size"] = t.Size
	default:
		var err error
		if normal["fields"], outline["fields"], err = p.fields(t, namespace, depth); err != nil {
			return parsed{}, err
		}
	}

	// Schemas that were generated apart often carry their own copies of a shared type.
	first, repeated := p.definitions[full]
	if repeated && first.schema != len(p.outlines) && reflect.DeepEqual(first.normal, any(normal)) {
		return parsed{p.named[full], normal, full}, nil
	}
	p.definitions[full] = definition{normal, len(p.outlines)}
	return parsed{t, normal, outline}, nil
}

func (p *parser) fields(record *Type, namespace string, depth int) (normals, outlines []any, err error) {
	fields, ok := record.Attributes["fields"].([]any)
	if !ok {
		return nil, nil, fmt.Errorf(`the record %s needs an array of "fields"`, record.Name)
	}
	normals, outlines = []any{}, []any{}
	for i, v := range fields {
		field, _ := v.(object)
		name, _ := field["name"].(string)
		if name == "" {
			return nil, nil, fmt.Errorf(`field %d of the record %s needs a "name"`, i+1, record.Name)
		}
		t, err := p.parse(field["type"], namespace, depth+1)
		if errors.Is(err, errTooDeep) {
			return nil, nil, err
		} else if err != nil {
			return nil, nil, fmt.Errorf("field %.200q: %w", name, err)
		}
		aliases := texts(field["aliases"])
		if len(aliases) > aliasesMax {
			return nil, nil, fmt.Errorf("field %.200q has more than %d aliases", name, aliasesMax)
		}
		if slices.ContainsFunc(aliases, isTooLong) {
			return nil, nil, fmt.Errorf("field %.200q has an alias of more than %d bytes", name, nameBytesMax)
		}
		_, hasDefault := field["default"]
		record.Fields = append(record.Fields, Field{name, aliases, t.Type, hasDefault})
		normal := maps.Clone(field)
		normal["type"] = t.normal
		normals, outlines = append(normals, normal), append(outlines, object{"name": name, "type": t.outline})
	}
	return normals, outlines, nil
}

func isTooLong(name string) bool { return len(name) > nameBytesMax }

// texts returns the strings in a JSON array.
func texts(v any) []string {
	var found []string
	list, _ := v.([]any)
	for _, item := range list {
		if text, ok := item.(string); ok {
			found = append(found, text)
		}
	}
	return found
}

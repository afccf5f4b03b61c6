package jsonschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lakeward/internal/schemas"
)

// The limits on a schema together with the references that it uses.
const (
	textBytesMax = 16 << 20
	depthMax     = 200
	// The library's time grows with the square of the number of subschemas.
	objectsMax = 10_000
	// Bounds are compared as exact fractions.
	numberDigitsMax = 1000
)

// document is one text.
type document struct {
	value  any
	normal string
	// order has each object's keys as they were written.
	order map[uintptr][]string
}

func identity(object map[string]any) uintptr { return reflect.ValueOf(object).Pointer() }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// loader gives the library a schema's references, and nothing else.
type loader struct {
	byURL, byName      map[string]*schemas.Source
	documents          map[string]*document
	textBytes, objects int
}

var knownDraft = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]/|draft/2019-09/|draft/2020-12/)schema#?$`)

// Load returns the document at an address.
func (l *loader) Load(address string) (any, error) {
	source := l.source(address)
	switch {
	case source == nil:
		return nil, errors.New("it is none of the schema's references, and nothing is fetched; register it, and list it under that name in \"references\"")
	case source.Kind != schemas.JSON:
		return nil, fmt.Errorf("it is a schema of type %s", source.Kind)
	}
	d, err := l.read(source.Text)
	if err != nil {
		return nil, err
	}
	l.documents[address] = d
	bases := []string{address}
	if root, ok := d.value.(map[string]any); ok {
		// Confluent's registry, too, reads an unknown dialect as draft 7.
		if dialect, ok := root["$schema"].(string); ok && !knownDraft.MatchString(dialect) {
			delete(root, "$schema")
		}
		for _, keyword := range []string{"$id", "id"} {
			if id, ok := root[keyword].(string); ok {
				bases = append(bases, resolve(address, id))
			}
		}
	}
	for _, name := range sortedKeys(source.References) {
		l.byName[name] = source.References[name]
		for _, from := range bases {
			if target := resolve(from, name); l.byURL[target] == nil {
				l.byURL[target] = source.References[name]
			}
		}
	}
	return d.value, nil
}

// source also finds a reference by the end of its address, which an inner $id may have moved.
func (l *loader) source(address string) *schemas.Source {
	source := l.byURL[address]
	for more := true; source == nil && more; {
		_, address, more = strings.Cut(address, "/")
		source = l.byName[address]
	}
	return source
}

func resolve(from, name string) string {
	u, err := url.Parse(from)
	if err == nil {
		u, err = u.Parse(name)
	}
	if err != nil {
		return name
	}
	u.Fragment = ""
	return u.String()
}

func (l *loader) read(text string) (*document, error) {
	if l.textBytes += len(text); l.textBytes > textBytesMax {
		return nil, fmt.Errorf("with its references it is longer than %d bytes", textBytesMax)
	}
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\ufeff")))
	decoder.UseNumber()
	d := &document{order: map[uintptr][]string{}}
	var err error
	if d.value, err = l.value(d, decoder, 1); errors.Is(err, io.EOF) {
		err = errors.New("the JSON ends early")
	}
	if err == nil {
		if _, after := decoder.Token(); !errors.Is(after, io.EOF) {
			err = errors.New("text after the schema")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w, near byte %d", err, decoder.InputOffset())
	}
	d.normal = jsonText(d.value)
	return d, nil
}

func (l *loader) value(d *document, decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if number, ok := token.(json.Number); ok && !modest(number) {
		return nil, fmt.Errorf("a number has more than %d digits", numberDigitsMax)
	}
	opener, container := token.(json.Delim)
	if _, boolean := token.(bool); opener == '{' || boolean {
		l.objects++
	}
	switch {
	case l.objects > objectsMax:
		return nil, fmt.Errorf("with its references it has more than %d objects and booleans", objectsMax)
	case !container:
		return token, err
	case depth > depthMax:
		return nil, fmt.Errorf("nested deeper than %d levels", depthMax)
	}
	list, object, keys := []any{}, map[string]any{}, []string(nil)
	for decoder.More() {
		if opener == '{' {
			if token, err = decoder.Token(); err != nil {
				return nil, err
			}
		}
		member, err := l.value(d, decoder, depth+1)
		if err != nil {
			return nil, err
		}
		if key, keyed := token.(string); !keyed {
			list = append(list, member)
		} else {
			if _, repeated := object[key]; !repeated {
				keys = append(keys, key)
			}
			object[key] = member
		}
	}
	if _, err = decoder.Token(); opener == '[' {
		return list, err
	}
	d.order[identity(object)] = keys
	return object, err
}

func modest(number json.Number) bool {
	_, exponent, has := strings.Cut(strings.ToLower(string(number)), "e")
	power, err := strconv.Atoi(exponent)
	return len(number) <= numberDigitsMax && (!has || err == nil && -numberDigitsMax <= power && power <= numberDigitsMax)
}

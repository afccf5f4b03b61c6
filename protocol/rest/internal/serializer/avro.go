package serializer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	library "github.com/hamba/avro/v2"

	"lakeward/internal/schemas"
	"lakeward/internal/schemas/avro"
	"lakeward/protocol/rest/internal/rawjson"
)

// avroSerializer walks the JSON itself and leaves only the bytes to a library, since
// libraries' JSON decoders skip unknown fields and guess at a union's branch.
type avroSerializer struct {
	root *avro.Type
	// places has the indexes of a record's fields, an enum's symbols or a union's tags.
	places   map[*avro.Type]map[string]int
	defaults map[*avro.Type][]rawjson.Value
}

func compileAvro(source *schemas.Source) (Serializer, error) {
	schema, err := avro.Parse(source)
	if err != nil {
		return nil, err
	}
	s := &avroSerializer{schema.Root, map[*avro.Type]map[string]int{}, map[*avro.Type][]rawjson.Value{}}
	return s, s.index(schema.Root)
}

func (s *avroSerializer) index(t *avro.Type) (err error) {
	if t.Element != nil {
		return s.index(t.Element)
	}
	if s.places[t] != nil || len(t.Fields)+len(t.Symbols)+len(t.Branches) == 0 {
		return nil
	}
	places := map[string]int{}
	s.places[t] = places
	for i, symbol := range t.Symbols {
		places[symbol] = i
	}
	for i, branch := range t.Branches {
		places[tagOf(branch)], err = i, errors.Join(err, s.index(branch))
	}
	written, _ := t.Attributes["fields"].([]any)
	for i, field := range t.Fields {
		var fallback []byte
		if attributes, _ := written[i].(map[string]any); field.HasDefault {
			if fallback, err = json.Marshal(attributes["default"]); err != nil {
				return err
			}
		}
		places[field.Name], s.defaults[t] = i, append(s.defaults[t], fallback)
		if err := s.index(field.Type); err != nil {
			return err
		}
	}
	return err
}

func (s *avroSerializer) Name() string {
	if s.root.Kind != avro.Record {
		return ""
	}
	return s.root.Name
}

func (s *avroSerializer) Serialize(id int32, value rawjson.Value, room Room) ([]byte, error) {
	w := avroWriter{avroSerializer: s, room: room, roomBytes: 2 * len(value)}
	if err := room(w.roomBytes); err != nil {
		return nil, err
	}
	w.out = library.NewWriter(nil, len(value)+8)
	_, _ = w.out.Write(prefix(id))
	var err error
	if s.root.Kind == avro.Bytes {
		// Confluent's serializers leave out the length of a value that is only bytes.
		var data []byte
		data, err = bytesOf(s.root, value)
		_, _ = w.out.Write(data)
	} else {
		err = w.value(s.root, value)
	}
	switch {
	case w.noRoom != nil:
		return nil, w.noRoom
	case err != nil && w.path != "":
		return nil, fmt.Errorf("it does not match its Avro schema at %.300q: %w", w.path, err)
	case err != nil:
		return nil, fmt.Errorf("it does not match its Avro schema: %w", err)
	}
	return w.out.Buffer(), nil
}

// avroWriter writes one value.
type avroWriter struct {
	*avroSerializer
	out   *library.Writer
	depth int
	// inDefault is set within a default, whose unions have no tags.
	inDefault bool
	// path leads to a fault, and is filled in on the way out.
	path string

	room Room
	// extra counts work that writes no bytes, which defaults within defaults can multiply.
	extra, roomBytes int
	noRoom           error
}

var errTooDeep = fmt.Errorf("it is nested more than %d deep", depthMax)

func (w *avroWriter) value(t *avro.Type, v rawjson.Value) error {
	if w.extra++; w.inDefault {
		w.extra += len(v)
	}
	if size := w.out.Buffered() + w.extra; size > w.roomBytes {
		w.roomBytes = size + size/4
		if w.noRoom = w.room(w.roomBytes); w.noRoom != nil {
			return w.noRoom
		}
	}
	switch {
	case t.Kind == avro.Union:
		return w.union(t, v)
	case !takes(t, v):
		return mismatch(t, v)
	case t.Kind != avro.Record && t.Element == nil:
		return w.scalar(t, v)
	case w.depth == depthMax:
		return errTooDeep
	}
	w.depth++
	defer func() { w.depth-- }()
	switch t.Kind {
	case avro.Array:
		return w.array(t, v)
	case avro.Map:
		return w.entries(t, v)
	}
	return w.record(t, v)
}

func (w *avroWriter) at(step string, err error) error {
	w.path = "/" + step[:min(len(step), 100)] + w.path
	return err
}

func (w *avroWriter) record(t *avro.Type, v rawjson.Value) error {
	values, places := make([]rawjson.Value, len(t.Fields)), w.places[t]
	for quoted, value := range v.Members() {
		name, _ := quoted.Text() // A broken name is an unknown one.
		i, known := places[string(name)]
		if !known {
			return fmt.Errorf("the record %.200s has no field %.100s; leave it out, or add it to the schema", t.Name, quoted)
		} else if values[i] != nil {
			return fmt.Errorf("it has the field %.100s twice", quoted)
		}
		values[i] = value
	}
	outer := w.inDefault
	for i, field := range t.Fields {
		value := values[i]
		if value == nil {
			if value, w.inDefault = w.defaults[t][i], true; value == nil {
				return fmt.Errorf("it lacks the field %.100q, which has no default", field.Name)
			}
		}
		if err := w.value(field.Type, value); err != nil {
			if values[i] == nil && !outer {
				err = fmt.Errorf("the field was left out, and its default does not fit: %w", err)
			}
			return w.at(field.Name, err)
		}
		w.inDefault = outer
	}
	return nil
}

func (w *avroWriter) array(t *avro.Type, v rawjson.Value) error {
	var count, i int64
	for range v.Elements() {
		count++
	}
	if count > 0 {
		w.out.WriteLong(count)
	}
	for element := range v.Elements() {
		if err := w.value(t.Element, element); err != nil {
			return w.at(strconv.FormatInt(i, 10), err)
		}
		i++
	}
	w.out.WriteLong(0)
	return nil
}

func (w *avroWriter) entries(t *avro.Type, v rawjson.Value) error {
	var count int64
	for range v.Members() {
		count++
	}
	if count > 0 {
		w.out.WriteLong(count)
	}
	for quoted, value := range v.Members() {
		key, err := quoted.Text()
		if err != nil {
			return err
		}
		w.out.WriteBytes(key)
		if err := w.value(t.Element, value); err != nil {
			return w.at(string(key), err)
		}
	}
	w.out.WriteLong(0)
	return nil
}

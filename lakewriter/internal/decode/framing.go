package decode

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/typed"
)

// Confluent's serializers name a schema in a prefix of the payload, or in one of
// these headers: a version byte, then an id or a GUID, then whatever Select takes.
const (
	valueSchemaHeader = "__value_schema_id"
	keySchemaHeader   = "__key_schema_id"

	idVersion, idFrameBytes     = 0, 1 + 4
	guidVersion, guidFrameBytes = 1, 1 + 16
)

var errNoSchemas = errors.New("there is no schema registry here")

// readFrame returns the schema that b starts by naming, and the bytes after its name.
func readFrame(b []byte) (ref schemas.Ref, after []byte, ok bool) {
	switch {
	case len(b) >= idFrameBytes && b[0] == idVersion:
		return schemas.Ref{ID: int32(binary.BigEndian.Uint32(b[1:]))}, b[idFrameBytes:], true
	case len(b) >= guidFrameBytes && b[0] == guidVersion:
		return schemas.Ref{GUID: uuid.UUID(b[1:guidFrameBytes])}, b[guidFrameBytes:], true
	default:
		return ref, nil, false
	}
}

// lastHeader returns the value of a header as Kafka's clients read it, or nil.
func lastHeader(r *entry.Record, name string) (last []byte) {
	for key, value := range r.Headers() {
		if string(key) == name {
			last = value
		}
	}
	return last
}

// frames remembers the schemas that values, or keys, have named.
type frames struct {
	find    func(schemas.Ref) (typed.Schema, error)
	byRef   map[schemas.Ref]typed.Schema
	lastRef schemas.Ref
	last    typed.Schema
	// lastID is lastRef's, or negative if that has a GUID.
	lastID int64
}

func (f *frames) schema(ref schemas.Ref) (typed.Schema, error) {
	if f.last != nil && ref == f.lastRef {
		return f.last, nil
	}
	schema := f.byRef[ref]
	if schema == nil {
		if f.find == nil {
			return nil, errNoSchemas
		}
		var err error
		if schema, err = f.find(ref); err != nil {
			return nil, err
		}
		if f.byRef == nil || len(f.byRef) >= bindingsMax {
			f.byRef = map[schemas.Ref]typed.Schema{}
		}
		f.byRef[ref] = schema
	}
	if f.lastRef, f.last, f.lastID = ref, schema, int64(uint32(ref.ID)); ref.GUID != uuid.Nil {
		f.lastID = -1
	}
	return schema, nil
}

var formatKinds = map[config.Format]schemas.Kind{
	config.FormatAvro: schemas.Avro, config.FormatProtobuf: schemas.Protobuf, config.FormatJSON: schemas.JSON,
}

// ofFormat returns a find that refuses the schemas which a pinned format excludes.
func ofFormat(format config.Format, find func(schemas.Ref) (typed.Schema, error)) func(schemas.Ref) (typed.Schema, error) {
	pinned := formatKinds[format]
	if pinned == "" || find == nil {
		return find
	}
	return func(ref schemas.Ref) (typed.Schema, error) {
		schema, err := find(ref)
		if k, ok := schema.(typed.Kinded); ok && err == nil && k.Kind() != pinned {
			return nil, fmt.Errorf("its type is %s, and the topic's format is %s", k.Kind(), format)
		}
		return schema, err
	}
}

// addFramed adds a value whose schema the header names or, if that is nil, its own prefix.
func (d *Decoder) addFramed(value, header []byte) bool {
	frame := header
	if header == nil {
		frame = value
	}
	schema, after := d.values.last, frame[min(idFrameBytes, len(frame)):]
	if !d.values.repeatsID(frame) {
		if schema, after = d.findSchema(frame, header != nil); schema == nil {
			return false
		}
	}
	message, used, err := schema.Select(after)
	if err != nil {
		d.reject("%s: %v", d.values.lastRef, err)
		return false
	}
	if header == nil {
		value = after[used:]
	}
	if !d.addTyped(d.valueBinding(message), value) {
		d.reject("%s: %s", d.values.lastRef, d.reason)
		return false
	}
	return true
}

// repeatsID says that a frame has the id that the last one had, as nearly all do.
func (f *frames) repeatsID(frame []byte) bool {
	return f.last != nil && len(frame) >= idFrameBytes && frame[0] == idVersion && int64(binary.BigEndian.Uint32(frame[1:])) == f.lastID
}

// findSchema returns the schema that a frame names and the bytes after its name, or leaves a reason.
func (d *Decoder) findSchema(frame []byte, inHeader bool) (typed.Schema, []byte) {
	ref, after, ok := readFrame(frame)
	switch {
	case !ok && inHeader:
		d.reject("the header %s holds neither a schema's id nor its GUID", valueSchemaHeader)
		return nil, nil
	case !ok:
		d.reject("a zero at byte 0 marks a schema registry's framing, but the value ends before the schema id does")
		return nil, nil
	}
	schema, err := d.values.schema(ref)
	if err != nil {
		d.reject("%s: %v", ref, err)
		return nil, nil
	}
	return schema, after
}

// addUnframed adds a value of a topic whose settings give the schema. It may
// still be framed, but Avro's own first byte can look like a frame's. Bytes can
// parse both ways, so a frame that names a known schema is believed first.
func (d *Decoder) addUnframed(value []byte) bool {
	b := d.valueBinding(d.options.Unframed)
	ref, _, looksFramed := readFrame(value)
	looksFramed = looksFramed && (ref.ID > 0 || ref.GUID != uuid.Nil)
	if looksFramed && b.takesEmpty {
		return d.addFramed(value, nil)
	}
	if looksFramed && (d.values.byRef[ref] != nil || d.options.Known != nil && d.options.Known(ref)) {
		if ok := d.addFramed(value, nil); ok || d.binding != nil && !d.malformed {
			return ok
		}
		d.restart()
	}
	if d.addTyped(b, value) {
		return true
	}
	if !looksFramed || !d.malformed {
		return false
	}
	reason := d.reason
	if d.restart(); d.addFramed(value, nil) {
		return true
	}
	d.reject("%s; read as framed, %s", reason, d.reason)
	return false
}

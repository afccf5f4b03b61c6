package decode

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/connect"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/typed"
)

var (
	errKeyHeader = errors.New("the header " + keySchemaHeader + " holds neither a schema's id nor its GUID")
	errKeyJSON   = errors.New("it is not valid JSON")
)

// keys is what a decoder keeps for reading records' keys.
type keys struct {
	frames    frames
	bindings  bindings[keyBinding]
	envelopes envelopes
	// stored says that the table has a column for them, and dropped that it must not.
	stored, dropped bool
	// needed says that the settings read a field of them, which a plain key can have
	// only as JSON. One that looks framed must then be so.
	needed bool
	// raw says that the topic has had a plain key as long as a number or a UUID.
	raw              bool
	json, sourceJSON []byte
}

// keyBinding is a message as the type of keys.
type keyBinding struct {
	typed.Binding
	declared
	// root is that of the filled columns, or a copy that knows the message's aliases.
	root    *node
	doubted *infer.Observations
	// bySource writes the key for the column of each source that reads it.
	bySource map[*source]typed.Binding
}

// decodedKey is a key as valid JSON, if binding is set.
type decodedKey struct {
	binding       *keyBinding
	text, payload []byte
	// doubtful says that a plain key could have looked like this one.
	doubtful bool
	// fault says why a key that names a schema could not be read.
	fault error
	ref   schemas.Ref
}

func (d *Decoder) bindKey(m typed.Message) *keyBinding {
	b := &keyBinding{Binding: m.Bind(nil), bySource: map[*source]typed.Binding{}}
	t := b.Type()
	b.columns = structOf()
	if column := nullable(naming.RecordKey, delta.String); !d.keys.dropped {
		if t != nil {
			column.Type = t
		}
		b.columns.Fields = append(b.columns.Fields, column)
	}
	for _, s := range d.sources {
		if field := fieldAt(t, s.path); s.kind == config.FromKey && len(s.path) > 0 && field != nil {
			b.columns.Fields = append(b.columns.Fields, delta.Field{Name: s.name, Type: field})
		}
	}
	b.root = d.rootFor(&b.declared, d.filled)
	if d.keys.stored {
		b.Binding = d.bindTo(m, b.root.byKey[naming.RecordKey].target(), false)
	}
	for i := range d.sources {
		if s := &d.sources[i]; s.kind == config.FromKey {
			b.bySource[s] = d.bindTo(m, s.keyTarget(b.root), false)
		}
	}
	return b
}

// keyFor returns the decoded key as a source's column reads it.
func (d *Decoder) keyFor(s *source) []byte {
	text, err := d.key.binding.bySource[s].AppendJSON(d.keys.sourceJSON[:0], d.key.payload)
	if err != nil {
		d.key.fault = err
		return nil
	}
	d.keys.sourceJSON = text
	return wholeJSON(text)
}

// fieldAt returns the type that some folded keys lead to, or nil.
func fieldAt(t *delta.Type, path []string) *delta.Type {
	for _, key := range path {
		if t == nil || fieldIndex(t, key) < 0 {
			return nil
		}
		t = t.Fields[fieldIndex(t, key)].Type
	}
	return t
}

// decodeKey reads a key that has a schema. Unless it is needed, one that has
// a fault is a plain key, whose bytes _meta keeps.
func (d *Decoder) decodeKey(r *entry.Record) decodedKey {
	key := r.Key
	if r.HeaderCount > 0 {
		if header := lastHeader(r, keySchemaHeader); header != nil {
			return d.framedKey(header, key)
		}
	}
	if len(key) > 0 && key[0] == '{' {
		if schema, payload, ok := connect.Split(key); ok && string(payload) != "null" {
			return d.keyOf(d.keys.envelopes.message(schema), payload)
		}
		return decodedKey{}
	}
	if d.keys.needed {
		if ref, _, _ := readFrame(key); ref.ID <= 0 && ref.GUID == uuid.Nil {
			return decodedKey{}
		}
		return d.framedKey(key, nil)
	}
	if d.binding == nil && !d.tombstone && !d.keys.stored && !d.readsKey {
		return decodedKey{}
	}

	// A big-endian long or a UUID can start as a frame does, and the rest may happen
	// to decode. Such keys earn a column only if all their like in a commit decode.
	const longBytes, uuidBytes = 8, 16
	doubtful := !d.keys.stored && (len(key) == longBytes || len(key) == uuidBytes)
	ref, _, _ := readFrame(key)
	var decoded decodedKey
	switch {
	case ref.ID <= 0:
		d.keys.raw = d.keys.raw || doubtful
	case !doubtful || !d.keys.raw && ref != d.values.lastRef:
		decoded = d.framedKey(key, nil)
	}
	if decoded.doubtful = doubtful; doubtful && decoded.binding == nil {
		d.seen.DenyDoubtful()
	}
	return decoded
}

// framedKey takes the payload from the frame if it is nil.
func (d *Decoder) framedKey(frame, payload []byte) decodedKey {
	ref, after, ok := readFrame(frame)
	if !ok {
		return decodedKey{fault: errKeyHeader}
	}
	schema, err := d.keys.frames.schema(ref)
	if err != nil {
		return decodedKey{fault: err, ref: ref}
	}
	message, used, err := schema.Select(after)
	if err != nil {
		return decodedKey{fault: err, ref: ref}
	}
	if payload == nil {
		payload = after[used:]
	}
	decoded := d.keyOf(message, payload)
	decoded.ref = ref
	return decoded
}

func (d *Decoder) keyOf(m typed.Message, payload []byte) decodedKey {
	if m == nil {
		return decodedKey{}
	}
	d.triedKey = true
	b := d.keys.bindings.get(d, m, (*Decoder).bindKey)
	text, err := b.AppendJSON(d.keys.json[:0], payload)
	if err != nil {
		return decodedKey{fault: err}
	}
	if d.keys.json, text = text, wholeJSON(text); text == nil {
		return decodedKey{fault: errKeyJSON}
	}
	return decodedKey{binding: b, text: text, payload: payload}
}

// rescueKey marks a row whose columns lack what its key should have given them.
func (d *Decoder) rescueKey(key []byte) bool {
	const pointer = "/_meta/key"
	fault := d.key.fault
	if d.key.ref != (schemas.Ref{}) {
		fault = fmt.Errorf("%s: %w", d.key.ref, fault)
	}
	why := fmt.Sprintf("is needed for a column and cannot be decoded (%v)", fault)
	if d.rescuedLeaf == nil {
		d.reject("the key %s, and the table has no _rescued column", why)
		return false
	}
	d.rescued = d.openRescued()
	d.note(note{from: len(d.rescued), to: len(d.rescued) + len(pointer), why: why})
	d.rescued = append(base64.StdEncoding.AppendEncode(append(d.rescued, pointer+`":"`...), key), '"')
	return true
}

// wholeJSON returns the value that is all of a text, or nil.
func wholeJSON(text []byte) []byte {
	scan, start := jsonscan.Scanner{Data: text}, jsonscan.Space(text, 0)
	if end := scan.Skip(start, 1); end != failed && jsonscan.Space(text, end) == len(text) {
		return text[start:end]
	}
	return nil
}

func (d *Decoder) tellKey(k decodedKey) {
	if b := k.binding; !k.doubtful {
		d.tell(&b.declared, rules.Filled)
	} else if d.observing && b.doubted != d.seen {
		b.doubted = d.seen
		d.seen.DeclareDoubtful(b.columns)
	}
}

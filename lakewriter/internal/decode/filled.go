package decode

import (
	"bytes"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/values"
)

// The columns that do not come from a record's fields are written as one JSON
// object and read like a record, so that they are fitted and rescued like one.

// source is where a column's values come from.
type source struct {
	name string
	kind config.SourceKind
	// path is folded, but for a header's name.
	path []string
	// binary says that the column takes bytes as they are.
	binary bool
}

func (d *Decoder) planFilled() {
	d.filled = newRoot(d.Rows.Root, d.options.Columns, rules.Filled)
	r := d.options.Columns.OfKey([]byte(naming.RecordKey))
	d.keys.dropped = r != nil && r.Drop
	d.keys.stored = !d.keys.dropped && d.filled.byKey[naming.RecordKey] != nil
	for _, r := range d.options.Columns.Children() {
		if !r.Filled() {
			continue
		}
		column := d.filled.byKey[naming.Fold(r.Name)]
		s := source{r.Name, r.From.Kind, slices.Clone(r.From.Path), column != nil && column.kind == delta.Binary}
		if s.kind == config.FromKey {
			for i, key := range s.path {
				s.path[i] = naming.Fold(key)
			}
			d.readsKey, d.keys.needed = true, d.keys.needed || len(s.path) > 0
		}
		d.sources = append(d.sources, s)
	}
	if d.keys.frames.find = d.options.KeySchemas; d.keys.needed {
		d.keys.frames.find = d.options.Schemas
	}
	d.alwaysFills = len(d.filled.children)+len(d.sources) > 0
}

// addFilled completes a row whose record's own fields are in place.
func (d *Decoder) addFilled(r *entry.Record, offset int64, withKey bool) bool {
	if withKey && r.Key != nil && (d.keys.needed || d.structured && (!d.keys.dropped || d.readsKey)) {
		d.key = d.decodeKey(r)
	}
	if !d.alwaysFills || d.viewer != nil {
		return true
	}
	root, text := d.filled, d.filledJSON[:0]
	text = append(text, '{')
	if d.key.binding != nil {
		if root = d.key.binding.root; d.keys.stored {
			text = append(appendKey(text, naming.RecordKey), d.key.text...)
		}
	}
	text = d.appendRestOfEnvelope(text)
	// What a schema describes comes first, and has no say in inference.
	var inferFrom int
	for _, described := range [...]bool{true, false} {
		inferFrom = len(text)
		for i := range d.sources {
			if s := &d.sources[i]; described == d.hasSchema(s) {
				text = d.appendSource(text, s, r, offset)
			}
		}
	}
	if d.key.fault != nil && d.keys.needed && !d.rescueKey(r.Key) {
		return false
	}
	text = append(text, '}')
	d.weightBytes += len(text)
	d.derived, d.inferring, d.inferFrom = true, d.observing, inferFrom
	d.filledJSON, d.scan.Data = text, text
	return d.object(root, 0, 0, 0) != failed
}

func (d *Decoder) hasSchema(s *source) bool {
	return s.kind == config.FromKey && d.key.binding != nil && !d.key.binding.Open() ||
		s.kind == config.FromEnvelope && d.binding != nil && !d.binding.open
}

func appendKey(object []byte, key string) []byte {
	if object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	return append(jsonscan.AppendString(object, key), ':')
}

// appendSource appends a member, unless the record has no value for it.
func (d *Decoder) appendSource(object []byte, s *source, r *entry.Record, offset int64) []byte {
	dst := appendKey(object, s.name)
	start := len(dst)
	switch {
	case s.kind == config.FromHeader:
		dst = s.appendBytes(dst, lastHeader(r, s.path[0]))
	case s.kind == config.FromMeta:
		dst = d.appendMeta(dst, s, r, offset)
	case s.kind == config.FromEnvelope && s.path[0] == operationField:
		dst = append(dst, d.change.operation...)
	case s.kind == config.FromEnvelope:
		dst = append(dst, d.change.source...)
	case len(s.path) > 0 && d.key.fault != nil:
	case len(s.path) > 0 && d.key.binding == nil:
		dst = append(dst, d.valueAt(wholeJSON(bytes.TrimPrefix(r.Key, []byte(byteOrderMark))), s.path)...)
	case len(s.path) > 0, d.key.binding != nil && !s.binary:
		dst = append(dst, d.valueAt(d.keyFor(s), s.path)...)
	default:
		dst = s.appendBytes(dst, r.Key)
	}
	if len(dst) == start {
		return dst[:len(object)]
	}
	return dst
}

// appendBytes appends nothing for bytes that are not text, unless the column is
// binary. They are in _meta.
func (s *source) appendBytes(dst, value []byte) []byte {
	switch {
	case value == nil:
	case s.binary:
		return logical.AppendBase64(dst, value)
	case utf8.Valid(value):
		return jsonscan.AppendString(dst, value)
	}
	return dst
}

func (d *Decoder) appendMeta(dst []byte, s *source, r *entry.Record, offset int64) []byte {
	appendText := func(text string) []byte {
		if text == "" {
			return dst
		}
		return jsonscan.AppendString(dst, text)
	}
	appendTime := func(micros int64) []byte {
		return append(time.UnixMicro(micros).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	switch s.path[0] {
	case "stream":
		return appendText(d.stream)
	case "client":
		return appendText(d.batch.Client)
	case "principal":
		return appendText(d.batch.Principal)
	case "lane":
		return strconv.AppendInt(dst, int64(d.batch.Lane), 10)
	case "partition":
		return strconv.AppendInt(dst, int64(d.batch.Partition), 10)
	case "offset":
		return strconv.AppendInt(dst, offset, 10)
	case "ingested_at":
		return appendTime(d.batch.IngestedMicros)
	case "timestamp":
		if micros, ok := values.Millis(r.TimestampMillis); ok && r.TimestampMillis != -1 {
			return appendTime(micros)
		}
	case "key":
		return s.appendBytes(dst, r.Key)
	case "tombstone":
		return strconv.AppendBool(dst, d.tombstone)
	}
	return dst
}

// valueAt returns what some folded keys lead to in valid JSON, or nil.
func (d *Decoder) valueAt(value []byte, path []string) []byte {
	if len(path) == 0 {
		return value
	}
	if len(value) == 0 || value[0] != '{' {
		return nil
	}
	scan := jsonscan.Scanner{Data: value}
	for i, more := scan.Open(0, 0); more; i, more = scan.Next(i, '}') {
		raw, escaped, at := scan.Key(i)
		key, _ := d.unescape(raw, escaped)
		i = scan.Skip(at, 0)
		if d.folded = naming.AppendFold(d.folded[:0], key); string(d.folded) == path[0] {
			return d.valueAt(value[at:i], path[1:])
		}
	}
	return nil
}

package decode

import (
	"bytes"
	"unicode/utf8"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
)

const byteOrderMark = "\ufeff"

// addRow fills the user's columns, or returns false with a reason.
func (d *Decoder) addRow(r *entry.Record, offset int64, withKey bool) (ok bool) {
	defer func() {
		if r := recover(); r != nil {
			d.reject("the decoder failed on this record, which is a fault in Lakeward: %v", r)
			ok = false
		}
	}()
	return d.addValue(r) && (r.Key == nil && !d.alwaysFills || d.addFilled(r, offset, withKey))
}

func (d *Decoder) addValue(r *entry.Record) bool {
	value := r.Value
	if value == nil {
		return d.addTombstone()
	}
	if d.reading.pinned {
		return d.addPinned(value)
	}
	if r.HeaderCount > 0 && d.structured {
		// What stands in for a lost record is empty, which a Protobuf message can be too.
		if len(value) == 0 && lastHeader(r, entry.LostHeader) != nil {
			return false
		}
		if header := lastHeader(r, valueSchemaHeader); header != nil {
			return d.addFramed(value, header)
		}
	}
	switch {
	case d.readsPlainJSON && startsPlain(value):
		return d.addJSON(d.root, value, 0)
	case d.options.Unframed != nil:
		return d.addUnframed(value)
	case d.structured && len(value) > 0 && (value[0] == idVersion || value[0] == guidVersion && len(value) >= guidFrameBytes):
		return d.addFramed(value, nil)
	}
	return d.addPlain(value, d.options.Format)
}

// addPlain adds a value that names no schema of a registry.
func (d *Decoder) addPlain(value []byte, format config.Format) bool {
	start := len(value) - len(bytes.TrimPrefix(value, []byte(byteOrderMark)))
	first := jsonscan.Space(value, start)
	switch {
	case len(value) == 0, first == len(value) && format != config.FormatBytes:
		d.reject("the value is empty at byte %d", len(value))
	case format == config.FormatBytes:
		return d.addOnly(naming.Bytes, delta.Binary, value)
	case format == config.FormatAvro, format == config.FormatProtobuf:
		d.reject("the topic's format is %s, but the value has no schema id at byte 0 or in a header; "+
			"use a registry's serializer, or set the topic's schema", format)
	case format != config.FormatText && value[first] == '{':
		return d.addObject(value, first)
	case bytes.HasPrefix(value, []byte{0xff, 0xfe}), bytes.HasPrefix(value, []byte{0xfe, 0xff}):
		d.reject("invalid UTF-8 at byte 0: the value looks like UTF-16")
	case format == config.FormatJSON:
		d.reject("expected a JSON object at byte %d", first)
	case !utf8.Valid(value):
		d.reject("invalid UTF-8 at byte %d", jsonscan.InvalidUTF8(value))
	default:
		if d.observing {
			d.seen.Text()
		}
		return d.addOnly(naming.Text, delta.String, bytes.TrimRight(value[start:], "\r\n"))
	}
	return false
}

// startsPlain says that a value starts as an object whose first key is neither of
// Connect's "schema" and "payload", which spares most records all other checks.
func startsPlain(value []byte) bool {
	return len(value) > 4 && string(value[:2]) == `{"` && string(value[2:5]) != "sch" && string(value[2:5]) != "pay"
}

func (d *Decoder) addJSON(root *node, value []byte, i int) bool {
	if d.viewer != nil {
		return d.viewer.object(value, i)
	}
	if d.scan.Data = value; d.addBySheet(root, value, i) {
		return true
	}
	d.Rows.Settle()
	if i = d.object(root, i, 0, 0); i == failed {
		return false
	}
	if i = jsonscan.Space(value, i); i < len(value) {
		d.reject("text after the JSON object%s", d.atByte(i))
		return false
	}
	return true
}

func (d *Decoder) addTombstone() bool {
	if d.viewer != nil {
		d.tombstone = true
		return true
	}
	if d.rowMeta.leaves == nil {
		d.reject("the value is null (a tombstone), and the table has no _meta column to say so")
		return false
	}
	d.tombstone = true
	d.Rows.Settle()
	d.visits++
	return d.leaveOut(d.root, d.visits, 0)
}

// addOnly makes a row that has a value in one column.
func (d *Decoder) addOnly(name string, kind delta.Kind, value []byte) bool {
	if d.viewer != nil {
		return d.viewer.only(kind, value)
	}
	n := d.root.byKey[name]
	if n == nil || n.kind != kind {
		d.reject("the value is not read as a JSON object at byte 0, and the table has no %s column %s for it", &delta.Type{Kind: kind}, name)
		return false
	}
	d.Rows.Settle()
	d.visits++
	n.visit = d.visits
	n.leaf.AddBytes(value, 0)
	return d.leaveOut(d.root, d.visits, 0)
}

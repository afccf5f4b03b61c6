package decode

import (
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/tail"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/rules"
)

// Viewer writes records as JSON. It is a Decoder without columns, so the rules that
// choose a record's format exist once: it takes over only where a row would be filled.
type Viewer struct {
	d *Decoder
	// drops is nil unless the settings drop a field.
	drops   []*rules.Rule
	decoded tail.Decoded

	key, value, row []byte
}

// NewViewer ignores the options that describe a table.
func NewViewer(options Options) *Viewer {
	options.Layout = delta.Layout{}
	v := &Viewer{d: New(structOf(), options)}
	if v.d.viewer = v; options.Columns != nil && options.Columns.Drops {
		v.drops = []*rules.Rule{options.Columns}
	}
	return v
}

// Begin comes before a batch's records.
func (v *Viewer) Begin(reading entry.Reading) {
	if reading != v.d.reading.Reading {
		v.d.setReading(reading)
	}
}

// View returns what is valid until its next call.
func (v *Viewer) View(r *entry.Record) tail.Decoded {
	d := v.d
	d.begin()
	v.decoded = tail.Decoded{}
	if !d.addRow(r, 0, true) {
		// Nobody knows where a dropped field is in bytes that cannot be read.
		d.explainRejection(r)
		v.decoded = tail.Decoded{Fault: d.reason, Dropped: v.drops != nil}
	}
	if d.key.binding != nil {
		v.key = jsonscan.AppendCompact(v.key[:0], d.key.text, true)
		v.decoded.Key = v.key
	}
	v.decoded.Tombstone = d.tombstone
	decoded := v.decoded
	v.shed(len(r.Key) + len(r.Value))
	return decoded
}

// shed lets go of the record's bytes and of what a large record has grown, as a viewer may now be idle for long.
func (v *Viewer) shed(recordBytes int) {
	const keptBytes = 32 << 10
	d := v.d
	if recordBytes > 8*keptBytes {
		d.bindings, d.microsBindings, d.keys.bindings = bindings[binding]{}, bindings[binding]{}, bindings[keyBinding]{}
	}
	d.scan.Data, d.record, v.decoded = nil, record{}, tail.Decoded{}
	for _, buffer := range [...]*[]byte{&v.key, &v.value, &v.row, &d.json, &d.keys.json, &d.envelopeRest, &d.text, &d.folded} {
		if cap(*buffer) > keptBytes {
			*buffer = nil
		}
	}
}

// object takes a value that has a brace at i.
func (v *Viewer) object(value []byte, i int) bool {
	d := v.d
	d.scan.Data = value
	end := d.scan.Skip(i, 0)
	if end == failed {
		return false
	}
	if after := jsonscan.Space(value, end); after < len(value) {
		d.reject("text after the JSON object%s", d.atByte(after))
		return false
	}
	v.show(value[i:end])
	return true
}

// changeEvent takes an event's row, if it has one, with the fields that its table adds.
func (v *Viewer) changeEvent(event []byte, row int) bool {
	v.row = append(v.row[:0], '{')
	d, text := v.d, v.row
	if row != failed {
		scan := jsonscan.Scanner{Data: event}
		text = jsonscan.AppendCompact(text[:0], event[row:scan.Skip(row, 0)], true)
		text = text[:len(text)-1]
	}
	text = append(appendKey(text, "_"+operationField), d.change.operation...)
	text = append(appendKey(text, "_"+sourceField), d.change.source...)
	v.row = append(d.appendRestOfEnvelope(text), '}')
	v.show(v.row)
	return true
}

func (v *Viewer) show(object []byte) {
	var written *delta.Type
	if b := v.d.binding; b != nil {
		written = b.columns
	}
	v.value = v.appendShown(v.value[:0], object, written, v.drops, true)
	v.decoded.Value = v.value
}

// only takes a value that is all of one column.
func (v *Viewer) only(kind delta.Kind, value []byte) bool {
	if kind == delta.String {
		v.value = jsonscan.AppendString(v.value[:0], value)
		v.decoded.Value = v.value
	}
	return true
}

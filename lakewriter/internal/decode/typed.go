package decode

import (
	"lakeward/lakewriter/internal/connect"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/prefetch"
)

// The buffers are weighed after about this many bytes have taken Fill, each
// record counting for a part of it.
const (
	weighEveryBytes  = 32 << 10
	weighRecordBytes = 128
)

// addObject adds a value that has a brace at i.
func (d *Decoder) addObject(value []byte, i int) bool {
	if schema, payload, ok := connect.Split(value[i:]); ok {
		if m := d.envelopes.message(schema); m != nil && !d.valueBinding(m).wrapped {
			if string(payload) == "null" {
				return d.addTombstone()
			}
			return d.addTyped(d.valueBinding(m), payload)
		}
	}
	if d.options.UnwrapDebezium {
		return d.addChange(d.root, value, i)
	}
	return d.addJSON(d.root, value, i)
}

// addTyped adds a record that has a schema. It leaves a reason if it fails.
func (d *Decoder) addTyped(b *binding, payload []byte) bool {
	d.binding = b
	if b.fills {
		prefetch.After(payload, prefetchBytes, len(payload))
		if slots, ok := b.Fill(payload); ok && (d.demands == nil || d.demands.stand()) {
			d.slots += slots
			if d.unweighed += weighRecordBytes + len(payload); d.unweighed >= weighEveryBytes {
				d.weigh()
			}
			return true
		}
		d.Rows.DropPartialRow()
	}

	if start := jsonscan.Space(payload, 0); b.verbatim && start < len(payload) && payload[start] == '{' {
		return d.addDescribed(b, payload, start)
	}

	// The text starts as that of a wrapped message, since some show only by it that they are one.
	const wrapper = `{"` + naming.Value + `":`
	text, err := b.AppendJSON(append(d.json[:0], wrapper...), payload)
	if err != nil {
		d.reason, d.malformed = err.Error(), true
		return false
	}
	start := jsonscan.Space(text, len(wrapper))
	if b.wrapped || b.columns == nil && start < len(text) && text[start] != '{' {
		text, start = append(text, '}'), 0
	}
	d.json = text
	if start == len(text) || text[start] != '{' {
		d.reject("the value is not an object, as its schema says it is")
		return false
	}
	d.weightBytes += max(0, len(text)-len(payload))
	d.derived = true
	return d.addDescribed(b, text, start)
}

// addDescribed adds a message as JSON, whose brace is at i.
func (d *Decoder) addDescribed(b *binding, text []byte, i int) (ok bool) {
	if d.inferring = d.observing && b.open; b.unwraps {
		ok = d.addChange(b.root, text, i)
	} else {
		ok = d.addJSON(b.root, text, i)
	}
	if !ok {
		d.explainFault()
	}
	return ok
}

// weigh corrects the estimate, which a binary record's size says little about: one
// byte can be a long, or the name of an enum's symbol.
func (d *Decoder) weigh() {
	total := 0
	for _, l := range d.Rows.Root.Leaves {
		total += len(l.Def) + len(l.Rep) + len(l.Data) + 4*len(l.Ends) + 8*(len(l.Ints)+len(l.Floats))
	}
	d.weightBytes, d.unweighed = max(d.weightBytes, total), 0
}

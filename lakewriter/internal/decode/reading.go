package decode

import (
	"fmt"

	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
)

// reading is how the current batch's values are read.
type reading struct {
	entry.Reading
	// pinned says that its format decides. A topic of text or bytes takes what it can as that.
	pinned bool
	// message is its schema. fault, if set, is the reason for rejecting every value.
	message typed.Message
	fault   string
}

func (d *Decoder) setReading(r entry.Reading) {
	topic := d.options.Format
	d.reading = reading{Reading: r}
	switch {
	case r.Format == entry.TopicFormat, topic == config.FormatBytes, topic == config.FormatText && r.Format == entry.JSON:
		return
	case topic != config.FormatAuto && topic != "" && string(topic) != r.Format.String():
		d.reading.fault = fmt.Sprintf("the record was sent as %s, and the topic's format is %s; set `format` to auto", r.Format, topic)
	case r.Format.HasSchema():
		if message, err := d.options.StreamSchemas(r); err != nil {
			d.reading.fault = fmt.Sprintf("the stream's schema: %v", err)
		} else {
			d.reading.message = message
			d.makeRoomFor(message, len(r.Schema))
		}
	}
	d.reading.pinned = true
}

// makeRoomFor bounds the streams' schemas that bindings keep alive, which are far larger than their text.
func (d *Decoder) makeRoomFor(m typed.Message, textBytes int) {
	if d.bindings.byMessage[m] != nil || d.microsBindings.byMessage[m] != nil {
		return
	}
	if d.boundSchemaBytes += textBytes; d.boundSchemaBytes > 2*entry.SchemaBytesMax {
		d.bindings, d.microsBindings, d.boundSchemaBytes = bindings[binding]{}, bindings[binding]{}, textBytes
	}
}

// addPinned adds a value whose format its door has named. It is never framed.
func (d *Decoder) addPinned(value []byte) bool {
	switch r := &d.reading; {
	case r.fault != "":
		d.reason = r.fault
		return false
	case r.message != nil:
		return d.addTyped(d.valueBinding(r.message), value)
	case !d.options.UnwrapDebezium && startsPlain(value):
		return d.addJSON(d.root, value, 0)
	default:
		return d.addPlain(value, config.FormatJSON)
	}
}

// variantInText returns the object or array that a JSON string holds, or the string.
func (d *Decoder) variantInText(quoted []byte) []byte {
	text, whole := jsonscan.Unescape(d.variantText[:0], quoted[1:len(quoted)-1])
	d.variantText = text
	if i := jsonscan.Space(text, 0); whole && i < len(text) && (text[i] == '{' || text[i] == '[') {
		if value := wholeJSON(text); value != nil {
			return value
		}
	}
	return quoted
}

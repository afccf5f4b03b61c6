package decode

import (
	"slices"
	"strings"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/rules"
)

// The fields of Debezium's envelope that get columns, whose names start with "_".
const (
	operationField = "op"
	sourceField    = "source"
	// restOfEnvelope is the key under which its unknown fields are rescued.
	restOfEnvelope = "_envelope"
)

// Rules returns a topic's columns setting, with the columns that unwrapping fills.
func Rules(columns []config.Column, unwrap bool) *rules.Rule {
	if !unwrap {
		return rules.New(columns)
	}
	columns = slices.Clone(columns)
	for _, field := range []string{operationField, sourceField} {
		i := slices.IndexFunc(columns, func(c config.Column) bool { return len(c.Path) == 1 && strings.EqualFold(c.Path[0], "_"+field) })
		if i < 0 {
			i, columns = len(columns), append(columns, config.Column{Path: []string{"_" + field}})
		}
		if c := &columns[i]; !c.Drop && c.From.Kind == config.FromRecord {
			c.From = config.Source{Kind: config.FromEnvelope, Path: []string{field}}
		}
	}
	return rules.New(columns)
}

// change is the envelope of the current record, as JSON.
type change struct{ operation, source []byte }

// unwrapType makes a binding declare an envelope's row, if its message is an envelope.
func (d *Decoder) unwrapType(b *binding) {
	field := func(name string, kind delta.Kind) *delta.Type {
		if t := fieldAt(b.columns, []string{name}); t != nil && t.Kind == kind {
			return t
		}
		return nil
	}
	row, parts := field("after", delta.Struct), map[string]*delta.Type{
		operationField: field(operationField, delta.String), sourceField: field(sourceField, delta.Struct),
	}
	if row == nil || parts[operationField] == nil || parts[sourceField] == nil {
		// Where the schema does not say all, each record shows what it is.
		b.unwraps = b.open
		return
	}
	b.columns, b.unwraps, b.envelope.columns = row, true, structOf()
	for _, s := range d.sources {
		if s.kind == config.FromEnvelope {
			b.envelope.columns.Fields = append(b.envelope.columns.Fields, delta.Field{Name: s.name, Type: parts[s.path[0]]})
		}
	}
	b.envelope.pair(d.filled, b.envelope.columns, false)
}

// addChange adds the row of the change event at i. Anything else, such as a
// heartbeat or a change of schema, is an ordinary record.
func (d *Decoder) addChange(root *node, value []byte, i int) bool {
	d.Rows.Settle()
	row, ok := d.unwrap(value, i)
	switch {
	case !ok && d.binding != nil && d.binding.envelope.columns != nil && wholeJSON(value[i:]) != nil:
		d.reject("the record has the schema of a change event, but no source or none of the operations c, r, u, d and t")
		return false
	case !ok:
		return d.addJSON(root, value, i)
	case d.viewer != nil:
		return d.viewer.changeEvent(value, row)
	case row == failed:
		d.visits++
		return d.leaveOut(root, d.visits, 0)
	}
	d.scan.Data = value
	return d.object(root, row, 0, 0) != failed
}

// unwrap returns the position of a change event's row, or failed if it has none.
func (d *Decoder) unwrap(value []byte, i int) (row int, ok bool) {
	var c change
	before, after, more := failed, failed, false
	scan := jsonscan.Scanner{Data: value}
	d.envelopeRest = d.envelopeRest[:0]
	for i, more = scan.Open(i, 1); more; i, more = scan.Next(i, '}') {
		start := i
		key, _, at := scan.Key(i)
		if at == failed {
			return 0, false
		}
		if i = scan.Skip(at, 1); i == failed {
			return 0, false
		}
		switch {
		case value[at] == 'n':
		case string(key) == "before" && before == failed:
			before = at
		case string(key) == "after" && after == failed:
			after = at
		case string(key) == operationField && c.operation == nil:
			c.operation = value[at:i]
		case string(key) == sourceField && c.source == nil && value[at] == '{':
			c.source = value[at:i]
		case string(key) == "ts_ms", string(key) == "ts_us", string(key) == "ts_ns", string(key) == "transaction":
		default:
			d.envelopeRest = append(append(d.envelopeRest, ','), value[start:i]...)
		}
	}
	switch row = after; string(c.operation) {
	case `"c"`, `"r"`, `"u"`, `"t"`:
	case `"d"`:
		if before != failed {
			row = before
		}
	default:
		return 0, false
	}
	if i == failed || jsonscan.Space(value, i) < len(value) || c.source == nil || row != failed && value[row] != '{' {
		return 0, false
	}
	d.change = c
	return row, true
}

func (d *Decoder) appendRestOfEnvelope(object []byte) []byte {
	if d.change.source == nil || len(d.envelopeRest) == 0 {
		return object
	}
	return append(append(append(appendKey(object, restOfEnvelope), '{'), d.envelopeRest[1:]...), '}')
}

package decode

import (
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/rules"
)

// record is what starts afresh with each record.
type record struct {
	slots, noted int
	reason       string
	// binding is set if the value has a schema.
	binding *binding
	key     decodedKey
	change  change
	// derived says that the JSON being read is not the record's own bytes.
	derived bool
	// inferring says that its keys may earn columns, from the position inferFrom on.
	inferring bool
	inferFrom int
	// malformed says that the value is not one of its schema.
	malformed           bool
	tombstone, triedKey bool
}

func (d *Decoder) begin() {
	d.record = record{inferring: d.observing}
	d.rescued, d.unknowns, d.unfit = d.rescued[:0], d.unknowns[:0], d.unfit[:0]
}

// restart forgets what has been made of the current record.
func (d *Decoder) restart() {
	d.Rows.DropPartialRow()
	d.begin()
}

// addWithoutKey tries a record again if its key may be what failed, unless the
// settings ask for what the key holds.
func (d *Decoder) addWithoutKey(r *entry.Record, offset int64) bool {
	if !d.triedKey || d.readsKey {
		return false
	}
	d.restart()
	return d.addRow(r, offset, false)
}

// observe comes only once a record is a row, so that a rejected one changes no column.
func (d *Decoder) observe() {
	if d.binding != nil {
		d.tell(&d.binding.declared, rules.Record)
		d.tell(&d.binding.envelope, rules.Filled)
		d.binding.observed = d.seen
	}
	if d.key.binding != nil {
		d.tellKey(d.key)
	}
	for _, m := range d.unknowns {
		d.seen.Member(m.parent, m.visit, m.text, 0)
	}
	for _, u := range d.unfit {
		d.seen.Misfit(u.column.described(), u.text)
	}
}

package decode

import (
	"fmt"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/expression"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/values"
)

const outOfRange = "needs a time outside the years 1 to 9999"

// unfit says why a column does not take a text.
func (m *demand) unfit(text []byte) string {
	switch {
	case len(text) == 0:
		return "is empty, which a partition column reads as null"
	case m.partition && len(text) > partitionValueBytesMax:
		return fmt.Sprintf("is longer than the %d KiB that a partition's value may have", partitionValueBytesMax>>10)
	case m.width == nil:
		return "is not UTF-8, as that of a partition column must be"
	default:
		return fmt.Sprintf("is longer than its column's %d characters", m.width.Characters)
	}
}

// meet takes the value from i to end, which has just been added to a column with a demand.
func (d *Decoder) meet(n *node, i, end, depth int) int {
	m := n.demand
	if m.generator != nil {
		m.given = d.appendPointer(m.given[:0], depth)
		m.pointerEnd = len(m.given)
		m.given = jsonscan.AppendCompact(append(m.given, '"', ':'), d.scan.Data[i:end], true)
		return end
	}
	text := lastValue(m.leaf).Bytes
	if m.takes(text) {
		return end
	}
	why := m.unfit(text)
	if !n.column.Nullable {
		d.reject("column %q (%s) is NOT NULL and the record's value %s", n.path, n.column.Type, why)
		return failed
	}
	if unsetLast(m.leaf); len(text) == 0 && d.rescuedLeaf == nil {
		return end
	}
	return d.rescue(i, end, depth, note{why: why}, n.scope.Rule)
}

// addDefault fills a column with a demand, for which the record has no key.
func (d *Decoder) addDefault(n *node, rep uint8) bool {
	m := n.demand
	switch {
	case d.tombstone, m.fallback == nil && m.noFallback == nil:
		return d.null(n, rep, "has no value")
	case m.noFallback != nil:
		d.reject("the record has no value for column %q, and %v", m.path, m.noFallback)
		return false
	}
	v, problem := m.result(m.fallback)
	switch {
	case problem != "":
		d.reject("the record has no value for column %q, and its default %s", m.path, problem)
		return false
	case v.Null:
		return d.null(n, rep, "has no value")
	}
	putValue(m.leaf, v)
	d.slots += len(v.Bytes)
	return true
}

// result returns an expression's value as the column stores it, or why it cannot.
func (m *demand) result(e *expression.Expression) (v expression.Value, problem string) {
	v, ok := e.Evaluate()
	switch {
	case !ok:
		return v, outOfRange
	case m.partition && len(v.Bytes) == 0:
		v.Null = true
	case !v.Null && !m.takes(v.Bytes):
		return v, m.unfit(v.Bytes)
	}
	if v.Null && !m.column.Nullable {
		return v, "is null, and the column is NOT NULL"
	}
	return v, ""
}

// stand says whether a row that a format has filled is the one that the general
// path would make. Only that path knows the keys as sent, and which were left out.
func (all *demands) stand() bool {
	for _, m := range all.all {
		switch {
		case m.generator != nil:
			if !lastValue(m.leaf).Null {
				return false
			}
		case (m.fallback != nil || m.noFallback != nil) && m.leaf.Def[len(m.leaf.Def)-1] < m.column.Def:
			return false
		case (m.width != nil || m.partition) && !m.takesLastRow():
			return false
		}
	}
	return true
}

func (m *demand) takesLastRow() bool {
	leaf := m.leaf
	for slot, index := len(leaf.Def)-1, len(leaf.Ends)-1; ; slot-- {
		if leaf.Def[slot] == leaf.MaxDef {
			if !m.takes(leaf.Value(index)) {
				return false
			}
			index--
		}
		if leaf.MaxRep == 0 || leaf.Rep[slot] == 0 {
			return true
		}
	}
}

// beginRow notes the times that the row's _meta will have.
func (all *demands) beginRow(r *entry.Record, b *Batch) {
	micros, fits := values.Millis(r.TimestampMillis)
	all.ingested = expression.Value{Int: b.IngestedMicros}
	all.timestamp = expression.Value{Int: micros, Null: !fits || r.TimestampMillis == -1}
}

// endRow fills the generated columns of a row that has all its others, and
// rejects it if it breaks a rule.
func (d *Decoder) endRow() bool {
	all := d.demands
	if all.fault != nil {
		d.reject("%v", all.fault)
		return false
	}
	for _, m := range all.all {
		switch {
		case m.generator != nil:
			if !d.generate(m) {
				return false
			}
		case m.identity && lastValue(m.leaf).Null:
			d.reject("column %q is an identity column, whose values Lakeward does not generate, and the record has none for it", m.path)
			return false
		case (m.path == naming.Text || m.path == naming.Bytes) && (m.width != nil || m.partition) && !m.takesLastRow():
			// Such a value is not JSON, so it has not been met, and cannot be rescued.
			d.reject("the value %s", m.unfit(lastValue(m.leaf).Bytes))
			return false
		}
	}
	if broken := all.broken(); broken != "" {
		d.reject("the row %s", broken)
		return false
	}
	return true
}

func (d *Decoder) generate(m *demand) bool {
	v, problem := m.result(m.generator)
	if problem != "" {
		d.reject("the value of the generated column %q %s", m.path, problem)
		return false
	}
	if given := lastValue(m.leaf); !given.Null && (v.Null || m.order(given, v) != 0) {
		const why = "is not the one that its column generates"
		if d.rescuedLeaf == nil {
			d.reject("the value of %.200s %s and the table has no _rescued column", m.given[:m.pointerEnd], why)
			return false
		}
		d.rescued = d.openRescued()
		d.note(note{from: len(d.rescued), to: len(d.rescued) + m.pointerEnd, why: why})
		d.rescued = append(d.rescued, m.given...)
	}
	replaceLast(m.leaf, v)
	d.slots += len(v.Bytes)
	return true
}

// broken says how the row at hand fails its first constraint, if it fails any.
func (all *demands) broken() string {
	for _, c := range all.constraints {
		switch v, ok := c.Evaluate(); {
		case !ok:
			return "cannot be held to " + c.name + ", which " + outOfRange
		case v.Null:
			return "breaks " + c.name + ", which is null for it"
		case !v.True():
			return "breaks " + c.name
		}
	}
	return ""
}

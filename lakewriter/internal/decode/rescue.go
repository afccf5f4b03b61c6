package decode

import (
	"fmt"
	"strconv"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
)

// member is a key of the current record that has no column.
type member struct {
	parent *delta.Type
	visit  uint64
	// text starts with the key.
	text []byte
}

// unfit is a value of the current record that its column cannot hold.
type unfit struct {
	column *node
	text   []byte
}

// unknown takes the value at i, whose key has no column in the struct n.
func (d *Decoder) unknown(n *node, visit uint64, i, depth int) int {
	end := d.scan.Skip(i, depth)
	if end == failed {
		return failed
	}
	rule := n.scope.Rule.OfKey(d.folded)
	if rule != nil && rule.Drop {
		return end
	}
	b := d.scan.Data
	if d.inferring && i >= d.inferFrom && len(d.unknowns) < unknownsObservedMax {
		parent := n.column.Type
		if n.scope.Part == rules.Filled {
			parent = infer.FilledPart
		}
		d.unknowns = append(d.unknowns, member{parent, visit, b[d.path[depth-1]:]})
	}
	empty := (b[i] == '[' || b[i] == '{') && jsonscan.Space(b, i+1) == end-1
	// A null reads back as null once the column exists; an empty container is
	// not worth a rejection.
	if b[i] == 'n' || empty && d.rescuedLeaf == nil {
		return end
	}
	return d.rescue(i, end, depth, note{why: "has no column"}, rule)
}

// misfit takes the value from i to end, which its column cannot hold.
func (d *Decoder) misfit(n *node, i, end int, rep uint8, depth int) int {
	if !d.null(n, rep, "has an unfit value") {
		return failed
	}
	d.noteMisfit(n, d.scan.Data[i:end])
	return d.rescue(i, end, depth, note{column: n.column.Type}, n.scope.Rule)
}

func (d *Decoder) noteMisfit(n *node, text []byte) {
	// No type is wider than a variant, so there is no repair to suggest.
	if n.kind != delta.Variant && len(d.unfit) < unknownsObservedMax {
		d.unfit = append(d.unfit, unfit{n, text})
	}
}

// rescue keeps the value from i to end under the current path, without what its
// rule drops. Where the table cannot keep it, the record is rejected.
func (d *Decoder) rescue(i, end, depth int, why note, rule *rules.Rule) int {
	if end == failed {
		return failed
	}
	if d.rescuedLeaf == nil {
		what := why.String()
		if why.column != nil {
			what += ","
		}
		d.reject("the value of %.200s%s %s and the table has no _rescued column", d.appendPointer(nil, depth), d.atByte(i), what)
		return failed
	}
	d.rescued = d.openRescued()
	why.from = len(d.rescued)
	d.rescued = d.appendPointer(d.rescued, depth)
	why.to = len(d.rescued)
	d.note(why)
	d.rescued = d.appendKept(append(d.rescued, '"', ':'), d.scan.Data[i:end], rule, true)
	if len(d.rescued) > len(d.scan.Data)+rescuedGrowthBytesMax {
		d.reject("the paths of the record's rescued values take more than %d MiB", rescuedGrowthBytesMax>>20)
		return failed
	}
	return end
}

// atByte names a position, unless it is in a text that the producer never saw.
func (d *Decoder) atByte(i int) string {
	if d.derived {
		return ""
	}
	return fmt.Sprintf(" at byte %d", i)
}

// appendKept is jsonscan.AppendCompact without the fields that a rule drops.
func (d *Decoder) appendKept(dst, value []byte, rule *rules.Rule, strict bool) []byte {
	opener := value[0]
	if rule == nil || !rule.Drops || opener != '{' && opener != '[' {
		return jsonscan.AppendCompact(dst, value, strict)
	}
	dst = append(dst, opener)
	scan, start, closer := jsonscan.Scanner{Data: value}, len(dst), opener+2
	for i, more := scan.Open(0, 0); more; i, more = scan.Next(i, closer) {
		at, inner := i, rule
		if opener == '{' {
			raw, escaped, next := scan.Key(i)
			key, _ := d.unescape(raw, escaped)
			d.folded = naming.AppendFold(d.folded[:0], key)
			at, inner = next, rule.OfKey(d.folded)
		}
		end := scan.Skip(at, 0)
		if opener == '[' || inner == nil || !inner.Drop {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = d.appendKept(jsonscan.AppendCompact(dst, value[i:at], false), value[at:end], inner, strict)
		}
		i = end
	}
	return append(dst, closer)
}

// openRescued returns the row's _rescued text, ready for one more key.
func (d *Decoder) openRescued() []byte {
	if len(d.rescued) == 0 {
		return append(d.rescued, '{', '"')
	}
	return append(d.rescued, ',', '"')
}

// appendPointer appends the current path as a JSON Pointer, escaped for a JSON string.
func (d *Decoder) appendPointer(dst []byte, depth int) []byte {
	for _, step := range d.path[:depth] {
		if step < 0 {
			dst = strconv.AppendInt(append(dst, '/'), int64(^step), 10)
			continue
		}
		end, _ := d.scan.String(step)
		dst = jsonscan.AppendPointerStep(dst, d.scan.Data[step+1:end-1])
	}
	return dst
}

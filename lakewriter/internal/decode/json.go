package decode

import (
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/values"
)

// The methods here take the position of a value in the record and return the
// position after it, or failed once the record is rejected. rep is the
// repetition level of the value's first slot; depth counts the containers
// around it.

const failed = jsonscan.Failed

// lookahead is how many expected fields are tried before the key is looked up.
// More than one makes fields that are left out cheap.
const lookahead = 4

func (d *Decoder) object(n *node, i int, rep uint8, depth int) int {
	b := d.scan.Data
	d.visits++
	visit, filled := d.visits, 0
	link := &n.first
	i, more := d.scan.Open(i, depth+1)
	for more {
		if f := *link; f != nil && f.runs {
			var run int
			link, i, run = numberRun(link, b, i, visit)
			i, filled = jsonscan.Space(b, i), filled+run
		}
		d.path[depth] = i
		f := *link
		for tries := lookahead; f != nil && !f.startsKey(b[i:]); f = f.next {
			if tries--; tries == 0 {
				f = nil
				break
			}
		}
		if f != nil {
			i = jsonscan.Space(b, i+len(f.quoted))
		} else if f, i = d.lookUp(n, i); f != nil && f.quoted != "" {
			*link = f
		}

		switch {
		case f != nil && f.visit != visit:
			f.visit, link = visit, &f.next
			filled++
			i = d.value(f, i, rep, depth+1)
		case f != nil:
			i = d.rescue(i, d.scan.Skip(i, depth+1), depth+1, note{why: "repeats a key"}, f.scope.Rule)
		case i != failed:
			i = d.unknown(n, visit, i, depth+1)
		}

		if uint(i) < uint(len(b)) && b[i] == ',' {
			i = jsonscan.Space(b, i+1)
		} else {
			i, more = d.scan.Next(i, '}')
		}
	}
	if i != failed && filled < len(n.children) && !d.leaveOut(n, visit, rep) {
		return failed
	}
	return i
}

// lookUp reads a key and returns its field, if any, and the position of its value.
// It leaves a key without a field in d.folded.
func (d *Decoder) lookUp(n *node, i int) (*node, int) {
	key, escaped, i := d.scan.Key(i)
	key, whole := d.unescape(key, escaped)
	if i == failed || !whole {
		d.folded = d.folded[:0]
		return nil, i
	}
	if f := n.byKey[string(key)]; f != nil {
		return f, i
	}
	d.folded = naming.AppendFold(d.folded[:0], key)
	return n.byKey[string(d.folded)], i
}

// unescape returns a string's text, which is valid until the next call.
func (d *Decoder) unescape(raw []byte, escaped bool) (text []byte, whole bool) {
	if !escaped {
		return raw, true
	}
	d.text, whole = jsonscan.Unescape(d.text[:0], raw)
	return d.text, whole
}

// leaveOut makes null the fields of a struct that this visit did not fill.
func (d *Decoder) leaveOut(n *node, visit uint64, rep uint8) bool {
	for _, f := range n.children {
		switch {
		case f.visit == visit:
		case f.demand != nil:
			if !d.addDefault(f, rep) {
				return false
			}
		case !d.null(f, rep, "has no value"):
			return false
		}
	}
	return true
}

// null adds a null, or rejects the record because of what it has for the column.
func (d *Decoder) null(n *node, rep uint8, has string) bool {
	column := n.column
	if !column.Nullable && !n.demand.generates() {
		if n.required != nil {
			d.reject("column %q (%s) is NOT NULL and the record %s for %q", n.required.path, n.required.column.Type, has, n.path)
			return false
		}
		d.reject("column %q (%s) is NOT NULL and the record %s for it", n.path, column.Type, has)
		return false
	}
	column.Absent(column.Def-1, rep)
	d.slots += len(column.Leaves)
	return true
}

func (d *Decoder) value(n *node, i int, rep uint8, depth int) int {
	b := d.scan.Data
	if i >= len(b) {
		return d.scan.Expected(i, "a value")
	}
	if n.kind == delta.Variant && b[i] != 'n' {
		return d.variant(n, i, rep, depth)
	}
	var end int
	var fits bool
	switch b[i] {
	case '"':
		var escaped bool
		if end, escaped = d.scan.String(i); end == failed {
			return failed
		}
		text, whole := d.unescape(b[i+1:end-1], escaped)
		fits = whole && d.fitText(n, text, rep)
	case '{', '[':
		switch {
		case n.kind == delta.Struct && b[i] == '{':
			return d.object(n, i, rep, depth)
		case n.kind == delta.Array && b[i] == '[':
			return d.array(n, i, rep, depth)
		case n.keys != nil && b[i] == '{':
			return d.mapping(n, i, rep, depth)
		}
		if end = d.scan.Skip(i, depth); end == failed {
			return failed
		}
		fits = d.fitContainer(n, b[i:end], rep)
	case 'n':
		if end = d.scan.Word(i); end == failed || !d.null(n, rep, "has null") {
			return failed
		}
		return end
	default:
		var number jsonscan.Number
		if end = number.Scan(b, i); end == failed {
			if end = d.scan.Word(i); end == failed {
				return failed
			}
			// A bare word fits where its text does, but it is never base64.
			fits = n.kind != delta.Binary && d.fitText(n, b[i:end], rep)
			break
		}
		if n.kind == delta.Double && n.demand == nil {
			if f, ok := values.ShortDouble(&number); ok {
				n.leaf.AddFloat(f, rep)
				return end
			}
		}
		fits = d.fitNumber(n, &number, b[i:end], rep)
	}
	if fits {
		if n.demand != nil {
			return d.meet(n, i, end, depth)
		}
		return end
	}
	return d.misfit(n, i, end, rep, depth)
}

func (d *Decoder) array(n *node, i int, rep uint8, depth int) int {
	i, more := d.scan.Open(i, depth+1)
	if !more {
		d.empty(n, rep)
	}
	for index := 0; more; index++ {
		d.path[depth] = ^index
		if !d.countElement() {
			return failed
		}
		i, more = d.scan.Next(d.value(n.children[0], i, rep, depth+1), ']')
		rep = n.column.Rep
	}
	return i
}

// empty adds an array or map without entries.
func (d *Decoder) empty(n *node, rep uint8) {
	n.column.Absent(n.column.Def, rep)
	d.slots += len(n.column.Leaves)
}

// countElement holds a record to recordSlotsMax. Only lists can exceed it: a few
// bytes of "{}," can cost a slot in each of 2,000 leaves.
func (d *Decoder) countElement() bool {
	if d.slots++; d.slots > recordSlotsMax {
		d.reject("the record's arrays and maps hold more than %d values and nulls", recordSlotsMax)
		return false
	}
	return true
}

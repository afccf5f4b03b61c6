package decode

import (
	"slices"
	"strings"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
)

// A viewer does not know the table's columns, on which the reach of a drop depends. So it
// leaves out whatever any table could: a field under each of its schema's aliases, and
// inside each object that a column might hold as a map.

// appendShown appends a scanned value, compact and without what any of the rules drops.
// written is the value's type in its schema, or nil.
func (v *Viewer) appendShown(dst, value []byte, written *delta.Type, drops []*rules.Rule, isRow bool) []byte {
	opener := value[0]
	if len(drops) == 0 || opener != '{' && opener != '[' {
		return jsonscan.AppendCompact(dst, value, true)
	}
	dst = append(dst, opener)
	scan, start, closer := jsonscan.Scanner{Data: value}, len(dst), opener+2
	for i, more := scan.Open(0, 0); more; i, more = scan.Next(i, closer) {
		at, below, dropped := i, drops, false
		var inner *delta.Type
		if written != nil {
			inner = written.Element
		}
		if opener == '{' {
			raw, escaped, next := scan.Key(i)
			key, _ := v.d.unescape(raw, escaped)
			names := []string{string(key)}
			if f := writtenField(written, names[0]); f != nil {
				inner, names = f.Type, append(naming.Aliases(*f), f.Name)
			}
			at = next
			if below, dropped = dropsUnder(drops, names); !isRow && (written == nil || written.Kind != delta.Struct) {
				below = union(below, drops...)
			}
		}
		end := scan.Skip(at, 0)
		if dropped {
			v.decoded.Dropped = true
		} else {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = v.appendShown(jsonscan.AppendCompact(dst, value[i:at], false), value[at:end], inner, below, false)
		}
		i = end
	}
	return append(dst, closer)
}

func writtenField(t *delta.Type, key string) *delta.Field {
	if t != nil {
		if i := slices.IndexFunc(t.Fields, func(f delta.Field) bool { return strings.EqualFold(f.Name, key) }); i >= 0 {
			return &t.Fields[i]
		}
	}
	return nil
}

// dropsUnder returns the rules that drop something below a field of these names.
func dropsUnder(drops []*rules.Rule, names []string) (below []*rules.Rule, dropped bool) {
	for _, name := range names {
		for _, parent := range drops {
			own := parent.OfKey([]byte(naming.Fold(name)))
			if own != nil && own.Drop {
				return nil, true
			}
			for _, r := range [...]*rules.Rule{own, parent.OfColumn(name)} {
				if r != nil && r.Drops {
					below = union(below, r)
				}
			}
		}
	}
	return below, false
}

func union(set []*rules.Rule, more ...*rules.Rule) []*rules.Rule {
	for _, r := range more {
		if !slices.Contains(set, r) {
			set = append(set, r)
		}
	}
	return set
}

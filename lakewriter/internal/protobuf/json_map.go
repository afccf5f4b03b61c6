package protobuf

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// mapKey is a map's key, and which of the map's occurrences has it.
type mapKey struct {
	number int64
	text   []byte
	index  int
}

func compareKeys(a, b mapKey) int {
	return cmp.Or(cmp.Compare(a.number, b.number), bytes.Compare(a.text, b.text))
}

// mapping writes a map's entries as they came, but of those with one key only the last.
func (w *writer) mapping(m *message, to *outlet, run []occurrence) {
	key, value := m.fields[0], m.fields[1]
	base, top := len(w.entries), len(w.stack)
	for i := range run {
		keys, rest := cut(w.scan(m, run[i:i+1]), key.index)
		_, unknown := cut(rest, value.index)
		w.lossy = w.lossy || len(unknown) > 0
		// A value that its closed enum lacks makes the whole entry unknown.
		if !slices.ContainsFunc(unknown, func(o occurrence) bool {
			return int(o.rank) == len(m.fields)+int(value.number) && w.refused(value, o)
		}) {
			bits, text := w.scalar(key, keys)
			w.entries = append(w.entries, mapKey{integer(key.kind, bits), text, i})
		}
		w.stack = w.stack[:top]
	}
	kept := w.entries[base:]
	slices.SortFunc(kept, func(a, b mapKey) int { return cmp.Or(compareKeys(a, b), cmp.Compare(b.index, a.index)) })
	kept = slices.CompactFunc(kept, func(a, b mapKey) bool { return compareKeys(a, b) == 0 })
	slices.SortFunc(kept, func(a, b mapKey) int { return cmp.Compare(a.index, b.index) })

	w.out = append(w.out, '{')
	for i := 0; i < len(kept) && !w.over(); i++ {
		keys, rest := cut(w.scan(m, run[kept[i].index:][:1]), key.index)
		if key.kind == protoreflect.StringKind {
			w.value(key, to.of(key), keys)
		} else {
			w.out = append(w.out, '"')
			w.value(key, to.of(key), keys)
			w.out = append(w.out, '"')
		}
		w.out = append(w.out, ':')
		values, _ := cut(rest, value.index)
		w.value(value, to.of(value), values)
		w.out, w.stack = append(w.out, ','), w.stack[:top]
	}
	w.close('}')
	clear(w.entries[base:])
	w.entries = w.entries[:base]
}

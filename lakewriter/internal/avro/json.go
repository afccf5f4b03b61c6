package avro

import (
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
)

func (b *binding) AppendJSON(dst, payload []byte) ([]byte, error) {
	b.begin(payload)
	b.limit = len(dst) + typed.JSONBytesMax
	text, end := b.value(dst, b.root, b.view, 0, 0)
	if end != failed && end != len(payload) {
		end = b.fail(end, "more bytes follow its last value")
	}
	b.data = nil
	if end == failed {
		return dst, b.fault()
	}
	return text, nil
}

// value appends any value. depth counts the objects and arrays around it.
func (r *reader) value(dst []byte, s *shape, v *view, i, depth int) ([]byte, int) {
	if s.hollow {
		if r.hollow--; r.hollow < 0 {
			return dst, r.fail(i, tooManyHollow)
		}
	}
	var end int
	switch {
	case s.kind < kindRecord:
		dst, end = r.scalar(dst, s, v, i)
	case s.kind >= kindOptional:
		dst, end = r.union(dst, s, v, i, depth)
	case depth >= jsonscan.DepthMax:
		return dst, r.fail(i, tooDeep)
	case s.kind == kindRecord:
		dst, end = r.record(dst, s, v, i, depth+1)
	default:
		dst, end = r.list(dst, s, v.inside(), i, depth+1)
	}
	if len(dst) > r.limit && end != failed {
		return dst, r.fail(i, tooLong)
	}
	return dst, end
}

func (r *reader) record(dst []byte, s *shape, v *view, i, depth int) ([]byte, int) {
	dst = append(dst, '{')
	for n := range s.members {
		if n > 0 {
			dst = append(dst, ',')
		}
		p := v.place(s, n)
		if dst, i = r.value(append(dst, p.key...), s.members[n].shape, p.view, i, depth); i == failed {
			r.path = append(r.path, s.members[n].name)
			return dst, failed
		}
	}
	return append(dst, '}'), i
}

func (r *reader) union(dst []byte, s *shape, v *view, i, depth int) ([]byte, int) {
	n, start := r.index(i, len(s.members), "a union has no branch of this number")
	if start == failed {
		return dst, failed
	}
	switch branch := s.members[n].shape; {
	case branch.kind == kindNull:
		return append(dst, "null"...), start
	case s.kind == kindOptional || v.untagged(branch):
		return r.value(dst, branch, v, start, depth)
	case depth >= jsonscan.DepthMax:
		return dst, r.fail(i, tooDeep)
	default:
		p := v.place(s, n)
		dst, i = r.value(append(append(dst, '{'), p.key...), branch, p.view, start, depth+1)
		return append(dst, '}'), i
	}
}

// list appends an array or a map.
func (r *reader) list(dst []byte, s *shape, element *view, i, depth int) ([]byte, int) {
	brackets := "[]"
	if s.kind == kindMap {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for first := len(dst); ; {
		var count int
		if count, i = r.block(i, s, 1); count == 0 {
			return append(dst, brackets[1]), i
		}
		for range count {
			if len(dst) > first {
				dst = append(dst, ',')
			}
			if s.kind == kindMap {
				var key []byte
				if key, i = r.text(i); i == failed {
					return dst, failed
				}
				dst = append(appendQuoted(dst, key), ':')
			}
			if dst, i = r.value(dst, s.element, element, i, depth); i == failed {
				return dst, failed
			}
		}
	}
}

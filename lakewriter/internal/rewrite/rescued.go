package rewrite

import (
	"strings"

	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/naming"
)

const ingestedAt = "ingested_at"

// member is one member of a row's _rescued.
type member struct {
	// pointer is the key as stored, without its quotes. steps is empty if it is no JSON Pointer.
	pointer, value []byte
	steps          []string
	// folded says that the value has left. rest is then the members that its parts became.
	folded bool
	rest   []*member
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// parseRescued fails on text that is not a JSON object, which only another writer can have stored.
func parseRescued(text []byte) (members []*member, ok bool) {
	if len(text) == 0 || text[0] != '{' {
		return nil, false
	}
	scan := jsonscan.Scanner{Data: text}
	i, more := scan.Open(0, 0)
	for more {
		key, _, start := scan.Key(i)
		if start == jsonscan.Failed {
			return nil, false
		}
		end := scan.Skip(start, 0)
		if end == jsonscan.Failed {
			return nil, false
		}
		m := &member{pointer: key, value: text[start:end]}
		if plain, whole := jsonscan.Unescape(nil, key); whole && len(plain) > 0 && plain[0] == '/' {
			m.steps = strings.Split(string(plain[1:]), "/")
			for n, step := range m.steps {
				m.steps[n] = pointerEscapes.Replace(step)
			}
		}
		members = append(members, m)
		i, more = scan.Next(end, '}')
	}
	if i != len(text) {
		return nil, false
	}
	return members, true
}

// under returns the members of a value's own rescued text, with their full pointers.
func under(pointer, rescued []byte) []*member {
	members, _ := parseRescued(rescued) // the decoder wrote it
	for _, m := range members {
		full, _ := parseRescued([]byte(`{"` + string(pointer) + string(m.pointer) + `":` + string(m.value) + "}"))
		*m = *full[0]
	}
	return members
}

// exact returns the member that a null column stands for: the first with its very
// path. Later ones, and a null, can only come from a repeated key, and stay.
func exact(members []*member, depth int) *member {
	for _, m := range members {
		if len(m.steps) == depth {
			if m.value[0] == 'n' {
				return nil
			}
			return m
		}
	}
	return nil
}

// byStep groups the members that lie below a depth by their next step.
func byStep[K comparable](members []*member, depth int, key func(step string) K) map[K][]*member {
	if len(members) == 0 {
		return nil
	}
	groups := map[K][]*member{}
	for _, m := range members {
		if len(m.steps) > depth {
			k := key(m.steps[depth])
			groups[k] = append(groups[k], m)
		}
	}
	return groups
}

func asIs(step string) string { return step }

// system reads the system columns of a buffer's rows, one after another.
type system struct{ rescued, ingested, headerKey, headerValue columns.Cursor }

func newSystem(b *columns.Buffer) (s system) {
	for _, l := range b.Root.Leaves {
		switch top := naming.Fold(l.Path[0]); {
		case top == naming.Rescued:
			s.rescued.Leaf = l
		case top == naming.Meta && l.Path[1] == ingestedAt:
			s.ingested.Leaf = l
		case top != naming.Meta || l.MaxRep == 0:
		case s.headerKey.Leaf == nil:
			s.headerKey.Leaf = l
		default:
			s.headerValue.Leaf = l
		}
	}
	return s
}

// nextStamp passes a row's headers, and returns its stamp if it is wanted and has one.
func (s *system) nextStamp(wanted bool) (stamp decode.Stamp) {
	var key, value []byte
	for more := s.headerKey.Leaf != nil; more; more = s.headerKey.Rep() > 0 {
		key, value = bytesAt(s.headerKey), bytesAt(s.headerValue)
		s.headerKey.Skip()
		s.headerValue.Skip()
	}
	if wanted && string(key) == decode.StampHeader {
		stamp, _ = decode.ParseStamp(value)
	}
	return stamp
}

// next returns a row's _rescued, which is nil only if null, and whether the row is in the period.
func (s *system) next(period repair.Period) (rescued []byte, within bool) {
	within = !period.Bounded()
	if c := &s.ingested; c.Leaf != nil {
		within = within || c.Def() == c.Leaf.MaxDef && period.Contains(c.Leaf.Ints[c.Value])
		c.Skip()
	}
	if c := &s.rescued; c.Leaf != nil {
		if c.Def() == c.Leaf.MaxDef {
			if rescued = c.Leaf.Value(c.Value); rescued == nil {
				rescued = []byte{}
			}
		}
		c.Skip()
	}
	return rescued, within
}

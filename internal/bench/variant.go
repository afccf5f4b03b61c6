package bench

import (
	"slices"
	"strings"
)

// Variant is a change to a workload's JSON that a decoder cannot be tuned for
// along with the plain rows.
type Variant string

// The variants.
const (
	Plain Variant = "plain"
	// Shuffled gives every object's keys an order of its own.
	Shuffled Variant = "shuffled"
	// Missing leaves out three in ten of every object's fields.
	Missing Variant = "missing"
	// Escapes puts escape sequences and text beyond ASCII into every string but a timestamp.
	Escapes Variant = "escapes"
	// Long adds the column "note", with about 1,000 bytes of words.
	Long Variant = "long"
)

// Variants lists them all.
var Variants = []Variant{Plain, Shuffled, Missing, Escapes, Long}

// newChange has random numbers of its own, so that the rest of a row is the plain one's.
func (v Variant) newChange(seed uint64) func(*object) {
	r := newRandom(^seed)
	switch v {
	case Shuffled:
		return everyObject(func(fields []field) {
			r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
		})
	case Missing:
		return everyObject(func(fields []field) {
			for i := range fields {
				if r.chance(0.3) {
					fields[i].presence = omitted
				}
			}
			// An empty object says nothing of its type, and would be rescued.
			for i, f := range fields {
				if f.kind == objectKind && !slices.ContainsFunc(f.object.fields, func(f field) bool { return f.presence != omitted }) {
					fields[i].presence = omitted
				}
			}
		})
	case Escapes:
		return everyObject(func(fields []field) {
			for i := range fields {
				switch f := &fields[i]; {
				case f.presence != present:
				case f.kind == stringKind:
					f.text = withEscapes(r, f.text)
				case f.kind == stringsKind:
					for j, text := range f.texts {
						f.texts[j] = withEscapes(r, text)
					}
				}
			}
		})
	case Long:
		note := newNotes(r)
		return func(o *object) { o.text("note", note()) }
	default:
		return func(*object) {}
	}
}

// everyObject changes the inner objects first.
func everyObject(change func([]field)) func(*object) {
	var visit func(*object)
	visit = func(o *object) {
		for i := range o.fields {
			if o.fields[i].kind == objectKind {
				visit(o.fields[i].object)
			}
		}
		change(o.fields)
	}
	return visit
}

// withEscapes returns the text as it stands between JSON's quotes.
func withEscapes(r random, text string) string {
	cut := r.IntN(len(text) + 1)
	return text[:cut] + pick(r, `\"`, `\n`, `\\`, `\/`, `\t`, `\u00e9`, `\u4e16`, `\ud83d\ude00`) + text[cut:] + pick(r, "é", "ü", "ñ", "д", "界", "🚀")
}

// newNotes makes text from 20,000 words, of which the short ones are common.
func newNotes(r random) func() string {
	const letters = "etaoinshrdlcumwfgypbvkjxqz"
	words := make([]string, 20_000)
	for i := range words {
		word := make([]byte, 2+r.IntN(9))
		for j := range word {
			word[j] = letters[r.IntN(1+r.IntN(len(letters)))]
		}
		words[i] = string(word) + " "
	}
	slices.SortStableFunc(words, func(a, b string) int { return len(a) - len(b) })
	return func() string {
		var note strings.Builder
		size := int(min(r.logNormal(880, 0.5), 8000))
		note.Grow(size + 16)
		for note.Len() < size {
			note.WriteString(words[r.skewed(len(words))])
		}
		return note.String()
	}
}

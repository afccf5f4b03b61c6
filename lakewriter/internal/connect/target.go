package connect

import (
	"slices"
	"unicode/utf8"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/typed"
)

// against returns the shape with its strings and bytes marked where their column is
// of the other kind, or s itself. In JSON the two look alike, and a column would
// take a word for base64, or base64 for a word or a number.
func (s *Shape) against(t *typed.Target) *Shape {
	if s == nil || t == nil || t.Type.Kind == delta.Variant {
		return s
	}
	marked, have, want := *s, s.column.Kind, t.Type.Kind
	switch {
	case s.form == verbatim && have == delta.String && want == delta.Binary:
		marked.form = textAsBytesForm
	case s.form == verbatim && have == delta.Binary && want == delta.String:
		marked.form = bytesAsTextForm
	case s.form == verbatim && have == delta.Binary && want != delta.Binary:
		marked.form = bytesAsObjectForm
	case s.logical.Kind == logical.Time && !t.TimeOfDay:
		marked.logical = logical.Type{} // Its column has numbers as they were sent.
	case have != want:
		return s
	case have == delta.Struct:
		marked.fields = slices.Clone(s.fields)
		for i, f := range s.fields {
			column, _ := t.Field(f.Name)
			if marked.fields[i].Shape = f.Shape.against(column); marked.fields[i].Shape != f.Shape {
				marked.form = structForm
			}
		}
	case s.form == pairsForm:
		key, _ := t.Children[0].Field("key")
		value, _ := t.Children[0].Field("value")
		marked.key, marked.element = s.key.against(key), s.element.against(value)
	case have == delta.Array || have == delta.Map:
		if marked.element = s.element.against(t.Children[len(t.Children)-1]); marked.element != s.element {
			marked.form = map[delta.Kind]form{delta.Array: arrayForm, delta.Map: mapForm}[have]
		}
	}
	if marked.form == verbatim {
		return s
	}
	return &marked
}

// recode writes a JSON string in the form that against chose.
func (b *binding) recode(f form, raw []byte) bool {
	if raw[0] != '"' {
		return false
	}
	text := b.unquote(raw)
	if text == nil && len(raw) > len(`""`) {
		return false // The decoder rescues half a surrogate pair.
	}
	if f == textAsBytesForm {
		b.out = logical.AppendBase64(b.out, text)
		return true
	}
	var err error
	if b.unscaled, err = strictBase64.AppendDecode(b.unscaled[:0], text); err != nil || f == bytesAsObjectForm || !utf8.Valid(b.unscaled) {
		b.out = append(append(append(b.out, `{"base64":`...), raw...), '}')
		return true
	}
	const digits = "0123456789abcdef"
	b.out = append(b.out, '"')
	for _, c := range b.unscaled {
		if c < ' ' || c == '"' || c == '\\' {
			b.out = append(b.out, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		} else {
			b.out = append(b.out, c)
		}
	}
	b.out = append(b.out, '"')
	return true
}

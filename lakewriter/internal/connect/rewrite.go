package connect

import (
	"encoding/base64"

	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/values"
)

// The methods here take the position of a value and return the position after it, or
// failed. depth counts the containers around it.

const failed = jsonscan.Failed

func (b *binding) value(s *Shape, i, depth int) int {
	data := b.scan.Data
	if len(b.out) > b.outMax {
		return failed
	}
	if s.rewrites() && i < len(data) {
		switch c := data[i]; {
		case c == '{' && (s.form == structForm || s.form == mapForm):
			return b.object(s, i, depth+1)
		case c == '[' && (s.form == arrayForm || s.form == pairsForm):
			return b.array(s, i, depth+1)
		}
	}
	end := b.scan.Skip(i, depth)
	if end != failed && (!s.rewrites() || !b.convert(s, data[i:end])) {
		b.out = append(b.out, data[i:end]...)
	}
	return end
}

func (b *binding) object(s *Shape, i, depth int) int {
	marks := len(b.seen)
	if s.hasDefaults {
		for range s.fields {
			b.seen = append(b.seen, false)
		}
	}
	b.out = append(b.out, '{')
	var more bool
	expected := 0
	for i, more = b.scan.Open(i, depth); more; i, more = b.scan.Next(i, '}') {
		key, escaped, at := b.scan.Key(i)
		if at == failed {
			return failed
		}
		b.separate()
		b.out = append(b.out, b.scan.Data[i:at]...)
		shape := s.element
		if place := b.field(s, expected, key, escaped); place >= 0 {
			shape, expected = s.fields[place].Shape, place+1
			if s.hasDefaults {
				b.seen[marks+place] = true
			}
		}
		i = b.value(shape, at, depth)
	}
	for place := range len(b.seen) - marks {
		if f := &s.fields[place]; i != failed && !b.seen[marks+place] && f.fallback != nil && !b.fallBack(f, depth) {
			i = failed
		}
	}
	b.seen, b.out = b.seen[:marks], append(b.out, '}')
	return i
}

// separate comes before each member of a container. No value ends as a container starts.
func (b *binding) separate() {
	if last := b.out[len(b.out)-1]; last != '{' && last != '[' {
		b.out = append(b.out, ',')
	}
}

// field ignores case, as the decoder does, so that no value reaches its column unconverted.
func (b *binding) field(s *Shape, expected int, key []byte, escaped bool) int {
	if s.form != structForm {
		return -1
	}
	if escaped {
		b.text, _ = jsonscan.Unescape(b.text[:0], key) // The decoder rescues a key that fails.
		key = b.text
	}
	if expected < len(s.fields) && s.fields[expected].Name == string(key) {
		return expected
	}
	b.folded = naming.AppendFold(b.folded[:0], key)
	if place, known := s.byKey[string(b.folded)]; known {
		return place
	}
	return -1
}

// fallBack adds a field that was left out with its default, as Connect would.
func (b *binding) fallBack(f *Field, depth int) bool {
	b.separate()
	b.out = append(b.out, f.quoted...)
	record := b.scan.Data
	b.scan.Data = f.fallback
	end := b.value(f.Shape, 0, depth)
	b.scan.Data = record
	return end != failed
}

func (b *binding) array(s *Shape, i, depth int) int {
	b.out = append(b.out, '[')
	var more bool
	for i, more = b.scan.Open(i, depth); more; i, more = b.scan.Next(i, ']') {
		if b.separate(); s.form == pairsForm {
			i = b.pair(s, i, depth)
		} else {
			i = b.value(s.element, i, depth)
		}
	}
	b.out = append(b.out, ']')
	return i
}

// pair writes [key, value] as an object, and anything else as it is.
func (b *binding) pair(s *Shape, i, depth int) int {
	if !starts(b.scan.Data[i:], "[") {
		return b.value(nil, i, depth)
	}
	// It is measured first, so that no work is done twice at each level of nesting.
	var at [2]int
	count := 0
	end, more := b.scan.Open(i, depth+1)
	for ; more; count++ {
		at[count%2] = end
		end, more = b.scan.Next(b.scan.Skip(end, depth+1), ']')
	}
	if end == failed || count != len(at) {
		return b.value(nil, i, depth)
	}
	b.out = append(b.out, `{"key":`...)
	keyEnd := b.value(s.key, at[0], depth+1)
	b.out = append(b.out, `,"value":`...)
	if keyEnd == failed || b.value(s.element, at[1], depth+1) == failed {
		return failed
	}
	b.out = append(b.out, '}')
	return end
}

// convert writes a valid JSON value as its logical type, or nothing if it is not one of that.
func (b *binding) convert(s *Shape, raw []byte) bool {
	switch s.form {
	case integerForm:
		v, ok := b.integer(raw)
		if ok {
			b.out = s.logical.AppendInteger(b.out, v)
		}
		return ok
	case decimalForm:
		return b.decimal(raw, s.logical.Scale)
	case variableDecimalForm:
		return b.variableDecimal(raw)
	case textAsBytesForm, bytesAsTextForm, bytesAsObjectForm:
		return b.recode(s.form, raw)
	default:
		return false
	}
}

// unquote returns the text of a JSON string, or else nil.
func (b *binding) unquote(raw []byte) []byte {
	var whole bool
	if raw[0] == '"' {
		b.text, whole = jsonscan.Unescape(b.text[:0], raw[1:len(raw)-1])
	}
	if !whole {
		return nil
	}
	return b.text
}

// integer takes a quoted one too, which its column would otherwise take in another unit.
func (b *binding) integer(raw []byte) (int64, bool) {
	if text := b.unquote(raw); len(text) > 0 {
		raw = text
	}
	var number jsonscan.Number
	if number.Scan(raw, 0) != len(raw) {
		return 0, false
	}
	return values.Int(&number, raw)
}

var strictBase64 = base64.StdEncoding.Strict()

// decimal leaves a number, which is what decimal.format=numeric sends, as it is.
func (b *binding) decimal(raw []byte, scale int) bool {
	var err error
	if b.unscaled, err = strictBase64.AppendDecode(b.unscaled[:0], b.unquote(raw)); err != nil || len(b.unscaled) == 0 {
		return false
	}
	b.out = logical.AppendDecimal(b.out, b.unscaled, scale)
	return true
}

func (b *binding) variableDecimal(raw []byte) bool {
	if raw[0] != '{' {
		return false
	}
	var scale, unscaled []byte
	scan := jsonscan.Scanner{Data: raw}
	for i, more := scan.Open(0, 1); more; i, more = scan.Next(i, '}') {
		key, _, at := scan.Key(i)
		switch i = scan.Skip(at, 1); {
		case string(key) == "scale" && scale == nil:
			scale = raw[at:i]
		case string(key) == "value" && unscaled == nil:
			unscaled = raw[at:i]
		default:
			return false
		}
	}
	if scale == nil || unscaled == nil {
		return false
	}
	digits, ok := b.integer(scale)
	return ok && digits == int64(int32(digits)) && b.decimal(unscaled, int(digits))
}

package rewrite

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/naming"
)

// renderer writes a stored value as the JSON that would have been stored so, with
// the rescued values that belong inside it back in their places.
type renderer struct {
	out []byte
	// to is the type that the text is for.
	to      *delta.Type
	grafted int64
	// invalid says that a string was not UTF-8.
	invalid bool
	// opaque says that there was a variant, which can hold types that JSON lacks.
	opaque bool
}

// value consumes one value from the cursors, which are those of n's leaves.
func (r *renderer) value(n *columns.Node, cursors []columns.Cursor, members []*member, depth int) {
	first := &cursors[0]
	switch {
	case first.Def() < n.Def:
		if skip(cursors); !r.graft(exact(members, depth)) {
			r.out = append(r.out, "null"...)
		}
	case len(n.Children) == 0:
		r.primitive(first.Leaf, first.Value)
		first.Skip()
	case n.Type.Kind == delta.Struct:
		r.object(n, cursors, members, depth)
	default:
		r.entries(n, cursors, members, depth)
	}
}

func (r *renderer) graft(m *member) bool {
	if m != nil {
		r.out, m.folded = append(r.out, m.value...), true
		r.grafted++
	}
	return m != nil
}

// object leaves out null fields, since a key that was not sent is null too.
func (r *renderer) object(n *columns.Node, cursors []columns.Cursor, members []*member, depth int) {
	groups, start := byStep(members, depth, naming.Fold), len(r.out)
	for i, child := range n.Children {
		key, own := naming.Key(n.Type.Fields[i]), cursors[:len(child.Leaves)]
		below := groups[naming.Fold(key)]
		delete(groups, naming.Fold(key))
		if cursors = cursors[len(own):]; own[0].Def() < child.Def && exact(below, depth+1) == nil {
			skip(own)
			continue
		}
		r.out = append(appendString(append(r.out, ','), key), ':')
		r.value(child, own, below, depth+1)
	}
	for _, m := range members {
		if len(m.steps) == depth+1 && m == exact(groups[naming.Fold(m.steps[depth])], depth+1) {
			r.out = append(appendString(append(r.out, ','), m.steps[depth]), ':')
			r.graft(m)
		}
	}
	r.enclose(start, "{}")
}

func (r *renderer) entries(n *columns.Node, cursors []columns.Cursor, members []*member, depth int) {
	groups, start, element := byStep(members, depth, asIs), len(r.out), n.Children[len(n.Children)-1]
	keys := len(cursors) - len(element.Leaves)
	more := cursors[0].Def() > n.Def
	if !more {
		skip(cursors)
	}
	for index := 0; more; index, more = index+1, cursors[0].Rep() == n.Rep {
		step := strconv.Itoa(index)
		if r.out = append(r.out, ','); keys > 0 {
			step = keyText(n.Children[0], cursors[:keys])
			r.out, r.invalid = append(appendString(r.out, step), ':'), r.invalid || !utf8.ValidString(step)
		}
		r.value(element, cursors[keys:], groups[step], depth+1)
	}
	if keys > 0 {
		r.enclose(start, "{}")
	} else {
		r.enclose(start, "[]")
	}
}

// enclose puts brackets around the items from start on, each of which follows a comma.
func (r *renderer) enclose(start int, brackets string) {
	if len(r.out) == start {
		r.out = append(r.out, ',')
	}
	r.out[start] = brackets[0]
	r.out = append(r.out, brackets[1])
}

// keyText consumes a map's key, and returns it as an object would have it.
func keyText(n *columns.Node, cursors []columns.Cursor) string {
	r := renderer{to: n.Type}
	if r.value(n, cursors, nil, 0); r.out[0] != '"' {
		return string(r.out)
	}
	text, _ := jsonscan.Unescape(nil, r.out[1:len(r.out)-1]) // appendString writes no surrogates
	return string(text)
}

func (r *renderer) primitive(l *columns.Leaf, i int) {
	const daySeconds = 24 * 60 * 60
	switch l.Type.Kind {
	case delta.Boolean:
		r.out = strconv.AppendBool(r.out, l.Ints[i] != 0)
	case delta.Float, delta.Double:
		r.float(l.Floats[i], l.Type.Kind == delta.Float && r.to.Kind != delta.Double)
	case delta.Decimal:
		// With a point, a whole number would count as a fraction, which a double may round.
		text := decimalText(l, i)
		if whole, fraction, _ := strings.Cut(text, "."); r.to.Kind != delta.String && strings.Trim(fraction, "0") == "" {
			text = whole
		}
		r.out = append(r.out, text...)
	case delta.String:
		r.out, r.invalid = appendString(r.out, string(l.Value(i))), r.invalid || !utf8.Valid(l.Value(i))
	case delta.Binary:
		r.out = logical.AppendBase64(r.out, l.Value(i))
	case delta.Date:
		r.out = time.Unix(l.Ints[i]*daySeconds, 0).UTC().AppendFormat(r.out, `"2006-01-02"`)
	case delta.Timestamp:
		r.out = time.UnixMicro(l.Ints[i]).UTC().AppendFormat(r.out, `"2006-01-02T15:04:05.999999Z"`)
	case delta.TimestampNTZ:
		r.out = time.UnixMicro(l.Ints[i]).UTC().AppendFormat(r.out, `"2006-01-02T15:04:05.999999"`)
	case delta.Variant:
		r.out, r.opaque = append(r.out, "null"...), true
	default:
		r.out = strconv.AppendInt(r.out, l.Ints[i], 10)
	}
}

// float writes a whole number with all its digits, so that an integer column gets
// that very number, and a fraction with the fewest that identify it.
func (r *renderer) float(f float64, narrow bool) {
	bits := 64
	if narrow {
		bits = 32
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		r.out = append(r.out, `"NaN"`...)
	case math.IsInf(f, 1):
		r.out = append(r.out, `"Infinity"`...)
	case math.IsInf(f, -1):
		r.out = append(r.out, `"-Infinity"`...)
	case f == 0 && math.Signbit(f):
		r.out = append(r.out, "-0.0"...)
	case f == math.Trunc(f) && size < 1e38:
		r.out = strconv.AppendFloat(r.out, f, 'f', 0, 64)
	case size < 1e-6 || size >= 1e38:
		r.out = strconv.AppendFloat(r.out, f, 'e', -1, bits)
	default:
		r.out = strconv.AppendFloat(r.out, f, 'f', -1, bits)
	}
}

func decimalText(l *columns.Leaf, i int) string {
	n := new(big.Int)
	if l.Storage == columns.Ints {
		n.SetInt64(l.Ints[i])
	} else if n.SetBytes(l.Value(i)); l.Value(i)[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*columns.WideDecimalBytes))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(l.Type.Scale)), nil)
	return new(big.Rat).SetFrac(n, unit).FloatString(l.Type.Scale)
}

func appendString(out []byte, text string) []byte {
	return append(appendEscaped(append(out, '"'), text), '"')
}

func appendEscaped(out []byte, text string) []byte {
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b < ' ':
			out = fmt.Appendf(out, `\u%04x`, b)
		default:
			out = append(out, b)
		}
	}
	return out
}

var stepEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// appendStep appends one step of a JSON Pointer, inside a JSON string.
func appendStep(pointer []byte, key string) []byte {
	return appendEscaped(append(pointer, '/'), stepEscapes.Replace(key))
}

// containerText returns the text without the space around it if it is a JSON object or array, and nil otherwise.
func containerText(text []byte) []byte {
	text = bytes.Trim(text, " \t\r\n")
	scan := jsonscan.Scanner{Data: text}
	if len(text) == 0 || text[0] != '{' && text[0] != '[' || scan.Skip(0, 0) != len(text) {
		return nil
	}
	return text
}

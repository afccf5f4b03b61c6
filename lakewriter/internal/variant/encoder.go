package variant

import (
	"unsafe"

	library "github.com/parquet-go/parquet-go/variant"

	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/values"
)

const (
	// BytesMax bounds a variant's value and metadata together. Some versions of Spark
	// fail a whole query on a larger one.
	BytesMax = 16 << 20
	// keptBytes is the largest variant whose working memory an Encoder keeps.
	keptBytes = 64 << 10
)

// Encoder makes cells. The zero value is ready, and must not be copied once used.
// One goroutine may use it at a time.
type Encoder struct {
	keys    library.MetadataBuilder
	builder *library.Builder
	scan    jsonscan.Scanner
	text    []byte
	// leastBytes is a lower bound on the size so far, by which a huge value is given up early.
	leastBytes int
}

// Append appends the cell for a valid JSON value. It appends nothing and returns false
// if a key repeats within an object, a string has half a surrogate pair, a number has
// no exact form, or the variant is too large.
func (e *Encoder) Append(dst, json []byte) (_ []byte, ok bool) {
	if e.builder == nil {
		e.builder = library.NewBuilderWithMetadata(&e.keys)
	}
	defer e.reset(len(json))
	e.scan.Data = json
	if e.value(0) == jsonscan.Failed {
		return dst, false
	}
	value, err := e.builder.Bytes()
	if err != nil {
		return dst, false
	}
	grown := e.keys.AppendTo(Join(dst, value, nil))
	if len(grown)-len(dst)-lengthBytes > BytesMax {
		return dst, false
	}
	return grown, true
}

func (e *Encoder) reset(jsonBytes int) {
	if jsonBytes > keptBytes {
		*e = Encoder{}
		return
	}
	e.keys.Reset()
	e.builder.Reset()
	e.scan.Data, e.leastBytes = nil, 0
}

// value returns the position after the value at i.
func (e *Encoder) value(i int) int {
	if e.leastBytes += 2; e.leastBytes > BytesMax {
		return jsonscan.Failed
	}
	data := e.scan.Data
	var more bool
	switch data[i] {
	case '{':
		e.builder.BeginObject()
		for i, more = e.scan.Open(i, 0); more; i, more = e.scan.Next(i, '}') {
			raw, escaped, at := e.scan.Key(i)
			key, whole := e.unescape(raw, escaped)
			if !whole {
				return jsonscan.Failed
			}
			e.builder.Field(key)
			e.leastBytes++
			i = e.value(at)
		}
		e.builder.EndObject()
		return i
	case '[':
		e.builder.BeginArray()
		for i, more = e.scan.Open(i, 0); more; i, more = e.scan.Next(i, ']') {
			i = e.value(i)
		}
		e.builder.EndArray()
		return i
	case '"':
		end, escaped := e.scan.String(i)
		text, whole := e.unescape(data[i+1:end-1], escaped)
		if e.leastBytes += len(text); !whole || e.leastBytes > BytesMax {
			return jsonscan.Failed
		}
		e.builder.String(text)
		return end
	}
	var n jsonscan.Number
	if end := n.Scan(data, i); end != jsonscan.Failed {
		if !e.number(&n, data[i:end]) {
			return jsonscan.Failed
		}
		return end
	}
	end := e.scan.Word(i)
	if f, ok := values.NonFinite(data[i:end]); ok {
		e.builder.Double(f)
	} else if data[i] == 'n' {
		e.builder.Null()
	} else {
		e.builder.Bool(data[i] == 't')
	}
	return end
}

// unescape returns text that is valid until the next call.
func (e *Encoder) unescape(raw []byte, escaped bool) (text string, whole bool) {
	if whole = true; escaped {
		e.text, whole = jsonscan.Unescape(e.text[:0], raw)
		raw = e.text
	}
	// unsafe: a copy would allocate, and the builder copies what it keeps.
	return unsafe.String(unsafe.SliceData(raw), len(raw)), whole
}

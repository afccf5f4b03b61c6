package protobuf

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/typed"
)

// outlet is the column that a field's values go to, or nil if they have none. JSON has
// one type for text and for base64, and the decoder tells them apart by the column. So
// where a field has changed between string and bytes, the writer has to know it too.
type outlet struct {
	// leaf is the kind of a column that has none below it, and otherwise Other.
	leaf delta.Kind
	// fields are a message's, or a map's key and value, by index.
	fields []*outlet
}

func (o *outlet) of(f *field) *outlet {
	if o == nil || o.fields == nil {
		return nil
	}
	return o.fields[f.index]
}

func structOutlet(m *message, target *typed.Target) *outlet {
	o := &outlet{fields: make([]*outlet, len(m.fields))}
	for i, f := range m.fields {
		if column, _ := target.Field(f.key); column != nil {
			o.fields[i] = fieldOutlet(f, column)
		}
	}
	return o
}

func fieldOutlet(f *field, column *typed.Target) *outlet {
	switch kind := column.Type.Kind; {
	case !f.list:
		return valueOutlet(f, column)
	case f.isMap && kind == delta.Map:
		key, value := f.message.fields[0], f.message.fields[1]
		return &outlet{fields: []*outlet{valueOutlet(key, column.Children[0]), valueOutlet(value, column.Children[1])}}
	case !f.isMap && kind == delta.Array:
		return valueOutlet(f, column.Children[0])
	default:
		return nil
	}
}

func valueOutlet(f *field, column *typed.Target) *outlet {
	switch m, kind := f.message, column.Type.Kind; {
	case m != nil && m.form == container:
		return fieldOutlet(m.fields[0], column)
	case m != nil && m.form == plain && kind == delta.Struct:
		return structOutlet(m, column)
	case kind == delta.Variant && column.EpochMicros && f.kind == protoreflect.StringKind:
		return &outlet{leaf: kind}
	case kind == delta.Struct || kind == delta.Array || kind == delta.Map || kind == delta.Variant:
		return nil
	default:
		return &outlet{leaf: kind}
	}
}

func isJSON(text []byte) bool {
	scan := jsonscan.Scanner{Data: text}
	end := scan.Skip(jsonscan.Space(text, 0), 1)
	return end != jsonscan.Failed && jsonscan.Space(text, end) == len(text)
}

// appendScalar writes a value so that its column stores the same bytes, or none.
func (o *outlet) appendScalar(dst []byte, f *field, bits uint64, text []byte) []byte {
	switch {
	case o == nil || o.leaf == delta.Other:
	case o.leaf == delta.Variant && isJSON(text):
		return jsonscan.AppendCompact(dst, text, false)
	case f.kind == protoreflect.BytesKind && o.leaf == delta.String:
		return appendString(dst, text)
	case f.kind == protoreflect.BytesKind && o.leaf != delta.Binary:
		// An object is rescued, where base64 might pass for a number.
		return append(appendScalar(append(dst, `{"base64":`...), f, bits, text), '}')
	case o.leaf != delta.Binary:
	case f.kind == protoreflect.StringKind:
		return logical.AppendBase64(dst, text)
	case f.enum != nil && f.enum.names[int32(bits)] != "":
		return logical.AppendBase64(dst, []byte(f.enum.names[int32(bits)]))
	case f.kind == protoreflect.FloatKind || f.kind == protoreflect.DoubleKind:
		// In quotes, Infinity is base64.
		start := len(dst)
		dst = appendScalar(dst, f, bits, text)
		return dst[:start+len(slices.DeleteFunc(dst[start:], func(c byte) bool { return c == '"' }))]
	}
	return appendScalar(dst, f, bits, text)
}

package protobuf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakeward/internal/delta"
)

// dice make up schemas, records and tables.
type dice struct {
	*rand.Rand
	extensions *dynamicpb.Types
	// budget is how many more fields the record may have.
	budget int
	// wide asks for long runs of scalars.
	wide bool
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

var (
	keyTypes   = strings.Fields("int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string")
	knownTypes = strings.Fields("Timestamp Timestamp Duration Duration Struct Value ListValue Empty Any Int32Value UInt64Value StringValue BytesValue FloatValue BoolValue")
	defaults   = map[string]string{
		"int32": "-7", "sint64": "-9", "uint64": "18446744073709551615", "sfixed32": "-1", "bool": "true", "float": "0.1",
		"double": "-inf", "string": `"é\n"`, "bytes": `"\377"`, "E": "B",
	}
)

const randomMessages = 4

func (d *dice) schema() string {
	syntax := pick(d, "proto2", "proto3", "2023")
	var out strings.Builder
	if syntax == "2023" {
		fmt.Fprintf(&out, "edition = \"2023\"; option features.utf8_validation = %s;\n", pick(d, "NONE", "VERIFY"))
	} else {
		fmt.Fprintf(&out, "syntax = %q;\n", syntax)
	}
	for _, file := range strings.Fields("timestamp duration struct empty any wrappers") {
		fmt.Fprintf(&out, `import "google/protobuf/%s.proto"; `, file)
	}
	out.WriteString("\nenum E { A = 0; B = 1; A_NAME_THAT_IS_LONGER_THAN_ONE_BLOCK = 2; FAR = 1000; BELOW = -1; }\n")
	for m := range randomMessages {
		fmt.Fprintf(&out, "message M%d {\n", m)
		count := d.IntN(9) + 1 - min(m, 1)
		if d.wide = m < 2 && d.oneIn(4); d.wide {
			count = pick(d, 60, 60, 60, 130>>m)
		}
		numbers := d.Perm(count + 12)
		for i := 0; i < count; i++ {
			number := func() int { return numbers[i] + pick(d, 1, 1, 1, 1, 1, 1, 300, 3000, 1<<20, 1<<28) }
			if !d.oneIn(8) {
				out.WriteString(d.field(syntax, m, i, number(), false))
				continue
			}
			fmt.Fprintf(&out, "oneof o%d {\n", i)
			for last := i + d.IntN(3); i <= last; i++ {
				out.WriteString(d.field(syntax, m, i, number(), true))
			}
			out.WriteString("}\n")
		}
		if syntax == "proto2" {
			fmt.Fprintf(&out, "extensions 5000 to 5001; extend M%d { %s %s x = 5000; }\n", m, pick(d, "optional", "repeated"), pick(d, "sint32", "string", "M3"))
		}
		out.WriteString("}\n")
	}
	return out.String()
}

func (d *dice) field(syntax string, m, index, number int, inOneof bool) string {
	kind := pick(d, pick(d, keyTypes...), pick(d, keyTypes...), pick(d, "float", "double", "bytes", "string", "E"), pick(d, "E", "string"),
		"google.protobuf."+pick(d, knownTypes...), fmt.Sprint("M", min(m+1+d.IntN(2), randomMessages-1)), fmt.Sprint("M", d.IntN(randomMessages)))
	if d.wide && !d.oneIn(5) {
		kind = pick(d, "int32", "int64", "uint32", "sint64", "bool", "float", "double", "string", "bytes", "E")
	}
	isMessage := kind[0] == 'M' || kind[0] == 'g'
	label, option := "", ""
	switch {
	case inOneof:
	case d.oneIn(7):
		return fmt.Sprintf("map<%s, %s> f%d = %d;\n", pick(d, pick(d, keyTypes...), "string"), kind, index, number)
	case d.oneIn(4):
		if label = "repeated"; !isMessage && kind != "string" && kind != "bytes" && d.oneIn(2) {
			option = map[string]string{"proto2": "packed = true", "proto3": "packed = false", "2023": "features.repeated_field_encoding = EXPANDED"}[syntax]
		}
	case syntax == "2023" && !isMessage && d.oneIn(2):
		option = "features.field_presence = IMPLICIT"
	default:
		if syntax == "proto2" || syntax == "proto3" && d.oneIn(4) {
			label = "optional"
		}
		if syntax != "proto3" && defaults[kind] != "" && d.oneIn(2) {
			option = "default = " + defaults[kind]
		}
	}
	if isMessage && syntax == "proto2" && d.oneIn(4) {
		return fmt.Sprintf("%s group G%d = %d { optional %s inner = 1; repeated sint32 more = 2; }\n", label, index, number, kind)
	}
	if isMessage && syntax == "2023" && d.oneIn(3) && kind != "google.protobuf.Timestamp" && kind != "google.protobuf.Duration" {
		option = "features.message_encoding = DELIMITED"
	}
	if option != "" {
		option = " [" + option + "]"
	}
	return fmt.Sprintf("%s %s f%d = %d%s;\n", label, kind, index, number, option)
}

// record is what a serializer writes, with the fields in any order.
func (d *dice) record(descriptor protoreflect.MessageDescriptor) []byte {
	m := dynamicpb.NewMessage(descriptor)
	d.budget = 150
	d.populate(m, 0)
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		panic(err)
	}
	if d.oneIn(2) {
		return data
	}
	fields := splitFields(data)
	d.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return slices.Concat(fields...)
}

func splitFields(data []byte) (fields [][]byte) {
	for len(data) > 0 {
		_, _, size := protowire.ConsumeField(data)
		fields, data = append(fields, data[:size]), data[size:]
	}
	return fields
}

func (d *dice) populate(m protoreflect.Message, depth int) {
	all := m.Descriptor().Fields()
	switch m.Descriptor().FullName() {
	case "google.protobuf.Timestamp":
		m.Set(all.Get(0), protoreflect.ValueOf(pick(d, 0, -1, -62135596800, 253402300799, d.Int64N(1<<32))))
		m.Set(all.Get(1), protoreflect.ValueOf(pick(d, 0, 999_999_999, d.Int32N(1e9))))
		return
	case "google.protobuf.Duration":
		sign := pick[int32](d, 1, -1)
		m.Set(all.Get(0), protoreflect.ValueOf(int64(sign)*pick(d, 0, 315576000000, d.Int64N(1000))))
		m.Set(all.Get(1), protoreflect.ValueOf(sign*pick(d, 0, 500_000_000, d.Int32N(1e9))))
		return
	case "google.protobuf.Value":
		if f := all.Get(d.IntN(all.Len())); f.Kind() == protoreflect.DoubleKind {
			m.Set(f, protoreflect.ValueOf(float64(d.IntN(100))/4))
		} else {
			d.set(m, f, depth)
		}
		return
	}
	for _, f := range d.fieldsOf(m.Descriptor()) {
		if d.IntN(depth+4) < 3 && (depth < 4 || f.Message() == nil) && (depth == 0 || d.budget > 0) {
			d.budget--
			d.set(m, f, depth)
		}
	}
}

func (d *dice) fieldsOf(m protoreflect.MessageDescriptor) (fields []protoreflect.FieldDescriptor) {
	for i := range m.Fields().Len() {
		fields = append(fields, m.Fields().Get(i))
	}
	if extension, err := d.extensions.FindExtensionByNumber(m.FullName(), 5000); err == nil {
		fields = append(fields, extension.TypeDescriptor())
	}
	return fields
}

func (d *dice) set(m protoreflect.Message, f protoreflect.FieldDescriptor, depth int) {
	count := d.IntN(4)
	if depth == 0 && d.oneIn(20) {
		count = 20
	}
	switch {
	case f.IsMap():
		entries := m.Mutable(f).Map()
		for range count {
			entries.Set(d.scalar(f.MapKey()).MapKey(), d.value(f.MapValue(), entries.NewValue(), depth))
		}
	case f.IsList():
		list := m.Mutable(f).List()
		for range count {
			list.Append(d.value(f, list.NewElement(), depth))
		}
	default:
		m.Set(f, d.value(f, m.NewField(f), depth))
	}
}

func (d *dice) value(f protoreflect.FieldDescriptor, empty protoreflect.Value, depth int) protoreflect.Value {
	if f.Message() == nil {
		return d.scalar(f)
	}
	d.populate(empty.Message(), depth+1)
	return empty
}

func (d *dice) scalar(f protoreflect.FieldDescriptor) protoreflect.Value {
	bits := pick(d, 0, 1, math.MaxUint64, 1<<63, 1<<31, d.Uint64(), d.Uint64()>>d.IntN(64), d.Uint64()>>d.IntN(64))
	text := strings.Repeat("x", pick(d, 0, 0, d.IntN(40), 130)) + pick(d, "", "a", "7", "null", "é", "\"\\\n\x00", "😀\ufffd")
	number := pick(d, math.Float64frombits(bits), float64(int64(bits)), float64(math.Float32frombits(uint32(bits))), d.NormFloat64(), math.Inf(-1))
	switch f.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(bits&1 == 1)
	case protoreflect.EnumKind:
		if values := f.Enum().Values(); f.Enum().IsClosed() || values.Len() == 1 || !d.oneIn(5) {
			return protoreflect.ValueOf(values.Get(d.IntN(values.Len())).Number())
		}
		return protoreflect.ValueOf(protoreflect.EnumNumber(bits))
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOf(int32(bits))
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return protoreflect.ValueOf(int64(bits))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOf(uint32(bits))
	case protoreflect.FloatKind:
		return protoreflect.ValueOf(float32(number))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(number)
	case protoreflect.StringKind:
		return protoreflect.ValueOf(text)
	case protoreflect.BytesKind:
		return protoreflect.ValueOf([]byte(text + pick(d, "", "\xff")))
	default:
		return protoreflect.ValueOf(bits)
	}
}

func (d *dice) damage(data []byte) []byte {
	data = append(slices.Clone(data), 0x08, 0x01)
	at := d.IntN(len(data))
	switch d.IntN(6) {
	case 0:
		return data[:at]
	case 1:
		return slices.Delete(data, at, at+1)
	case 2:
		return slices.Insert(data, at, byte(d.Uint32()))
	case 3:
		data[at] = byte(d.Uint32())
	default:
		data[at] ^= 1 << d.IntN(8)
	}
	return data[:len(data)-2*d.IntN(2)]
}

// otherTable returns the columns that other versions of a schema might have left.
// A wider one only has more columns, in another order.
func (d *dice) otherTable(t *delta.Type, wider bool) *delta.Type {
	if !wider && d.oneIn(12) && t.Kind != delta.Struct {
		return &delta.Type{Kind: pick(d, delta.Short, delta.Integer, delta.Long, delta.Float, delta.Double, delta.String, delta.Binary)}
	}
	other := *t
	other.Fields = nil
	for _, f := range t.Fields {
		if f.Type = d.otherTable(f.Type, wider); wider || !d.oneIn(25) {
			f.Nullable = wider || !d.oneIn(25)
			other.Fields = append(other.Fields, f)
		}
	}
	if t.Kind == delta.Struct {
		long := &delta.Type{Kind: delta.Long}
		other.Fields = append(other.Fields, delta.Field{Name: "added", Nullable: true, Type: pick(d, long, &delta.Type{Kind: delta.Array, Element: long})})
		d.Shuffle(len(other.Fields), func(i, j int) { other.Fields[i], other.Fields[j] = other.Fields[j], other.Fields[i] })
	}
	if t.Key != nil && t.Key.Kind == delta.Long {
		other.Key = d.otherTable(t.Key, wider)
	}
	if t.Element != nil {
		other.Element, other.ElementNullable = d.otherTable(t.Element, wider), wider || !d.oneIn(5)
	}
	return &other
}

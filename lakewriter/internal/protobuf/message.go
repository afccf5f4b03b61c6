package protobuf

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/naming"
)

// message is what both readers need of a descriptor, without its interfaces.
// It is shared and never changed.
type message struct {
	descriptor protoreflect.MessageDescriptor
	form       form
	// fields are as declared, and then the extensions.
	fields   []*field
	byNumber map[protowire.Number]*field
	oneofs   int
	columns  func() *delta.Type
}

// form says what a message stands for when it is a field's value.
type form uint8

const (
	plain form = iota
	timestamp
	duration
	wrapper
	// container is a Struct or a ListValue: its one field is all of it.
	container
	// dynamic is a google.protobuf.Value.
	dynamic
)

type field struct {
	key    string
	index  int
	number protowire.Number
	kind   protoreflect.Kind
	// wire is the type of one value that is not packed.
	wire protowire.Type
	// A map is a list of its entries too.
	list, isMap bool
	// oneof is -1 outside any.
	oneof   int
	message *message
	enum    *enum
	// verified says that a string which is not UTF-8 is a fault.
	verified bool
	// implied says that the field has a value even when it is absent. For a scalar
	// that is defaultText, or defaultBits as they would be on the wire.
	implied     bool
	defaultBits uint64
	defaultText []byte
}

type enum struct {
	names  map[int32]string
	closed bool
	// leading has the names from 0, as far as they are short and have no gap.
	leading []name
	longest int
}

// name is an enum value's, with room to be copied as a block.
type name struct {
	block columns.Block
	size  int
}

// refuses says whether a number is one that a closed enum leaves among the unknown fields.
func (e *enum) refuses(bits uint64) bool { return e != nil && e.closed && e.names[int32(bits)] == "" }

// accepts says whether a wire type is the field's. With another it is an unknown field.
func (f *field) accepts(wire protowire.Type) bool {
	return wire == f.wire || f.list && wire == protowire.BytesType && f.message == nil
}

// integer returns the value of a boolean, enum or integer. That of a uint64 is to be read as one.
func integer(kind protoreflect.Kind, bits uint64) int64 {
	switch kind {
	case protoreflect.BoolKind:
		return int64(min(bits, 1))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return int64(int32(bits))
	case protoreflect.Uint32Kind:
		return int64(uint32(bits))
	case protoreflect.Sint32Kind:
		return protowire.DecodeZigZag(bits & math.MaxUint32)
	case protoreflect.Sint64Kind:
		return protowire.DecodeZigZag(bits)
	default:
		return int64(bits)
	}
}

func isUnsigned64(kind protoreflect.Kind) bool {
	return kind == protoreflect.Uint64Kind || kind == protoreflect.Fixed64Kind
}

// declarations is a file or a message.
type declarations interface {
	Messages() protoreflect.MessageDescriptors
	Extensions() protoreflect.ExtensionDescriptors
}

// model builds the messages of one schema.
type model struct {
	messages   map[protoreflect.FullName]*message
	enums      map[protoreflect.FullName]*enum
	extensions map[protoreflect.FullName][]protoreflect.FieldDescriptor
}

func newMessages(files []protoreflect.FileDescriptor) map[protoreflect.FullName]*message {
	all := model{map[protoreflect.FullName]*message{}, map[protoreflect.FullName]*enum{}, map[protoreflect.FullName][]protoreflect.FieldDescriptor{}}
	for _, file := range files {
		all.declare(file)
	}
	for _, m := range all.messages {
		all.define(m)
	}
	return all.messages
}

func (all model) declare(scope declarations) {
	for i := range scope.Extensions().Len() {
		extension := scope.Extensions().Get(i)
		extended := extension.ContainingMessage().FullName()
		all.extensions[extended] = append(all.extensions[extended], extension)
	}
	for i := range scope.Messages().Len() {
		d := scope.Messages().Get(i)
		m := &message{descriptor: d, form: formOf(d), byNumber: map[protowire.Number]*field{}, oneofs: d.Oneofs().Len()}
		m.columns = sync.OnceValue(m.rowType)
		all.messages[d.FullName()] = m
		all.declare(d)
	}
}

func (all model) define(m *message) {
	taken := map[string]bool{}
	add := func(d protoreflect.FieldDescriptor) {
		f := all.newField(d)
		if d.IsExtension() && taken[naming.Fold(f.key)] {
			f.key = "[" + string(d.FullName()) + "]"
		}
		f.index, f.implied = len(m.fields), f.implied || m.descriptor.IsMapEntry()
		m.fields, m.byNumber[f.number], taken[naming.Fold(f.key)] = append(m.fields, f), f, true
	}
	for i := range m.descriptor.Fields().Len() {
		add(m.descriptor.Fields().Get(i))
	}
	extensions := all.extensions[m.descriptor.FullName()]
	slices.SortStableFunc(extensions, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	for _, d := range extensions {
		if m.byNumber[d.Number()] == nil && m.form == plain {
			add(d)
		}
	}
}

func (all model) newField(d protoreflect.FieldDescriptor) *field {
	f := &field{
		key: string(d.Name()), number: d.Number(), kind: d.Kind(), wire: wireType(d.Kind()), oneof: -1,
		list: d.Cardinality() == protoreflect.Repeated, isMap: d.IsMap(),
		verified: d.Syntax() == protoreflect.Proto3,
	}
	if features, ok := d.(interface{ EnforceUTF8() bool }); ok && d.Syntax() == protoreflect.Editions {
		f.verified = features.EnforceUTF8()
	}
	if o := d.ContainingOneof(); o != nil && !o.IsSynthetic() {
		f.oneof = o.Index()
	}
	f.implied = f.list || !d.HasPresence() || d.HasDefault() && f.oneof < 0
	if d.Message() != nil {
		f.message = all.messages[d.Message().FullName()]
	} else if !f.list {
		f.setDefault(d.Default())
	}
	if d.Enum() != nil {
		f.enum = all.enum(d.Enum())
	}
	return f
}

func (f *field) setDefault(value protoreflect.Value) {
	switch v := value.Interface().(type) {
	case bool:
		f.defaultBits = protowire.EncodeBool(v)
	case int32, int64:
		if f.defaultBits = uint64(value.Int()); f.kind == protoreflect.Sint32Kind || f.kind == protoreflect.Sint64Kind {
			f.defaultBits = protowire.EncodeZigZag(value.Int())
		}
	case uint32, uint64:
		f.defaultBits = value.Uint()
	case protoreflect.EnumNumber:
		f.defaultBits = uint64(v)
	case float32:
		f.defaultBits = uint64(math.Float32bits(v))
	case float64:
		f.defaultBits = math.Float64bits(v)
	case string:
		f.defaultText = []byte(v)
	case []byte:
		f.defaultText = v
	}
}

func (all model) enum(d protoreflect.EnumDescriptor) *enum {
	if all.enums[d.FullName()] == nil {
		e := &enum{names: map[int32]string{}, closed: d.IsClosed()}
		// Backwards, so that the first of a number's aliases stays.
		for i := d.Values().Len() - 1; i >= 0; i-- {
			e.names[int32(d.Values().Get(i).Number())] = string(d.Values().Get(i).Name())
			e.longest = max(e.longest, len(d.Values().Get(i).Name()))
		}
		for text := e.names[0]; text != "" && len(text) <= blockBytes; text = e.names[int32(len(e.leading))] {
			short := name{size: len(text)}
			copy(short.block[:], text)
			e.leading = append(e.leading, short)
		}
		all.enums[d.FullName()] = e
	}
	return all.enums[d.FullName()]
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.VarintType
	}
}

// formOf goes by the file too: a user's own message of the same name may have any fields.
func formOf(d protoreflect.MessageDescriptor) form {
	name, known := strings.CutPrefix(string(d.FullName()), "google.protobuf.")
	switch path := d.ParentFile().Path(); {
	case !known || !isCompiledIn(d.ParentFile()):
		return plain
	case name == "Timestamp":
		return timestamp
	case name == "Duration":
		return duration
	case name == "Struct" || name == "ListValue":
		return container
	case name == "Value":
		return dynamic
	case path == "google/protobuf/wrappers.proto":
		return wrapper
	default:
		return plain
	}
}

func isCompiledIn(file protoreflect.FileDescriptor) bool {
	compiled, _ := protoregistry.GlobalFiles.FindFileByPath(file.Path()) // nil if there is none
	return compiled == file
}

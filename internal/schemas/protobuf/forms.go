package protobuf

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Serialized returns the schema as a FileDescriptorProto in base64.
func (s *Schema) Serialized() string { return serialized(protodesc.ToFileDescriptorProto(s.File())) }

func serialized(file *descriptorpb.FileDescriptorProto) string {
	return base64.StdEncoding.EncodeToString(marshal(file))
}

// Text returns the schema as .proto text, with its messages at the same indexes.
// A descriptor that no text can express is returned as Serialized does.
func (s *Schema) Text() (text string) {
	if s.text != "" {
		return s.text
	}
	defer func() {
		if recover() != nil || text == "" {
			text = s.Serialized()
		}
	}()
	var imports protoregistry.Files
	for _, file := range s.files[:len(s.files)-1] {
		_ = imports.RegisterFile(file) // Parse has registered the same files
	}
	file := protodesc.ToFileDescriptorProto(s.File())
	file.SourceCodeInfo = layOut(file)
	placed, err := protodesc.NewFile(file, &imports)
	if err != nil {
		return ""
	}
	var out strings.Builder
	if (&protoprint.Printer{ForceFullyQualifiedNames: true}).PrintProtoFile(placed, &out) != nil {
		return ""
	}
	return out.String()
}

// layOut gives fields and nested messages the order in which to print them. A map or
// group declares a nested message where it stands, and records name those by index.
func layOut(file *descriptorpb.FileDescriptorProto) *descriptorpb.SourceCodeInfo {
	const fileMessages, messageFields, messageNested = 4, 2, 3 // field numbers in descriptor.proto
	info := new(descriptorpb.SourceCodeInfo)
	place := func(parent []int32, list int32, index int) []int32 {
		path := append(slices.Clone(parent), list, int32(index))
		line := int32(len(info.Location) + 1)
		info.Location = append(info.Location, &descriptorpb.SourceCodeInfo_Location{Path: path, Span: []int32{line, 0, 1}})
		return path
	}
	var visit func(*descriptorpb.DescriptorProto, []int32)
	visit = func(m *descriptorpb.DescriptorProto, path []int32) {
		indexes, next := map[string]int{}, 0
		for i, nested := range m.NestedType {
			indexes[nested.GetName()] = i
		}
		placeNested := func(end int) {
			for ; next < end; next++ {
				visit(m.NestedType[next], place(path, messageNested, next))
			}
		}
		for i, f := range m.Field {
			at, nested := indexes[f.GetTypeName()[strings.LastIndexByte(f.GetTypeName(), '.')+1:]]
			if nested && (m.NestedType[at].GetOptions().GetMapEntry() || f.GetType() == descriptorpb.FieldDescriptorProto_TYPE_GROUP) {
				placeNested(at + 1)
			}
			place(path, messageFields, i)
		}
		placeNested(len(m.NestedType))
	}
	for i, m := range file.MessageType {
		visit(m, place(nil, fileMessages, i))
	}
	return info
}

// Normal returns a text that is equal for two schemas which differ only in layout:
// form, file name, comments, spelling of type names, and order of imports and fields.
// The order of messages counts, since records name them by index.
func (s *Schema) Normal() string {
	file := protodesc.ToFileDescriptorProto(s.File())
	for _, i := range file.PublicDependency {
		file.Dependency[i] += " public"
	}
	slices.Sort(file.Dependency)
	file.Name, file.PublicDependency, file.WeakDependency = nil, nil, nil
	normalizeFields(file.Extension)
	normalizeMessages(file.MessageType)
	return base64.StdEncoding.EncodeToString(append(marshal(file), s.unlinked...))
}

func normalizeMessages(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		normalizeFields(m.Field)
		normalizeFields(m.Extension)
		normalizeMessages(m.NestedType)
	}
}

func normalizeFields(fields []*descriptorpb.FieldDescriptorProto) {
	slices.SortStableFunc(fields, func(a, b *descriptorpb.FieldDescriptorProto) int { return cmp.Compare(a.GetNumber(), b.GetNumber()) })
	for _, f := range fields {
		// Some compilers write the default JSON name down and some do not.
		words := strings.Split(f.GetName(), "_")
		for i, word := range words {
			if i > 0 && word != "" {
				words[i] = strings.ToUpper(word[:1]) + word[1:]
			}
		}
		if f.GetJsonName() == strings.Join(words, "") {
			f.JsonName = nil
		}
	}
}

// marshal cannot fail: descriptors are proto2, whose strings are not checked.
func marshal(m proto.Message) []byte {
	data, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(m)
	return data
}

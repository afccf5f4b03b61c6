package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/schemas"
)

const (
	// messageNameBytesMax bounds a type's name with those around it, since each use stands for all of that.
	messageNameBytesMax = 4096
	// scopeBytesMax bounds those names as all that is declared in a type repeats them.
	scopeBytesMax = 4 << 20
)

// ParseMessage parses a serialized DescriptorProto as the one message of a file. It may
// have been cut out of a compiled file, whose package and syntax it then lacks, or been
// built by hand, as Zerobus's SDKs do from a table, without regard to protoc's rules for names.
func ParseMessage(data []byte) (*Schema, error) {
	file, err := fileAround(data)
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf descriptor: %w", err)
	}
	return Parse(&schemas.Source{Kind: schemas.Protobuf, Text: serialized(file)})
}

func fileAround(data []byte) (*descriptorpb.FileDescriptorProto, error) {
	root := new(descriptorpb.DescriptorProto)
	options := proto.UnmarshalOptions{RecursionLimit: nestingMax, DiscardUnknown: true, Resolver: new(protoregistry.Types)}
	switch err := options.Unmarshal(data, root); {
	case err != nil || !protoreflect.Name(root.GetName()).IsValid():
		return nil, errors.New("it is not a named DescriptorProto; send the descriptor of the records' message, not of its file")
	case len(root.Field) == 0:
		return nil, fmt.Errorf("the message %.200s has no fields; send the descriptor of the records' message", root.GetName())
	}
	l := &loose{root: root.GetName(), types: map[string]*declaration{}, file: &descriptorpb.FileDescriptorProto{
		Name: new(rootName), MessageType: []*descriptorpb.DescriptorProto{root},
	}}
	if err := l.declare(nil, &declaration{name: root.Name, message: root}); err != nil {
		return nil, err
	}
	for _, d := range l.messages {
		for _, f := range d.message.Field {
			if err := l.resolve(d, f); err != nil {
				return nil, err
			}
		}
	}
	proto3 := slices.ContainsFunc(l.messages, (*declaration).showsProto3)
	if proto3 {
		l.file.Syntax = new("proto3")
	}
	for _, d := range l.messages {
		d.conform(proto3)
	}
	for _, u := range l.uses {
		u.field.TypeName = new(u.of.fullName())
	}
	return l.file, nil
}

// loose is a message without a file, on its way to one.
type loose struct {
	file *descriptorpb.FileDescriptorProto
	root string
	// types are by their names as they came, which start with the root's.
	types    map[string]*declaration
	messages []*declaration
	uses     []use
	// prefix is what stands before the root's name in full names, once one has shown it.
	prefix     string
	scopeBytes int
}

// declaration is a message or, if that is nil, an enum.
type declaration struct {
	parent  *declaration
	path    string
	name    *string // points into the descriptor
	message *descriptorpb.DescriptorProto
	nested  []*declaration
	// mapField is the name of the field whose entries it describes, if any.
	mapField string
}

type use struct {
	field *descriptorpb.FieldDescriptorProto
	of    *declaration
}

func (d *declaration) fullName() string {
	if d == nil {
		return ""
	}
	return d.parent.fullName() + "." + *d.name
}

func (l *loose) declare(parent, d *declaration) error {
	if d.name == nil {
		return fmt.Errorf("a type in %.200s has no name", parent.path)
	}
	if d.path = *d.name; parent != nil {
		d.parent, d.path, parent.nested = parent, parent.path+"."+d.path, append(parent.nested, d)
	}
	switch {
	case len(d.path) > messageNameBytesMax:
		return fmt.Errorf("the name of %.200s is longer than %d bytes", d.path, messageNameBytesMax)
	case l.types[d.path] != nil:
		return fmt.Errorf("%.200s is declared twice", d.path)
	}
	if l.types[d.path] = d; d.message == nil {
		return nil
	}
	l.messages = append(l.messages, d)
	if l.scopeBytes += len(d.path) * members(d.message); l.scopeBytes > scopeBytesMax {
		return fmt.Errorf("the full names of its fields and types take more than %d MiB; give the messages shorter names", scopeBytesMax>>20)
	}
	for _, m := range d.message.NestedType {
		if err := l.declare(d, &declaration{name: m.Name, message: m}); err != nil {
			return err
		}
	}
	for _, e := range d.message.EnumType {
		if err := l.declare(d, &declaration{name: e.Name}); err != nil {
			return err
		}
	}
	return nil
}

func members(m *descriptorpb.DescriptorProto) int {
	count := len(m.Field) + len(m.OneofDecl) + len(m.NestedType) + len(m.EnumType)
	for _, e := range m.EnumType {
		count += len(e.Value)
	}
	return count
}

func (l *loose) resolve(scope *declaration, f *descriptorpb.FieldDescriptorProto) error {
	name := f.GetTypeName()
	if name == "" {
		f.TypeName = nil
		return nil
	}
	if found := l.find(scope, name); found != nil {
		if found.message.GetOptions().GetMapEntry() {
			found.mapField = f.GetName()
		}
		l.uses = append(l.uses, use{f, found})
		return nil
	}
	known, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.TrimPrefix(name, ".")))
	if err != nil || compiledFile(known.ParentFile().Path()) == nil {
		return fmt.Errorf("the field %.200s.%.200s has the type %.200s, which the descriptor does not hold; declare that type inside the message %.200s",
			scope.path, f.GetName(), name, l.root)
	}
	f.TypeName = new("." + string(known.FullName()))
	if path := known.ParentFile().Path(); !slices.Contains(l.file.Dependency, path) {
		l.file.Dependency = append(l.file.Dependency, path)
	}
	return nil
}

// find looks outwards from a scope, and then takes the name for a full one of any package.
func (l *loose) find(scope *declaration, name string) *declaration {
	if len(name) > 2*messageNameBytesMax {
		return nil
	}
	if name[0] != '.' {
		for ; scope != nil; scope = scope.parent {
			if found := l.types[scope.path+"."+name]; found != nil {
				return found
			}
		}
		name = "." + name
	}
	if strings.HasPrefix(name, ".google.protobuf.") || strings.HasPrefix(name, ".google.type.") {
		return nil
	}
	for i := range name {
		if name[i] != '.' || l.prefix != "" && name[:i+1] != l.prefix || !strings.HasPrefix(name[i+1:], l.root) {
			continue
		}
		if found := l.types[name[i+1:]]; found != nil {
			l.prefix = name[:i+1]
			return found
		}
	}
	return nil
}

// showsProto3 looks for the one trace that proto3 leaves in a message: the oneof that
// a compiler gives to an optional field. The SDKs set the flag without it.
func (d *declaration) showsProto3() bool {
	return slices.ContainsFunc(d.message.Field, func(f *descriptorpb.FieldDescriptorProto) bool {
		return f.GetProto3Optional() && f.OneofIndex != nil
	})
}

// conform drops what has no bearing on reading, and renames the nested types that protoc would refuse.
func (d *declaration) conform(proto3 bool) {
	m, taken := d.message, map[string]bool{}
	m.Extension = nil
	for _, f := range m.Field {
		taken[f.GetName()], f.JsonName, f.Options = true, nil, nil
		if !proto3 {
			f.Proto3Optional = nil
		}
	}
	for _, n := range d.nested {
		if n.mapField != "" {
			*n.name = entryName(n.mapField)
			taken[*n.name] = true
		}
	}
	for i, n := range d.nested {
		if n.mapField == "" && taken[*n.name] {
			*n.name = fmt.Sprintf("%s__%d", *n.name, i)
		}
	}
}

// entryName is what the entries of a map field must be called.
func entryName(field string) string {
	var name strings.Builder
	for word := range strings.SplitSeq(field, "_") {
		if word != "" {
			name.WriteString(strings.ToUpper(word[:1]) + word[1:])
		}
	}
	return name.String() + "Entry"
}

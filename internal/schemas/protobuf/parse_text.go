package protobuf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Imports returns the paths that .proto text imports.
func Imports(path, text string) ([]string, error) {
	parsed, err := parseText(path, text)
	if err != nil {
		return nil, err
	}
	return parsed.FileDescriptorProto().Dependency, nil
}

func parseText(path, text string) (parser.Result, error) {
	if nesting(text) > nestingMax {
		return nil, fmt.Errorf("%.200s nests deeper than %d levels", path, nestingMax)
	}
	tree, err := parser.Parse(path, strings.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	// Confluent's Java serializer spells out a map's entry message, which protoc forbids.
	var first error
	spelledOut := false
	parsed, _ := parser.ResultFromAST(tree, true, reporter.NewHandler(reporter.NewReporter(func(err reporter.ErrorWithPos) error {
		if strings.Contains(err.Error(), "map_entry option should not be set explicitly") {
			spelledOut = true
			return nil
		}
		first = err
		return err
	}, nil)))
	if first != nil || !spelledOut {
		return parsed, first
	}
	file := parsed.FileDescriptorProto()
	removeOptions(file.ProtoReflect(), func(owner proto.Message, option *descriptorpb.UninterpretedOption) bool {
		message, ok := owner.(*descriptorpb.MessageOptions)
		if ok = ok && !isCustom(option) && option.Name[0].GetNamePart() == "map_entry"; ok {
			message.MapEntry = proto.Bool(option.GetIdentifierValue() == "true")
		}
		return ok
	})
	return parser.ResultWithoutAST(file), nil
}

// nesting returns how deep the brackets outside strings and comments go.
func nesting(text string) (deepest int) {
	skipTo := func(i int, end string) int {
		if at := strings.Index(text[i:], end); at >= 0 {
			return i + at + len(end) - 1
		}
		return len(text)
	}
	for i, depth := 0, 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '{' || c == '[' || c == '<':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']' || c == '>':
			depth = max(depth-1, 0)
		case c == '"' || c == '\'':
			for i++; i < len(text) && text[i] != c && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case strings.HasPrefix(text[i:], "//"):
			i = skipTo(i, "\n")
		case strings.HasPrefix(text[i:], "/*"):
			i = skipTo(i+2, "*/")
		}
	}
	return deepest
}

// linkText resolves a file's names and options. Confluent's registry takes custom
// options that nothing declares, and Kafka Connect writes such. They have no say in
// a record, so a file that links only without its custom options is taken without them.
func linkText(parsed parser.Result, imports linker.Files) (file *descriptorpb.FileDescriptorProto, unlinked []byte, err error) {
	// Linking changes its input, and parser.Clone needs a syntax tree.
	trial := parser.ResultWithoutAST(proto.CloneOf(parsed.FileDescriptorProto()))
	if file, err = link(trial, imports); err == nil {
		return file, nil, nil
	}
	removeOptions(parsed.FileDescriptorProto().ProtoReflect(), func(_ proto.Message, option *descriptorpb.UninterpretedOption) bool {
		if isCustom(option) {
			unlinked = append(unlinked, marshal(option)...)
		}
		return isCustom(option)
	})
	file, err = link(parsed, imports)
	return file, unlinked, err
}

func link(parsed parser.Result, imports linker.Files) (*descriptorpb.FileDescriptorProto, error) {
	handler, symbols := reporter.NewHandler(nil), new(linker.Symbols)
	linked, err := linker.Link(parsed, imports, symbols, handler)
	if err != nil {
		return nil, err
	}
	if _, err := options.InterpretOptions(linked, handler); err != nil {
		return nil, err
	}
	if err := linked.ValidateOptions(handler, symbols); err != nil {
		return nil, err
	}
	// Through bytes, custom options become unknown fields, as in a descriptor that was sent.
	file := new(descriptorpb.FileDescriptorProto)
	return file, proto.UnmarshalOptions{Resolver: new(protoregistry.Types)}.Unmarshal(marshal(linked.FileDescriptorProto()), file)
}

func isCustom(option *descriptorpb.UninterpretedOption) bool {
	return slices.ContainsFunc(option.Name, (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension)
}

// removeOptions removes the chosen options, not yet interpreted, from all of a descriptor.
func removeOptions(m protoreflect.Message, chosen func(owner proto.Message, option *descriptorpb.UninterpretedOption) bool) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Message() == nil || !m.Has(field) {
			continue
		}
		if !field.IsList() {
			removeOptions(m.Get(field).Message(), chosen)
			continue
		}
		list, kept := m.Mutable(field).List(), 0
		for j := range list.Len() {
			element := list.Get(j)
			if option, ok := element.Message().Interface().(*descriptorpb.UninterpretedOption); !ok {
				removeOptions(element.Message(), chosen)
			} else if chosen(m.Interface(), option) {
				continue
			}
			list.Set(kept, element)
			kept++
		}
		list.Truncate(kept)
	}
}

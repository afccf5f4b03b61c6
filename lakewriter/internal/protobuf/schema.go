package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/internal/schemas"
	parser "lakeward/internal/schemas/protobuf"
	"lakeward/lakewriter/internal/typed"
)

// choicesListedMax bounds the names in an error.
const choicesListedMax = 30

type schema struct {
	file     protoreflect.FileDescriptor
	messages map[protoreflect.FullName]*message
	// first is what nearly every record selects. It is nil in a file without messages.
	first *message
}

// Compile returns an error whose text is fit for a rejected record's reason.
func Compile(source *schemas.Source) (typed.Schema, error) {
	s, err := compile(source)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// CompileMessage is Compile for a serialized DescriptorProto.
func CompileMessage(descriptor []byte) (typed.Message, error) {
	parsed, err := parser.ParseMessage(descriptor)
	if err != nil {
		return nil, err
	}
	return newSchema(parsed).first, nil
}

func compile(source *schemas.Source) (*schema, error) {
	parsed, err := parser.Parse(source)
	if err != nil {
		return nil, err
	}
	return newSchema(parsed), nil
}

func newSchema(parsed *parser.Schema) *schema {
	s := &schema{file: parsed.File(), messages: newMessages(parsed.Files())}
	if s.file.Messages().Len() > 0 {
		s.first = s.messages[s.file.Messages().Get(0).FullName()]
	}
	return s
}

var errIndexes = errors.New("the Protobuf message indexes after the schema id are missing or malformed; send the record with Confluent's serializer")

// Select reads the message indexes: their count, then the place of a message in the
// file and of each next one within it, all as zigzag varints. No indexes mean the first.
func (s *schema) Select(after []byte) (typed.Message, int, error) {
	count, used := binary.Varint(after)
	switch {
	case used <= 0 || count < 0 || count > int64(len(after)):
		return nil, 0, errIndexes
	case s.first == nil:
		return nil, 0, errors.New("the Protobuf schema declares no message")
	case count == 0:
		return s.first, used, nil
	}
	var chosen protoreflect.MessageDescriptor
	for choices := s.file.Messages(); count > 0; count-- {
		index, size := binary.Varint(after[used:])
		if size <= 0 {
			return nil, 0, errIndexes
		}
		if index < 0 || index >= int64(choices.Len()) {
			return nil, 0, fmt.Errorf("the Protobuf message index %d names none of the %d messages at that level of the schema", index, choices.Len())
		}
		chosen = choices.Get(int(index))
		choices, used = chosen.Messages(), used+size
	}
	return s.messages[chosen.FullName()], used, nil
}

// Named returns the message of a schema or its imports that has a full name, or that
// alone has a short one. The name may be empty if the schema's own file has one
// top-level message; a file without messages stands for those that it imports.
func Named(source *schemas.Source, name string) (typed.Message, error) {
	s, err := compile(source)
	if err != nil {
		return nil, err
	}
	name = strings.TrimPrefix(strings.TrimSpace(name), ".")
	if m := s.messages[protoreflect.FullName(name)]; m != nil && !m.descriptor.IsMapEntry() {
		return m, nil
	}
	var all, matches []string
	for full, m := range s.messages {
		file := m.descriptor.ParentFile()
		if m.descriptor.IsMapEntry() || parser.IsBuiltIn(file.Path()) {
			continue
		}
		all = append(all, string(full))
		own := m.descriptor.Parent() == file && (file == s.file || s.first == nil)
		if name == "" && own || strings.HasSuffix(string(full), "."+name) {
			matches = append(matches, string(full))
		}
	}
	switch {
	case len(matches) == 1:
		return s.messages[protoreflect.FullName(matches[0])], nil
	case len(all) == 0:
		return nil, errors.New("it declares no message")
	case name == "":
		return nil, fmt.Errorf("it has several messages; set `message` to one of %s", listChoices(all))
	case len(matches) == 0:
		return nil, fmt.Errorf("it has no message %q; set `message` to one of %s", name, listChoices(all))
	default:
		return nil, fmt.Errorf("it has several messages named %q; set `message` to one of %s", name, listChoices(matches))
	}
}

func listChoices(names []string) string {
	slices.Sort(names)
	if more := len(names) - choicesListedMax; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:choicesListedMax], ", "), more)
	}
	return strings.Join(names, ", ")
}

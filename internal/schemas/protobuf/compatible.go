package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// CanRead returns the reasons why s cannot read all that was written with writer.
// Each starts with the name that Confluent's registry has for the difference.
func (s *Schema) CanRead(writer *Schema) []string {
	c := comparison{seen: map[[2]protoreflect.FullName]bool{}}
	if was, is := writer.File().Package(), s.File().Package(); was != is {
		c.add("PACKAGE_CHANGED", "the writer's package is %q and the reader's is %q", was, is)
	}
	c.messages(writer.File().Messages(), s.File().Messages())
	return c.reasons
}

// comparison walks two schemas. In its methods, was is the writer's and is the reader's.
type comparison struct {
	reasons []string
	seen    map[[2]protoreflect.FullName]bool
}

func (c *comparison) add(difference, format string, arguments ...any) {
	c.reasons = append(c.reasons, difference+": "+fmt.Sprintf(format, arguments...))
}

func (c *comparison) messages(was, is protoreflect.MessageDescriptors) {
	for i := range was.Len() {
		switch m, other := was.Get(i), is.ByName(was.Get(i).Name()); {
		case m.IsMapEntry():
		case other == nil:
			c.add("MESSAGE_REMOVED", "the reader lacks the message %s", m.FullName())
		default:
			c.message(m, other)
		}
	}
}

func (c *comparison) message(was, is protoreflect.MessageDescriptor) {
	pair := [2]protoreflect.FullName{was.FullName(), is.FullName()}
	if c.seen[pair] {
		return
	}
	c.seen[pair] = true
	for i := range was.Fields().Len() {
		f := was.Fields().Get(i)
		other := is.Fields().ByNumber(f.Number())
		if other != nil {
			c.field(f, other)
		} else if f.Cardinality() == protoreflect.Required {
			c.add("REQUIRED_FIELD_REMOVED", "the reader lacks the required field %s", describe(f))
		}
		if o := oneof(f); o != nil {
			if kept := is.Oneofs().ByName(o.Name()); kept != nil && (other == nil || oneof(other) != kept) {
				c.add("ONEOF_FIELD_REMOVED", "the reader's oneof %s lacks the field %s", o.Name(), describe(f))
			}
		}
	}
	for i := range is.Fields().Len() {
		if f := is.Fields().Get(i); f.Cardinality() == protoreflect.Required && was.Fields().ByNumber(f.Number()) == nil {
			c.add("REQUIRED_FIELD_ADDED", "the writer lacks the required field %s", describe(f))
		}
	}
	for i := range is.Oneofs().Len() {
		c.moves(was, is.Oneofs().Get(i))
	}
	c.messages(was.Messages(), is.Messages())
}

// moves finds fields that the writer may set together and of which the reader keeps one.
func (c *comparison) moves(was protoreflect.MessageDescriptor, is protoreflect.OneofDescriptor) {
	moved, stayed := 0, 0
	for i := range is.Fields().Len() {
		if f := was.Fields().ByNumber(is.Fields().Get(i).Number()); f != nil && oneof(f) == nil {
			moved++
		} else if f != nil {
			stayed++
		}
	}
	if moved > 1 {
		c.add("MULTIPLE_FIELDS_MOVED_TO_ONEOF", "the reader's oneof %s has %d fields that the writer may set together", is.FullName(), moved)
	} else if moved == 1 && stayed > 0 {
		c.add("FIELD_MOVED_TO_EXISTING_ONEOF", "the reader's oneof %s has a field that the writer may set beside the others", is.FullName())
	}
}

func (c *comparison) field(was, is protoreflect.FieldDescriptor) {
	changed := func(difference string) {
		c.add(difference, "the field %s is %s for the writer and %s for the reader", describe(is), typeName(was), typeName(is))
	}
	switch {
	case was.IsMap() != is.IsMap(), (was.Message() == nil) != (is.Message() == nil):
		changed("FIELD_KIND_CHANGED")
	case was.IsMap():
		c.field(was.MapKey(), is.MapKey())
		c.field(was.MapValue(), is.MapValue())
	case was.Message() != nil && localName(was.Message()) != localName(is.Message()):
		changed("FIELD_NAMED_TYPE_CHANGED")
	case family(was.Kind()) != family(is.Kind()):
		changed("FIELD_SCALAR_KIND_CHANGED")
	case was.Message() != nil:
		c.message(was.Message(), is.Message())
	case family(was.Kind()) != protoreflect.BytesKind && hasLabel(was) && hasLabel(is) && was.Cardinality() != is.Cardinality():
		changed("FIELD_NUMERIC_LABEL_CHANGED")
	}
}

// family returns one kind for all that read each other's bytes.
func family(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	default:
		return kind
	}
}

// hasLabel says whether a field is written with one. Confluent compares no others.
func hasLabel(f protoreflect.FieldDescriptor) bool {
	return f.IsList() || f.HasOptionalKeyword() || f.Cardinality() == protoreflect.Required
}

// oneof leaves out the one that stands for proto3's "optional".
func oneof(f protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if o := f.ContainingOneof(); o != nil && !o.IsSynthetic() {
		return o
	}
	return nil
}

func localName(m protoreflect.MessageDescriptor) string {
	return strings.TrimPrefix(string(m.FullName()), string(m.ParentFile().Package())+".")
}

func describe(f protoreflect.FieldDescriptor) string {
	return fmt.Sprintf("%s = %d", f.FullName(), f.Number())
}

func typeName(f protoreflect.FieldDescriptor) string {
	name := f.Kind().String()
	switch {
	case f.IsMap():
		return fmt.Sprintf("map<%s, %s>", typeName(f.MapKey()), typeName(f.MapValue()))
	case f.Message() != nil:
		name = string(f.Message().FullName())
	case f.Enum() != nil:
		name = string(f.Enum().FullName())
	}
	if hasLabel(f) {
		return f.Cardinality().String() + " " + name
	}
	return name
}

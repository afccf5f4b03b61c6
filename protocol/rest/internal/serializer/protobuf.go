package serializer

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"lakeward/internal/schemas"
	"lakeward/internal/schemas/protobuf"
	"lakeward/protocol/rest/internal/rawjson"
)

type protobufSerializer struct {
	message protoreflect.MessageDescriptor
	options protojson.UnmarshalOptions
}

func compileProtobuf(source *schemas.Source) (Serializer, error) {
	schema, err := protobuf.Parse(source)
	if err != nil {
		return nil, err
	}
	if schema.File().Messages().Len() == 0 {
		return nil, errors.New("the Protobuf schema has no message")
	}
	files := new(protoregistry.Files)
	for _, file := range schema.Files() {
		if err := files.RegisterFile(file); err != nil {
			return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
		}
	}
	return &protobufSerializer{
		schema.File().Messages().Get(0),
		protojson.UnmarshalOptions{Resolver: dynamicpb.NewTypes(files), RecursionLimit: depthMax},
	}, nil
}

func (s *protobufSerializer) Name() string { return string(s.message.FullName()) }

func (s *protobufSerializer) Serialize(id int32, value rawjson.Value, room Room) ([]byte, error) {
	if err := room(treeBytes(value)); err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(s.message)
	if err := s.options.Unmarshal(value, message); err != nil {
		return nil, fmt.Errorf("it does not match its Protobuf schema: %.300s", err.Error())
	}
	// The zero is the index of the first message. Equal keys must have equal bytes.
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(append(prefix(id), 0), message)
}

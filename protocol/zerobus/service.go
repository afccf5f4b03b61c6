package zerobus

import (
	"context"
	_ "embed"
	"sync"

	"github.com/bufbuild/protocompile"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

const (
	protoPath   = "zerobus.proto"
	serviceName = "databricks.zerobus.Zerobus"
)

//go:embed zerobus.proto
var protoSource string

// protoFile is compiled from the text that users generate their clients from.
var protoFile = sync.OnceValue(func() protoreflect.FileDescriptor {
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{protoPath: protoSource})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(context.Background(), protoPath)
	if err != nil {
		panic(err) // The text is a constant.
	}
	return files[0]
})

// message is any but those that bring records, which parseIngest reads.
type message struct{ protoreflect.Message }

func newMessage(name string) message {
	return message{dynamicpb.NewMessage(protoFile().Messages().ByName(protoreflect.Name(name)))}
}

func (m message) field(name string) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(protoreflect.Name(name))
}

func (m message) has(name string) bool               { return m.field(name) != nil && m.Has(m.field(name)) }
func (m message) get(name string) protoreflect.Value { return m.Get(m.field(name)) }
func (m message) set(name string, value any)         { m.Set(m.field(name), protoreflect.ValueOf(value)) }

// child returns a field that is a message, and sets it if it is absent.
func (m message) child(name string) message { return message{m.Mutable(m.field(name)).Message()} }

// method is one of the two that stream records.
type method struct {
	name       string
	persistent bool
	// These are the numbers of ingest_record and ingest_record_batch in its request.
	recordField, batchField protoreflect.FieldNumber
}

var (
	ephemeral  = method{"EphemeralStream", false, 2, 3}
	persistent = method{"PersistentStream", true, 3, 4}
)

func (s *serving) describeService() *grpc.ServiceDesc {
	service := &grpc.ServiceDesc{ServiceName: serviceName, Metadata: protoPath, Methods: []grpc.MethodDesc{{MethodName: "RetireStream", Handler: s.retire}}}
	for _, m := range []method{ephemeral, persistent} {
		service.Streams = append(service.Streams, grpc.StreamDesc{
			StreamName: m.name, ClientStreams: true, ServerStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error { return s.serveCall(m, stream) },
		})
	}
	return service
}

// descriptors serves reflection. It leaves the global registry alone, where a
// program that links generated code has the same names.
type descriptors struct{ own protoregistry.Files }

func (d *descriptors) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	if file, err := d.own.FindFileByPath(path); err == nil {
		return file, nil
	}
	return protoregistry.GlobalFiles.FindFileByPath(path)
}

func (d *descriptors) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	if found, err := d.own.FindDescriptorByName(name); err == nil {
		return found, nil
	}
	return protoregistry.GlobalFiles.FindDescriptorByName(name)
}

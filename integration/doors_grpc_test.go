//go:build interop

package integration

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/avro"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

func doorsCompile(t testing.TB, text string) protoreflect.MessageDescriptors {
	t.Helper()
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"a.proto": text})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(t.Context(), "a.proto")
	must(t, err)
	return files[0].Messages()
}

// doorsAvroData turns records in Avro's JSON encoding into its binary one.
func doorsAvroData(t testing.TB, records []string) (data [][]byte) {
	t.Helper()
	schema, err := avro.Parse(doorsAvro)
	must(t, err)
	for _, record := range records {
		var value any
		must(t, schema.DecodeJSON([]byte(record), &value))
		datum, err := schema.Encode(value)
		must(t, err)
		data = append(data, datum)
	}
	return data
}

type doorsObject = map[string]any

func (s *server) doorsStreamJSON(table string, records []string) {
	s.doorsStream(doorsObject{"table_name": table, "record_type": "JSON"}, "json_batch", records)
}

func (s *server) doorsStreamAvro(table string, records []string) {
	s.doorsStream(doorsObject{"table_name": table, "record_type": "AVRO", "avro_schema_json": doorsAvro}, "avro_batch", doorsAvroData(s.t, records))
}

func (s *server) doorsStreamProtobuf(table string, records []string) {
	order := doorsCompile(s.t, doorsProto).Get(0)
	descriptor, err := proto.Marshal(protodesc.ToDescriptorProto(order))
	must(s.t, err)
	data := make([][]byte, len(records))
	for i, record := range records {
		message := dynamicpb.NewMessage(order)
		must(s.t, prototext.Unmarshal([]byte(record), message))
		data[i], err = proto.Marshal(message)
		must(s.t, err)
	}
	s.doorsStream(doorsObject{"table_name": table, "record_type": "PROTO", "descriptor_proto": descriptor}, "proto_encoded_batch", data)
}

// doorsStream sends one batch on an ephemeral stream, and waits for the stream's end.
func (s *server) doorsStream(create doorsObject, batchField string, records any) {
	t := s.t
	t.Helper()
	text, err := os.ReadFile("../protocol/zerobus/zerobus.proto")
	must(t, err)
	messages := doorsCompile(t, string(text))
	connection, err := grpc.NewClient(s.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer func() { _ = connection.Close() }()
	stream, err := connection.NewStream(patient(t), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/databricks.zerobus.Zerobus/EphemeralStream")
	must(t, err)
	for _, fields := range []doorsObject{
		{"create_stream": create},
		{"ingest_record_batch": doorsObject{"offset_id": 0, batchField: doorsObject{"records": records}}},
	} {
		request := dynamicpb.NewMessage(messages.ByName("EphemeralStreamRequest"))
		must(t, protojson.Unmarshal([]byte(asJSON(t, fields)), request))
		must(t, stream.SendMsg(request))
		must(t, stream.RecvMsg(dynamicpb.NewMessage(messages.ByName("EphemeralStreamResponse"))))
	}
	must(t, stream.CloseSend())
	if err := stream.RecvMsg(dynamicpb.NewMessage(messages.ByName("EphemeralStreamResponse"))); !errors.Is(err, io.EOF) {
		t.Fatalf("the stream ended with %v", err)
	}
}

package zerobus

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/entry"
)

const (
	tableHeader    = "x-databricks-zerobus-table-name"
	clientBytesMax = 255
)

// recordTypes has each format's value of RecordType.
var recordTypes = map[entry.Format]struct {
	number protoreflect.EnumNumber
	name   string
}{entry.Protobuf: {1, "PROTO"}, entry.JSON: {2, "JSON"}, entry.Avro: {4, "AVRO"}}

// target is where a stream's records go, and how they are read.
type target struct {
	table   string
	reading entry.Reading
	// hold is nil for an ephemeral stream.
	hold *broker.Resumable
}

// open acts on a call's first message, and returns the answer.
func (c *call) open(ctx context.Context, data []byte) (t target, response message, err error) {
	request, response := newMessage(c.method.name+"Request"), c.response()
	// A batch of tiny records would take many times its size to unmarshal.
	if !bringsRecords(c.method, data) && proto.Unmarshal(data, request.Interface()) != nil {
		return t, response, errMalformed
	}
	switch {
	case request.has("create_stream"):
		create, id := request.child("create_stream"), c.stream.ID()
		if c.method.persistent {
			create = create.child("create_stream")
		}
		if t, err = c.create(ctx, create); t.hold != nil {
			id = t.hold.ID
		}
		response.child("create_stream_response").set("stream_id", id)
	case request.has("resume_stream"):
		resumed := response.child("resume_stream_response")
		if t, err = c.resume(ctx, request.child("resume_stream")); err == nil && t.hold.Position > 0 {
			resumed.set("last_committed_offset", t.hold.Position-1)
		}
	case c.method.persistent:
		err = invalid("the first message must be create_stream or resume_stream")
	default:
		err = invalid("the first message must be create_stream")
	}
	return t, response, err
}

func (c *call) create(ctx context.Context, request message) (t target, err error) {
	t.table = request.get("table_name").String()
	if err := checkTable(ctx, t.table); err != nil {
		return t, err
	}
	if err := c.principal.Check(auth.Write, t.table); err != nil {
		return t, err
	}
	format, err := formatOf(request, entry.Protobuf)
	if err != nil {
		return t, err
	}
	var avroSchema []byte
	if format == entry.Avro {
		avroSchema = []byte(request.get("avro_schema_json").String())
	}
	if t.reading, err = readingOf(format, request, avroSchema); err != nil {
		return t, err
	}
	if _, errs := c.stream.EnsureTopics(ctx, []string{t.table}); errs[0] != nil {
		return t, errs[0]
	}
	if c.method.persistent {
		// A client that resumes sends its descriptor again, but has no field for an Avro schema.
		t.hold, err = c.stream.CreateResumable(ctx, t.table, append([]byte{byte(format)}, avroSchema...))
	}
	return t, err
}

func (c *call) resume(ctx context.Context, request message) (t target, err error) {
	if !request.has("stream_id") {
		return t, invalid("resume_stream has no stream_id; give the one that create_stream returned")
	}
	t.hold, err = c.stream.Resume(ctx, request.get("stream_id").String(), func(table string, note []byte) error {
		created := entry.Format(note[0])
		format, err := formatOf(request, created)
		if err != nil {
			return err
		}
		if format != created {
			return invalid("the stream was created for %s records, not %s; resume it with that record_type", recordTypes[created].name, recordTypes[format].name)
		}
		if t.reading, err = readingOf(format, request, note[1:]); err != nil {
			return err
		}
		t.table = table
		return checkTable(ctx, table)
	})
	return t, err
}

func checkTable(ctx context.Context, table string) error {
	if table == "" {
		return invalid("table_name is empty; give a name like catalog.schema.table")
	}
	if named := headerOf(ctx, tableHeader); named != "" && named != table {
		return invalid("the header %s names table %.250q, and the stream is for %.250q; make them the same", tableHeader, named, table)
	}
	return nil
}

func formatOf(request message, absent entry.Format) (entry.Format, error) {
	if !request.has("record_type") {
		return absent, nil
	}
	number := request.get("record_type").Enum()
	for format, recordType := range recordTypes {
		if recordType.number == number {
			return format, nil
		}
	}
	return 0, invalid("record_type %d is not served; give PROTO (1), JSON (2) or AVRO (4)", number)
}

func readingOf(format entry.Format, request message, avroSchema []byte) (entry.Reading, error) {
	field, schema := "avro_schema_json", avroSchema
	if format == entry.Protobuf {
		field, schema = "descriptor_proto", request.get("descriptor_proto").Bytes()
	}
	if format != entry.JSON && len(schema) == 0 {
		return entry.Reading{}, invalid("a stream of %s records needs %s; give it, or another record_type", recordTypes[format].name, field)
	}
	reading, err := entry.NewReading(format, schema, true)
	if err != nil {
		return reading, fmt.Errorf("%s: %w", field, err)
	}
	return reading, nil
}

// clientOf is what _meta.client holds.
func clientOf(ctx context.Context) string {
	agent := headerOf(ctx, "user-agent")
	return strings.ToValidUTF8(agent[:min(len(agent), clientBytesMax)], "")
}

func (s *serving) retire(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (_ any, err error) { //nolint:revive // grpc-go's order.
	defer func() { err = s.metrics.ended(ctx, "RetireStream", err) }()
	principal, err := s.authenticate(ctx)
	if err != nil {
		return nil, err
	}
	request := newMessage("RetireStreamRequest")
	if err := decode(request.Interface()); err != nil {
		return nil, err
	}
	table := request.get("table_name").String()
	if err := checkTable(ctx, table); err != nil {
		return nil, err
	}
	if !request.has("stream_id") {
		return nil, invalid("the request has no stream_id; give the one that create_stream returned")
	}
	return newMessage("RetireStreamResponse").Interface(), s.broker.NewStream(principal).Retire(ctx, table, request.get("stream_id").String())
}

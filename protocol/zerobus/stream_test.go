package zerobus

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/store"
)

func eachMethod(t *testing.T, test func(*testing.T, method)) {
	t.Parallel()
	for _, m := range []method{ephemeral, persistent} {
		t.Run(m.name, func(t *testing.T) { test(t, m) })
	}
}

func textField(number protowire.Number, data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), data)
}

// escaped is bytes in Protobuf's text format.
func escaped(data []byte) (text string) {
	for _, b := range data {
		text += fmt.Sprintf(`\x%02x`, b)
	}
	return `"` + text + `"`
}

func TestEachFormatIsStoredWithItsSchema(t *testing.T) {
	descriptor, err := proto.Marshal(protodesc.ToDescriptorProto(new(durationpb.Duration).ProtoReflect().Descriptor()))
	must(t, err)
	const schema = `{"type":"record","name":"r","fields":[]}`
	eachMethod(t, func(t *testing.T, m method) {
		for _, c := range []struct {
			create, one, many string
			format            entry.Format
			schema            string
		}{
			{"record_type:JSON", "json_record", "json_batch", entry.JSON, ""},
			{"descriptor_proto:" + escaped(descriptor), "proto_encoded_record", "proto_encoded_batch", entry.Protobuf, string(descriptor)},
			{"record_type:AVRO avro_schema_json:" + strconv.Quote(schema), "avro_encoded_record", "avro_batch", entry.Avro, schema},
		} {
			n := start(t, &node{})
			s := n.dial(grpc.WithUserAgent("sensor/1")).create(m, `create_stream{table_name:"a" `+c.create+"}")
			s.send(`ingest_record{offset_id:0 `+c.one+`:""}`, `ingest_record_batch{offset_id:1 `+c.many+`{records:["x","","y"]}}`).expectAck(1)
			s.send(`ingest_record_batch{offset_id:2 ` + c.many + `{}}`).expectAck(2)
			if m.persistent {
				again := fmt.Sprintf("resume_stream{stream_id:%q descriptor_proto:%s}", s.id, escaped(descriptor))
				if c.format != entry.Protobuf {
					again = resumption(s.id)
				}
				n = n.afterPowerLoss()
				s = n.dial(grpc.WithUserAgent("sensor/1")).call(m, again)
				s.receive("resume_stream_response")
			}
			s.send(`ingest_record{offset_id:3 ` + c.one + `:"z"}`)
			must(t, s.CloseSend())
			s.expectAck(3).expectEnd(codes.OK, "")
			n.expectValues("", "x", "", "y", "z")
			headers, _ := n.entries()
			for _, h := range headers {
				if h.Reading != (entry.Reading{Format: c.format, Schema: c.schema, EpochMicros: true}) || !strings.HasPrefix(h.Client, "sensor/1") {
					t.Errorf("%s: an entry has %+v", c.one, h)
				}
			}
		}
	})
}

func TestNothingIsAcknowledgedBeforeItsSync(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		n := start(t, &node{})
		s := n.dial().create(m, createJSON).send(record(0, "kept")).expectAck(0)
		n.holdSyncs()
		n.hurry()
		s.send(record(1, "lost")).expectEnd(codes.Unavailable, "has not confirmed")
		n = n.afterPowerLoss()
		n.expectValues("kept")
		if m.persistent {
			n.dial().resume(s.id, 0).send(record(1, "again")).expectAck(1)
			n.expectValues("kept", "again")
		}
	})
}

func TestMessagesArePipelinedAndSmallOnesShareAnEntry(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	s := n.dial().create(ephemeral, createJSON)
	release := n.holdSyncs()
	var want []string
	for offset := range 1001 {
		want = append(want, strconv.Itoa(offset)+strings.Repeat(" ", offset/1000*smallBytesMax))
		s.send(record(offset, want[offset]))
	}
	n.awaitMetric(1001, "lakeward_grpc_messages_total")
	release()
	s.expectAck(1000)
	n.expectValues(want...)
	if headers, _ := n.entries(); len(headers) > 4 {
		t.Errorf("they took %d entries", len(headers))
	}
}

func TestAnyMixOfSizesKeepsItsOrder(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	sizes := rapid.SampledFrom([]int{0, 1, 100, 5000, smallBytesMax - 20, smallBytesMax, 200_000})
	s := n.dial().create(persistent, createJSON)
	var want []string
	messages := rapid.SliceOfN(rapid.SliceOfN(sizes, 0, 3), 150, 150).Example(1)
	for offset, message := range messages {
		first := len(want)
		for _, size := range message {
			want = append(want, strconv.Itoa(len(want))+strings.Repeat(" ", size))
		}
		s.send(batch(offset, want[first:]...))
	}
	s.expectAck(int64(len(messages) - 1))
	n.afterPowerLoss().expectValues(want...)
}

func TestBadFirstMessages(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c := n.dial()
	for request, want := range map[string]string{
		``:                                "first message must be create_stream",
		record(0, "x"):                    "first message must be create_stream",
		`create_stream{record_type:JSON}`: "table_name is empty",
		`create_stream{table_name:"a/b" record_type:JSON}`:                    "a/b",
		`create_stream{table_name:"a"}`:                                       "needs descriptor_proto",
		`create_stream{table_name:"a" descriptor_proto:"\xff"}`:               "descriptor_proto: ",
		`create_stream{table_name:"a" record_type:AVRO}`:                      "needs avro_schema_json",
		`create_stream{table_name:"a" record_type:AVRO avro_schema_json:"{"}`: "avro_schema_json: ",
		`create_stream{table_name:"a" record_type:RECORD_TYPE_UNSPECIFIED}`:   "record_type 0",
		`create_stream{table_name:"a" record_type:3}`:                         "record_type 3",
	} {
		c.call(ephemeral, request).expectEnd(codes.InvalidArgument, want)
	}
	c.call(ephemeral).sendBytes([]byte{0x0a, 0x05}).expectEnd(codes.InvalidArgument, "not valid Protobuf")
	c.call(ephemeral, `create_stream{table_name:"a" descriptor_proto:"`+strings.Repeat("x", entry.SchemaBytesMax+1)+`"}`).expectEnd(codes.OutOfRange, "descriptor_proto: ")
	c.with(tableHeader, "b").call(ephemeral, createJSON).expectEnd(codes.InvalidArgument, "make them the same")
	c.call(persistent, "resume_stream{}").expectEnd(codes.InvalidArgument, "no stream_id")
	c.call(persistent, resumption("../x")).expectEnd(codes.NotFound, "create a new one")
	if topics := n.log.Topics(); len(topics) > 0 {
		t.Errorf("the WAL has %v", topics)
	}
	start(t, &node{broker: broker.Options{NoAutoCreate: true}}).dial().call(ephemeral, createJSON).expectEnd(codes.NotFound, `"a"`)
}

func TestALakeThatFailsIsUnavailableWhateverItsError(t *testing.T) {
	t.Parallel()
	for _, cause := range []error{io.EOF, context.DeadlineExceeded, status.Error(codes.PermissionDenied, "the bucket's own")} {
		lake := store.Local(errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(errorfs.Op) error { return cause })), "/lake")
		n := start(t, &node{disk: vfs.NewCrashableMem(), broker: broker.Options{Lake: lake}})
		n.dial().call(ephemeral, createJSON).expectEnd(codes.Unavailable, `topic "a"`)
	}
}

func TestABadMessageEndsItsStreamAfterThoseBeforeIt(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c := n.dial()
	encode := func(text string) []byte {
		data, err := proto.Marshal(parseText(t, "EphemeralStreamRequest", text))
		must(t, err)
		return data
	}
	crowd := textField(3, append([]byte{0x08, 1}, textField(3, []byte(strings.Repeat("\x0a\x00", messageRecordsMax+1)))...))
	var want []string
	for _, bad := range []struct {
		data []byte
		code codes.Code
		text string
	}{
		{encode(record(0, "x")), codes.InvalidArgument, "next is 1"},
		{encode(record(2, "x")), codes.InvalidArgument, "next is 1"},
		{encode(createJSON), codes.InvalidArgument, "exactly one ingest_record"},
		{nil, codes.InvalidArgument, "exactly one ingest_record"},
		{append(encode(record(1, "x")), encode(record(1, "y"))...), codes.InvalidArgument, "exactly one ingest_record"},
		{encode(`ingest_record{json_record:"x"}`), codes.InvalidArgument, "no offset_id"},
		{encode(`ingest_record{offset_id:1}`), codes.InvalidArgument, "exactly one record"},
		{encode(`ingest_record{offset_id:1 avro_encoded_record:"x"}`), codes.InvalidArgument, "has AVRO records"},
		{encode(record(1, "cut short"))[:8], codes.InvalidArgument, "not valid Protobuf"},
		{make([]byte, messageBytesMax+1), codes.OutOfRange, "the limit is 10485760"},
		{crowd, codes.OutOfRange, "offset 1 has more than 1000000 records"},
	} {
		want = append(want, bad.text)
		c.create(ephemeral, createJSON).send(record(0, bad.text)).sendBytes(bad.data).send(record(1, "behind")).expectAck(0).expectEnd(bad.code, bad.text)
	}
	n.expectValues(want...)

	largest := textField(2, append([]byte{0x08, 0}, textField(3, make([]byte, messageBytesMax-12))...))
	if c.create(ephemeral, createJSON).sendBytes(largest).expectAck(0); len(largest) != messageBytesMax {
		t.Errorf("the largest message has %d bytes", len(largest))
	}
}

func TestATableThatRefusesBadRecordsKeepsTheMessagesBeforeOne(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		n := start(t, &node{broker: broker.Options{
			Settings: func(string) config.Topic { return config.Topic{Partitions: 1, RefuseBadRecords: true} },
			Judge: func(_ context.Context, _ string, e entry.Entry, report func(int, string)) (bad int, _ error) {
				var reader entry.Reader
				err := reader.Reset(e)
				for i, r := 0, (entry.Record{}); reader.Next(&r); i++ {
					if string(r.Value) == "bad" {
						report(i, "it is bad")
						bad++
					}
				}
				return bad, err
			},
		}})
		s := n.dial().create(m, createJSON)
		release := n.holdSyncs()
		s.send(record(0, "a"))
		n.awaitMetric(1, "lakeward_grpc_messages_total")
		// These are gathered into one batch, which the large one sends on its way.
		s.send(batch(1, "b", "c"), batch(2), batch(3, "d", "bad"), record(4, "e"), record(5, strings.Repeat("f", smallBytesMax)))
		n.awaitMetric(3, "lakeward_grpc_messages_total")
		release()
		s.expectAck(2).expectEnd(codes.InvalidArgument, "offset 3 and those after it were not stored; its record 1: it is bad")
		n.expectValues("a", "b", "c")
		if m.persistent {
			n.dial().resume(s.id, 2)
		}
	})
}

func TestAFullQuotaGetsACodeThatTheSDKsRetry(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		n := start(t, &node{broker: broker.Options{
			Settings: func(string) config.Topic { return config.Topic{Partitions: 1, QuotaBytes: 2000} },
		}})
		c := n.dial()
		s := c.create(m, createJSON).send(record(0, "a")).expectAck(0)
		c.create(m, createJSON).send(record(0, strings.Repeat("b", smallBytesMax)))
		n.await("a stream waits for the quota", func() bool { return n.metric("lakeward_request_memory_bytes") >= smallBytesMax })
		c.create(m, `create_stream{table_name:"other" record_type:JSON}`).send(record(0, "c")).expectAck(0)
		n.hurry()
		s.send(record(1, strings.Repeat("b", smallBytesMax)), record(2, "it would fit")).expectEnd(codes.ResourceExhausted, "quota")
		n.expectValues("a")
	})
}

func TestAShutdownAcknowledgesAllThatItStoredAndThenSignals(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		n := start(t, &node{})
		busy, idle, mute := n.dial().create(m, createJSON), n.dial().create(m, createJSON), n.dial().call(m)
		release := n.holdSyncs()
		busy.send(record(0, "unsynced"))
		n.awaitMetric(1, "lakeward_grpc_messages_total")
		began := time.Now()
		n.stop()
		idle.receive("close_stream_signal")
		must(t, idle.send(record(0, "late")).CloseSend())
		idle.expectEnd(codes.Unavailable, "stopping")
		release()
		if signal := busy.expectAck(0).receive("close_stream_signal"); !signal.has("duration") {
			t.Errorf("the signal is {%v}", signal.Interface())
		}
		// On a busy machine the farewell can end first, and the words are then the client's own.
		busy.expectEnd(codes.Unavailable, "")
		mute.expectEnd(codes.Unavailable, "")
		if stayed := time.Since(began); stayed < linger {
			t.Errorf("a client had %v to leave", stayed)
		}
		n.stopped()
		n.expectValues("unsynced")
	})
}

func TestResumingFencesTheEarlierConnection(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c := n.dial()
	first := c.create(persistent, createJSON)
	second := c.resume(first.id, -1).send(record(0, "a"), batch(1)).expectAck(1)
	first.send(record(0, "zombie")).expectEnd(codes.InvalidArgument, "another connection has resumed it")

	// A resumption that is refused disturbs nobody.
	c.call(persistent, fmt.Sprintf("resume_stream{stream_id:%q record_type:AVRO}", first.id)).expectEnd(codes.InvalidArgument, "created for JSON")
	c.with(tableHeader, "b").call(persistent, resumption(first.id)).expectEnd(codes.InvalidArgument, "make them the same")
	second.send(record(2, "b")).expectAck(2)

	c.resume(first.id, 2).send(record(2, "b")).expectEnd(codes.InvalidArgument, "next is 3")
	n.expectValues("a", "b")
}

func TestARetiredStreamIsGone(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c := n.dial()
	s := c.create(persistent, createJSON).send(record(0, "a")).expectAck(0)
	expectStatus(t, c.retire("b", s.id), codes.InvalidArgument, "not one of table")
	s.send(record(1, "b")).expectAck(1)
	must(t, c.retire("a", s.id))
	s.expectEnd(codes.NotFound, "retired")
	must(t, c.retire("a", s.id))
	n = n.afterPowerLoss()
	n.dial().call(persistent, resumption(s.id)).expectEnd(codes.NotFound, "retired")
	n.expectValues("a", "b")
}

package node_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// These clients make each request themselves, because no library
// can take up a producer or a session that ended years ago.

var (
	uncompressed = kgo.NoCompression()
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

// producer writes to partition 0 of one topic.
type producer struct {
	TransactionalID string
	ID              int64
	Epoch           int16
	Sequence        int32
}

func (s *server) receive(from io.Reader, sizeBytes uint32) []byte {
	s.Helper()
	data := make([]byte, sizeBytes)
	_, err := io.ReadFull(from, data)
	must(s.T, err)
	return data
}

// call takes a request in a version without tagged fields.
func (s *server) call(request kmsg.Request) kmsg.Response {
	s.Helper()
	_, err := s.kafka.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("fixture")).AppendRequest(nil, request, 0))
	must(s.T, err)
	const correlationBytes = 4
	response := request.ResponseKind()
	must(s.T, response.ReadFrom(s.receive(s.kafka, binary.BigEndian.Uint32(s.receive(s.kafka, 4)))[correlationBytes:]))
	return response
}

func (s *server) accepted(code int16) {
	s.Helper()
	must(s.T, kerr.ErrorForCode(code))
}

func (s *server) newProducer(transactionalID string) *producer {
	request := &kmsg.InitProducerIDRequest{TransactionTimeoutMillis: 3_600_000}
	if transactionalID != "" {
		request.TransactionalID = &transactionalID
	}
	response := s.call(request).(*kmsg.InitProducerIDResponse)
	s.accepted(response.ErrorCode)
	return &producer{TransactionalID: transactionalID, ID: response.ProducerID, Epoch: response.ProducerEpoch}
}

func (s *server) produce(p *producer, topic string, codec kgo.CompressionCodec, values ...[]byte) (batch []byte, offset int64) {
	s.Helper()
	count := int32(len(values))
	b := kmsg.RecordBatch{Magic: 2, LastOffsetDelta: count - 1, ProducerID: p.ID, ProducerEpoch: p.Epoch, FirstSequence: p.Sequence, NumRecords: count}
	for i, value := range values {
		body := (&kmsg.Record{OffsetDelta: int32(i), Value: value}).AppendTo(nil)[1:] // without its length of zero
		b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
	}
	if codec != uncompressed {
		compressor, err := kgo.DefaultCompressor(codec)
		must(s.T, err)
		records, used := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = records, int16(used)
	}
	const transactional, lengthEnd, checksumEnd = 0x10, 12, 21
	if p.TransactionalID != "" {
		b.Attributes |= transactional
	}
	batch = b.AppendTo(nil)
	b.Length, b.CRC = int32(len(batch)-lengthEnd), int32(crc32.Checksum(batch[checksumEnd:], castagnoli))
	batch, p.Sequence = b.AppendTo(nil), p.Sequence+count
	return batch, s.produceAs(p.TransactionalID, topic, batch)
}

func (s *server) produceAs(transactionalID, topic string, batch []byte) (offset int64) {
	s.Helper()
	request := &kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
	if transactionalID != "" {
		request.TransactionID = &transactionalID
	}
	answer := s.call(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	s.accepted(answer.ErrorCode)
	return answer.BaseOffset
}

func (s *server) endTransaction(p producer, commit bool) {
	s.Helper()
	request := &kmsg.EndTxnRequest{TransactionalID: p.TransactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit}
	s.accepted(s.call(request).(*kmsg.EndTxnResponse).ErrorCode)
}

// committed returns a group's offset in orders, and its metadata.
func (s *server) committed(group string) string {
	request := &kmsg.OffsetFetchRequest{Version: 5, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}}}
	answer := s.call(request).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0]
	s.accepted(answer.ErrorCode)
	return fmt.Sprint(answer.Offset, " ", *answer.Metadata)
}

// attempt returns the status and the body. Headers come as a name and then a value.
func (s *server) attempt(method, route, body string, headers ...string) (code int, answer string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, "http://"+s.node.HTTPAddress()+route, strings.NewReader(body))
	must(s.T, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	must(s.T, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	must(s.T, err)
	return response.StatusCode, string(data)
}

func (s *server) request(method, route, body string, headers ...string) string {
	s.Helper()
	code, answer := s.attempt(method, route, body, headers...)
	if code >= http.StatusMultipleChoices {
		s.Fatalf("%s %s: %d %s", method, route, code, answer)
	}
	return answer
}

func (s *server) postKeyed(record string) string {
	return s.request("POST", "/v1/tables/events", record, "Idempotency-Key", "event-1")
}

func bytesField(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

func varintField(number protowire.Number, value int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value))
}

func firstField(message []byte) []byte {
	content, _ := protowire.ConsumeBytes(message[1:])
	return content
}

// The fields of an IngestRecordRequest.
const protobufRecord, avroRecord = 2, 4

func streamRecord(offset int, format protowire.Number, record []byte) []byte {
	return bytesField(3, slices.Concat(varintField(1, offset), bytesField(format, record)))
}

// openStream returns a function that sends a PersistentStreamRequest and waits for its answer.
func (s *server) openStream() func(request []byte) []byte {
	channel, err := grpc.NewClient("passthrough:///"+s.node.GRPCAddress(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(s.T, err)
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.closers = append(s.closers, func() error { cancel(); return channel.Close() })
	stream, err := channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/databricks.zerobus.Zerobus/PersistentStream")
	must(s.T, err)
	return func(request []byte) []byte {
		s.Helper()
		var sent, answer emptypb.Empty
		sent.ProtoReflect().SetUnknown(request)
		must(s.T, stream.SendMsg(&sent))
		must(s.T, stream.RecvMsg(&answer))
		return answer.ProtoReflect().GetUnknown()
	}
}

// publishUnreleased sends a message at QoS 2 in MQTT 3.1.1, and reports whether the server had the session.
func (s *server) publishUnreleased(payload string) (sessionPresent bool) {
	s.Helper()
	conn := s.dial(s.node.MQTTAddress())
	exchange := func(kind byte, body string) string {
		_, err := conn.Write(append([]byte{kind, byte(len(body))}, body...))
		must(s.T, err)
		return string(s.receive(conn, 4))
	}
	const connect, publishAtQoS2, received, packetID = 0x10, 0x34, "\x50\x02", "\x00\x07"
	connected := exchange(connect, "\x00\x04MQTT\x04\x00\x00\x00\x00\x06device")
	same(s.T, "the answer to a message", exchange(publishAtQoS2, "\x00\x07sensors"+packetID+payload), received+packetID)
	return connected[2] == 1
}

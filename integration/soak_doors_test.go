//go:build interop && linux

package integration

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

func (p *soakProducer) kafkaProducer(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	// Without the last, the client would hide a server that forgot its sequence numbers.
	client, err := p.kafkaClient(append(options, kgo.AllowAutoTopicCreation(), kgo.ProducerBatchMaxBytes(64<<10), kgo.StopProducerOnDataLossDetected())...)
	if err != nil {
		return nil, p.fail("%w", err)
	}
	context.AfterFunc(ctx, client.Close)
	return client, nil
}

// produce leaves the retries to the client, so any error fails the test.
func (p *soakProducer) produce(ctx context.Context, client *kgo.Client, b soakBatch) error {
	records := make([]*kgo.Record, len(b.values))
	for i, value := range b.values {
		records[i] = &kgo.Record{Topic: p.tableOf(b.first + int64(i)), Value: value}
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return p.fail("producing from record %d on: %w", b.first, err)
	}
	return nil
}

func soakKafka(option kgo.Opt) soakDoor {
	return func(ctx context.Context, p *soakProducer) (func(soakBatch) error, error) {
		client, err := p.kafkaProducer(ctx, option)
		return func(b soakBatch) error { return p.produce(ctx, client, b) }, err
	}
}

// soakTransactions commits each batch, and aborts a transaction before every third.
func soakTransactions(ctx context.Context, p *soakProducer) (func(soakBatch) error, error) {
	client, err := p.kafkaProducer(ctx, kgo.TransactionalID(p.name), kgo.TransactionTimeout(time.Hour), kgo.ProducerBatchCompression(kgo.NoCompression()))
	transact := func(b soakBatch, end kgo.TransactionEndTry) error {
		if err := errors.Join(client.BeginTransaction(), p.produce(ctx, client, b), client.EndTransaction(ctx, end)); err != nil {
			return p.fail("the transaction from record %d on: %w", b.first, err)
		}
		return nil
	}
	return func(b soakBatch) error {
		if p.random.IntN(3) == 0 {
			var doomed soakBatch
			for i := range b.values {
				doomed.values = append(doomed.values, p.encode(newSoakRecord(soakAborted, b.first+int64(i))))
			}
			if err := transact(doomed, kgo.TryAbort); err != nil {
				return err
			}
		}
		return transact(b, kgo.TryCommit)
	}, err
}

func soakKeyed(route string) soakDoor {
	return func(ctx context.Context, p *soakProducer) (func(soakBatch) error, error) {
		via := &http.Transport{DialContext: p.dial}
		return func(b soakBatch) error {
			body := string(bytes.Join(b.values, []byte("\n")))
			_, err := p.fetch(ctx, via, http.MethodPost, fmt.Sprintf(route, p.tables[0]), body, "Idempotency-Key", fmt.Sprint(p.name, b.first))
			return err
		}, nil
	}
}

func (b soakBatch) inBase64(form string) []string {
	texts := make([]string, len(b.values))
	for i, value := range b.values {
		texts[i] = fmt.Sprintf(form, base64.StdEncoding.EncodeToString(value))
	}
	return texts
}

func soakProxyV2(ctx context.Context, p *soakProducer) (func(soakBatch) error, error) {
	via := &http.Transport{DialContext: p.dial}
	return func(b soakBatch) error {
		body := `{"records":` + doorsList("%s", b.inBase64(`{"value":"%s"}`)) + `}`
		_, err := p.fetch(ctx, via, http.MethodPost, "/topics/"+p.tables[0], body, "Content-Type", "application/vnd.kafka.binary.v2+json")
		return err
	}, nil
}

func soakProxyV3(ctx context.Context, p *soakProducer) (func(soakBatch) error, error) {
	via := &http.Transport{DialContext: p.dial}
	return func(b soakBatch) error {
		body := strings.Join(b.inBase64(`{"value":{"type":"BINARY","data":"%s"}}`), "\n")
		reports, err := p.fetch(ctx, via, http.MethodPost, "/v3/clusters/any/topics/"+p.tables[0]+"/records", body, "Content-Type", "application/json")
		if stored := bytes.Count(reports, []byte(`"error_code":200`)); err == nil && stored != len(b.values) {
			return fmt.Errorf("%d of %d records were stored: %s", stored, len(b.values), reports[max(0, len(reports)-200):])
		}
		return err
	}, nil
}

// soakStream is a gRPC stream. It sends a batch as several messages, without waiting between them.
type soakStream struct {
	messages protoreflect.MessageDescriptors
	// kind is "Persistent" or "Ephemeral".
	kind, batchField string
	format           doorsObject

	id string
	// next is the offset of the first message of the batch that is not yet acknowledged.
	next int64
}

type soakStreamAnswer struct {
	CreateStreamResponse struct{ StreamID string }
	ResumeStreamResponse struct {
		LastCommittedOffset *int64 `json:",string"`
	}
	IngestRecordResponse struct {
		DurabilityAckUpToOffset *int64 `json:",string"`
	}
}

func (s *soakStream) send(call grpc.ClientStream, fields doorsObject) error {
	request := dynamicpb.NewMessage(s.messages.ByName(protoreflect.Name(s.kind + "StreamRequest")))
	text, err := json.Marshal(fields)
	if err := errors.Join(err, protojson.Unmarshal(text, request)); err != nil {
		return err
	}
	return call.SendMsg(request)
}

func (s *soakStream) receive(call grpc.ClientStream) (answer soakStreamAnswer, err error) {
	response := dynamicpb.NewMessage(s.messages.ByName(protoreflect.Name(s.kind + "StreamResponse")))
	if err := call.RecvMsg(response); err != nil {
		return answer, err
	}
	err = json.Unmarshal([]byte(protojson.Format(response)), &answer)
	return answer, err
}

// opening is the first message of a call.
func (s *soakStream) opening(table string) doorsObject {
	fields := maps.Clone(s.format)
	if s.id != "" {
		fields["stream_id"] = s.id
		return doorsObject{"resume_stream": fields}
	}
	fields["table_name"], s.next = table, 0
	if s.kind == "Persistent" {
		fields = doorsObject{"create_stream": fields}
	}
	return doorsObject{"create_stream": fields}
}

func (s *soakStream) open(ctx context.Context, p *soakProducer) (func(soakBatch) error, error) {
	connection, err := grpc.NewClient("passthrough:///"+p.doors.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return p.dial(ctx, "tcp", address) }))
	if err != nil {
		return nil, p.fail("%w", err)
	}
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	call, err := connection.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/databricks.zerobus.Zerobus/"+s.kind+"Stream")
	if err != nil {
		return nil, err
	}
	if err := s.send(call, s.opening(p.tables[0])); err != nil {
		return nil, err
	}
	answer, err := s.receive(call)
	if err != nil {
		return nil, err
	}
	if s.kind == "Persistent" && s.id == "" {
		s.id = answer.CreateStreamResponse.StreamID
	}
	stored := int64(0)
	if last := answer.ResumeStreamResponse.LastCommittedOffset; last != nil {
		stored = *last + 1
	}
	if stored < s.next {
		return nil, p.fail("%d messages were acknowledged, and the resumed stream has %d", s.next, stored)
	}
	return func(b soakBatch) error {
		end := s.next
		for values := range slices.Chunk(b.values, 1+len(b.values)/3) {
			if end >= stored {
				if err := s.send(call, doorsObject{"ingest_record_batch": doorsObject{"offset_id": end, s.batchField: doorsObject{"records": values}}}); err != nil {
					return err
				}
			}
			end++
		}
		for stored < end {
			answer, err := s.receive(call)
			if err != nil {
				return err
			}
			last := answer.IngestRecordResponse.DurabilityAckUpToOffset
			if last == nil {
				return errors.New("the server is closing the stream")
			}
			stored = *last + 1
		}
		s.next = end
		return nil
	}, nil
}

// soakPublisher is a kept MQTT 5 session, on Paho's codec. It has a whole batch in flight.
type soakPublisher struct {
	qos byte
	// awaited has the packet that each message in flight waits for, by its id. Zero is none.
	awaited map[uint16]byte
}

func (s *soakPublisher) open(ctx context.Context, p *soakProducer) (func(soakBatch) error, error) {
	conn, err := p.dial(ctx, "tcp", p.doors.mqtt)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// An error in writing shows at the flush.
	in, out := bufio.NewReader(conn), bufio.NewWriter(conn)
	receive := func() (*packets.ControlPacket, error) {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return nil, err
			}
		}
		return packets.ReadPacket(in)
	}
	expiry := uint32(24 * 60 * 60)
	_, _ = (&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: p.name, Properties: &packets.Properties{SessionExpiryInterval: &expiry}}).WriteTo(out)
	answer, err := receive()
	if err != nil {
		return nil, err
	}
	if accepted, ok := answer.Content.(*packets.Connack); !ok || accepted.ReasonCode != 0 {
		return nil, fmt.Errorf("connecting: %v", answer)
	} else if !accepted.SessionPresent && p.records.Load() > 0 {
		return nil, p.fail("its session is gone")
	}
	release := func(id uint16) {
		s.awaited[id] = packets.PUBCOMP
		_, _ = (&packets.Pubrel{PacketID: id, Properties: &packets.Properties{}}).WriteTo(out)
	}
	return func(b soakBatch) error {
		again := s.awaited != nil
		if !again {
			s.awaited = map[uint16]byte{}
		}
		for i, value := range b.values {
			switch id := uint16(1 + (b.first+int64(i))%1000); {
			case s.awaited[id] == packets.PUBCOMP:
				release(id)
			case s.awaited[id] != 0 || !again:
				s.awaited[id] = [...]byte{1: packets.PUBACK, 2: packets.PUBREC}[s.qos]
				_, _ = (&packets.Publish{Topic: p.tables[0], QoS: s.qos, PacketID: id, Duplicate: again, Payload: value, Properties: &packets.Properties{}}).WriteTo(out)
			}
		}
		for len(s.awaited) > 0 {
			answer, err := receive()
			if err != nil {
				return err
			}
			switch id := answer.PacketID(); {
			case answer.Type == packets.DISCONNECT:
				return fmt.Errorf("%v", answer)
			case answer.Type != s.awaited[id]:
				return p.fail("unexpected %v", answer)
			case answer.Type == packets.PUBREC:
				release(id)
			default:
				delete(s.awaited, id)
			}
		}
		s.awaited = nil
		return nil
	}, nil
}

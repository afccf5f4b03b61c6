//go:build interop && linux

package integration

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	hamba "github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
)

const (
	soakOrders, soakClicks, soakReadings = "main.soak.orders", "main.soak.clicks", "main.soak.readings"
	// soakAborted is the producer that the records of aborted transactions name.
	soakAborted  = "aborted"
	rescuedEvery = 53

	soakAvroSchema = `{"type":"record","name":"R","fields":[{"name":"producer","type":"string"},{"name":"n","type":"long"},
		{"name":"price","type":"string"},{"name":"text","type":"string"}]}`
	soakProtoSchema = `syntax = "proto2";
		message R { optional string producer = 1; optional int64 n = 2; optional string price = 3; optional string text = 4; }`
)

var (
	soakTables  = []string{soakOrders, soakClicks, soakReadings}
	soakPadding = strings.Repeat("the quick brown fox ", 40)
	soakAvro    = hamba.MustParse(soakAvroSchema)
)

// soakRecord follows from its producer and its number, so a count says all that was acknowledged.
type soakRecord struct {
	Producer string `avro:"producer"`
	N        int64  `avro:"n"`
	Price    string `avro:"price"`
	// Text names the record again, in a way that can be found in a rejected value of any format.
	Text string `avro:"text"`
}

func newSoakRecord(producer string, n int64) soakRecord {
	r := soakRecord{producer, n, "1.25", fmt.Sprintf("<%s:%d> %s.", producer, n, soakPadding[:n*37%int64(len(soakPadding))])}
	if r.rescued() {
		r.Price = "1.005"
	}
	return r
}

func (r soakRecord) rescued() bool { return r.N%rescuedEvery == rescuedEvery-1 }
func (r soakRecord) broken() bool  { return r.N%brokenEvery == brokenEvery-1 }

func (r soakRecord) json() []byte {
	end := "}"
	if r.broken() {
		end = `,"and":,}` // which the HTTP door lets through
	}
	return fmt.Appendf(nil, `{"producer":"%s","n":%d,"price":"%s","text":"%s"%s`, r.Producer, r.N, r.Price, r.Text, end)
}

func (r soakRecord) avro() []byte {
	value, err := hamba.Marshal(soakAvro, r)
	if err != nil {
		panic(err)
	}
	return r.cutShort(value)
}

func (r soakRecord) protobuf() []byte {
	value := protowire.AppendString([]byte{1<<3 | 2}, r.Producer)
	value = protowire.AppendVarint(append(value, 2<<3), uint64(r.N))
	value = protowire.AppendString(append(value, 3<<3|2), r.Price)
	return r.cutShort(protowire.AppendString(append(value, 4<<3|2), r.Text))
}

func (r soakRecord) cutShort(value []byte) []byte {
	if r.broken() {
		return value[:len(value)-1]
	}
	return value
}

// soakBatch is the records of one beat. It is sent until it is acknowledged.
type soakBatch struct {
	first  int64
	values [][]byte
}

// A soakDoor opens a session, and returns how to send a batch in it. An error ends the session.
type soakDoor func(context.Context, *soakProducer) (send func(soakBatch) error, err error)

type soakProducer struct {
	*soakClient
	// once says that docs/guarantees.md promises exactly once, and not at least once.
	once   bool
	encode func(soakRecord) []byte
	door   soakDoor
	// Its records go to these in turn.
	tables   []string
	finished atomic.Bool
}

func (p *soakProducer) tableOf(n int64) string { return p.tables[n%int64(len(p.tables))] }

func (k *soak) startProducers() {
	t := k.t
	framed := func(subject string, schema sr.Schema, index []int, encode func(soakRecord) []byte) func(soakRecord) []byte {
		prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, srCreate(t, k.srClient(), subject, schema).ID, index)
		must(t, err)
		return func(r soakRecord) []byte { return slices.Concat(prefix, encode(r)) }
	}
	asJSON := soakRecord.json
	asAvro := framed("avro", sr.Schema{Schema: soakAvroSchema}, nil, soakRecord.avro)
	asProtobuf := framed("protobuf", sr.Schema{Type: sr.TypeProtobuf, Schema: soakProtoSchema}, []int{0}, soakRecord.protobuf)
	descriptor, err := proto.Marshal(protodesc.ToDescriptorProto(doorsCompile(t, soakProtoSchema).Get(0)))
	must(t, err)
	protocol, err := os.ReadFile("../protocol/zerobus/zerobus.proto")
	must(t, err)
	messages := doorsCompile(t, string(protocol))

	const exactlyOnce, atLeastOnce = true, false
	add := func(name string, once bool, encode func(soakRecord) []byte, door soakDoor, tables ...string) {
		p := &soakProducer{soakClient: k.newClient(name), once: once, encode: encode, door: door, tables: tables}
		k.producers = append(k.producers, p)
		p.start()
	}
	add("kafka-idempotent-json", exactlyOnce, asJSON, soakKafka(kgo.ProducerBatchCompression(kgo.NoCompression())), soakClicks)
	add("kafka-idempotent-avro", exactlyOnce, asAvro, soakKafka(kgo.ProducerBatchCompression(kgo.ZstdCompression())), soakOrders)
	add("kafka-plain-protobuf", atLeastOnce, asProtobuf, soakKafka(kgo.DisableIdempotentWrite()), soakClicks)
	add("kafka-transactional", exactlyOnce, asJSON, soakTransactions, soakOrders, soakClicks)
	add("http-keyed", exactlyOnce, asJSON, soakKeyed("/v1/tables/%s"), soakOrders)
	add("zerobus-insert-keyed", exactlyOnce, asJSON, soakKeyed("/zerobus/v1/tables/%s/insert"), soakClicks)
	add("rest-proxy-v2", atLeastOnce, asJSON, soakProxyV2, soakClicks)
	add("rest-proxy-v3-avro", atLeastOnce, asAvro, soakProxyV3, soakReadings)
	add("grpc-persistent-protobuf", exactlyOnce, soakRecord.protobuf,
		(&soakStream{messages: messages, kind: "Persistent", batchField: "proto_encoded_batch", format: doorsObject{"record_type": "PROTO", "descriptor_proto": descriptor}}).open, soakOrders)
	add("grpc-ephemeral-avro", atLeastOnce, soakRecord.avro,
		(&soakStream{messages: messages, kind: "Ephemeral", batchField: "avro_batch", format: doorsObject{"record_type": "AVRO", "avro_schema_json": soakAvroSchema}}).open, soakReadings)
	add("mqtt-qos1", atLeastOnce, asJSON, (&soakPublisher{qos: 1}).open, soakReadings)
	add("mqtt-qos2", exactlyOnce, asJSON, (&soakPublisher{qos: 2}).open, soakReadings)
}

func (p *soakProducer) start() {
	var pending soakBatch
	p.repeat(func(ctx context.Context) error {
		send, err := p.door(ctx, p)
		if err != nil {
			return err
		}
		for {
			if pending.values == nil {
				if p.ending.Load() {
					p.finished.Store(true)
					return nil
				}
				pending = p.nextBatch()
				time.Sleep(untilSoakBeat())
			}
			churn := p.random.IntN(soakChurn)
			if churn == 0 {
				time.AfterFunc(time.Duration(p.random.Int64N(int64(soakBurst))), p.cut)
			}
			if err := send(pending); err != nil {
				return err
			}
			p.records.Add(int64(len(pending.values)))
			pending = soakBatch{}
			if churn == 1 {
				return nil
			}
		}
	}, p.finished.Load)
}

// nextBatch is mostly small enough for Pebble, and now and then goes to a bulk file.
func (p *soakProducer) nextBatch() soakBatch {
	b, count := soakBatch{first: p.records.Load()}, 1+p.random.Int64N(12)
	if p.random.IntN(12) == 0 {
		count = 50 + p.random.Int64N(300)
	}
	for i := range count {
		b.values = append(b.values, p.encode(newSoakRecord(p.name, b.first+i)))
	}
	return b
}

package integration

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"lakeward/internal/readers"
)

func (s *server) produceKeyed(records ...*kgo.Record) {
	s.t.Helper()
	client := s.client(kgo.AllowAutoTopicCreation())
	defer client.Close()
	must(s.t, client.ProduceSync(patient(s.t), records...).FirstErr())
}

// wantUserColumns compares all of each table but _meta with a JSON array.
func (s *server) wantUserColumns(want map[string]string) {
	s.t.Helper()
	var tables []string
	for table := range want {
		tables = append(tables, table)
	}
	for i, got := range read[map[string]any](s, "", tables...) {
		for _, row := range got {
			delete(row, "_meta")
		}
		var rows []map[string]any
		must(s.t, json.Unmarshal([]byte(want[tables[i]]), &rows))
		if diff := cmp.Diff(rows, got); diff != "" {
			s.t.Errorf("%s (-want +got):\n%s", tables[i], diff)
		}
	}
}

func TestColumnsSettingOfTheManual(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "c.yaml", blocks(t, "../docs/columns.md", "yaml")[0])
	s := serve(t, t.TempDir(), "--config", file)

	client := s.client()
	defer client.Close()
	admin := kadm.NewClient(client)
	create := func(columns string) error {
		_, err := admin.CreateTopic(patient(t), 1, 1, map[string]*string{"lakeward.columns": &columns}, "logs")
		return err
	}
	if create("host frm key") == nil {
		t.Error("a topic config with a mistake was taken")
	}
	must(t, create("host from key; partition from _meta.partition, client from _meta.client"))

	order := &kgo.Record{
		Topic: "orders", Key: []byte(`{"id":"7"}`), Timestamp: time.UnixMilli(1706695200123),
		Headers: []kgo.RecordHeader{{Key: "x-tenant", Value: []byte("north")}},
		Value:   []byte(`{"price":10,"items":[{"sold_at":1000}],"userId":3,"card":{"number":"4111","brand":"v"}}`),
	}
	tombstone := &kgo.Record{Topic: "orders", Key: []byte(`{"id":7}`), Timestamp: order.Timestamp}
	s.produceKeyed(order, tombstone, &kgo.Record{Topic: "logs", Key: []byte("web-1"), Value: []byte("started")})
	s.stop()
	s.wantUserColumns(map[string]string{
		"orders": `[
			{"price":"10.00","labels":null,"items":[{"sold_at":"1970-01-01T00:00:01+00:00"}],"user_id":3,"card":{"brand":"v"},
			 "tenant":"north","order_id":7,"sent_at":"2024-01-31T10:00:00.123000+00:00","_rescued":null},
			{"price":null,"labels":null,"items":null,"user_id":null,"card":null,
			 "tenant":null,"order_id":7,"sent_at":"2024-01-31T10:00:00.123000+00:00","_rescued":null}]`,
		"logs": `[{"_text":"started","host":"web-1","partition":0,"client":"kgo","_rescued":null}]`,
	})
}

func TestColumnsSettingHoldsForAvroAndProtobuf(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--columns", "n rename count, pin drop, at epoch_unit s, host from key")
	registry, err := sr.NewClient(sr.URLs(s.http))
	must(t, err)
	record := func(subject string, schema sr.Schema, message string) *kgo.Record {
		registered, err := registry.CreateSchema(patient(t), subject, schema)
		must(t, err)
		prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, registered.ID, nil)
		must(t, err)
		return &kgo.Record{Topic: "mixed", Key: []byte(subject), Value: append(prefix, message...)}
	}
	avro := func(fields string) sr.Schema {
		return sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"pin","type":"long"},` + fields + `]}`}
	}
	s.produceKeyed(
		record("old", avro(`{"name":"name","type":"string"}`), "\x02\x08\x02a"),
		record("new", avro(`{"name":"title","aliases":["name"],"type":"string"},{"name":"at","type":"long"}`), "\x04\x08\x02b\x0a"),
		record("proto", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message R { int64 n = 1; int64 pin = 2; int64 at = 3; }`},
			"\x00\x08\x03\x10\x04\x18\x06"),
	)
	s.stop()
	s.wantUserColumns(map[string]string{"mixed": `[
		{"count":1,"name":"a","at":null,"host":"old","_rescued":null},
		{"count":2,"name":"b","at":"1970-01-01T00:00:05+00:00","host":"new","_rescued":null},
		{"count":3,"name":null,"at":"1970-01-01T00:00:06+00:00","host":"proto","_rescued":null}]`})
}

const changeProto = `syntax = "proto3";
message Envelope {
  message Value { int32 id = 1; }
  message Source { int64 lsn = 1; }
  Value before = 1;
  Value after = 2;
  Source source = 3;
  string op = 4;
}
message Key { int32 id = 1; }`

func TestDebeziumIsUnwrappedAndKeysAreDecoded(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--unwrap", "debezium", "--columns", "pin drop")
	readers.Run(t, "testdata/produce_changes.py", s.kafka, s.http, "avro")

	registry, err := sr.NewClient(sr.URLs(s.http))
	must(t, err)
	registered, err := registry.CreateSchema(patient(t), "protobuf-value", sr.Schema{Schema: changeProto, Type: sr.TypeProtobuf})
	must(t, err)
	frame := func(index int, message string) []byte {
		prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, registered.ID, []int{index})
		must(t, err)
		return append(prefix, message...)
	}
	const (
		row      = `"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"born","type":"int32","name":"io.debezium.time.Date"}]`
		envelope = `{"schema":{"type":"struct","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `},` +
			`{"field":"source","type":"struct","fields":[{"field":"lsn","type":"int64"}]},{"field":"op","type":"string"}]},"payload":`
		key     = `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":1}}`
		deleted = `{"before":{"id":1,"born":19753},"after":null,"source":{"lsn":11},"op":"d"}`
	)
	s.produceKeyed(
		&kgo.Record{Topic: "protobuf", Key: frame(1, "\x08\x01"), Value: frame(0, "\x12\x02\x08\x01\x1a\x02\x08\x0a\x22\x01c")},
		&kgo.Record{Topic: "protobuf", Key: frame(1, "\x08\x01")},
		// This key is a long, which starts as a frame of the same schema does.
		&kgo.Record{Topic: "longs", Key: frame(0, "\x22\x00"), Value: frame(1, "\x08\x01")},
		&kgo.Record{Topic: "connect", Key: []byte(key), Value: []byte(envelope + deleted + "}")},
		&kgo.Record{Topic: "connect", Key: []byte(key), Value: []byte(envelope + "null}")},
		&kgo.Record{Topic: "plain", Value: []byte(deleted)},
		&kgo.Record{Topic: "plain", Value: []byte(`{"source":{"lsn":12},"op":"t"}`)},
		&kgo.Record{Topic: "heartbeat", Value: []byte(`{"ts_ms":5}`)},
	)
	s.stop()
	s.wantUserColumns(map[string]string{
		"avro": `[{"id":1,"born":"2024-01-31","_op":"c","_source":{"lsn":10},"_key":{"id":1},"_rescued":null},
			{"id":1,"born":null,"_op":"d","_source":{"lsn":11},"_key":{"id":1},"_rescued":null},
			{"id":null,"born":null,"_op":null,"_source":null,"_key":{"id":1},"_rescued":null}]`,
		"protobuf": `[{"id":1,"_op":"c","_source":{"lsn":10},"_key":{"id":1},"_rescued":null},
			{"id":null,"_op":null,"_source":null,"_key":{"id":1},"_rescued":null}]`,
		"longs": `[{"id":1,"_rescued":null}]`,
		"connect": `[{"id":1,"born":"2024-01-31","_op":"d","_source":{"lsn":11},"_key":{"id":1},"_rescued":null},
			{"id":null,"born":null,"_op":null,"_source":null,"_key":{"id":1},"_rescued":null}]`,
		"plain": `[{"id":1,"born":19753,"_op":"d","_source":{"lsn":11},"_rescued":null},
			{"id":null,"born":null,"_op":"t","_source":{"lsn":12},"_rescued":null}]`,
		"heartbeat": `[{"ts_ms":5,"_rescued":null}]`,
	})
}

package decode

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/avro"
	"lakeward/lakewriter/internal/jsonschema"
	"lakeward/lakewriter/internal/protobuf"
	"lakeward/lakewriter/internal/typed"
)

// Real formats meet the columns that only other people's tables have.
func TestFormatsMeetForeignColumns(t *testing.T) {
	message := func(compile func(*schemas.Source) (typed.Schema, error), kind schemas.Kind, text string) typed.Message {
		schema, err := compile(&schemas.Source{Kind: kind, Text: text})
		if err != nil {
			t.Fatal(err)
		}
		m, _, err := schema.Select([]byte{0})
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	inAvro := func(field string) typed.Message {
		return message(avro.Compile, schemas.Avro, `{"type":"record","name":"R","fields":[{"name":"v","type":`+field+`}]}`)
	}
	inProtobuf := func(field string) typed.Message {
		return message(protobuf.Compile, schemas.Protobuf, `syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
			message R { `+field+` v = 1; } message S { optional int64 k = 1; bytes b = 2; } message K { optional int64 k = 1; }`)
	}
	inJSONSchema := func(field string) typed.Message {
		return message(jsonschema.Compile, schemas.JSON, `{"type":"object","properties":{"v":`+field+`}}`)
	}
	inConnect := func(field, value string) string {
		return `{"schema":{"type":"struct","fields":[{"field":"v",` + field + `}]},"payload":{"v":` + value + `}}`
	}
	long := func(v int64) string { return string(binary.AppendVarint(nil, v)) }
	means := func(name string) string { return `{"type":"long","logicalType":"` + name + `"}` }
	const (
		// 02:30 on this day is skipped in Berlin.
		skipped = 1774751400
		record  = `{"type":"record","name":"S","fields":[{"name":"k","type":["null","long"]}]}`
		stamp   = "\x0a\x06\x08\x80\xe2\xcf\xaa\x06"
	)
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		column       string
		zone         *time.Location
		message      typed.Message
		record, want string
	}{
		{"timestamp_ntz", berlin, inAvro(means("local-timestamp-millis")), long(skipped * 1e3), "{v=2026-03-29T02:30:00}"},
		{"timestamp_ntz", berlin, inAvro(means("local-timestamp-nanos")), long(-1), "{v=1969-12-31T23:59:59.999999}"},
		{"timestamp_ntz", berlin, inAvro(means("timestamp-micros")), long(skipped * 1e6), "{v=2026-03-29T04:30:00}"},
		{"timestamp_ntz", nil, inAvro(means("timestamp-micros")), long(skipped * 1e6), "{v=2026-03-29T02:30:00}"},
		{"timestamp_ntz", berlin, inProtobuf("google.protobuf.Timestamp"), stamp, "{v=2023-11-14T23:13:20}"},
		{"timestamp_ntz", nil, inProtobuf("google.protobuf.Timestamp"), stamp, "{v=2023-11-14T22:13:20}"},
		{"timestamp_ntz", berlin, inJSONSchema(`{"type":"string","format":"date-time"}`), `{"v":"2026-01-01T00:00:00Z"}`, "{v=2026-01-01T01:00:00}"},
		{"timestamp_ntz", berlin, nil, inConnect(`"type":"int64","name":"io.debezium.time.Timestamp"`, "1774751400000"), "{v=2026-03-29T02:30:00}"},
		{"timestamp_ntz", berlin, nil, inConnect(`"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"`, "0"), "{v=1970-01-01T01:00:00}"},

		{"variant", nil, inAvro(record), "\x02" + long(1<<53+1), "{v=map[k:9007199254740993]}"},
		{"variant", nil, inAvro(`["null","long","string"]`), "\x04\x02a", "{v=a}"},
		{"variant", nil, inAvro(`["null","long"]`), "\x00", "{}"},
		{"variant", nil, inAvro(`"bytes"`), "\x02\xff", "{v=/w==}"},
		{"variant", nil, inProtobuf("S"), "\x0a\x05\x08\x07\x12\x01\xff", "{v=map[b:/w== k:7]}"},
		{"variant", nil, inProtobuf("bytes"), "\x0a\x01\xff", "{v=/w==}"},
		{"variant", nil, inProtobuf("repeated int32"), "\x0a\x02\x01\x02", "{v=[1 2]}"},
		{"array<variant>", nil, inProtobuf("repeated string"), "\x0a\x01a", "{v=[a]}"},
		{"variant", nil, inJSONSchema(`{"type":"object"}`), `{"v":{"a":[true]}}`, "{v=map[a:[true]]}"},
		{"variant", nil, nil, inConnect(`"type":"bytes"`, `"/w=="`), "{v=/w==}"},

		{"void", nil, inAvro(`["null","long"]`), "\x00", "{}"},
		{"void", nil, inAvro(`["null","long"]`), "\x02\x02", "rejected"},
		{"void", nil, inProtobuf("optional int64"), "\x08\x01", "rejected"},

		{"struct<k:long!>", nil, inAvro(`["null",` + record + `]`), "\x02\x02\x02", "{v={k=1}}"},
		{"struct<k:long!>", nil, inAvro(`["null",` + record + `]`), "\x02\x00", "rejected"},
		{"struct<k:long!>", nil, inAvro(`["null",` + record + `]`), "\x00", "rejected"},
		{"long,w:struct<k:long!>", nil, inAvro(`"long"`), "\x02", "rejected"},
		{"array<long!>", nil, inAvro(`{"type":"array","items":["null","long"]}`), "\x02\x00\x00", "rejected"},
		{"map<string,long!>", nil, inAvro(`{"type":"map","values":["null","long"]}`), "\x02\x02k\x00\x00", "rejected"},
		{"array<struct<k:long!>>", nil, inAvro(`{"type":"array","items":["null",` + record + `]}`), "\x02\x00\x00", "{v=[null]}"},
		{"struct<k:long!>", nil, inProtobuf("K"), "\x0a\x02\x08\x01", "{v={k=1}}"},
		{"struct<k:long!>", nil, inProtobuf("K"), "\x0a\x00", "rejected"},
		{"struct<k:long!>", nil, inProtobuf("K"), "", "rejected"},
		{"long!", nil, inProtobuf("google.protobuf.Int64Value"), "", "rejected"},
		{"long,w:struct<k:long!>", nil, inProtobuf("int64"), "\x08\x01", "rejected"},
		{"array<struct<k:long!>>", nil, inProtobuf("repeated K"), "\x0a\x00", "rejected"},
		{"struct<k:long!>", nil, inJSONSchema(`{"type":["object","null"]}`), `{"v":null}`, "rejected"},
		{"array<long!>", nil, nil, inConnect(`"type":"array","items":{"type":"int64","optional":true}`, "[null]"), "rejected"},
	} {
		table := testTable{schema: schemaOf("v:" + c.column + ",_meta:" + metaField.Type.String()), options: Options{Timezone: c.zone, Unframed: c.message}}
		r, got := table.commit([]byte(c.record))[0], "rejected"
		if r.row != nil {
			got = show(table.schema, r.row)
		}
		if got != c.want || r.row == nil && !strings.Contains(r.rejected, "NOT NULL") && !strings.Contains(r.rejected, "void") {
			t.Errorf("%q in %s: got %s %s, want %s", c.record, c.column, got, r.rejected, c.want)
		}
	}
}

//go:build interop

package integration

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"lakeward/internal/readers"
)

const doorsColumns = "id long, name string, price decimal(20,2), ratio double, paid boolean, day date, at timestamp, wall timestamp_ntz, " +
	"blob binary, tags array<string>, counts map<string,long>, address struct<city:string,zip:integer>"

// doorsRecord is one record as each format spells it, and the row that it must become.
// A format that cannot spell it has no text.
type doorsRecord struct{ json, csv, protobuf, avro, sql, row string }

var doorsRecords = []doorsRecord{
	{
		json: `{"id":9007199254740993,"name":"naïve, \"日本\"","price":123456789012345678.91,"ratio":0.1,"paid":true,"day":"2024-02-29",` +
			`"at":"2024-02-29T13:00:00.123456+01:00","wall":"2024-03-31T02:30:00","blob":"AP8="}`,
		csv: `9007199254740993,"naïve, ""日本""",123456789012345678.91,0.1,true,2024-02-29,2024-02-29T13:00:00.123456+01:00,2024-03-31 02:30:00,AP8=`,
		sql: `(9007199254740993, 'naïve, "日本"', 123456789012345678.91, 0.1, true, '2024-02-29', '2024-02-29 13:00:00.123456+01:00',
			'2024-03-31 02:30:00', '\x00\xff', NULL, NULL, NULL)`,
		avro: `{"id":9007199254740993,"name":{"string":"naïve, \"日本\""},"price":{"string":"123456789012345678.91"},"ratio":{"double":0.1},` +
			`"paid":{"boolean":true},"day":{"int":19782},"at":{"long":1709208000123456},"wall":{"long":1711852200000000},"blob":{"bytes":"\u0000\u00ff"},` +
			`"tags":null,"counts":null,"address":null}`,
		row: `{"id":9007199254740993,"name":"naïve, \"日本\"","price":"123456789012345678.91","ratio":0.1,"paid":true,"day":"2024-02-29",` +
			`"at":"2024-02-29 12:00:00.123456+00:00","wall":"2024-03-31 02:30:00","blob":"00ff"}`,
	},
	{
		json: `{"id":2,"name":"007","ratio":null}`,
		csv:  `2,007,,,,,,,`,
		sql:  `(2, '007', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`,
		avro: `{"id":2,"name":{"string":"007"},"price":null,"ratio":null,"paid":null,"day":null,"at":null,"wall":null,"blob":null,"tags":null,"counts":null,"address":null}`,
		row:  `{"id":2,"name":"007"}`,
	},
	{
		json: `{"id":-3,"name":"a\nb","price":"-0.5","ratio":1e300,"paid":false,"day":"1969-12-31","at":"1969-12-31T23:59:59.999999Z",` +
			`"wall":"9999-12-31 23:59:59","blob":"AQID","tags":["x",""],"counts":{"k":-1},"address":{"city":"Köln","zip":50667}}`,
		protobuf: `id: -3 name: "a\nb" price: "-0.5" ratio: 1e300 paid: false day: -1 at: -1 wall: 253402300799000000 blob: "\x01\x02\x03"
			tags: ["x", ""] counts { key: "k" value: -1 } address { city: "Köln" zip: 50667 }`,
		sql: `(-3, E'a\nb', -0.5, 1e300, false, '1969-12-31', '1969-12-31 23:59:59.999999Z', '9999-12-31 23:59:59', '\x01\x02\x03',
			['x', ''], MAP {'k': -1}, {'city': 'Köln', 'zip': 50667})`,
		avro: `{"id":-3,"name":{"string":"a\nb"},"price":{"string":"-0.5"},"ratio":{"double":1e300},"paid":{"boolean":false},"day":{"int":-1},` +
			`"at":{"long":-1},"wall":{"long":253402300799000000},"blob":{"bytes":"\u0001\u0002\u0003"},"tags":{"array":["x",""]},"counts":{"map":{"k":-1}},` +
			`"address":{"Address":{"city":"Köln","zip":50667}}}`,
		row: `{"id":-3,"name":"a\nb","price":"-0.50","ratio":1e+300,"paid":false,"day":"1969-12-31","at":"1969-12-31 23:59:59.999999+00:00",` +
			`"wall":"9999-12-31 23:59:59","blob":"010203","tags":["x",""],"counts":[["k",-1]],"address":{"city":"Köln","zip":50667}}`,
	},
	{
		json:     `{"id":4,"price":"1.005","tags":[],"counts":{}}`,
		protobuf: `id: 4 price: "1.005"`,
		row:      `{"id":4,"tags":[],"counts":[],"_rescued":"{\"/price\":\"1.005\"}"}`,
	},
	{
		json: `{"ID":"5","name":{"b":1.0,"a":[]},"ratio":"5.5","paid":"FALSE","day":[2024,1,31],"at":"2024-01-31","address":{"zip":5e2}}`,
		row:  `{"id":5,"name":"{\"b\":1.0,\"a\":[]}","ratio":5.5,"paid":false,"day":"2024-01-31","at":"2024-01-31 00:00:00+00:00","address":{"city":null,"zip":500}}`,
	},
	{
		json: `{"id":6,"id":7,"ratio":9007199254740993,"paid":1,"at":"01/02/2024","_meta":1,"address":{"zip":"007"}}`,
		row: `{"id":6,"address":{"city":null,"zip":null},` +
			`"_rescued":"{\"/id\":7,\"/ratio\":9007199254740993,\"/paid\":1,\"/at\":\"01/02/2024\",\"/_meta\":1,\"/address/zip\":\"007\"}"}`,
	},
}

const (
	doorsCSVHeader = "id,name,price,ratio,paid,day,at,wall,blob"
	doorsSQL       = `CREATE TABLE t (id BIGINT, name TEXT, price DECIMAL(20,2), ratio DOUBLE, paid BOOLEAN, day DATE, "at" TIMESTAMPTZ, wall TIMESTAMP,
		blob BLOB, tags TEXT[], counts MAP(TEXT, BIGINT), address STRUCT(city TEXT, zip INTEGER));`
	// doorsProto has the types that Zerobus gives those columns.
	doorsProto = `syntax = "proto2"; package shop; message Order {
		message Address { optional string city = 1; optional int32 zip = 2; }
		optional int64 id = 1; optional string name = 2; optional string price = 3; optional double ratio = 4; optional bool paid = 5;
		optional int32 day = 6; optional int64 at = 7; optional int64 wall = 8; optional bytes blob = 9;
		repeated string tags = 10; map<string, int64> counts = 11; optional Address address = 12; }`
	doorsAvro = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"name","type":["null","string"]},
		{"name":"price","type":["null","string"]},{"name":"ratio","type":["null","double"]},{"name":"paid","type":["null","boolean"]},
		{"name":"day","type":["null",{"type":"int","logicalType":"date"}]},
		{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-micros"}]},
		{"name":"wall","type":["null",{"type":"long","logicalType":"local-timestamp-micros"}]},
		{"name":"blob","type":["null","bytes"]},{"name":"tags","type":["null",{"type":"array","items":"string"}]},
		{"name":"counts","type":["null",{"type":"map","values":"long"}]},
		{"name":"address","type":["null",{"type":"record","name":"Address","fields":[{"name":"city","type":"string"},{"name":"zip","type":"int"}]}]}]}`
)

func asJSONRecord(r doorsRecord) string { return r.json }
func asAvroRecord(r doorsRecord) string { return r.avro }

// doorsWay is one door with one format.
type doorsWay struct {
	spell func(doorsRecord) string
	send  func(s *server, table string, records []string)
}

var doorsWays = map[string]doorsWay{
	"kafka": {asJSONRecord, func(s *server, table string, records []string) { s.produce(table, records...) }},
	"kafka_avro": {asAvroRecord, func(s *server, table string, records []string) {
		answer := s.doorsPost("/subjects/"+table+"-value/versions", "application/json", asJSON(s.t, map[string]string{"schema": doorsAvro}))
		prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, decodeAll[struct{ ID int }](s.t, []byte(answer))[0].ID, nil)
		must(s.t, err)
		for _, datum := range doorsAvroData(s.t, records) {
			s.produceKeyed(&kgo.Record{Topic: table, Value: slices.Concat(prefix, datum)})
		}
	}},
	"grpc_json":     {asJSONRecord, (*server).doorsStreamJSON},
	"grpc_protobuf": {func(r doorsRecord) string { return r.protobuf }, (*server).doorsStreamProtobuf},
	"grpc_avro":     {asAvroRecord, (*server).doorsStreamAvro},
	"http_lines": {asJSONRecord, func(s *server, table string, records []string) {
		s.doorsPost("/v1/tables/"+table, "application/x-ndjson", strings.Join(records, "\n"))
	}},
	"http_array": {asJSONRecord, func(s *server, table string, records []string) {
		s.doorsPost("/v1/tables/"+table, "application/json", doorsList("%s", records))
	}},
	"zerobus_insert": {asJSONRecord, func(s *server, table string, records []string) {
		s.doorsPost("/zerobus/v1/tables/"+table+"/insert", "application/json", doorsList("%s", records))
	}},
	"proxy_v2_json": {asJSONRecord, func(s *server, table string, records []string) {
		s.doorsPost("/topics/"+table, "application/vnd.kafka.json.v2+json", `{"records":`+doorsList(`{"value":%s}`, records)+`}`)
	}},
	"proxy_v2_binary": {
		func(r doorsRecord) string { return base64.StdEncoding.EncodeToString([]byte(r.json)) },
		func(s *server, table string, records []string) {
			s.doorsPost("/topics/"+table, "application/vnd.kafka.binary.v2+json", `{"records":`+doorsList(`{"value":%q}`, records)+`}`)
		},
	},
	"proxy_v2_avro": {asAvroRecord, func(s *server, table string, records []string) {
		s.doorsPost("/topics/"+table, "application/vnd.kafka.avro.v2+json",
			`{"value_schema":`+asJSON(s.t, doorsAvro)+`,"records":`+doorsList(`{"value":%s}`, records)+`}`)
	}},
	"proxy_v3": {asJSONRecord, func(s *server, table string, records []string) {
		var body strings.Builder
		for _, record := range records {
			fmt.Fprintf(&body, `{"value":{"type":"JSON","data":%s}}`+"\n", record)
		}
		s.doorsPost("/v3/clusters/any/topics/"+table+"/records", "application/json", body.String())
	}},
	"mqtt": {asJSONRecord, func(s *server, table string, records []string) {
		host, port, err := net.SplitHostPort(s.mqtt)
		must(s.t, err)
		for _, record := range records {
			s.doorsRun("", "mosquitto_pub", "-h", host, "-p", port, "-q", "1", "-t", table, "-m", record)
		}
	}},
	"send_lines": {asJSONRecord, func(s *server, table string, records []string) {
		s.doorsRun(strings.Join(records, "\n"), binary, "send", table, "--server", s.http)
	}},
	"send_array": {asJSONRecord, func(s *server, table string, records []string) {
		s.doorsRun("", binary, "send", table, writeFile(s.t, "orders.json", doorsList("%s", records)), "--server", s.http)
	}},
	"send_parquet": {func(r doorsRecord) string { return r.sql }, func(s *server, table string, records []string) {
		file := filepath.Join(s.t.TempDir(), "orders.parquet")
		insert := "INSERT INTO t VALUES " + strings.Join(records, "; INSERT INTO t VALUES ")
		readers.Run(s.t, "testdata/duckdb_sql.py", writeFile(s.t, "copy.sql", doorsSQL+insert+"; COPY t TO '"+file+"'"))
		s.doorsRun("", binary, "send", table, file, "--server", s.http)
	}},
	"send_csv": {func(r doorsRecord) string { return r.csv }, func(s *server, table string, records []string) {
		s.doorsRun("", binary, "send", table, writeFile(s.t, "orders.csv", doorsCSVHeader+"\n"+strings.Join(records, "\n")), "--server", s.http)
	}},
}

// doorsList is a JSON array with an element of the form for each record.
func doorsList(form string, records []string) string {
	elements := make([]string, len(records))
	for i, record := range records {
		elements[i] = fmt.Sprintf(form, record)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func (s *server) doorsRun(input, name string, args ...string) string {
	s.t.Helper()
	cmd := command(patient(s.t), s.dir, name, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return string(out)
}

func (s *server) doorsPost(route, contentType, body string) string {
	s.t.Helper()
	return s.doorsRun(body, "curl", "-sS", "--fail-with-body", "--noproxy", "*", "-H", "Content-Type: "+contentType, "--data-binary", "@-", s.http+route)
}

// doorsValues leaves out a row's nulls, and keeps its numbers as text.
func doorsValues(t testing.TB, row []byte) (values map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(row))
	decoder.UseNumber()
	must(t, decoder.Decode(&values))
	maps.DeleteFunc(values, func(column string, value any) bool { return value == nil || column == "_meta" })
	return values
}

// Each way has a table of its own, and all of them then share one.
func TestInteropAllDoorsGiveTheSameRows(t *testing.T) {
	t.Parallel()
	const shared = "main.shop.shared"
	s := serve(t, t.TempDir(), "--columns", doorsColumns, "--grpc", "127.0.0.1:0", "--mqtt", "127.0.0.1:0")
	want := map[string][]map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(doorsWays)) {
		way := doorsWays[name]
		for _, table := range []string{"main.shop." + name, shared} {
			var records []string
			for _, r := range doorsRecords {
				if text := way.spell(r); text != "" {
					records, want[table] = append(records, text), append(want[table], doorsValues(t, []byte(r.row)))
				}
			}
			way.send(s, table, records)
		}
	}
	s.stop()

	tables := slices.Sorted(maps.Keys(want))
	var paths []string
	for _, table := range tables {
		paths = append(paths, s.table(table))
	}
	all := decodeAll[[]json.RawMessage](t, readers.Run(t, "testdata/delta_rs_rows.py", paths...))
	for i, table := range tables {
		var got []map[string]any
		for _, row := range all[i] {
			got = append(got, doorsValues(t, row))
		}
		if diff := cmp.Diff(want[table], got); diff != "" {
			t.Errorf("%s (-want +read):\n%s", table, diff)
		}
	}
}

//go:build interop

package integration

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
)

func TestInteropJsonConverterEnvelopes(t *testing.T) {
	classpath := jvm.Classpath(t, "org.apache.kafka:connect-json:"+jvm.Kafka, "org.slf4j:slf4j-simple:1.7.36")
	lines := strings.Split(strings.TrimSpace(runTool(t, jvm.Command(patient(t), classpath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "testdata/contract/Envelopes.java"))), "\n")
	s := serve(t, t.TempDir())
	client := s.client(kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("orders"))
	for _, value := range lines[1:] {
		must(t, client.ProduceSync(patient(t), kgo.KeyStringRecord(lines[0], value)).FirstErr())
	}
	s.stop()
	want := "_key | int64 | 42 | 42 | 42"
	for _, c := range [][3]string{
		{"tiny", "int8", "-128"},
		{"small", "int16", "32767"},
		{"medium", "int32", "-2147483648"},
		{"large", "int64", "9223372036854775807"},
		{"single", "float", "1.5"},
		{"twice", "double", "1e+100"},
		{"flag", "bool", "True"},
		{"text", "string", "café"},
		{"raw", "binary", "b'hello'"},
		{"price", "decimal128(9, 2)", "-123.45"},
		{"wide", "decimal128(38, 10)", "1234567890123456789012345678.0123456789"},
		{"day", "date32[day]", "2024-01-31"},
		{"clock", "int64", "45296789000"},
		{"instant", "timestamp[us, tz=UTC]", "1969-12-31 23:59:59.999000+00:00"},
		{"d_day", "date32[day]", "1969-12-31"},
		{"d_time", "int64", "1000"},
		{"d_micro_time", "int64", "2"},
		{"d_nano_time", "int64", "3"},
		{"d_millis", "timestamp[us, tz=UTC]", "1970-01-01 00:00:01.500000+00:00"},
		{"d_micros", "timestamp[us, tz=UTC]", "2024-01-31 12:00:00.123456+00:00"},
		{"d_nanos", "timestamp[us, tz=UTC]", "2024-01-31 12:00:00.123456+00:00"},
		{"d_zoned", "timestamp[us, tz=UTC]", "2024-01-31 10:00:00.250000+00:00"},
		{"d_iso", "timestamp[us, tz=UTC]", "2024-01-31 12:00:00+00:00"},
		{"d_json", "string", `{"a":1}`},
		{"d_year", "int32", "2024"},
		{"d_variable", "string", "12.345"},
		{"prices", "list<element: decimal128(38, 1)>", "[Decimal('0.5')]"},
		{"by_name", "map<string, int32>", "[('a', 1)]"},
		{"by_number", "list<element: struct<key: int32, value: decimal128(38, 1)>>", "[{'key': 7, 'value': Decimal('2.5')}]"},
		{"_rescued", "string", "None"},
	} {
		want += "\n" + strings.Join([]string{c[0], c[1], c[2], c[2], "None"}, " | ")
	}
	s.expectColumnLines("orders", want)
}

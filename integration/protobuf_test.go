package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"lakeward/internal/readers"
)

const (
	protobufFullRow = `{"id":9007199254740993,"small":-5,"unsigned":4294967295,"huge":"18446744073709551615","ratio":0.5,"price":0.1,
		"gift":true,"note":"\u00e9","blob":"/w==","state":"PAID","packed":[1,-2],"unpacked":[3,4],"stops":[[7,{"city":"Oslo"}]],
		"card":null,"account":{"city":"Rome"},"placed_at":"2024-01-31T10:00:00.123456+00:00","took":"-1.500000001","maybe":0,
		"extra":"{\"a\":[1,\"x\"]}","tree":{"n":1,"children":["{\"n\":2,\"children\":[{\"n\":3,\"children\":[]}]}"]},"rank":0}`
	protobufEmptyRow = `{"id":0,"small":0,"unsigned":0,"huge":"0","ratio":0.0,"price":0.0,"gift":false,"note":"","blob":"","state":"NEW",
		"packed":[],"unpacked":[],"stops":[],"card":null,"account":null,"placed_at":null,"took":null,"maybe":null,"extra":null,
		"tree":null,"rank":null}`
	protobufTypes = `{"id":"long","small":"integer","unsigned":"long","huge":"decimal(20,0)","ratio":"float","price":"double",
		"gift":"boolean","note":"string","blob":"binary","state":"string","packed":"array","unpacked":"array","stops":"map","card":"string",
		"account":"struct","placed_at":"timestamp","took":"decimal(21,9)","maybe":"long","extra":"string","tree":"struct","rank":"integer"}`
)

// protobufRow joins JSON objects into one, with its keys in order.
func protobufRow(t *testing.T, parts ...string) string {
	row := map[string]any{"_rescued": nil}
	for _, part := range parts {
		var values map[string]any
		decoder := json.NewDecoder(strings.NewReader(part))
		decoder.UseNumber()
		must(t, decoder.Decode(&values))
		maps.Copy(row, values)
	}
	text, err := json.Marshal(row)
	must(t, err)
	return string(text)
}

func protobufSettings(t *testing.T, message string) string {
	schema, err := filepath.Abs("testdata/protobuf/order.proto")
	must(t, err)
	return writeFile(t, "lakeward.yaml", fmt.Sprintf("topics:\n  - match: unframed\n    schema: %q\n    message: %s\n", schema, message))
}

func TestProtobufSerializerAndUnframedRecords(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--config", protobufSettings(t, "Order"))
	readers.Run(t, "testdata/protobuf/produce.py", s.kafka, s.http)
	s.stop()

	const types, coupon, noCoupon = `{"_rescued":"string"}`, `{"coupon":"TEN"}`, `{"coupon":null}`
	framed := [][]string{
		{protobufTypes, types, `{"coupon":"string"}`},
		{protobufFullRow, noCoupon}, {protobufEmptyRow, coupon}, {protobufEmptyRow, noCoupon},
	}
	for table, want := range map[string][][]string{
		"prefix": framed,
		"header": framed,
		// The file's schema is the first version, which does not know field 22.
		"unframed": {{protobufTypes, types}, {protobufFullRow}, {protobufEmptyRow, `{"_rescued":"{\"/#22\":\"sgEDVEVO\"}"}`}, {protobufEmptyRow}},
		"unframed~rejected": {
			{`{"value":"binary","reason":"string"}`},
			{`{"value":"QgVhYg==","reason":"invalid Protobuf at byte 0, in shop.Shop.Order: field 8 is cut short"}`},
		},
		"old": {{types, `{"id":"integer","unit":"string","absent":"integer","part":"array"}`}, {`{"id":1,"unit":"kg","absent":null,"part":[{"serial":"2"}]}`}},
		"new": {{types, `{"absent":"integer","inner":"struct"}`}, {`{"absent":null,"inner":{"n":0}}`}},
	} {
		got := decodeAll[json.RawMessage](t, readers.Run(t, "testdata/protobuf/read.py", s.table(table)))
		if len(got) != len(want) {
			t.Fatalf("%s: the types and rows are %s", table, got)
		}
		for i := range want {
			if got, want := protobufRow(t, string(got[i])), protobufRow(t, want[i]...); got != want {
				t.Errorf("%s, line %d:\n got %s\nwant %s", table, i, got, want)
			}
		}
	}
}

func TestWrongSchemaFileStopsTheServer(t *testing.T) {
	t.Parallel()
	s := launch(t, t.TempDir(), binary, "serve", "--config", protobufSettings(t, "Odrer"))
	if code := s.exitCode(); code == 0 || !strings.Contains(s.stderr.String(), "one of shop.Address, shop.Shop, shop.Shop.Order") {
		t.Errorf("exit code %d: %s", code, s.stderr.String())
	}
}

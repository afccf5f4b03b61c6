package zerobus

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// FuzzParseIngest holds whatever the parser accepts to the library's reading.
func FuzzParseIngest(f *testing.F) {
	for _, text := range []string{record(7, "x"), batch(1<<40, "a", "", "b"), batch(0), batch(1, strings.Repeat("a", 200), strings.Repeat("b", 1<<14)), `ingest_record{offset_id:-1 avro_encoded_record:""}`, resumption("x")} {
		data, err := proto.Marshal(parseText(f, "PersistentStreamRequest", text))
		must(f, err)
		f.Add(data)
		f.Add(append(data, textField(99, []byte("from a later version"))...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in, err := parseIngest(persistent, data)
		var records [][]byte
		if err != nil || in.walk(func(record []byte) error { records = append(records, record); return nil }) != nil {
			return
		}
		request := newMessage("PersistentStreamRequest")
		must(t, proto.Unmarshal(data, request.Interface()))
		chosen := func(m message) protoreflect.FieldDescriptor { return m.WhichOneof(m.Descriptor().Oneofs().Get(0)) }
		request = request.child(string(chosen(request).Name()))
		field := chosen(request)
		values := []protoreflect.Value{request.Get(field)}
		if field.Message() != nil {
			list := request.child(string(field.Name())).get("records").List()
			values = nil
			for i := range list.Len() {
				values = append(values, list.Get(i))
			}
		}
		same := slices.EqualFunc(records, values, func(got []byte, want protoreflect.Value) bool {
			if text, ok := want.Interface().(string); ok {
				want = protoreflect.ValueOfBytes([]byte(text))
			}
			return got != nil && bytes.Equal(got, want.Bytes())
		})
		if !same || in.count != len(values) || in.offset != request.get("offset_id").Int() || in.format != formatOfField[field.Number()] {
			t.Errorf("got %+v from {%v}", in, request.Interface())
		}
	})
}

func TestParsingAllocatesNothing(t *testing.T) {
	data, err := proto.Marshal(parseText(t, "EphemeralStreamRequest", batch(0, "a", "b", "c")))
	must(t, err)
	size := 0
	allocations := testing.AllocsPerRun(100, func() {
		in, _ := parseIngest(ephemeral, data)
		_ = in.walk(func(record []byte) error { size += len(record); return nil })
	})
	if allocations > 0 || size != 3*101 {
		t.Errorf("%v allocations, and %d bytes of records", allocations, size)
	}
}

package lakereader

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/variant"
)

func encodeVariant(v variant.Value) (metadata, value []byte) {
	var names variant.MetadataBuilder
	value = variant.Encode(&names, v)
	_, metadata = names.Build()
	return metadata, value
}

func variantCases() map[string]variant.Value {
	var fields []variant.Field
	var texts []string
	for i := range 300 {
		fields = append(fields, variant.Field{Name: fmt.Sprintf("%03d", i), Value: variant.Int16(int16(i))})
		texts = append(texts, fmt.Sprintf(`"%03d":%d`, i, i))
	}
	list := func(values ...variant.Value) variant.Value { return variant.MakeArray(values) }
	return map[string]variant.Value{
		"{" + strings.Join(texts, ",") + "}": variant.MakeObject(fields),
		`[null,true,-1,9007199254740993,0.1,"NaN",[],{}]`: list(variant.Null(), variant.Bool(true), variant.Int8(-1),
			variant.Int64(1<<53+1), variant.Float(0.1), variant.Double(math.NaN()), list(), variant.MakeObject(nil)),
		`[-0.05,12.300,1844674407370955161.7]`: list(variant.Decimal4(-5, 2), variant.Decimal8(12300, 3),
			variant.Decimal16([16]byte{0: 1, 8: 1}, 1)),
		`["é\n","/wA=","00000000-0000-0000-0000-000000000000"]`: list(variant.String("é\n"), variant.Binary([]byte{255, 0}),
			variant.UUID(uuid.Nil)),
		`["1969-12-31","00:00:01.5","1969-12-31T23:59:59.999999Z","1970-01-01T00:00:00.000000001"]`: list(variant.Date(-1),
			variant.Time(1_500_000), variant.Timestamp(-1), variant.TimestampNTZNanos(1)),
	}
}

func TestVariantsPrintAsJSON(t *testing.T) {
	for want, v := range variantCases() {
		metadata, value := encodeVariant(v)
		if got, err := appendVariant(nil, metadata, value); string(got) != want || err != nil {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestVariantsThatWouldNeverEndAreRefused(t *testing.T) {
	deep, shared := []byte{0}, []byte{0}
	for range variantDepthMax + 1 {
		deep = append([]byte{3, 1, 0, 0}, deep...)
	}
	for range 24 {
		shared = append([]byte{3, 2, 0, 0, 0}, shared...)
	}
	for want, value := range map[string][]byte{"nests deeper": deep, "overlap": shared} {
		if _, err := appendVariant(nil, []byte{1, 0, 0}, value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzVariant(f *testing.F) {
	for _, v := range variantCases() {
		metadata, value := encodeVariant(v)
		f.Add(metadata, value)
	}
	f.Fuzz(func(t *testing.T, metadata, value []byte) {
		if text, err := appendVariant(nil, metadata, value); err == nil && !json.Valid(text) {
			t.Errorf("%q is not JSON", text)
		}
	})
}

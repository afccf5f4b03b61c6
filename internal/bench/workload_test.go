package bench

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

func mustGenerate(t *testing.T, d Data, count int) *Rows {
	t.Helper()
	all, err := Generate(t.Context(), d, count)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestWorkloadsHaveTheirShape(t *testing.T) {
	const count = 1000
	for _, c := range []struct {
		workload                    Workload
		columns, minBytes, maxBytes int
	}{{Event, 8, 230, 270}, {Small, 4, 60, 80}, {Wide, 145, 2300, 2700}} {
		t.Run(c.workload.Name, func(t *testing.T) {
			all := mustGenerate(t, Data{Workload: c.workload, Seed: 1}, count)
			distinct, types := map[string]bool{}, map[string]reflect.Type{}
			for _, row := range all.values {
				distinct[string(row)] = true
				var fields map[string]any
				if err := json.Unmarshal(row, &fields); err != nil {
					t.Fatalf("%v in %s", err, row)
				}
				for name, v := range fields {
					if v != nil && types[name] == nil {
						types[name] = reflect.TypeOf(v)
					} else if v != nil && types[name] != reflect.TypeOf(v) {
						t.Fatalf("%s changes its type to %T", name, v)
					}
				}
			}
			size := int(all.sizeBytes(count) / count)
			if len(distinct) != count || len(types) != c.columns || size < c.minBytes || size > c.maxBytes {
				t.Errorf("%d distinct rows of %d bytes, with values in %d columns", len(distinct), size, len(types))
			}
			same, other := mustGenerate(t, Data{Workload: c.workload, Seed: 1}, 10).values, mustGenerate(t, Data{Workload: c.workload, Seed: 2}, 10).values
			if !slices.EqualFunc(all.values[:10], same, bytes.Equal) || slices.EqualFunc(all.values[:10], other, bytes.Equal) {
				t.Error("the seed does not decide the rows")
			}
		})
	}
}

// A number without its point would make an inferred column a long.
func TestNumbersKeepTheirPoint(t *testing.T) {
	for v, want := range map[float64]string{0: "0.0", 12: "12.0", -0.0501: "-0.05", 1.9996: "2.0", -0.0001: "0.0", 3.007: "3.007"} {
		var o object
		o.number("n", v, 3)
		if got := appendJSON(nil, &o); string(got) != `{"n":`+want+"}" {
			t.Errorf("%v is written as %s, want %s", v, got, want)
		}
	}
}

func TestRowsFileStartsOverLikeARun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.jsonl")
	if err := (&Rows{data: Data{Format: JSON}, values: [][]byte{[]byte("1"), []byte("2")}}).WriteFile(t.Context(), path, 3); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != "1\n2\n1\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestVariantsChangeThePlainRowsAsTheySay(t *testing.T) {
	const count = 200
	parse := func(row []byte) (fields map[string]any) {
		if err := json.Unmarshal(row, &fields); err != nil {
			t.Fatalf("%v in %s", err, row)
		}
		return fields
	}
	for _, w := range []Workload{Event, Wide} {
		plain := mustGenerate(t, Data{Workload: w}, count).values
		for variant, holds := range map[Variant]func(row, plain []byte) bool{
			Shuffled: func(row, plain []byte) bool {
				return !bytes.Equal(row, plain) && reflect.DeepEqual(parse(row), parse(plain))
			},
			Missing: func(row, plain []byte) bool {
				return len(parse(row)) <= len(parse(plain)) && !bytes.Contains(row, []byte(":{}"))
			},
			Escapes: func(row, plain []byte) bool {
				return len(parse(row)) == len(parse(plain)) && bytes.Contains(row, []byte(`\`)) && len(bytes.Runes(row)) < len(row)
			},
			Long: func(row, plain []byte) bool {
				return bytes.HasPrefix(row, plain[:len(plain)-1]) && strings.Count(parse(row)["note"].(string), " ") > 10
			},
		} {
			rows := mustGenerate(t, Data{Workload: w, Variant: variant}, count)
			for i, row := range rows.values {
				if !holds(row, plain[i]) {
					t.Fatalf("%s made\n%s of\n%s", variant, row, plain[i])
				}
			}
			if ratio := float64(rows.valueBytes) / float64(len(bytes.Join(plain, nil))); variant == Missing && (ratio < 0.5 || ratio > 0.75) {
				t.Errorf("%s with missing fields has %.2f of its bytes", w.Name, ratio)
			}
		}
	}
}

// The libraries know nothing of how the rows were written but their schemas.
func TestBinaryRowsAreWhatTheLibrariesWrite(t *testing.T) {
	for _, w := range []Workload{Event, Small, Wide} {
		schemas, err := Data{Workload: w}.Schemas(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var set descriptorpb.FileDescriptorSet
		check(t, proto.Unmarshal(schemas.DescriptorSet, &set))
		files, err := protodesc.NewFiles(&set)
		check(t, err)
		descriptor, err := files.FindDescriptorByName(protoreflect.FullName(schemas.Message))
		check(t, err)
		for _, row := range mustGenerate(t, Data{Workload: w, Format: Protobuf}, 100).values {
			message := dynamicpb.NewMessage(descriptor.(protoreflect.MessageDescriptor))
			check(t, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(row[Protobuf.HeaderBytes():], message))
			if size := proto.Size(message); !bytes.HasPrefix(row, []byte{0, 0, 0, 0, 1, 0}) || size != len(row)-6 {
				t.Fatalf("%s: the library writes %d bytes for %x", w.Name, size, row)
			}
		}
		schema, err := avro.Parse(schemas.Avro)
		check(t, err)
		for _, row := range mustGenerate(t, Data{Workload: w, Format: Avro}, 100).values {
			var record any
			_, err := schema.Decode(row[Avro.HeaderBytes():], &record)
			check(t, err)
			if again, err := schema.AppendEncode([]byte{0, 0, 0, 0, 1}, record); err != nil || !bytes.Equal(again, row) {
				t.Fatalf("%s: the library writes %x for %x (%v)", w.Name, again, row, err)
			}
		}
	}
}

func TestSparkDDL(t *testing.T) {
	const want = "event_id STRING, time TIMESTAMP, type STRING, user_id BIGINT, page STRUCT<path: STRING, referrer: STRING, load_ms: BIGINT>, " +
		"device STRUCT<os: STRING, country: STRING, mobile: BOOLEAN>, amount DOUBLE, tags ARRAY<STRING>"
	for variant, want := range map[Variant]string{Shuffled: want, Long: want + ", note STRING"} {
		if s, err := (Data{Workload: Event, Variant: variant}).Schemas(t.Context()); err != nil || strings.ReplaceAll(s.SparkDDL, "`", "") != want {
			t.Errorf("%s: got %s, %v", variant, s.SparkDDL, err)
		}
	}
}

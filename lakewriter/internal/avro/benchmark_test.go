package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/twmb/avro"

	parser "lakeward/internal/schemas/avro"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/typed"
)

const timestampMicros = `{'type':'long','logicalType':'timestamp-micros'}`

// workloads have 3 fields, 13 nested fields and 145 fields.
var workloads = []struct{ name, schema string }{
	{"small", record(`{'name':'device','type':'string'},{'name':'temperature','type':'int'},{'name':'humidity','type':'long'}`)},
	{"nested", record(`{'name':'id','type':'long'},{'name':'at','type':` + timestampMicros + `},
		{'name':'status','type':{'type':'enum','name':'Status','symbols':['NEW','PAID','SHIPPED']}},
		{'name':'customer','type':{'type':'record','name':'Customer','fields':[
			{'name':'name','type':'string'},{'name':'email','type':['null','string']},{'name':'member','type':'boolean'}]}},
		{'name':'items','type':{'type':'array','items':{'type':'record','name':'Item','fields':[
			{'name':'sku','type':'string'},{'name':'count','type':'int'},{'name':'price','type':'double'}]}}},
		{'name':'labels','type':{'type':'map','values':'string'}},{'name':'note','type':['null','string']}`)},
	{"wide", wideSchema()},
}

func wideSchema() string {
	types := []string{
		`'string'`, `['null','string']`, `'long'`, `['null','long']`, `'int'`, `'double'`, `['null','double']`,
		`'boolean'`, `'float'`, `['null','string']`, timestampMicros,
	}
	fields := make([]string, 145)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{'name':'field_%d','type':%s}`, i, types[i%len(types)])
	}
	return record(strings.Join(fields, ","))
}

// everyday appends a value as a producer might send it: lengths, sizes and nulls all vary.
func (e encoder) everyday(dst []byte, t *parser.Type) []byte {
	switch t.Kind {
	case parser.Int:
		return binary.AppendVarint(dst, e.Int64N(1<<(1+e.IntN(20)))-10)
	case parser.Long:
		if t.Attributes != nil {
			return binary.AppendVarint(dst, 1.7e15+e.Int64N(1e14))
		}
		return binary.AppendVarint(dst, e.Int64N(1<<(1+e.IntN(48))))
	case parser.Float:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(e.Float32()))
	case parser.Double:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(e.Float64()*1000))
	case parser.String:
		text := make([]byte, 3+e.IntN(30))
		for i := range text {
			text[i] = 'a' + byte(e.IntN(26))
		}
		if e.IntN(20) == 0 {
			text = append(text, "é"...)
		}
		return appendBytes(dst, string(text))
	case parser.Union:
		n := min(e.IntN(4), 1)
		return e.everyday(binary.AppendVarint(dst, int64(n)), t.Branches[n])
	case parser.Record:
		for _, f := range t.Fields {
			dst = e.everyday(dst, f.Type)
		}
		return dst
	case parser.Array, parser.Map:
		count := e.IntN(5)
		if count > 0 {
			dst = binary.AppendVarint(dst, int64(count))
		}
		for i := range count {
			if t.Kind == parser.Map {
				dst = appendBytes(dst, fmt.Sprint("label", i))
			}
			dst = e.everyday(dst, t.Element)
		}
		return append(dst, 0)
	default:
		return e.value(dst, t, 0)
	}
}

// newWorkload returns about a megabyte of records, and a function that fills columns with them.
func newWorkload(tb testing.TB, schema string) (records [][]byte, size int, fill func()) {
	w, e := newWriter(tb, schema), encoder{Rand: rand.New(rand.NewPCG(1, 2))}
	for size < 1<<20 {
		records = append(records, e.everyday(nil, w.root))
		size += len(records[len(records)-1])
	}
	buffer := columns.New(w.Bind(nil).Type())
	b := w.Bind(typed.NewTarget(buffer.Root))
	return records, size, func() {
		buffer.Reset()
		for _, record := range records {
			if _, ok := b.Fill(record); !ok {
				tb.Fatalf("Fill refused %x", record)
			}
			buffer.Rows++
		}
	}
}

func TestFillDoesNotAllocate(t *testing.T) {
	for _, w := range workloads {
		_, _, fill := newWorkload(t, w.schema)
		if allocations := testing.AllocsPerRun(2, fill); allocations > 0 {
			t.Errorf("%s: %v allocations", w.name, allocations)
		}
	}
}

// BenchmarkAgainstPeers alternates between filling columns and the library's decoding into
// any. It reports medians, which a busy machine disturbs least. Run it with -cpu 1, so
// that the library's garbage is collected on the same core.
func BenchmarkAgainstPeers(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			records, size, fill := newWorkload(b, w.schema)
			schema := library.MustParse(strings.ReplaceAll(w.schema, "'", `"`))
			generic := func() {
				for _, record := range records {
					var v any
					if _, err := schema.Decode(record, &v); err != nil {
						b.Fatal(err)
					}
				}
			}
			fill()
			var rates [2][]float64
			for b.Loop() {
				for i, decode := range []func(){fill, generic} {
					start := time.Now()
					decode()
					rates[i] = append(rates[i], float64(size)/1e6/time.Since(start).Seconds())
				}
			}
			median := func(rates []float64) float64 { return slices.Sorted(slices.Values(rates))[len(rates)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(rates[0]), "MB/s")
			b.ReportMetric(median(rates[1]), "generic-MB/s")
			b.ReportMetric(median(rates[0])/median(rates[1]), "x-generic")
		})
	}
}

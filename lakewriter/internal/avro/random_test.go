package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	parser "lakeward/internal/schemas/avro"
)

// families are types that one field might have in different versions of a schema.
var families = [][]string{
	{`"null"`, `"boolean"`, `"boolean"`},
	{`"int"`, `"long"`, `"float"`, `"double"`, `{"type":"int","logicalType":"date"}`, `{"type":"int","logicalType":"time-millis"}`},
	{`"string"`, `"string"`, `"bytes"`, `{"type":"enum","name":"@","symbols":["A","B","C"]}`, `{"type":"string","logicalType":"uuid"}`},
	{
		`"long"`, `{"type":"long","logicalType":"time-micros"}`, `{"type":"long","logicalType":"timestamp-millis"}`,
		`{"type":"long","logicalType":"timestamp-micros"}`, `{"type":"long","logicalType":"timestamp-nanos"}`,
		`{"type":"long","logicalType":"local-timestamp-millis"}`, `{"type":"long","logicalType":"local-timestamp-micros"}`,
		`{"type":"long","logicalType":"local-timestamp-nanos"}`, `{"type":"long","connect.name":"io.debezium.time.NanoTime"}`,
		`{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}`,
	},
	{
		`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, `{"type":"bytes","logicalType":"decimal","precision":38,"scale":9}`,
		`{"type":"bytes","logicalType":"decimal","precision":60,"scale":4}`, `{"type":"fixed","name":"@","size":8,"logicalType":"decimal","precision":18}`,
		`{"type":"fixed","name":"@","size":16,"logicalType":"decimal","precision":30,"scale":2}`, `"bytes"`,
	},
	{
		`{"type":"fixed","name":"@","size":16,"logicalType":"uuid"}`, `{"type":"fixed","name":"@","size":12,"logicalType":"duration"}`,
		`{"type":"fixed","name":"@","size":3}`, `{"type":"fixed","name":"@","size":0}`,
	},
}

// author writes random schemas. Two with the same structure seed write versions of one.
type author struct {
	structure, details *rand.Rand
	names              int
	records            []string
}

func randomSchema(structure, details uint64) string {
	a := author{structure: rand.New(rand.NewPCG(structure, 1)), details: rand.New(rand.NewPCG(structure, details))}
	if a.structure.IntN(10) == 0 {
		return "[" + a.record(1) + `,"null",` + a.record(1) + "]"
	}
	return a.record(0)
}

func (a *author) name() string {
	a.names++
	return fmt.Sprint("N", a.names)
}

func (a *author) record(depth int) string {
	name := a.name()
	a.records = append(a.records, name)
	var fields []string
	for i := range a.structure.IntN(7 - depth) {
		form := []string{`"f%d"`, `"g%d","aliases":["f%[1]d"]`, `"F%d"`, `"h%d"`}[max(a.details.IntN(24)-20, 0)]
		fields = append(fields, `{"name":`+fmt.Sprintf(form, i)+`,"type":`+a.optional(depth+1)+"}")
	}
	if a.details.IntN(30) == 0 {
		fields = append(fields, `{"name":"`+[]string{"_meta", "H0"}[a.details.IntN(2)]+`","type":["null","int"]}`)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func (a *author) optional(depth int) string {
	t := a.any(depth)
	if t[0] == '[' || t == `"null"` {
		return t
	}
	return fmt.Sprintf([]string{`["null",%s]`, `[%s,"null"]`, `["null",%s]`, `[%s]`, "%s"}[min(a.details.IntN(9), 4)], t)
}

func (a *author) any(depth int) string {
	switch choice := a.structure.IntN(14); {
	case depth > 4 || choice > 5:
		return a.leaf(a.structure.IntN(len(families)))
	case choice < 2:
		return a.record(depth)
	case choice == 2:
		return `{"type":"array","items":` + a.optional(depth+1) + "}"
	case choice == 3:
		return `{"type":"map","values":` + a.optional(depth+1) + "}"
	case choice == 4:
		return `["null","` + a.records[a.structure.IntN(len(a.records))] + `"]`
	default:
		known, count := len(a.records), 2+a.structure.IntN(4)
		branches := []string{a.leaf(1), a.leaf(2), `"null"`, a.record(depth + 1), `{"type":"array","items":"int"}`}
		a.records = a.records[:known]
		if a.details.IntN(8) == 0 {
			return branches[a.details.IntN(2)]
		}
		return "[" + strings.Join(branches[:count], ",") + "]"
	}
}

func (a *author) leaf(family int) string {
	types := families[family]
	choice := a.structure.IntN(len(types))
	if a.details.IntN(6) == 0 {
		choice = a.details.IntN(len(types))
	}
	return strings.Replace(types[choice], "@", a.name(), 1)
}

// encoder writes random values, lists in any number of blocks included, which no library does.
type encoder struct {
	*rand.Rand
	// wild is how many values in a hundred are at the edges of their type.
	wild int
}

func pick[T any](e encoder, choices ...T) T { return choices[e.IntN(len(choices))] }

func appendBytes(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

func (e encoder) value(dst []byte, t *parser.Type, depth int) []byte {
	wild := e.IntN(100) < e.wild
	switch t.Kind {
	case parser.Boolean:
		return append(dst, byte(e.IntN(2)))
	case parser.Int, parser.Long:
		v := e.Int64() >> (44 + e.IntN(20)) * pick[int64](e, 1, 1000, -1000)
		if wild {
			v = pick(e, math.MinInt64, math.MaxInt64, int64(e.Uint64())>>e.IntN(64), 1<<53+1, 253402300800000, 253402300799999,
				-62135596800001, 2932897, 1711848600000, 1729992600000000)
		}
		if t.Kind == parser.Int {
			v = int64(int32(v))
		}
		if t.Text("logicalType") == "date" && !wild {
			v %= 100000
		}
		return binary.AppendVarint(dst, v)
	case parser.Float:
		return binary.LittleEndian.AppendUint32(dst, pick(e, e.Uint32(), e.Uint32(), math.Float32bits(0.1), 0x7f800000, 0xffc00001, 1<<31))
	case parser.Double:
		return binary.LittleEndian.AppendUint64(dst, pick(e, e.Uint64(), math.Float64bits(1e20/3), math.Float64bits(5), 0xfff<<52, 1<<63, 1<<63-1))
	case parser.String:
		if t.Text("connect.name") != "" && !wild {
			return appendBytes(dst, pick(e, "2024-01-31T10:00:00.5+02:00", "2024-01-31T10:00:00"))
		}
		return appendBytes(dst, pick(e, "", "abcd", "12", "true", "naïve \"☃\"\\\n\x00", strings.Repeat("long ", e.IntN(40))))
	case parser.Bytes, parser.Fixed:
		size := t.Size
		if t.Kind == parser.Bytes {
			if size = e.IntN(4); wild {
				size = e.IntN(26)
			}
			dst = binary.AppendVarint(dst, int64(size))
		}
		for i, sign := 0, pick[byte](e, 0, 0xff); i < size; i++ {
			if dst = append(dst, sign); wild || i >= size-5 {
				dst[len(dst)-1] = byte(e.Uint32())
			}
		}
	case parser.Enum:
		return binary.AppendVarint(dst, e.Int64N(int64(len(t.Symbols))))
	case parser.Union:
		n := e.IntN(len(t.Branches))
		if depth > 6 && t.Branches[0].Kind == parser.Null {
			n = 0
		}
		return e.value(binary.AppendVarint(dst, int64(n)), t.Branches[n], depth)
	case parser.Record:
		for _, f := range t.Fields {
			dst = e.value(dst, f.Type, depth+1)
		}
	case parser.Array, parser.Map:
		return e.list(dst, t, depth, wild)
	default:
	}
	return dst
}

func (e encoder) list(dst []byte, t *parser.Type, depth int, wild bool) []byte {
	keys := 0
	for range e.IntN(max(4-depth/2, 1)) {
		var block []byte
		count := int64(1 + e.IntN(max(7-2*depth, 1)))
		for range count {
			if keys++; wild {
				keys = e.IntN(30)
			}
			if t.Kind == parser.Map {
				block = appendBytes(block, fmt.Sprint("k\"", keys))
			}
			block = e.value(block, t.Element, depth+1)
		}
		if e.IntN(2) == 0 {
			dst, count = binary.AppendVarint(dst, -count), int64(len(block))
		}
		dst = append(binary.AppendVarint(dst, count), block...)
	}
	return append(dst, 0)
}

func (e encoder) damage(record []byte) []byte {
	record = append([]byte{}, record...)
	at, junk := e.IntN(len(record)+1), pick(e, byte(e.Uint32()), 0, 1, 2, 0x80, 0xff)
	if how := e.IntN(4); how == 0 {
		return record[:at]
	} else if how == 1 || at == len(record) {
		return append(record[:at:at], append([]byte{junk}, record[at:]...)...)
	}
	record[at] = junk
	return record
}

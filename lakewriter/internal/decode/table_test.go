package decode

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	library "github.com/parquet-go/parquet-go/variant"

	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/variant"
)

// testTable commits records as the lakewriter does, and keeps the rows as values.
type testTable struct {
	options Options
	schema  *delta.Type
	reading entry.Reading
	// beside has the key and headers of some records of the next commit.
	beside map[int]beside
	// seen is what the last pass observed.
	seen *infer.Observations
}

type beside struct {
	key     []byte
	headers []entry.RecordHeader
}

// result is what became of one record.
type result struct {
	row      map[string]any // without nulls; nil if rejected
	rescued  string
	rejected string
}

func (tt *testTable) decode(records [][]byte) *Decoder {
	if tt.options.Evolve {
		tt.schema = Prepare(tt.schema, tt.options.Format)
	}
	for final := false; ; final = true {
		d := New(tt.schema, tt.options)
		seen := d.Observe(!final)
		d.BeginBatch(&Batch{Header: entry.Header{Client: "app", Partition: 3, Reading: tt.reading}, IngestedMicros: 7})
		for i, value := range records {
			record := &entry.Record{Value: value}
			if b, ok := tt.beside[i]; ok {
				record = recordOf(b.key, value, b.headers...)
			}
			d.Add(record, int64(i))
		}
		d.EndBatch(&Batch{})
		evolved := seen.Evolve(tt.schema)
		if evolved == tt.schema {
			tt.seen, tt.beside = seen, nil
			return d
		}
		tt.schema = evolved
	}
}

func (tt *testTable) commit(records ...[]byte) []result {
	d := tt.decode(records)
	results := make([]result, len(records))
	rejected := make([]bool, len(records))
	for _, row := range assemble(d.Rejected) {
		i := row["_meta"].(map[string]any)["offset"].(int64)
		if value, _ := row["value"].([]byte); string(value) != string(records[i]) || row["reason"] == "" {
			panic(fmt.Sprintf("record %q was rejected as %q", records[i], row))
		}
		results[i].rejected, rejected[i] = row["reason"].(string), true
	}
	rows := assemble(d.Rows)
	for i := range results {
		if !rejected[i] {
			results[i].row, rows = rows[0], rows[1:]
			results[i].rescued, _ = results[i].row["_rescued"].(string)
			delete(results[i].row, "_rescued")
			delete(results[i].row, "_meta")
		}
	}
	return results
}

// cursor is a read position in a leaf.
type cursor struct{ slot, value, repeated int }

type assembler map[*columns.Leaf]*cursor

// assemble reads rows back from their levels, and panics if the leaves disagree.
func assemble(b *columns.Buffer) []map[string]any {
	a := assembler{}
	for _, leaf := range b.Root.Leaves {
		a[leaf] = &cursor{}
	}
	rows := make([]map[string]any, b.Rows)
	for i := range rows {
		rows[i] = a.read(b.Root, 0, 0).(map[string]any)
	}
	for leaf, c := range a {
		if c.slot != len(leaf.Def) || c.value != len(leaf.Ints)+len(leaf.Floats)+len(leaf.Ends) {
			panic(fmt.Sprintf("%v has slots or values left over", leaf.Path))
		}
	}
	return rows
}

type mapEntry struct{ key, value any }

func (a assembler) read(n *columns.Node, parentDef, rep uint8) any {
	first := n.Leaves[0]
	def := first.Def[a[first].slot]
	list := n.Type.Kind == delta.Array || n.Type.Kind == delta.Map
	if def < n.Def || list && def == n.Def || n.Children == nil {
		for _, leaf := range n.Leaves {
			c := a[leaf]
			if leaf.Def[c.slot] != def || def < parentDef || leaf.MaxRep > 0 && leaf.Rep[c.slot] != rep {
				panic(fmt.Sprintf("%v has wrong levels in slot %d", leaf.Path, c.slot))
			}
			c.slot++
		}
	}
	switch {
	case def < n.Def:
		return nil
	case n.Children == nil:
		return a.primitive(first)
	case !list:
		fields := map[string]any{}
		for _, child := range n.Children {
			if v := a.read(child, n.Def, rep); v != nil {
				fields[child.Name] = v
			}
		}
		return fields
	}
	elements := []any{}
	for c := a[first]; def > n.Def && (len(elements) == 0 || c.slot < len(first.Rep) && first.Rep[c.slot] == n.Rep); rep = n.Rep {
		v := a.read(n.Children[0], n.Def+1, rep)
		if n.Type.Kind == delta.Map {
			v = mapEntry{v, a.read(n.Children[1], n.Def+1, rep)}
		}
		elements = append(elements, v)
	}
	return elements
}

type (
	date    int64
	decimal string
	// printed is a value that is shown as it stands.
	printed string
)

func (a assembler) primitive(leaf *columns.Leaf) any {
	c := a[leaf]
	i := c.value
	if c.repeated++; len(leaf.Repeats) == 0 || c.repeated == int(leaf.Repeats[i]) {
		c.value, c.repeated = c.value+1, 0
	}
	switch leaf.Type.Kind {
	case delta.Boolean:
		return leaf.Ints[i] == 1
	case delta.Float, delta.Double:
		return leaf.Floats[i]
	case delta.String:
		return string(leaf.Value(i))
	case delta.Binary:
		return append([]byte{}, leaf.Value(i)...)
	case delta.Date:
		return date(leaf.Ints[i])
	case delta.Timestamp:
		return time.UnixMicro(leaf.Ints[i]).UTC()
	case delta.TimestampNTZ:
		return printed(time.UnixMicro(leaf.Ints[i]).UTC().Format("2006-01-02T15:04:05.999999"))
	case delta.Variant:
		value, metadata := variant.Split(leaf.Value(i))
		v, err := library.Unmarshal(metadata, value)
		if err != nil {
			panic(err)
		}
		return printed(fmt.Sprint(v))
	case delta.Decimal:
		unscaled := new(big.Int)
		if leaf.Storage == columns.Ints {
			unscaled.SetInt64(leaf.Ints[i])
		} else if unscaled.SetBytes(leaf.Value(i)); unscaled.Bit(127) == 1 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), 128))
		}
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(leaf.Type.Scale)), nil)
		return decimal(new(big.Rat).SetFrac(unscaled, unit).FloatString(leaf.Type.Scale))
	default:
		return leaf.Ints[i]
	}
}

// show writes a value in the order of its type, and so that its kind is plain.
func show(t *delta.Type, v any) string {
	var parts []string
	switch v := v.(type) {
	case nil:
		return "null"
	case map[string]any:
		for _, f := range t.Fields {
			if v[f.Name] != nil {
				parts = append(parts, f.Name+"="+show(f.Type, v[f.Name]))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, element := range v {
			if e, ok := element.(mapEntry); ok {
				parts = append(parts, show(t.Key, e.key)+":"+show(t.Element, e.value))
			} else {
				parts = append(parts, show(t.Element, element))
			}
		}
		return "[" + strings.Join(parts, " ") + "]"
	case string:
		return strconv.Quote(v)
	case []byte:
		return fmt.Sprintf("0x%x", v)
	case date:
		return time.Unix(int64(v)*86400, 0).UTC().Format(time.DateOnly)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	default:
		return fmt.Sprint(v)
	}
}

// parseType reads what delta.Type.String writes. A "!" after a type means NOT NULL.
func parseType(text string) (t *delta.Type, nullable bool, rest string) {
	end := strings.IndexAny(text+">", "<>,(!")
	name, rest := text[:end], text[end:]
	t = &delta.Type{}
	switch name {
	case "struct":
		for t.Kind = delta.Struct; rest[0] != '>'; {
			var f delta.Field
			f.Name, rest, _ = strings.Cut(rest[1:], ":")
			f.Type, f.Nullable, rest = parseType(rest)
			t.Fields = append(t.Fields, f)
		}
		rest = rest[1:]
	case "array", "map":
		if t.Kind = delta.Array; name == "map" {
			t.Kind = delta.Map
			t.Key, _, rest = parseType(rest[1:])
		}
		t.Element, t.ElementNullable, rest = parseType(rest[1:])
		rest = rest[1:]
	case "decimal":
		t.Kind = delta.Decimal
		_, _ = fmt.Sscanf(rest, "(%d,%d)", &t.Precision, &t.Scale)
		_, rest, _ = strings.Cut(rest, ")")
	default:
		for t.Kind = delta.Boolean; t.String() != name; t.Kind++ {
			if t.Kind == delta.Struct {
				panic("unknown type " + name)
			}
		}
	}
	rest, required := strings.CutPrefix(rest, "!")
	return t, !required, rest
}

func schemaOf(fields string) *delta.Type {
	t, _, _ := parseType("struct<" + fields + ">")
	return t
}

// userColumns describes a schema without its system columns.
func userColumns(schema *delta.Type) string {
	var parts []string
	for _, f := range schema.Fields {
		if f.Name != "_meta" && f.Name != "_rescued" {
			parts = append(parts, f.Name+":"+f.Type.String())
		}
	}
	return strings.Join(parts, ",")
}

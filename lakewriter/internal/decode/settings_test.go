package decode

import (
	"bytes"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/naming"
)

func withSettings(text string, unwrap bool) (*testTable, error) {
	columns, err := config.ParseColumns(text)
	registry := fakeRegistry{
		{ID: 1}: newFake("struct<a:integer,o:struct<b|a:date,m:map<long,string>>>"),
		{ID: 2}: newFake("open struct<c|a:long,o:struct<a:float>>"),
		{ID: 3}: newFake("array<string>"),
		{ID: 4}: newFake("struct<after:struct<a:long>,source:struct<pos:long>,op:string>"),
	}
	table := evolving()
	table.options.Schemas, table.options.KeySchemas = registry.find, registry.find
	table.options.Columns, table.options.UnwrapDebezium = Rules(columns, unwrap), unwrap
	return table, err
}

// FuzzSettings checks that any settings, keys and framed values give whole rows, and
// a schema that has come to rest after the same records have been committed twice.
func FuzzSettings(f *testing.F) {
	const frame = "\x00\x00\x00\x00"
	f.Add("a rename b, o.m drop, k from key.a", false, []byte(frame+"\x01{\"a\":1}"), []byte(frame+"\x01{\"a\":1}\n"+frame+"\x02{\"c\":1,\"d\":[2]}\n{\"o\":{\"m\":1}}"))
	f.Add("t array<timestamp> epoch_unit s; h binary from header.h", true, []byte(`{"a":1}`), []byte(frame+"\x04"+`{"after":{"a":1},"source":{},"op":"c"}`+"\n"+`{"before":{"t":[1]},"source":{"x":1},"op":"d"}`))
	f.Add("x struct<y map<int,date>>, x.z.w drop", false, []byte(`{"schema":{"type":"int32"},"payload":7}`), []byte(`{"x":{"y":{"1":2},"z":[{"w":1},2]}}`+"\n"+frame+"\x03[]"))
	f.Fuzz(func(t *testing.T, settings string, unwrap bool, key, values []byte) {
		table, err := withSettings(settings, unwrap)
		if err != nil {
			return
		}
		records := bytes.Split(append([]byte{}, values...), []byte("\n"))
		commit := func() {
			table.beside = map[int]beside{0: {key, []entry.RecordHeader{{Key: "h", Value: key}}}}
			for _, r := range table.commit(records...) {
				if strings.Contains(r.rejected, "fault in Lakeward") {
					t.Fatal(r.rejected)
				}
			}
		}
		commit()
		commit()
		rested := table.schema
		if commit(); table.schema != rested {
			t.Fatalf("%s became %s", rested, table.schema)
		}
	})
}

func TestKeysSourcesAndUnwrappingDoNotAllocate(t *testing.T) {
	table, err := withSettings("k from key.a, h from header.h, at from _meta.timestamp, s from _meta.stream, x drop", true)
	if err != nil {
		t.Fatal(err)
	}
	value := framed(4, `{"after":{"a":1,"x":2},"source":{"pos":3},"op":"c"}`)
	b := beside{framed(1, `{"a":1}`), []entry.RecordHeader{{Key: "h", Value: []byte("v")}}}
	table.beside = map[int]beside{0: b}
	d, record := table.decode([][]byte{value}), recordOf(b.key, value, b.headers...)
	if allocations := testing.AllocsPerRun(20, func() { d.Reset(); d.Add(record, 0) }); allocations != 0 || d.Verdict() != "" {
		t.Errorf("%v allocations; %s", allocations, d.Verdict())
	}
}

func TestFastPathsLearnOfTheSettings(t *testing.T) {
	table, err := withSettings("old rename new, gone drop, t epoch_unit s, k from key", false)
	if err != nil {
		t.Fatal(err)
	}
	target := table.decode([][]byte{[]byte(`{"old":1}`)}).root.target()
	renamed, _ := target.Field("OLD")
	_, dropped := target.Field("gone")
	timed, _ := target.Field("t")
	if filled, _ := target.Field("k"); len(target.Children) != 2 || renamed.Name != "new" || renamed.General || !dropped || !timed.General || filled != nil {
		t.Errorf("got %+v", target)
	}
}

func TestDeclaredColumnsAreMarkedAndLimited(t *testing.T) {
	var wide []string
	for i := range infer.LeavesMax + 10 {
		wide = append(wide, "f"+strings.Repeat("x", i%50)+string(rune('一'+i))+":long")
	}
	deep := strings.Repeat("array<", 20) + "long" + strings.Repeat(">", 20)
	table, _ := withSettings("last long", false)
	table.options.Schemas = fakeRegistry{{ID: 1}: newFake("struct<deep:" + deep + ">"), {ID: 2}: newFake("struct<" + strings.Join(wide, ",") + ">")}.find
	table.commit(framed(1, "{}"))
	table.commit(framed(2, "{}"))
	first, second := table.schema.Fields[0], table.schema.Fields[1]
	if infer.Leaves(table.schema) != infer.LeavesMax || !strings.HasPrefix(first.Type.String(), strings.Repeat("array<", 12)+"string") ||
		naming.DeclaredBy(first) != naming.BySchema || naming.DeclaredBy(second) != naming.BySettings {
		t.Errorf("%d leaves; %+v, %+v", infer.Leaves(table.schema), first, second)
	}
}

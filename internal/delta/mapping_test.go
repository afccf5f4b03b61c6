package delta

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

// numbered returns a field whose physical name is "p" and its id.
func numbered(name string, id int, t *Type) Field {
	return Field{Name: name, Type: t, Nullable: true, Metadata: map[string]json.RawMessage{
		columnIDKey: json.RawMessage(strconv.Itoa(id)), physicalNameKey: json.RawMessage(quote("p" + strconv.Itoa(id))),
	}}
}

func TestAssignGivesNewFieldsUnusedIdentities(t *testing.T) {
	kept := numbered("kept", 1, structOf(numbered("x", 2, longType)))
	base := structOf(kept, numbered("l", 3, arrayOf(structOf(numbered("y", 4, longType)))))
	shared := structOf(nullable("z", longType))
	wanted := structOf(kept, numbered("l", 3, arrayOf(structOf(numbered("y", 4, longType), nullable("n", shared)))),
		numbered("dropped", 5, &Type{Kind: Map, Key: shared, Element: shared}))
	before, err := json.Marshal(wanted)
	must(t, err)

	for usedIDs, want := range map[int64][]int32{0: {1, 2, 3, 4, 5, 6, 7, 8, 9}, 20: {1, 2, 3, 4, 21, 22, 23, 24, 25}} {
		layout := Layout{Mapped: true, MaxColumnID: usedIDs}
		got := layout.Assign(base, wanted)
		var ids []int32
		names := map[string]bool{"p5": true}
		must(t, got.walkFields(nil, func(_ []string, f Field) error {
			id, _ := layout.FieldID(f)
			ids, names[layout.PhysicalName(f)] = append(ids, id), true
			return nil
		}))
		equal(t, "ids", ids, want)
		equal(t, "different names", len(names), len(want)+1)
		equal(t, "old files fit", fits(base, got) == nil && got.Equal(wanted), true)
		equal(t, "another attempt fits", got.ReadsAs(layout.Assign(base, wanted)), true)
		equal(t, "nothing more to assign", layout.Assign(got, got) == got && layout.Assign(base, base) == base, true)
	}
	after, err := json.Marshal(wanted)
	must(t, err)
	equal(t, "the argument", string(after), string(before))
	equal(t, "without mapping", Layout{}.Assign(base, wanted) == wanted, true)
}

func TestFilesFitOnlyTheSamePhysicalColumn(t *testing.T) {
	nested := func(f Field) *Type { return structOf(numbered("l", 1, arrayOf(structOf(f)))) }
	file, renumbered := nested(numbered("a", 2, longType)), numbered("a", 2, longType)
	renumbered.Metadata[columnIDKey] = json.RawMessage("3")
	moved := numbered("a", 3, longType)
	moved.Metadata[columnIDKey] = json.RawMessage("2")
	equal(t, "the same", file.ReadsAs(nested(numbered("a", 2, longType))), true)
	equal(t, "another id", file.ReadsAs(nested(renumbered)), false)
	equal(t, "another physical name", file.ReadsAs(nested(moved)), false)
	equal(t, "mapping turned on", structOf(nullable("p1", longType)).ReadsAs(structOf(numbered("p1", 1, longType))), true)
}

func TestStatsFollowTheLayout(t *testing.T) {
	schema := structOf(numbered("day", 1, longType), numbered("a b", 2, longType),
		numbered("s", 3, structOf(numbered("x", 4, longType), numbered("y", 5, longType))))
	var columns []ColumnStats
	for _, path := range []string{"day", "a b", "s.x", "s.y"} {
		columns = append(columns, ColumnStats{Path: strings.Split(path, "."), Type: longType})
	}
	const count, list = "delta.dataSkippingNumIndexedCols", "delta.dataSkippingStatsColumns"
	for want, layout := range map[string]Layout{
		`{"day":0,"a b":0,"s":{"x":0,"y":0}}`:  {},
		`{"p1":0,"p2":0,"p3":{"p4":0,"p5":0}}`: {Mapped: true},
		`{"a b":0,"s":{"x":0}}`:                {Partitions: []string{"Day"}, Properties: map[string]string{count: "2"}},
		`{"p2":0,"p3":{"p4":0}}`:               {Mapped: true, Properties: map[string]string{list: "`a b`,s.x,p1"}},
		`{"p1":0,"p3":{"p5":0}}`:               {Mapped: true, Clustering: [][]string{{"p3", "p5"}}, Properties: map[string]string{count: "1"}},
		`{"a b":0}`:                            {Clustering: [][]string{{"a b"}}, Properties: map[string]string{list: ""}},
	} {
		var stats struct{ NullCount json.RawMessage }
		must(t, json.Unmarshal([]byte(layout.Stats(schema, 1, columns)), &stats))
		equal(t, "columns", string(stats.NullCount), want)
	}
	clustered := Layout{Mapped: true, Clustering: [][]string{{"p3", "p5"}}}
	equal(t, "clusters", []bool{clustered.Clusters(schema, columns[2].Path), clustered.Clusters(schema, columns[3].Path)}, []bool{false, true})
}

package delta

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"lakeward/internal/golden"
	"lakeward/internal/readers"
)

// outside collects requests for testdata/outside.py, to start Python only once for them.
type outside struct {
	requests [][]any
	wants    []any
}

// expect adds a request; the answer must be want as JSON.
func (o *outside) expect(want any, request ...any) {
	o.requests, o.wants = append(o.requests, request), append(o.wants, want)
}

func (o *outside) run(t *testing.T) {
	t.Helper()
	requests, err := json.Marshal(o.requests)
	must(t, err)
	var answers []any
	must(t, json.Unmarshal(readers.Run(t, "testdata/outside.py", string(requests)), &answers))
	for i, want := range o.wants {
		got, errGot := json.Marshal(answers[i])
		wanted, errWanted := json.Marshal(want)
		if errGot != nil || errWanted != nil || !bytes.Equal(got, wanted) {
			t.Errorf("%v:\n got %s\nwant %s", o.requests[i], got, wanted)
		}
	}
	*o = outside{}
}

func dataFile[Row any](l *lake, name string, columns []ColumnStats, rows ...Row) File {
	l.t.Helper()
	var data bytes.Buffer
	must(l.t, parquet.Write(&data, rows))
	must(l.t, l.Put(l.t.Context(), testDir+"/"+name, data.Bytes()))
	return File{Path: name, Size: int64(data.Len()), Stats: encodeStats(int64(len(rows)), columns, nil)}
}

type idRow struct {
	ID int64 `parquet:"id"`
}

// copyTable returns a lake with the table in dir.
func copyTable(t *testing.T, dir string) *lake {
	l := diskLake(t)
	must(t, os.CopyFS(l.Location(testDir), os.DirFS(dir)))
	return l
}

// checkpointAlone returns a copy of the table whose log is only our checkpoint.
func (l *lake) checkpointAlone() *lake {
	alone := copyTable(l.t, l.Location(testDir))
	version := alone.open().Version()
	alone.checkpoint(version)
	alone.deleteCommits(0, version-1)
	return alone
}

func TestOthersReadOurTables(t *testing.T) {
	type nestedRow struct {
		N int64 `parquet:"n"`
	}
	type wideRow struct {
		ID      int64      `parquet:"id"`
		Long    *int64     `parquet:"l"`
		Double  float64    `parquet:"d"`
		Float   float32    `parquet:"f"`
		Decimal int64      `parquet:"c,decimal(0:18)"`
		Zero    int64      `parquet:"z,decimal(16:18)"`
		Time    int64      `parquet:"ts,timestamp(microsecond)"`
		Date    int32      `parquet:"day,date"`
		Text    string     `parquet:"s"`
		Nested  *nestedRow `parquet:"o"`
	}
	wide := structOf(nullable("id", longType), nullable("l", longType), nullable("d", &Type{Kind: Double}),
		nullable("f", &Type{Kind: Float}), nullable("c", &Type{Kind: Decimal, Precision: 18}),
		nullable("z", &Type{Kind: Decimal, Precision: 18, Scale: 16}), nullable("ts", &Type{Kind: Timestamp}),
		nullable("day", &Type{Kind: Date}), nullable("s", stringType), nullable("o", structOf(nullable("n", longType))))
	l := diskLake(t)
	file := func(row wideRow) File {
		var columns []ColumnStats
		for i, value := range []any{
			row.ID, valueOf(row.Long), row.Double, float64(row.Float), big.NewInt(row.Decimal), big.NewInt(row.Zero),
			row.Time, int64(row.Date), row.Text, valueOf(row.Nested).N,
		} {
			columns = append(columns, ColumnStats{Path: []string{wide.Fields[i].Name}, Type: wide.Fields[i].Type, Min: value, Max: value})
		}
		columns[9].Path, columns[9].Type = []string{"o", "n"}, longType
		if row.Long == nil {
			columns[1].Nulls, columns[9].Nulls = 1, 1
		}
		return dataFile(l, fmt.Sprintf("a b+%d.parquet", row.ID), columns, row)
	}

	table, a40 := l.open(), strings.Repeat("a", 40)
	r := next(table)
	r.Files = []File{dataFile(l, "first.parquet", nil, idRow{0})}
	l.land(table, r)
	r = next(table)
	r.Schema, r.Note, r.Files = wide, "noted", []File{
		file(wideRow{1, new(int64(9007199254740993)), 1, 0.1, 999999999999999999, 0, 53080758, 19753, a40, &nestedRow{7}}),
		file(wideRow{2, nil, math.Inf(1), 2, -1, 1, -1, -1, a40[:32] + "éé", nil}),
	}
	l.land(table, r)
	// A crash can leave a temporary file in the log.
	l.write(".lakeward-tmp-1", "{")

	var o outside
	for _, l := range []*lake{l, l.checkpointAlone()} {
		path := l.Location(testDir)
		o.expect(19, "txn", path, testSource)
		o.expect(map[string]string{testSource: "noted"}, "note", path)
		for filter, ids := range map[string][]int{
			"true": {0, 1, 2}, "id = 0": {0}, "l = 9007199254740993": {1}, "l is null": {0, 2}, "d > 5": {2},
			"f = cast(0.1 as float)": {1}, "c = 999999999999999999": {1}, "z = 0": {1}, "day = '2024-01-31'": {1},
			"ts = '1970-01-01T00:00:53.080758Z'": {1}, "ts = '1969-12-31T23:59:59.999999Z'": {2},
			"s = '" + a40 + "'": {1}, "s > '" + a40[:32] + "é'": {2}, "o.n = 7": {1},
		} {
			sql := "select id from t where " + filter + " order by id"
			o.expect(ids, "query", path, sql)
			o.expect(ids, "duck", path, sql)
			if !strings.HasPrefix(filter, "ts") && !strings.HasPrefix(filter, "f") { // its SQL reads these literals differently
				o.expect(ids, "polars", path, sql)
			}
		}
	}

	others, actions := diskLake(t), othersActions()
	others.write(commitName(0), actions...)
	others.checkpoint(0)
	var rows []any
	for _, line := range actions {
		var row any
		must(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	o.expect(rows, "rows", others.Location(others.log().path(checkpointName(0))))
	o.run(t)
}

func TestWeAppendToTablesOfDeltaRS(t *testing.T) {
	plain, parsed := diskLake(t), diskLake(t)
	var o outside
	for l, configuration := range map[*lake]map[string]string{
		plain:  nil,
		parsed: {"delta.checkpoint.writeStatsAsStruct": "true", "delta.checkpoint.writeStatsAsJson": "false"},
	} {
		path := l.Location(testDir)
		o.expect(nil, "append", path, []int{1, 2}, configuration)
		o.expect(nil, "append", path, []int{3})
		o.expect(nil, "delete", path, "id = 1")
		o.expect(nil, "checkpoint", path)
	}
	o.run(t)

	for _, l := range []*lake{plain, parsed} {
		l.deleteCommits(0, 2)
		table := l.open()
		equal(t, "their txn", table.Txn("delta-rs"), 3)
		files, err := table.Files(t.Context())
		must(t, err)
		equal(t, "rows of their files", []int64{int64(len(files)), files[0].Rows, files[1].Rows}, []int64{2, 1, 1})
		r := next(table)
		r.Schema = structOf(nullable("new", arrayOf(stringType)), table.Schema().Fields[0])
		r.Files = []File{dataFile(l, "ours.parquet", nil, idRow{4})}
		l.land(table, r)
	}
	for _, l := range []*lake{plain.checkpointAlone(), parsed.checkpointAlone()} {
		path := l.Location(testDir)
		l.deleteCommits(3, 3)
		l.land(l.open(), next(l.open()))
		o.expect([]int{3}, "query", path, "select id from t where id = 3")
		o.expect([]int{2, 3, 4}, "query", path, "select id from t where new is null order by id")
		o.expect(3, "txn", path, "delta-rs")
	}
	o.run(t)
}

func TestTablesThatSparkWrote(t *testing.T) {
	folder := golden.Folder(t)
	var o outside
	for _, want := range golden.Tables {
		name := want.Name
		l := copyTable(t, filepath.Join(folder, name))
		before := l.names()
		if found := parseListing(before, latest).withV2(before, latest); len(found.checkpoints) > 0 {
			l.deleteCommits(0, found.checkpoints[0].version-1)
			before = l.names()
		}
		table, err := Open(t.Context(), l, testDir)
		if want.Refusal != "" {
			if err == nil {
				err = l.fail(table, Conflict, next(table, "f"))
			}
			wantError(t, err, nil, want.Refusal)
			equal(t, name, l.names(), before)
			continue
		}
		must(t, err)
		type addedRow struct {
			Added int64 `parquet:"added"`
		}
		r := next(table)
		r.Schema = structOf(append([]Field{nullable("added", longType)}, table.Schema().Fields...)...)
		r.Schema = table.Layout().Assign(table.Schema(), r.Schema)
		r.Files = []File{dataFile(l, "ours.parquet", nil, addedRow{1})}
		r.PartitionColumns, r.Files[0].PartitionValues = table.Layout().Partitions, stringMap{}
		for _, column := range r.PartitionColumns {
			r.Files[0].PartitionValues[column] = nil
		}
		l.land(table, r)
		if alone := l.checkpointAlone(); name != "type-widening" { // delta-rs cannot read that one.
			o.expect(want.Rows+1, "count", alone.Location(testDir))
		}
	}
	o.run(t)
}

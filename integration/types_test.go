//go:build interop

package integration

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestInteropColumnMapping(t *testing.T) {
	for _, mode := range []string{"name", "id"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			m := newSparkMade(t, []string{"--evolve"}, `CREATE TABLE $t (id INT, ~first name~ STRING, note STRING, s STRUCT<~x,(y)~: BIGINT>,
				items ARRAY<STRUCT<sku: STRING>>, m MAP<STRING, STRUCT<n: INT>>) USING delta TBLPROPERTIES (
				'delta.columnMapping.mode' = '`+mode+`', 'delta.dataSkippingStatsColumns' = 'id,~first name~,s')`)
			m.send(`{"id":1,"First Name":"Ann","note":"old","s":{"x,(y)":10},"items":[{"sku":"a"}],"m":{"k":{"n":1}}}`)
			m.send(`{"id":2,"first name":"Bo","s":{"x,(y)":20,"z":true},"items":[{"sku":"b","count":2}],"m":{"k":{"n":2,"o":"p"}},"new key":5}`)
			m.sql("ALTER TABLE $t RENAME COLUMN ~first name~ TO name", "ALTER TABLE $t RENAME COLUMN new_key TO fresh", "ALTER TABLE $t DROP COLUMN note")
			// The old names are unknown keys now, and a dropped column's values stay gone.
			m.send(`{"id":3,"name":"Cy","fresh":6,"first name":"late","note":"new"}`)
			m.wantRows("SELECT * EXCEPT (_meta), _meta.offset FROM $t ORDER BY id",
				`{"id":1,"name":"Ann","s":{"x,(y)":10,"z":null},"items":[{"sku":"a","count":null}],"m":{"k":{"n":1,"o":null}},"fresh":null,"first_name":null,"note":null,"_rescued":null,"offset":0}`,
				`{"id":2,"name":"Bo","s":{"x,(y)":20,"z":true},"items":[{"sku":"b","count":2}],"m":{"k":{"n":2,"o":"p"}},"fresh":5,"first_name":null,"note":null,"_rescued":null,"offset":1}`,
				`{"id":3,"name":"Cy","s":null,"items":null,"m":null,"fresh":6,"first_name":"late","note":"new","_rescued":null,"offset":2}`)
			m.wantSkipping(skipping{"name = 'Bo'", []int{2}, 1}, skipping{"s.~x,(y)~ < 15", []int{1}, 1}, skipping{"fresh = 6", []int{3}, 3})
			m.wantElsewhere(`SELECT id, name, s['x,(y)'] AS x, items[1]['count'] AS n, note FROM t WHERE name > 'B' ORDER BY id`,
				`[[2,"Bo",20,2,null],[3,"Cy",null,null,"new"]]`, "delta-rs", "duckdb")

			m.sql("INSERT INTO $t (id, name, items) VALUES (4, 'Di', array(named_struct('sku', 'd', 'count', 4)))")
			m.healRun("lakeward repair t --column s --type 'struct<w:long>' --column id --type long", "Rewrote 4 files")
			m.send(`{"id":5,"s":{"w":7}}`)
			m.wantRows("SELECT id, name, s.~x,(y)~ AS x, s.w, items[0].count AS n, note FROM $t ORDER BY id",
				`{"id":1,"name":"Ann","x":10,"w":null,"n":null,"note":null}`, `{"id":2,"name":"Bo","x":20,"w":null,"n":2,"note":null}`,
				`{"id":3,"name":"Cy","x":null,"w":null,"n":null,"note":"new"}`, `{"id":4,"name":"Di","x":null,"w":null,"n":4,"note":null}`,
				`{"id":5,"name":null,"x":null,"w":7,"n":null,"note":null}`)
		})
	}
}

func TestInteropMappingIsTurnedOnBesideIngest(t *testing.T) {
	t.Parallel()
	m := newSparkMade(t, nil)
	m.send(`{"id":1,"a":1}`)
	m.sql("ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')", "ALTER TABLE $t RENAME COLUMN a TO b")
	m.send(`{"id":2,"b":2}`)
	// The schema ends as it was, but the next id has been used.
	m.sql("ALTER TABLE $t ADD COLUMN c BIGINT", "INSERT INTO $t (id, c) VALUES (3, 3)", "ALTER TABLE $t DROP COLUMN c")
	m.send(`{"id":4,"c":4}`)
	// So it does here, but the column is another.
	m.sql("ALTER TABLE $t DROP COLUMN c", "ALTER TABLE $t ADD COLUMN c BIGINT AFTER b")
	m.send(`{"id":5,"c":5}`)
	m.wantRows("SELECT id, b, c FROM $t ORDER BY id",
		`{"id":1,"b":1,"c":null}`, `{"id":2,"b":2,"c":null}`, `{"id":3,"b":null,"c":null}`, `{"id":4,"b":null,"c":null}`, `{"id":5,"b":null,"c":5}`)
}

func TestInteropTimestampsWithoutZone(t *testing.T) {
	t.Parallel()
	m := newSparkMade(t, []string{"--timezone", "Europe/Berlin"},
		"CREATE TABLE $t (id INT, wall TIMESTAMP_NTZ, l ARRAY<TIMESTAMP_NTZ>, nothing VOID, s STRUCT<v: VOID, n: INT>, _rescued STRING) USING delta")
	m.send(`{"id":1,"wall":"2026-03-29T02:30:53.080758","l":["1969-12-31 23:59:59.999999"],"nothing":null,"s":{"n":1}}`)
	m.send(`{"id":2,"wall":"2026-07-01T10:00:00Z","l":[1700000000,"2026-10-25T00:30:00Z"],"nothing":5}`)
	m.wantRows("SELECT * FROM $t ORDER BY id",
		`{"id":1,"wall":"2026-03-29T02:30:53.080758","l":["1969-12-31T23:59:59.999999"],"nothing":null,"s":{"v":null,"n":1},"_rescued":null}`,
		`{"id":2,"wall":"2026-07-01T12:00:00.000000","l":["2023-11-14T23:13:20.000000",null],"nothing":null,"s":null,`+
			`"_rescued":"{\"/l/1\":\"2026-10-25T00:30:00Z\",\"/nothing\":5}"}`)
	m.wantSkipping(skipping{"wall = TIMESTAMP_NTZ'2026-03-29 02:30:53.080758'", []int{1}, 1},
		skipping{"wall >= TIMESTAMP_NTZ'2026-07-01 12:00:00'", []int{2}, 1}, skipping{"s.n = 1", []int{1}, 1})
}

func TestInteropDeclaredTypesRaiseTheProtocol(t *testing.T) {
	t.Parallel()
	m := newSparkMade(t, []string{"--columns", "wall timestamp_ntz, v variant"})
	m.send(`{"id":1,"wall":"2026-01-31T10:00:53.080758","v":{"a":[1,"b"]}}`)
	m.send(`{"id":2,"wall":"2026-01-31T10:00:54"}`)
	m.wantRows("SELECT id, wall, v FROM $t ORDER BY id",
		`{"id":1,"wall":"2026-01-31T10:00:53.080758","v":{"a":[1,"b"]}}`, `{"id":2,"wall":"2026-01-31T10:00:54.000000","v":null}`)
	m.wantElsewhere("SELECT id, wall FROM t WHERE wall = TIMESTAMP '2026-01-31 10:00:53.080758'", `[[1,"2026-01-31 10:00:53.080758"]]`, "delta-rs", "duckdb")
	m.wantElsewhere("SELECT v::JSON FROM t WHERE v IS NOT NULL", `[["{\"a\":[1,\"b\"]}"]]`, "duckdb")
}

func TestInteropVariantsAreWhatSparkParses(t *testing.T) {
	t.Parallel()
	m := newSparkMade(t, nil, `CREATE TABLE $t (id INT, text STRING, v VARIANT, s STRUCT<v: VARIANT>, l ARRAY<VARIANT>, m MAP<STRING, VARIANT>, _rescued STRING)
		USING delta TBLPROPERTIES ('delta.enableVariantShredding' = 'false')`,
		`INSERT INTO $t SELECT -1, '[1.5]', v, struct(v), array(v, null), map('k', v), null FROM (SELECT parse_json('[1.5]') AS v)`)
	var wide []string
	for i := range 300 {
		wide = append(wide, fmt.Sprintf(`"k%d":%d`, i*7%300, i))
	}
	texts := []string{
		`true`, `false`, `0`, `-128`, `128`, `-32769`, `2147483648`, `9007199254740993`, `-9223372036854775808`, `9223372036854775808`,
		`-` + strings.Repeat("9", 38), `0.1`, `1.50`, `-123456789.123456789`, `0.000000000001`, `12345678901234567890.123456789012345678`, `1e3`, `-2.5E-300`,
		`""`, `"\u00e9\n\ud83d\ude00"`, `"` + strings.Repeat("x", 70000) + `"`, `[]`, `{}`, `[null,{"":null},[[]]]`, `{"b":{"a":1,"A":2},"a":[{"b":3}],"é":"z"}`,
		`{` + strings.Join(wide, ",") + `}`, `[` + strings.Repeat(`1,`, 300) + `2]`, strings.Repeat(`[`, 62) + strings.Repeat(`]`, 62),
	}
	var records []string
	for i, text := range texts {
		records = append(records, fmt.Sprintf(`{"id":%d,"text":%s,"v":%[3]s,"s":{"v":%[3]s},"l":[%[3]s,null],"m":{"k":%[3]s}}`, i, strconv.Quote(text), text))
	}
	m.send(records...)
	m.send(`{"id":100,"v":{"a":1,"a":2},"l":[]}`)
	check := func() {
		same := "schema_of_variant(v) = schema_of_variant(parse_json(text)) AND get(l, 1) IS NULL"
		for _, column := range []string{"v", "s.v", "get(l, 0)", "m['k']"} {
			same += " AND to_json(" + column + ") = to_json(parse_json(text))"
		}
		m.wantRows("SELECT count_if("+same+") AS same, max(try_variant_get(v, '$.k299', 'int')) AS found, max(_rescued) AS rescued FROM $t",
			fmt.Sprintf(`{"same":%d,"found":257,"rescued":"{\"/v\":{\"a\":1,\"a\":2}}"}`, len(texts)+1))
	}
	check()
	m.wantSkipping(skipping{"v IS NULL", []int{100}, 1})
	m.healRun("lakeward repair t --column id --type long", "Rewrote")
	check()
}

func TestInteropWidenedTypes(t *testing.T) {
	t.Parallel()
	m := newSparkMade(t, []string{"--evolve"},
		`CREATE TABLE $t (id INT, b TINYINT, f FLOAT, i INT, d DATE, x DECIMAL(5,2), j INT, l ARRAY<BIGINT>) USING delta
		TBLPROPERTIES ('delta.enableTypeWidening' = 'true', 'delta.feature.timestampNtz' = 'supported')`,
		`INSERT INTO $t VALUES (1, -128, 0.5, -2147483648, DATE'1969-12-31', -123.45, 7, array(-9223372036854775808))`,
		`ALTER TABLE $t ALTER COLUMN b TYPE BIGINT`, `ALTER TABLE $t ALTER COLUMN f TYPE DOUBLE`, `ALTER TABLE $t ALTER COLUMN i TYPE DOUBLE`,
		`ALTER TABLE $t ALTER COLUMN d TYPE TIMESTAMP_NTZ`, `ALTER TABLE $t ALTER COLUMN x TYPE DECIMAL(25,4)`,
		`ALTER TABLE $t ALTER COLUMN j TYPE DECIMAL(11,1)`, `ALTER TABLE $t ALTER COLUMN l.element TYPE DECIMAL(22,2)`)
	m.send(`{"id":2,"b":5000000000,"f":0.1,"i":1.5,"d":"2026-01-31T10:00:00","x":0.0001,"j":0.5,"l":[0.25],"more":true}`)
	want := []string{
		`{"id":1,"b":-128,"f":0.5,"i":-2.147483648E9,"d":"1969-12-31T00:00:00.000000","x":-123.4500,"j":7.0,"l":[-9223372036854775808.00],"more":null}`,
		`{"id":2,"b":5000000000,"f":0.1,"i":1.5,"d":"2026-01-31T10:00:00.000000","x":0.0001,"j":0.5,"l":[0.25],"more":true}`,
	}
	m.wantRows("SELECT * EXCEPT (_meta, _rescued) FROM $t ORDER BY id", want...)
	commits := m.logFiles("t", "*.json")
	if last, err := os.ReadFile(commits[len(commits)-1]); err != nil || strings.Count(string(last), "delta.typeChanges") != 7 {
		t.Errorf("the commit that added a column lost some type changes: %v\n%s", err, last)
	}
	m.healRun("lakeward repair t --column id --type long", "Rewrote 2 files")
	m.wantRows("SELECT * EXCEPT (_meta, _rescued) FROM $t ORDER BY id", want...)
}

func TestInteropClusteringColumnsHaveStatistics(t *testing.T) {
	t.Parallel()
	m := newSparkMade(t, nil, `CREATE TABLE $t (id INT, other INT, s STRUCT<k: INT>) USING delta CLUSTER BY (s.k) TBLPROPERTIES ('delta.columnMapping.mode' = 'name')`,
		`ALTER TABLE $t SET TBLPROPERTIES ('delta.dataSkippingNumIndexedCols' = '1')`)
	m.send(`{"id":1,"other":1,"s":{"k":1}}`)
	m.send(`{"id":2,"other":2,"s":{"k":2}}`)
	m.sql(`ALTER TABLE $t SET TBLPROPERTIES ('delta.dataSkippingNumIndexedCols' = '32')`)
	m.wantSkipping(skipping{"s.k = 2", []int{2}, 1}, skipping{"other = 2", []int{2}, 2})
}

func TestInteropSparkCanRewriteWhatNotNullLetsThrough(t *testing.T) {
	t.Parallel()
	m := newSparkMade(t, nil, `CREATE TABLE $t (id INT NOT NULL, s STRUCT<k: INT NOT NULL>) USING delta`)
	m.send(`{"id":1,"s":{"k":1}}`, `{"id":2}`, `{"id":3,"s":null}`, `{"id":4,"s":{}}`, `{"s":{"k":5}}`)
	m.sql("UPDATE $t SET id = id + 10")
	m.wantRows("SELECT * FROM $t", `{"id":11,"s":{"k":1}}`)
}

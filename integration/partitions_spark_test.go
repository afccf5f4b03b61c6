//go:build interop

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/spark"
)

// Spark writes each row, and then Lakeward does. The two must land in one partition.
func TestInteropSparkFindsOurRowsInItsPartitions(t *testing.T) {
	t.Parallel()
	columns := []struct{ name, kind, sql, json string }{
		{"s p", "STRING", `'A/A 50%+é$'`, `"A/A 50%+é$"`},
		{"bin", "BINARY", `X'0102C3A9'`, `"AQLDqQ=="`},
		{"b", "BOOLEAN", "true", "true"},
		{"i", "BIGINT", "-9007199254740993", "-9007199254740993"},
		{"f", "FLOAT", "CAST('0.1' AS FLOAT)", "0.1"},
		{"d", "DOUBLE", "1E21", "1e21"},
		{"inf", "DOUBLE", "CAST('-Infinity' AS DOUBLE)", `"-Infinity"`},
		{"nan", "FLOAT", "CAST('NaN' AS FLOAT)", `"NaN"`},
		{"m", "DECIMAL(38,10)", "-0.0000000001", "-0.0000000001"},
		{"day", "DATE", "DATE'1969-12-31'", `"1969-12-31"`},
		{"ts", "TIMESTAMP", "TIMESTAMP'2024-01-31T10:00:00.123456Z'", `"2024-01-31T11:00:00.123456+01:00"`},
		{"ntz", "TIMESTAMP_NTZ", "TIMESTAMP_NTZ'2024-01-31 10:00:00.000001'", `"2024-01-31T10:00:00.000001"`},
	}
	var declared, names, values, members, equal, null []string
	for _, c := range columns {
		name := "`" + c.name + "`"
		declared, names, values = append(declared, name+" "+c.kind), append(names, name), append(values, c.sql)
		members, equal, null = append(members, fmt.Sprintf("%q:%s", c.name, c.json)), append(equal, name+" = "+c.sql), append(null, name+" IS NULL")
	}
	s, engine := serve(t, t.TempDir(), "--evolve"), spark.Shared(t)
	table := spark.Path(s.table("theirs"))
	engine.SQL(t,
		fmt.Sprintf("CREATE TABLE %s (id BIGINT, n BIGINT, %s) USING delta PARTITIONED BY (%s) TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
			table, strings.Join(declared, ", "), strings.Join(names, ", ")),
		fmt.Sprintf("INSERT INTO %s VALUES (1, 1, %s)", table, strings.Join(values, ", ")))
	s.produce("theirs", `{"id":2,"n":2.5,`+strings.Join(members, ",")+"}", `{"id":3,"n":3}`)
	check := func(when, want string) {
		t.Helper()
		got := engine.SQL(t, fmt.Sprintf("SELECT id, n, 'values' AS found FROM %[1]s WHERE %s UNION ALL SELECT id, n, 'nulls' FROM %[1]s WHERE %[3]s ORDER BY id",
			table, strings.Join(equal, " AND "), strings.Join(null, " AND ")))
		if strings.Join(got, "") != want {
			t.Errorf("%s Spark finds %s", when, got)
		}
	}
	s.awaitRows("theirs", 3)
	check("after the append", `{"id":1,"n":1,"found":"values"}{"id":2,"n":null,"found":"values"}{"id":3,"n":3,"found":"nulls"}`)
	s.shell(`"$LAKEWARD" repair theirs --column n --type double`)
	check("after a repair", `{"id":1,"n":1.0,"found":"values"}{"id":2,"n":2.5,"found":"values"}{"id":3,"n":3.0,"found":"nulls"}`)
}

func TestInteropSparkFiltersOnPartitionsThatWeMake(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), byRegionAndHour)
	sendRegionalEvents(s)
	// A session's zone must not shift the hours, nor prune by them wrongly.
	got := spark.Shared(t).SQL(t, "SET TIME ZONE 'Asia/Kolkata'", fmt.Sprintf(`
		SELECT id FROM %[1]s WHERE sent_at_hour = TIMESTAMP'2024-01-31T23:00:00Z' AND region = 'eu/west'
		UNION ALL SELECT 10 + id FROM %[1]s WHERE sent_at_hour IS NULL
		UNION ALL SELECT 20 + id FROM %[1]s WHERE sent.at >= TIMESTAMP'2024-01-31T23:59:00Z' ORDER BY id`, spark.Path(s.table("events"))))
	if want := []string{`{"id":1}`, `{"id":5}`, `{"id":10}`, `{"id":14}`, `{"id":21}`, `{"id":22}`}; !slices.Equal(got, want) {
		t.Errorf("Spark finds %s", got)
	}
}

//go:build interop

package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakeward/internal/spark"
)

// oracleColumns has each column's type, and the values that records have for it.
var oracleColumns = []struct{ name, kind, values string }{
	{"t", `"byte"`, `0|1|127|-128`},
	{"i", `"integer"`, `0|1|-1|2147483647|-2147483648`},
	{"l", `"long"`, `0|1|-1|9007199254740992|9007199254740993|9223372036854775807|-9223372036854775808`},
	{"f", `"float"`, `0.1|-0.0|1|16777216|"NaN"|"Infinity"`},
	{"d", `"double"`, `0.1|0|-0.0|1|-1.5|9007199254740992|"NaN"|"Infinity"|"-Infinity"`},
	{"m", `"decimal(10,2)"`, `0.1|0|1|-1.5|1.5|99999999.99`},
	{"w", `"decimal(36,10)"`, `0.1|-0.0000000001|-1844674407.3709551616|-1844674407.3709551615|99999999999999999999999999.9999999999`},
	{"s", `"string"`, `""|" "|"a"|"A"|"a "|"abc"|"abcbc"|"é"|"😀"|"\uff5e"|"it's"|"a\nb"|"a\\b"|"5%"`},
	{"x y", `"string"`, `"a"|"é"`},
	{"bin", `"binary"`, `""|"fw=="|"gA=="|"w6k="`},
	{"b", `"boolean"`, `true|false`},
	{"dt", `"date"`, `"1969-12-31"|"2018-11-04"|"2024-02-29"|"2024-12-31"|"1582-10-10"|"0005-01-01"`},
	// São Paulo's clocks changed at midnight, and Lord Howe's by half an hour.
	{"ts", `"timestamp"`, `"1969-12-31T23:59:59.999999Z"|"2024-12-31T23:59:59.999999Z"|"2018-11-04T02:59:59Z"|"2018-11-04T03:00:00Z"|` +
		`"2018-11-04T15:00:00Z"|"2019-02-17T01:30:00Z"|"2019-02-17T02:30:00Z"|"2024-04-06T14:45:00Z"|"2024-04-06T15:15:00Z"|` +
		`"2024-10-05T15:45:00Z"|"1582-10-10T12:00:30Z"|"0005-03-01T00:00:00Z"|"9999-06-30T23:00:00Z"`},
	{"ntz", `"timestamp_ntz"`, `"2018-11-04T00:30:00"|"2019-02-16T23:30:00"|"2024-04-07T01:45:00"|"2024-10-06T02:15:00"|"1969-12-31T23:59:59.5"`},
	{"a", `{"type":"array","elementType":"long","containsNull":true}`, `[]|[null]|[1,null]`},
	{"n", oracleStruct(oracleField("o", oracleStruct(oracleField("k", `"long"`, nil), oracleField("at", `"timestamp"`, nil)), nil)),
		`{}|{"o":{}}|{"o":{"k":1,"at":"2024-01-01T01:00:00Z"}}|{"o":{"k":-1}}`},
}

func oracleStruct(fields ...string) string {
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

func oracleField(name, kind string, metadata map[string]string) string {
	text := []byte("{}")
	if metadata != nil {
		text, _ = json.Marshal(metadata)
	}
	return fmt.Sprintf(`{"name":%q,"type":%s,"nullable":true,"metadata":%s}`, name, kind, text)
}

func oracleRecords(count int) (records []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for id := range count {
		record := fmt.Sprintf(`{"id":%d`, id)
		for _, c := range oracleColumns {
			values := append(strings.Split(c.values, "|"), "null")
			record += fmt.Sprintf(`,%q:%s`, c.name, values[random.IntN(len(values))])
		}
		records = append(records, record+"}")
	}
	return records
}

// Each expression is a generated column, so the table shows what Lakeward made of it
// for each row, true, false or null, and Spark evaluates it again beside that.
func TestInteropExpressionsAgreeWithSpark(t *testing.T) {
	text, err := os.ReadFile("testdata/constraints/expressions.txt")
	must(t, err)
	fields := []string{oracleField("id", `"long"`, nil)}
	for _, c := range oracleColumns {
		fields = append(fields, oracleField(c.name, c.kind, nil))
	}
	var expressions, differences []string
	for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		kind, expression, _ := strings.Cut(line, " ")
		expressions = append(expressions, expression)
		fields = append(fields, oracleField(fmt.Sprint("g", i), `"`+kind+`"`, map[string]string{"delta.generationExpression": expression}))
		differences = append(differences, fmt.Sprintf("if(g%d <=> (%s) AND typeof(g%[1]d) = typeof(%[2]s), NULL, %[1]d)", i, expression))
	}
	schema, err := json.Marshal(oracleStruct(fields...))
	must(t, err)

	dir, config := t.TempDir(), "topics:\n"
	zones := []struct {
		name string
		ansi bool
	}{{"UTC", false}, {"America/Sao_Paulo", true}, {"Australia/Lord_Howe", true}}
	for i, zone := range zones {
		config += fmt.Sprintf("  - {match: t%d, timezone: %s}\n", i, zone.name)
		log := filepath.Join(dir, "lake", fmt.Sprint("t", i), "_delta_log")
		must(t, os.MkdirAll(log, 0o700))
		must(t, os.WriteFile(filepath.Join(log, "00000000000000000000.json"), fmt.Appendf(nil,
			`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["timestampNtz"],"writerFeatures":["timestampNtz","generatedColumns"]}}
{"metaData":{"id":"oracle%d","format":{"provider":"parquet","options":{}},"schemaString":%s,"partitionColumns":[],"configuration":{}}}
`, i, schema), 0o600))
	}
	s := serve(t, dir, "--config", writeFile(t, "config.yaml", config))
	records := oracleRecords(400)
	for i, zone := range zones {
		table := fmt.Sprint("t", i)
		s.produce(table, records...)
		s.awaitRows(table, len(records))
		rows := spark.Shared(t).SQL(t, "SET TIME ZONE '"+zone.name+"'", fmt.Sprint("SET spark.sql.ansi.enabled = ", zone.ansi),
			"SELECT id, array_compact(array("+strings.Join(differences, ", ")+")) AS wrong FROM "+spark.Path(s.table(table)))
		if len(rows) != len(records) {
			t.Fatalf("Spark finds %d rows of %d", len(rows), len(records))
		}
		reported := map[int]bool{}
		for _, row := range decodeAll[struct {
			ID    int
			Wrong []int
		}](t, []byte(strings.Join(rows, "\n"))) {
			for _, wrong := range row.Wrong {
				if !reported[wrong] {
					reported[wrong] = true
					t.Errorf("in %s, Spark has another value for %s of %s", zone.name, expressions[wrong], records[row.ID])
				}
			}
		}
	}
}

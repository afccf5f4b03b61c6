package partition

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
)

func TestTheColumnsOfANewTable(t *testing.T) {
	for _, c := range []struct {
		by, columns, inferred string
		bySchema              bool
		want                  string
	}{
		{by: "date(at)", inferred: "n:long", want: "[at_date] n:long,at:timestamp,at_date:date CAST(`at` AS DATE)"},
		{by: "hour(AT)", inferred: "at:long", bySchema: true, want: "[AT_hour] at:timestamp,AT_hour:timestamp DATE_TRUNC('HOUR', `at`)"},
		{by: "date(at)", inferred: "at:struct<x:long>", want: "[at_date] at:timestamp,at_date:date CAST(`at` AS DATE)"},
		{by: "date(at)", inferred: "at:date", bySchema: true, want: "[at_date] at:date,at_date:date CAST(`at` AS DATE)"},
		{by: "date(@timestamp)", inferred: "n:long", want: "[timestamp_date] n:long,@timestamp:timestamp,timestamp_date:date CAST(`@timestamp` AS DATE)"},
		{by: "date(a.`b c`)", inferred: "a:struct<x:long>", want: "[a_b_c_date] a:struct<x:long,b_c:timestamp>,a_b_c_date:date CAST(`a`.`b_c` AS DATE)"},
		{by: "date(a.b)", inferred: "a:string", want: "[a_b_date] a:struct<b:timestamp>,a_b_date:date CAST(`a`.`b` AS DATE)"},
		{by: "hour(_meta.ingested_at)", inferred: "n:long", want: "[ingested_hour] n:long,ingested_hour:timestamp DATE_TRUNC('HOUR', `_meta`.`ingested_at`)"},
		{by: "date(ts)", columns: "ts rename at", inferred: "at:string", want: "[at_date] at:timestamp,at_date:date CAST(`at` AS DATE)"},
		{by: "date(at)", inferred: "AT_DATE:string", want: "[at_date] AT_DATE_2:string,at:timestamp,at_date:date CAST(`at` AS DATE)"},
		{by: "date(at), at_date", inferred: "n:long", want: "[at_date_2 at_date] n:long,at:timestamp,at_date:string,at_date_2:date CAST(`at` AS DATE)"},
		{by: "p, q, r", inferred: "P:long,q:double,r:array<long>", want: "[p q r] p:long,q:string,r:string"},
		{by: "`a b`", inferred: "a_b:long", want: "[a_b] a_b_2:long,a_b:string"},

		{by: "at, hour(at)", inferred: "n:long", want: "[at at_hour] n:long,at:timestamp,at_hour:timestamp DATE_TRUNC('HOUR', `at`)"},
		{by: "date(at)", columns: "at drop", inferred: "n:long", want: `partition_by date(at): the columns setting drops "at"`},
		{by: "a, b", columns: "a rename b", inferred: "n:long", want: "partition_by b: another item names the same field"},
		{by: "date(at)", columns: "at string", inferred: "at:string", want: `partition_by date(at): "at" is declared as string; declare it as a timestamp`},
		{by: "date(a.b)", columns: "a array<long>", inferred: "a:array<long>", want: `partition_by date(a.b): "a" is declared as array<long>, not as a struct`},
		{by: "date(a.b)", columns: "a struct<b:boolean>", inferred: "a:struct<b:boolean>", want: `partition_by date(a.b): "b" is declared as boolean`},
		{by: "p", columns: "p double", inferred: "p:double", want: `partition_by p: "p" is declared as double; declare it as a string`},
		{by: "a, date(A.b)", inferred: "n:long", want: "partition_by date(A.b): it and another item name a struct and a field of it"},
		{by: "date(a.b), hour(a)", inferred: "n:long", want: "partition_by hour(a): it and another item"},

		// No record's schema keeps a table from being created.
		{by: "hour(at)", inferred: "at:date", bySchema: true, want: "[at_hour] at:timestamp,at_hour:timestamp DATE_TRUNC('HOUR', `at`)"},
		{by: "date(a.b)", inferred: "a:array<long>", bySchema: true, want: "[a_b_date] a:struct<b:timestamp>,a_b_date:date CAST(`a`.`b` AS DATE)"},
		{by: "p", inferred: "p:double", bySchema: true, want: "[p] p:string"},
	} {
		const system = ",_meta:struct<ingested_at:timestamp>"
		schema := typeOf(t, "struct<"+c.inferred+system+">")
		if c.bySchema {
			schema.Fields[0] = naming.With(schema.Fields[0], naming.DeclaredKey, naming.BySchema)
		}
		plan, err := NewPlan(config.Topic{PartitionBy: c.by, Columns: c.columns})
		if err == nil {
			schema, err = plan.Found(schema)
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("%s: %v, want %s", c.by, err, c.want)
			}
			continue
		}
		got := fmt.Sprint(plan.Names(), " ", strings.TrimSuffix(strings.TrimPrefix(schema.String(), "struct<"), system+">"))
		for _, f := range schema.Fields {
			got = strings.TrimSpace(got + " " + strings.Trim(string(f.Metadata[delta.OwnGenerationKey]), `"`))
		}
		if again, _ := plan.Found(schema); got != c.want || !reflect.DeepEqual(again, schema) {
			t.Errorf("%s: %s, and then %s; want %s", c.by, got, again, c.want)
		}
		other := slices.Repeat([]string{"_meta"}, len(plan.Names()))
		if !plan.Matches(schema, delta.Layout{Partitions: plan.Names()}) || plan.Matches(schema, delta.Layout{Partitions: other}) || plan.Matches(schema, delta.Layout{}) {
			t.Errorf("%s: its table is not told from others", c.by)
		}
	}
}

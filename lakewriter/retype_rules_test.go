package lakewriter

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/rewrite"
)

func TestEachRuleTiesItsColumnsToTheirTypes(t *testing.T) {
	column := func(name, kind, metadata string) string {
		return fmt.Sprintf(`{"name":%q,"type":%s,"nullable":true,"metadata":{%s}}`, name, kind, metadata)
	}
	structOf := func(fields ...string) string { return `{"type":"struct","fields":[` + strings.Join(fields, ",") + "]}" }
	const long = `"long"`
	schema, err := delta.ParseSchema(structOf(
		column("free", long, ""),
		column("id", long, `"delta.identity.start":1`),
		column("fallback", long, `"CURRENT_DEFAULT":"1"`),
		column("short", structOf(column("code", `"string"`, "")), `"__CHAR_VARCHAR_TYPE_STRING":"struct<code:varchar(2)>"`),
		column("guarded", long, `"delta.invariants":"{\"expression\":{\"expression\":\"guarded > LEAST\"}}"`),
		column("least", long, ""),
		column("source", long, ""),
		column("copy", long, `"delta.generationExpression":"source"`),
		column("grown", long, `"delta.typeChanges":[{"fromType":"integer","toType":"long"}]`),
		column("s", structOf(column("key", long, ""), column("free", long, "")), ""),
	))
	if err != nil {
		t.Fatal(err)
	}
	layout := delta.Layout{Clustering: [][]string{{"s", "key"}}}
	for path, want := range map[string]string{
		"free": "", "s.free": "",
		"id": "an identity column", "fallback": "a default", "grown": "typeWidening",
		"short": "VARCHAR limit", "short.code": "VARCHAR limit",
		"guarded": "the invariant of column guarded", "least": "the invariant of column guarded",
		"copy": "a generated column", "source": "column copy is computed from it",
		"s": "clustered by it", "s.key": "clustered by it",
	} {
		change := rewrite.Change{Path: strings.Split(path, "."), Type: &delta.Type{Kind: delta.Double}}
		_, _, err := retyped(schema, layout, []rewrite.Change{change})
		if want == "" && err != nil || want != "" && (!errors.Is(err, repair.ErrRefused) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: %v, want %q", path, err, want)
		}
	}
}

func TestATiedColumnKeepsNoOtherFromBeingWidened(t *testing.T) {
	r := newRig(t)
	r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
	r.createForeign("", `"lakeward.evolve":"true","delta.constraints.small":"n IS NULL OR n < 5"`)
	r.start().land("t", `{"n":1,"m":1}`)
	r.land("t", `{"n":1.5,"m":1.5}`)
	if schema := r.table("t").Schema().String(); !strings.Contains(schema, "n:long") || !strings.Contains(schema, "m:double") {
		t.Error(schema)
	}
}

//go:build interop

package integration

import (
	"path/filepath"
	"strings"
	"testing"

	"lakeward/internal/spark"
)

func TestInteropSparkSkippingLosesNoRows(t *testing.T) {
	t.Parallel()
	tables := writeAwkwardTables(t)
	ask := func(table string, options ...string) string {
		result := spark.Shared(t).Script(t, "testdata/skipping_spark.py", append([]string{tables.plan, table}, options...)...)
		return strings.Join(decodeAll[[]string](t, []byte(result))[0], "\n")
	}
	for _, table := range tables.sound {
		if wrong := ask(table); wrong != "" {
			t.Errorf("%s:\n%s", filepath.Base(table), wrong)
		}
	}
	// Each falsified bound is met by the first statement.
	want := "with skipping: statement 0 is wrong in the columns n, s, whole"
	if wrong := ask(tables.falsified, "first"); wrong != want {
		t.Errorf("with falsified bounds: got %q, want %q", wrong, want)
	}
}

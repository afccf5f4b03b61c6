package golden

import (
	"os"
	"path/filepath"
	"testing"
)

const folderVariable = "TEST_GOLDEN_TABLES"

// Table is one of the tables in [Folder].
type Table struct {
	Name string
	// Rows is how many it has, unless it is refused.
	Rows int
	// Refusal is part of the error for a table that Lakeward must leave alone.
	Refusal string
}

// Tables are those that the tests use.
var Tables = []Table{
	{Name: "basic-with-inserts-deletes-checkpoint", Rows: 41},
	{Name: "basic-with-vacuum-protocol-check-feature", Rows: 100},
	{Name: "commit-info-containing-arbitrary-operationParams-types", Rows: 2},
	{Name: "corrupted-last-checkpoint-kernel", Rows: 100},
	{Name: "data-reader-array-complex-objects", Rows: 10},
	{Name: "data-reader-map", Rows: 10},
	{Name: "data-reader-nested-struct", Rows: 10},
	{Name: "data-reader-partition-values", Rows: 3},
	{Name: "data-reader-primitives", Rows: 11},
	{Name: "data-reader-timestamp_ntz", Rows: 9},
	{Name: "decimal-various-scale-precision", Rows: 3},
	{Name: "deltalog-invalid-protocol-version", Refusal: "reader version 99"},
	{Name: "dv-partitioned-with-checkpoint", Rows: 35},
	{Name: "multi-part-checkpoint", Rows: 31},
	{Name: "spark-variant-checkpoint", Rows: 102},
	{Name: "table-with-columnmapping-mode-name", Rows: 6},
	{Name: "type-widening", Rows: 2},
	{Name: "v2-checkpoint-json", Rows: 10},
	{Name: "versions-not-contiguous", Refusal: "version 1 is missing"},
}

// Folder returns the folder that TEST_GOLDEN_TABLES names. Without that, it is
// shared/delta-tables beside the checkout, and the test is skipped if it is absent.
func Folder(tb testing.TB) string {
	tb.Helper()
	if folder := os.Getenv(folderVariable); folder != "" {
		return folder
	}
	folder := filepath.Join(checkout(tb), "..", "shared", "delta-tables")
	if _, err := os.Stat(folder); err != nil {
		tb.Skipf("the golden tables of delta-io/delta are not in %s; name their folder in %s", folder, folderVariable)
	}
	return folder
}

func checkout(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, absent := os.Stat(filepath.Join(dir, "go.mod")); absent == nil {
			return dir
		}
	}
	tb.Fatalf("the working directory is in no checkout: %v", err)
	return ""
}

package integration

import (
	"strings"
	"testing"

	"lakeward/internal/readers"
)

func TestReadersFilterOnMeta(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("t", `{"n":0}`)
	s.awaitRows("t", 1)
	s.produce("t", `{"n":1}`, `{"n":2}`)
	s.stop()
	if got := string(readers.Run(t, "testdata/filter_meta.py", s.table("t"))); got != strings.Repeat("[1, 2]\n", 3) {
		t.Errorf("delta-rs, DuckDB and Polars found\n%s", got)
	}
}

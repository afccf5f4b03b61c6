package integration

import (
	"path/filepath"
	"testing"

	"lakeward/internal/readers"
)

// TestAvroFromConfluentsSerializer sends every type, with ids in the prefix and in headers,
// a reference, keys, tombstones and two versions at once. The cases are in testdata/avro.
func TestAvroFromConfluentsSerializer(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	readers.Run(t, "testdata/avro/send.py", s.localhost(), s.http)
	for table, rows := range map[string]int{"prefix": 2, "headers": 2, "versions": 100, "blobs": 1, "damaged": 1, "damaged~rejected": 1} {
		s.awaitRows(table, rows)
	}
	s.stop()
	if differences := string(readers.Run(t, "testdata/avro/check.py", filepath.Join(s.dir, "lake"))); differences != "checked\n" {
		t.Error(differences)
	}
}

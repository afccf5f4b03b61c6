package integration

import (
	"testing"

	"lakeward/internal/readers"
)

// fillPartitionedTables has delta-rs create a table for each type of partition column,
// and sends it awkward values. It returns each table's records.
func fillPartitionedTables(s *server) map[string][]string {
	records := decodeAll[map[string][]string](s.t, readers.Run(s.t, "testdata/partitions.py", "create", s.table("")))[0]
	for topic, values := range records {
		s.produce(topic, values...)
	}
	s.stop()
	return records
}

// Values are not escaped, and paths are (https://github.com/delta-io/delta-rs/issues/1591).
// A null value is JSON's null (https://github.com/delta-io/kafka-delta-ingest/issues/52).
func TestReadersFindEveryTypeOfPartitionValue(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	fillPartitionedTables(s)
	if wrong := readers.Run(t, "testdata/partitions.py", "check", s.table("")); len(wrong) > 0 {
		t.Errorf("read wrongly:\n%s", wrong)
	}
}

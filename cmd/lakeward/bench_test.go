package main

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"lakeward/internal/bench"
	"lakeward/internal/readers"
)

// One server takes every kind of row, and delta-rs finds the values that
// Python's parser reads in the JSON.
func TestBenchRowsHaveTheSameValuesInEveryFormat(t *testing.T) {
	t.Parallel()
	const count = 300
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	executable, err := exec.LookPath("lakeward")
	check(err)
	dir := t.TempDir()
	server, err := bench.StartServer(t.Context(), bench.ServerConfig{Executable: executable, Dir: dir, Flags: []string{"--commit-interval", "10ms"}})
	check(err)
	defer server.Kill()

	var all []bench.Data
	for _, w := range []bench.Workload{bench.Event, bench.Small, bench.Wide} {
		all = append(all, bench.Data{Workload: w, Format: bench.Protobuf}, bench.Data{Workload: w, Format: bench.Avro})
		for _, variant := range bench.Variants {
			all = append(all, bench.Data{Workload: w, Variant: variant})
		}
	}
	var tablesAndRows []string
	for _, d := range all {
		rows, err := bench.Generate(t.Context(), d, count)
		check(err)
		topic := d.Workload.Name + "-" + string(d.Format) + string(d.Variant)
		_, err = server.Measure(t.Context(), bench.Load{Rows: rows, Topic: topic, Count: count, Connections: 1, Compression: "lz4"})
		check(err)
		file := filepath.Join(dir, topic+".jsonl")
		check(rows.WriteFile(t.Context(), file, count))
		tablesAndRows = append(tablesAndRows, filepath.Join(server.Lake, topic), file)
	}
	readers.Run(t, "testdata/same_rows.py", tablesAndRows...)

	// A second run on a topic counts only its own rows, on whichever partition.
	rows, err := bench.Generate(t.Context(), bench.Data{Workload: bench.Small}, count)
	check(err)
	for range 2 {
		load := bench.Load{Rows: rows, Topic: "twice", Partitions: 3, Count: count, RowsPerSecond: 10_000, Connections: 2}
		result, err := server.Measure(t.Context(), load)
		check(err)
		if result.Rows != count || result.Seconds < (30*time.Millisecond).Seconds() || result.SendToCommit.P50Millis <= 0 {
			t.Errorf("got %+v", result)
		}
	}
}

//go:build interop && linux

package peers

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"lakeward/internal/readers"
)

// outsider is a Python with delta-rs and DuckDB. It is kept, as the servers are.
type outsider struct {
	calls   *json.Encoder
	answers *json.Decoder
}

type answer struct {
	Rows, Rescued       int
	Bytes               int64
	Seconds, CPUSeconds float64
	Error               string
}

// ask calls a function of testdata/outside.py, by name and with arguments.
func (s *sitting) ask(call ...any) (a answer) {
	if s.outside == nil {
		cmd := readers.Command(s.owner.Context(), s, filepath.Join("testdata", "outside.py"))
		cmd.Stderr = os.Stderr
		input, inputErr := cmd.StdinPipe()
		output, outputErr := cmd.StdoutPipe()
		must(s, errors.Join(inputErr, outputErr, cmd.Start()))
		s.owner.Cleanup(func() { _ = cmd.Wait() }) // Its context has killed it.
		s.outside = &outsider{json.NewEncoder(input), json.NewDecoder(output)}
	}
	must(s, s.outside.calls.Encode(call))
	must(s, s.outside.answers.Decode(&a))
	if a.Error != "" {
		s.Fatalf("%v: %s", call, a.Error)
	}
	return a
}

// weigh fails unless delta-rs finds just so many rows in a table, with every value
// in its column. It returns their size without _meta.
func (s *sitting) weigh(table string, rows int) int64 {
	found := s.ask("weigh_table", table)
	if found.Rows != rows || found.Rescued != 0 {
		s.Fatalf("%d rows were acknowledged, but delta-rs finds %d in %s, %d of them with rescued values", rows, found.Rows, table, found.Rescued)
	}
	return found.Bytes
}

// onDuckDB converts a file of the job's rows, which is in the page cache. The
// caller calls remove after the last turn.
func (s *sitting) onDuckDB(j job) (c contender, remove func()) {
	dir := s.TempDir()
	source, target := filepath.Join(dir, "rows.jsonl"), filepath.Join(dir, "rows.parquet")
	must(s, j.Rows.WriteFile(s.Context(), source, j.Count))
	return contender{duckDB, func() run {
		m := s.startMeter()
		done := s.ask("convert", source, target, valuesOf(duckDBSession))
		r := m.stop()
		if done.Rows != j.Count {
			s.Fatalf("of %d rows, DuckDB's file has %d", j.Count, done.Rows)
		}
		must(s, os.Remove(target))
		r.Rows, r.Seconds, r.CPUSeconds, r.LiveBytes = done.Rows, done.Seconds, done.CPUSeconds, done.Bytes
		return r
	}}, func() { must(s, os.RemoveAll(dir)) }
}

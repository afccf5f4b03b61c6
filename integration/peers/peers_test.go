package peers

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"text/tabwriter"

	"golang.org/x/sys/unix"

	"lakeward/internal/bench"
	"lakeward/internal/readers"
)

var scale = flag.Float64("scale", 1, "multiply the number of rows by this")

const (
	roundCount   = 3
	maxSizeRatio = 1.25
	pacedSeconds = 5
)

type contest struct {
	workload      bench.Workload
	minSpeedRatio float64
	// rows is enough that neither side's first touch of its memory decides the result.
	rows int
	// pacedRowsPerSecond is well within what two cores take, so that the
	// latencies at this rate are the server's and not those of a full queue.
	pacedRowsPerSecond int
}

// round is one measurement of each side.
type round struct {
	flatOut, paced bench.Result

	DuckDBCPUSeconds        float64
	DuckDBRows, TableRows   int
	DuckDBBytes, TableBytes float64
}

func BenchmarkAgainstDuckDB(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "lakeward")
	build := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "lakeward/cmd/lakeward")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("building lakeward: %v\n%s", err, out)
	}
	for _, c := range []contest{{bench.Event, 0.7, 4_000_000, 20_000}, {bench.Wide, 1, 2_000_000, 2_000}} {
		b.Run(c.workload.Name, func(b *testing.B) {
			var rounds []round
			for b.Loop() {
				for range roundCount {
					rounds = append(rounds, c.run(b, binary))
				}
			}
			c.report(b, rounds)
		})
	}
}

func (c contest) run(b *testing.B, binary string) (r round) {
	dir := b.TempDir()
	// Each round's files go before the next, or they would add up to gigabytes.
	defer func() { _ = os.RemoveAll(dir) }()
	lake, rowsFile := filepath.Join(dir, "lake"), filepath.Join(dir, "rows.jsonl")
	scaled := func(rows int) int { return max(1, int(*scale*float64(rows))) }

	// This comes first, once the disk has finished with the last round's gigabytes.
	unix.Sync()
	r.paced = c.runLakeward(b, binary, scaled(pacedSeconds*c.pacedRowsPerSecond), "--rate", strconv.Itoa(c.pacedRowsPerSecond))
	rows := scaled(c.rows)
	r.flatOut = c.runLakeward(b, binary, rows, "--keep-lake", lake, "--write-rows", rowsFile)
	out := readers.Run(b, "testdata/measure.py", rowsFile, filepath.Join(dir, "duckdb.parquet"), filepath.Join(lake, c.workload.Name))
	if err := json.Unmarshal(out, &r); err != nil {
		b.Fatalf("%v in %s", err, out)
	}
	if r.TableRows != rows || r.DuckDBRows != rows {
		b.Fatalf("of %d rows, the table has %d and DuckDB's file %d", rows, r.TableRows, r.DuckDBRows)
	}
	return r
}

func (c contest) runLakeward(b *testing.B, binary string, rows int, flags ...string) (result bench.Result) {
	args := append([]string{"bench", "--json", "--workload", c.workload.Name, "--rows", strconv.Itoa(rows)}, flags...)
	cmd := exec.CommandContext(b.Context(), binary, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &result)
	}
	if err != nil {
		b.Fatalf("lakeward %v: %v\n%s%s", args, err, out, &stderr)
	}
	return result
}

func (c contest) report(b *testing.B, rounds []round) {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format+"\n", args...) }
	// figure adds a line to the table and returns its median.
	figure := func(name string, decimals int, of func(round) float64) float64 {
		all := make([]float64, len(rounds))
		for i, r := range rounds {
			all[i] = of(r)
		}
		slices.Sort(all)
		median := all[len(all)/2]
		line("%s\t%.*f\t%.*f to %.*f", name, decimals, median, decimals, all[0], decimals, all[len(all)-1])
		return median
	}
	verdict := map[bool]string{true: "met", false: "MISSED"}
	rows := float64(rounds[0].flatOut.Rows)

	line("\n%s, %.0f rows, %d rounds\tmedian\trange", c.workload.Name, rows, len(rounds))
	speed := figure("Lakeward, rows per CPU-second", 0, func(r round) float64 { return r.flatOut.RowsPerCPUSecond }) /
		figure("DuckDB, rows per CPU-second", 0, func(r round) float64 { return rows / r.DuckDBCPUSeconds })
	line("  ratio\t%.2f\tat least %.2f: %s", speed, c.minSpeedRatio, verdict[speed >= c.minSpeedRatio])
	size := figure("Lakeward, bytes per row without _meta", 1, func(r round) float64 { return r.TableBytes / rows }) /
		figure("DuckDB, bytes per row", 1, func(r round) float64 { return r.DuckDBBytes / rows })
	line("  ratio\t%.2f\tat most %.2f: %s", size, maxSizeRatio, verdict[size <= maxSizeRatio])
	figure("Lakeward, MB/s", 1, func(r round) float64 { return r.flatOut.MBPerSecond })
	figure("Lakeward, rows/s", 0, func(r round) float64 { return r.flatOut.RowsPerSecond })

	latencies := func(load string, of func(round) bench.Result) {
		figure(load+", acknowledgement p50 ms", 1, func(r round) float64 { return of(r).Acknowledgement.P50Millis })
		figure(load+", acknowledgement p99 ms", 1, func(r round) float64 { return of(r).Acknowledgement.P99Millis })
		figure(load+", send to commit p50 ms", 1, func(r round) float64 { return of(r).SendToCommit.P50Millis })
		figure(load+", send to commit p99 ms", 1, func(r round) float64 { return of(r).SendToCommit.P99Millis })
	}
	latencies("Flat out", func(r round) bench.Result { return r.flatOut })
	latencies(fmt.Sprintf("At %d rows/s", c.pacedRowsPerSecond), func(r round) bench.Result { return r.paced })
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
	// A benchmark's log is cut after ten lines.
	fmt.Println(&text)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(speed, "speed/DuckDB")
	b.ReportMetric(size, "size/DuckDB")
}

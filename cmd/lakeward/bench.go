package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakeward/internal/bench"
)

func newBenchCommand() *cobra.Command {
	var (
		c                   bench.Config
		workload, batchSize string
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a temporary server through real Kafka connections",
		Long: `Start a temporary server, send it rows from idempotent Kafka producers, wait for
the last commit, and check that the table has every row. LAKEWARD_* variables do
not reach that server.

Workloads are event (nested, about 250 bytes as JSON), small (about 75 bytes) and
wide (145 mostly numeric columns, about 2,400 bytes). Protobuf and Avro carry the
same values, with their schema in the server's registry. The variants of JSON are
shuffled (keys in any order), missing (30% of fields left out), escapes (in every
string) and long (a further string of about 1,000 bytes). Batches are encoded and
compressed beforehand, in up to 1.3 GB of memory, so that sending costs little.

Rates cover the time from the first send to the last commit. Without --rate the
server's queues stay full, and latencies mostly measure those queues; give a rate
below its limit to see what a user would. Each row is then timed from when it was
due, so its wait for the rest of its batch counts.`,
		Example: `  lakeward bench
  lakeward bench --workload wide --dir /mnt/nvme
  lakeward bench --format avro --compression zstd
  lakeward bench --connections 256 --batch-size 1 --duration 10s
  lakeward bench --rate 10000 --duration 30s
  lakeward bench --rows 100000 --keep-lake ./bench-lake --write-rows rows.jsonl --json`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if c.Data.Workload, err = bench.WorkloadNamed(workload); err != nil {
				return misuse(err)
			}
			batchBytes, err := humanize.ParseBytes(batchSize)
			if err != nil || batchBytes == 0 || batchBytes > math.MaxInt32 {
				return misusef("--batch-size %q is not a batch's size; use for example 16KiB, or 1 for one row", batchSize)
			}
			c.Load.BatchBytes = int(batchBytes)
			if err := c.Check(); err != nil {
				return misuse(err)
			}
			if c.Executable, err = os.Executable(); err != nil {
				return fmt.Errorf("finding this program, to start it as the server: %w", err)
			}
			display := newProgress(cmd.ErrOrStderr())
			display.draw(func() string { return "making the rows, then measuring" })
			result, err := bench.Run(cmd.Context(), c)
			display.end()
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				return printJSONLines(cmd, []bench.Result{result})
			}
			return printBenchResult(cmd.OutOrStdout(), result)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&workload, "workload", bench.Event.Name, "the `KIND` of rows: event, small or wide")
	flags.StringVar((*string)(&c.Data.Format), "format", string(bench.JSON), "the rows' `FORMAT`: json, protobuf or avro")
	flags.StringVar((*string)(&c.Data.Variant), "variant", string(bench.Plain), "the `VARIANT` of JSON: plain, shuffled, missing, escapes or long")
	flags.IntVar(&c.Load.Count, "rows", 0, fmt.Sprintf("send `N` rows (default: %d of event, %d of small or %d of wide, unless --duration is given)",
		bench.Event.DefaultRows, bench.Small.DefaultRows, bench.Wide.DefaultRows))
	flags.DurationVar(&c.Load.Duration, "duration", 0, "stop sending after this `DURATION`")
	flags.IntVar(&c.Load.RowsPerSecond, "rate", 0, "send `N` rows a second in all (default: as many as the server takes)")
	flags.IntVar(&c.Load.Connections, "connections", 4, "use `N` producers, each with its own connection, up to 4096")
	flags.StringVar(&batchSize, "batch-size", humanize.Bytes(bench.DefaultBatchBytes), "the `SIZE` of a full batch before compression; 1 is one row a request")
	flags.DurationVar(&c.Load.Linger, "linger", bench.DefaultLinger, "with --rate, the `DURATION` for which a producer collects a batch")
	flags.StringVar(&c.Load.Compression, "compression", "none", "the producers' `CODEC`: none, gzip, snappy, lz4 or zstd")
	flags.DurationVar(&c.CommitInterval, "commit-interval", time.Second, "the least `DURATION` between two commits to a table")
	flags.Uint64Var(&c.Data.Seed, "seed", 1, "the same `N` gives the same rows")
	flags.StringVar(&c.Dir, "dir", "", "put the temporary files under `DIR`, to choose the disk (default: the system's)")
	addKeepLakeFlag(cmd, &c.Lake)
	flags.StringVar(&c.RowsFile, "write-rows", "", "afterwards, write the rows that were sent to `FILE` as JSON Lines")
	addJSONFlag(cmd)
	return cmd
}

func printBenchResult(out io.Writer, r bench.Result) error {
	latency := func(l bench.Latency) string {
		return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms", l.P50Millis, l.P99Millis)
	}
	cpu := "too little to measure; send more rows"
	if r.RowsPerCPUSecond > 0 {
		cpu = fmt.Sprintf("%.2f s, %s rows per CPU-second", r.ServerCPUSeconds, humanize.Comma(int64(r.RowsPerCPUSecond)))
	}
	memory := "not measured on this system"
	if r.ServerPeakBytes > 0 {
		memory = humanize.IBytes(uint64(r.ServerPeakBytes)) + " at its peak"
	}
	return printColumns(out, [][]string{
		{"Workload:", fmt.Sprintf("%s, connections %d, compression %s", r.Workload, r.Connections, r.Compression)},
		{"Format:", fmt.Sprintf("%s, %s, up to %s rows a batch", r.Format, r.Variant, humanize.Comma(int64(r.BatchRows)))},
		{"Sent:", fmt.Sprintf("%s rows, %s, all found in the table", humanize.Comma(int64(r.Rows)), humanize.Bytes(uint64(r.JSONBytes)))},
		{"Throughput:", fmt.Sprintf("%.1f MB/s, %s rows/s, over %.2f s", r.MBPerSecond, humanize.Comma(int64(r.RowsPerSecond)), r.Seconds)},
		{"Requests:", fmt.Sprintf("%s, %s, answered in %.2f s, retries %d",
			humanize.Comma(int64(r.Requests)), humanize.Bytes(uint64(r.WireBytes)), r.AcknowledgedSeconds, r.Retries)},
		{"Server CPU:", cpu},
		{"Server memory:", memory},
		{"Producers' CPU:", fmt.Sprintf("%.2f s", r.ProducerCPUSeconds)},
		{"Acknowledgement:", latency(r.Acknowledgement)},
		{"Send to commit:", latency(r.SendToCommit)},
		{"Table:", fmt.Sprintf("%s, files %d, commits %d", humanize.Bytes(uint64(r.FileBytes)), r.Files, r.Commits)},
	})
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakeward/internal/bench"
)

func newBenchCommand() *cobra.Command {
	var (
		c        bench.Config
		workload string
		asJSON   bool
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a temporary server through real Kafka connections",
		Long: `Start a temporary server, send it JSON rows from idempotent Kafka producers, wait
for the last commit, and check that the table has every row. LAKEWARD_* variables
do not reach that server.

Workloads are event (nested, about 250 bytes) and wide (145 mostly numeric
columns, about 2,400 bytes). Rows are made beforehand, in up to 300 MB of memory.

Rates cover the time from the first send to the last commit. Without --rate the
producers' queues stay full, and latencies mostly measure those queues; give a
rate below the server's limit to see what a user would.`,
		Example: `  lakeward bench
  lakeward bench --workload wide --dir /mnt/nvme
  lakeward bench --rate 10000 --duration 30s
  lakeward bench --rows 100000 --keep-lake ./bench-lake --write-rows rows.jsonl --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if c.Workload, err = bench.WorkloadNamed(workload); err != nil {
				return err
			}
			if c.Executable, err = os.Executable(); err != nil {
				return fmt.Errorf("finding this program, to start it as the server: %w", err)
			}
			result, err := bench.Run(cmd.Context(), c)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			}
			return printBenchResult(cmd.OutOrStdout(), result)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&workload, "workload", bench.Event.Name, "the `KIND` of rows: event or wide")
	flags.IntVar(&c.Rows, "rows", 0, fmt.Sprintf("send `N` rows (default %d of event or %d of wide, unless --duration is given)",
		bench.Event.DefaultRows, bench.Wide.DefaultRows))
	flags.DurationVar(&c.Duration, "duration", 0, "stop sending after this `TIME`")
	flags.IntVar(&c.RowsPerSecond, "rate", 0, "send `N` rows a second in all (default as many as the server takes)")
	flags.IntVar(&c.Connections, "connections", 4, "use `N` producers, each with its own connection")
	flags.StringVar(&c.Compression, "compression", "none", "the producers' `CODEC`: none, gzip, snappy, lz4 or zstd")
	flags.DurationVar(&c.CommitInterval, "commit-interval", time.Second, "the `TIME` between the server's commits")
	flags.Uint64Var(&c.Seed, "seed", 1, "the same `N` gives the same rows")
	flags.StringVar(&c.Dir, "dir", "", "put the temporary files under `DIR`, to choose the disk (default the system's)")
	flags.StringVar(&c.Lake, "keep-lake", "", "write the table to the `LAKE` at this directory or URL and leave it there")
	flags.StringVar(&c.RowsFile, "write-rows", "", "afterwards, write the rows that were sent to `FILE` as JSON Lines")
	flags.BoolVar(&asJSON, "json", false, "print the result as one JSON object")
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
	return printColumns(out, [][]string{
		{"Workload:", fmt.Sprintf("%s, connections %d, compression %s", r.Workload, r.Connections, r.Compression)},
		{"Sent:", fmt.Sprintf("%s rows, %s, all found in the table", humanize.Comma(int64(r.Rows)), humanize.Bytes(uint64(r.JSONBytes)))},
		{"Throughput:", fmt.Sprintf("%.1f MB/s, %s rows/s, over %.2f s", r.MBPerSecond, humanize.Comma(int64(r.RowsPerSecond)), r.Seconds)},
		{"Server CPU:", cpu},
		{"Acknowledgement:", latency(r.Acknowledgement)},
		{"Send to commit:", latency(r.SendToCommit)},
		{"Table:", fmt.Sprintf("%s, files %d, commits %d", humanize.Bytes(uint64(r.FileBytes)), r.Files, r.Commits)},
	})
}

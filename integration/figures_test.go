package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
)

// figures are the rows of the table that ends a run of benchmarks.
var figures []string

// report adds a figure. A miss fails nothing, since a busy machine can cause one.
func report(b *testing.B, what string, got, limit float64, unit string) {
	verdict := "met"
	if got > limit {
		verdict = "MISSED"
	}
	if b.Failed() {
		verdict = "FAILED"
	}
	name := strings.TrimPrefix(b.Name(), "Benchmark")
	figures = append(figures, fmt.Sprintf("%s\t%s\t%.4g %s\t%.4g %s\t%s\n", name, what, got, unit, limit, unit, verdict))
}

// figurePrefix marks a row that a benchmark in a process of its own hands back.
const figurePrefix = "figure: "

func printFigures() {
	if len(figures) == 0 {
		return
	}
	if os.Getenv(builtVariable) != "" {
		fmt.Print(figurePrefix, strings.Join(figures, figurePrefix))
		return
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(table, "\nBenchmark\tFigure\tMeasured\tAt most\tVerdict\n", strings.Join(figures, ""))
	_ = table.Flush()
}

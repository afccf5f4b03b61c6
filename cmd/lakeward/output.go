package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"lakeward/internal/terminal"
)

// printable escapes the characters that a terminal would act on.
func printable(text string) string { return string(terminal.Append(nil, []byte(text))) }

// printColumns aligns rows of cells.
func printColumns(out io.Writer, rows [][]string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		if _, err := fmt.Fprintln(w, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return w.Flush()
}

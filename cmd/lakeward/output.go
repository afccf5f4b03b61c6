package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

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

func printRow(out io.Writer, row []byte) error {
	_, err := fmt.Fprintln(out, printable(string(row)))
	return err
}

func printJSONLines[T any](cmd *cobra.Command, items []T) error {
	for _, item := range items {
		line, err := json.Marshal(item)
		if err != nil {
			return err
		}
		if err := printRow(cmd.OutOrStdout(), line); err != nil {
			return err
		}
	}
	return nil
}

// printResult prints a sentence, or with --json the object that says the same.
func printResult(cmd *cobra.Command, sentence string, object any) error {
	if wantsJSON(cmd) {
		return printJSONLines(cmd, []any{object})
	}
	return printRow(cmd.OutOrStdout(), []byte(sentence))
}

func printWarning(cmd *cobra.Command, text string) {
	cmd.PrintErrln(screenOf(cmd.ErrOrStderr()).paint(yellow, "lakeward: warning:"), printable(text))
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

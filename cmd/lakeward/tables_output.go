package main

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// withWatermarks adds a column before the last, if any table has a watermark.
func withWatermarks(rows [][]string, watermarks []time.Time) [][]string {
	if !slices.ContainsFunc(watermarks, func(at time.Time) bool { return !at.IsZero() }) {
		return rows
	}
	last := len(rows[0]) - 1
	rows[0] = slices.Insert(rows[0], last, "WATERMARK")
	for i, at := range watermarks {
		cell := "-"
		if !at.IsZero() {
			cell = at.Format(time.RFC3339Nano)
		}
		rows[i+1] = slices.Insert(rows[i+1], last, cell)
	}
	return rows
}

// countCell shows a count or version, where a negative one means none.
func countCell(n int64) string {
	if n < 0 {
		return "-"
	}
	return strconv.FormatInt(n, 10)
}

func ageCell(seconds float64) string {
	age := time.Duration(seconds * float64(time.Second))
	switch {
	case age <= 0:
		return "-"
	case age < time.Second:
		return "<1s"
	}
	return age.Round(time.Second).String()
}

// printListing prints a heading and rows, then the notes that are too long for a column.
func printListing(cmd *cobra.Command, rows, notes [][]string) error {
	if len(rows) == 1 {
		cmd.PrintErrln("No tables yet. A topic's first record creates its table.")
		return nil
	}
	if len(notes) > 0 {
		rows = append(append(rows, nil), notes...)
	}
	// Colour comes after the layout, which would count its bytes.
	var plain strings.Builder
	if err := printColumns(&plain, rows); err != nil {
		return err
	}
	s, lines := screenOf(cmd.OutOrStdout()), strings.Split(plain.String(), "\n")
	lines[0] = s.paint(bold, lines[0])
	for i := 1; rows[0][1] == "STATE" && i < len(rows) && rows[i] != nil; i++ {
		state := printable(rows[i][1])
		lines[i] = strings.Replace(lines[i], " "+state+" ", " "+s.paint(verdictStyle(state), state)+" ", 1)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), strings.Join(lines, "\n"))
	return err
}

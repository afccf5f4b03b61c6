package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"lakeward/internal/repair"
)

func describeRepair(p repair.Progress) string {
	if p.TotalBytes <= 0 {
		return printable(p.Step)
	}
	return fmt.Sprintf("%s%s, %s of %s", bar(p.DoneBytes, p.TotalBytes), printable(p.Step), humanize.IBytes(uint64(p.DoneBytes)), humanize.IBytes(uint64(p.TotalBytes)))
}

func printRepair(out io.Writer, request repair.Request, r repair.Report) error {
	var lines []string
	say := func(did, would, format string, args ...any) {
		if request.DryRun {
			did = "Would " + would
		}
		lines = append(lines, printable(did+" "+fmt.Sprintf(format, args...)+"."))
	}
	for _, c := range r.Changed {
		say("Changed", "change", "column %s to %s", c.Column, c.Type)
	}
	for _, c := range r.Added {
		say("Added", "add", "column %s (%s)", c.Column, c.Type)
	}
	if r.Folded > 0 {
		say("Moved", "move", "%s from _rescued into columns", counted(r.Folded, "value"))
	}
	if r.Displaced > 0 {
		say("Moved", "move", "%s that the new type cannot hold to _rescued", counted(r.Displaced, "stored value"))
	}
	if r.Resent > 0 {
		say("Moved", "move", "%s from the rejected table into the table", counted(r.Resent, "record"))
	}
	if r.Files > 0 && !request.Rejected {
		say("Rewrote", "rewrite", "%s", counted(r.Files, "file"))
	}
	if len(lines) == 0 {
		lines = []string{"Nothing to change."}
	}
	if _, err := fmt.Fprintln(out, strings.Join(lines, "\n")); err != nil || len(r.Left) == 0 {
		return err
	}
	rows := [][]string{nil, {"STILL RESCUED", "COLUMN", "FOR EXAMPLE"}}
	if request.Rejected {
		rows[1] = []string{"STILL REJECTED", "REASON"}
	}
	for _, l := range r.Left {
		rows = append(rows, []string{humanize.Comma(l.Count), l.Name, l.Example}[:len(rows[1])])
	}
	return printColumns(out, rows)
}

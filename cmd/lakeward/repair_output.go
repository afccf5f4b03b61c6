package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"lakeward/internal/repair"
)

// progressBar is drawn in place on a terminal, and elsewhere as a line now and then.
type progressBar struct{ *importDisplay }

func newProgressBar(out io.Writer) progressBar {
	b := progressBar{newImportDisplay(out)}
	b.shownAt = time.Now()
	return b
}

func (b progressBar) show(p repair.Progress) {
	const cells = 20
	if b.width == 0 && time.Since(b.shownAt) < b.interval {
		return
	}
	line := printable(p.Step)
	if p.TotalBytes > 0 {
		share := min(max(float64(p.DoneBytes)/float64(p.TotalBytes), 0), 1)
		line = fmt.Sprintf("[%-*s] %3d%% %s, %s of %s", cells, strings.Repeat("#", int(cells*share)), int(100*share),
			line, humanize.IBytes(uint64(p.DoneBytes)), humanize.IBytes(uint64(p.TotalBytes)))
	}
	b.draw(line)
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

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"lakeward/internal/importer"
)

const eraseLine = "\r\x1b[K"

// importDisplay shows progress in place on a terminal, and elsewhere as a line
// now and then. It ignores write errors, which must not end an import.
type importDisplay struct {
	out      io.Writer
	interval time.Duration
	// width is the terminal's, or 0 if out is none.
	width   int
	shown   importer.Progress
	shownAt time.Time
	// open says that the terminal's last line is the progress.
	open bool
}

func newImportDisplay(out io.Writer) *importDisplay {
	d := &importDisplay{out: out, interval: 10 * time.Second}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			d.width, d.interval = width, 200*time.Millisecond
		}
	}
	return d
}

func (d *importDisplay) progress(p importer.Progress) {
	elapsed, first := time.Since(d.shownAt), d.shownAt.IsZero()
	if elapsed < d.interval || p == d.shown && !first && (d.open || d.width == 0) {
		return
	}
	line := humanize.Comma(p.Records) + " records copied"
	switch {
	case p.OffsetsToCopy > 0:
		line += fmt.Sprintf(" (%d%%), %s offsets to go", int(100*float64(p.OffsetsCopied)/float64(p.OffsetsCopied+p.OffsetsToCopy)), humanize.Comma(p.OffsetsToCopy))
		if !first {
			line += fmt.Sprintf(", %s a second", humanize.Comma(int64(float64(p.Records-d.shown.Records)/elapsed.Seconds())))
		}
	case p.OffsetsToCount > 0:
		line += fmt.Sprintf(", %s offsets to count at the source", humanize.Comma(p.OffsetsToCount))
	default:
		line += ", caught up"
	}
	d.shown = p
	d.draw(line)
}

func (d *importDisplay) draw(line string) {
	d.shownAt, d.open = time.Now(), d.width > 0
	if d.open {
		// A line that wraps could not be erased.
		_, _ = io.WriteString(d.out, eraseLine+line[:min(len(line), d.width-1)])
	} else {
		_, _ = fmt.Fprintln(d.out, line)
	}
}

func (d *importDisplay) notice(text string) {
	d.end()
	_, _ = fmt.Fprintln(d.out, printable(text))
}

func (d *importDisplay) end() {
	if d.open {
		_, _ = io.WriteString(d.out, eraseLine)
		d.open = false
	}
}

// printComparisons fails if any partition's counts differ.
func printComparisons(out io.Writer, comparisons []importer.Comparison, committed bool) error {
	rows := [][]string{{"TOPIC", "PARTITION", "FROM", "TO", "SOURCE", "STORED", "RESULT"}}
	var stored, removed, differing int64
	for _, c := range comparisons {
		row := []string{c.Topic}
		for _, n := range []int64{int64(c.Partition), c.From, c.To, c.Source, c.Stored} {
			row = append(row, strconv.FormatInt(n, 10))
		}
		result := "equal"
		if c.Differs() {
			result = "DIFFERENT"
			differing++
		} else if c.Removed > 0 {
			result = fmt.Sprintf("%d no longer at the source", c.Removed)
		}
		rows, stored, removed = append(rows, append(row, result)), stored+c.Stored, removed+c.Removed
	}
	if err := printColumns(out, rows); err != nil {
		return err
	}
	verdict := "The counts are equal."
	switch {
	case differing > 0:
		return fmt.Errorf("the counts differ in %d of %d partitions; keep the source, and find the records by their lakeward.source.offset header", differing, len(comparisons))
	case !committed:
		return nil
	case removed > 0:
		verdict = fmt.Sprintf("The source has since removed %s of them, by retention or compaction, so those could not be compared.", humanize.Comma(removed))
	}
	_, err := fmt.Fprintf(out, "%s records are imported and committed. %s\n", humanize.Comma(stored), verdict)
	return err
}

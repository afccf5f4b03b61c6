package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"lakeward/internal/sender"
)

const (
	barCells    = 20
	barInterval = 100 * time.Millisecond
)

// sendDisplay shows notices, and on a terminal a bar. Any goroutine may call it.
// It ignores write errors, which must not end a send.
type sendDisplay struct {
	mu  sync.Mutex
	out io.Writer
	// width is the terminal's, or 0 if there is to be no bar.
	width   int
	drawnAt time.Time
	// open says that the terminal's last line is the bar.
	open bool
	// The rate is counted from the first report of records.
	startedAt   time.Time
	startedWith int64
}

func newSendDisplay(out io.Writer) *sendDisplay {
	d := &sendDisplay{out: out}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		d.width, _, _ = term.GetSize(int(file.Fd())) // what is no terminal has no width
	}
	return d
}

func bar(done, total int64) string {
	share := min(1, float64(done)/float64(max(1, total)))
	cells := int(share * barCells)
	return fmt.Sprintf("[%s%s] %3d%% ", strings.Repeat("#", cells), strings.Repeat("-", barCells-cells), int(100*share))
}

func (d *sendDisplay) checked(name string, done, total int64) {
	d.draw(func() string { return fmt.Sprintf("%schecking %+q", bar(done, total), name) })
}

func (d *sendDisplay) sent(stored, total int64) {
	d.mu.Lock()
	if d.startedAt.IsZero() {
		d.startedAt, d.startedWith, d.drawnAt = time.Now(), stored, time.Time{}
	}
	// A pipe may now be quiet for long, so its count is never left behind.
	if total < 0 {
		d.drawnAt = time.Time{}
	}
	d.mu.Unlock()
	d.draw(func() string {
		line := humanize.Comma(stored) + " records"
		if total >= 0 {
			line = fmt.Sprintf("%s%s of %s records", bar(stored, total), humanize.Comma(stored), humanize.Comma(total))
		}
		if elapsed := time.Since(d.startedAt); elapsed >= time.Second && stored > d.startedWith {
			rate := float64(stored-d.startedWith) / elapsed.Seconds()
			if line += ", " + humanize.Comma(int64(rate)) + "/s"; total >= 0 {
				line += fmt.Sprintf(", %v left", time.Duration(float64(total-stored)/rate)*time.Second)
			}
		}
		return line
	})
}

// draw takes what makes a line of ASCII.
func (d *sendDisplay) draw(describe func() string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.width > 0 && time.Since(d.drawnAt) >= barInterval {
		line := describe()
		// A line that wraps could not be erased.
		_, _ = io.WriteString(d.out, eraseLine+line[:min(len(line), d.width-1)])
		d.drawnAt, d.open = time.Now(), true
	}
}

func (d *sendDisplay) notice(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.erase()
	_, _ = fmt.Fprintln(d.out, printable(text))
}

// end removes the bar for good.
func (d *sendDisplay) end() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.erase()
	d.width = 0
}

func (d *sendDisplay) erase() {
	if d.open {
		_, _ = io.WriteString(d.out, eraseLine)
		d.open = false
	}
}

func recordsWere(n int64) string {
	if n == 1 {
		return "1 record was"
	}
	return humanize.Comma(n) + " records were"
}

func afterEarlier(from sender.Point) string {
	if from.Stored == 0 {
		return ""
	}
	return ", after " + humanize.Comma(from.Stored) + " before"
}

// howToGoOn ends the message of a run that failed.
func howToGoOn(from, reached sender.Point) string {
	count := recordsWere(reached.Stored-from.Stored) + " acknowledged" + afterEarlier(from)
	switch {
	case reached.Unsure > 0:
		return fmt.Sprintf("%s, and the next %s may have been stored.\nTo go on without repeats, give the same command and input within 12 hours, with --resume %v", count, humanize.Comma(reached.Unsure), reached)
	case reached.Stored > 0:
		return fmt.Sprintf("%s.\nTo go on without repeats, give the same command and input with --resume %v", count, reached)
	}
	return count + ", and nothing is stored."
}

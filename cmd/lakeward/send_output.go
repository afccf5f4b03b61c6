package main

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"lakeward/internal/sender"
)

// sendResult is what --json prints. Only a run that failed has the last two.
type sendResult struct {
	Table   string `json:"table"`
	Records int64  `json:"records"`
	Earlier int64  `json:"earlier_records"`
	Unsure  int64  `json:"unsure_records,omitempty"`
	Resume  string `json:"resume,omitempty"`
}

type sendDisplay struct {
	*progress
	// The rate is counted from the first report of records.
	startedAt   time.Time
	startedWith int64
}

func newSendDisplay(out io.Writer) *sendDisplay { return &sendDisplay{progress: newProgress(out)} }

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

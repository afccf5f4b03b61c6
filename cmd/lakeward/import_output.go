package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakeward/internal/importer"
)

// importDisplay is called by one goroutine at a time.
type importDisplay struct {
	*progress
	// The rate is counted from the first report.
	startedAt   time.Time
	startedWith int64
}

func (d *importDisplay) copied(p importer.Progress) {
	if d.startedAt.IsZero() {
		d.startedAt, d.startedWith = time.Now(), p.Records
	}
	d.draw(func() string {
		line := humanize.Comma(p.Records) + " records copied"
		switch {
		case p.OffsetsToCopy > 0:
			line = fmt.Sprintf("%s%s, %s offsets to go", bar(p.OffsetsCopied, p.OffsetsCopied+p.OffsetsToCopy), line, humanize.Comma(p.OffsetsToCopy))
			if elapsed := time.Since(d.startedAt); elapsed >= time.Second {
				line += ", " + humanize.Comma(int64(float64(p.Records-d.startedWith)/elapsed.Seconds())) + "/s"
			}
		case p.OffsetsToCount > 0:
			line += fmt.Sprintf(", %s offsets to count at the source", humanize.Comma(p.OffsetsToCount))
		default:
			line += ", caught up"
		}
		return line
	})
}

// importedPartition is what --json prints of a comparison.
type importedPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from_offset"`
	To        int64  `json:"to_offset"`
	Source    int64  `json:"source_records"`
	Stored    int64  `json:"stored_records"`
	Removed   int64  `json:"removed_records"`
	Differs   bool   `json:"differs"`
}

// printComparisons fails if any partition's counts differ.
func printComparisons(cmd *cobra.Command, comparisons []importer.Comparison, committed bool) error {
	rows := [][]string{{"TOPIC", "PARTITION", "FROM", "TO", "SOURCE", "STORED", "RESULT"}}
	var stored, removed, differing int64
	var partitions []importedPartition
	for _, c := range comparisons {
		partitions = append(partitions, importedPartition{c.Topic, c.Partition, c.From, c.To, c.Source, c.Stored, c.Removed, c.Differs()})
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
	var err error
	if wantsJSON(cmd) {
		err = printJSONLines(cmd, partitions)
	} else {
		err = printColumns(cmd.OutOrStdout(), rows)
	}
	verdict := "The counts are equal."
	switch {
	case differing > 0:
		return problemsf("the counts differ in %d of %d partitions; keep the source, and find the records by their lakeward.source.offset header", differing, len(comparisons))
	case err != nil, !committed, wantsJSON(cmd):
		return err
	case removed > 0:
		verdict = fmt.Sprintf("The source has since removed %s of them, by retention or compaction, so those could not be compared.", humanize.Comma(removed))
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s records are imported and committed. %s\n", humanize.Comma(stored), verdict)
	return err
}

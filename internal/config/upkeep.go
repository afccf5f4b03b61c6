package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	minFileSizeBytes, maxFileSizeBytes = 1 << 20, 4 << 30

	day = 24 * time.Hour
	// The longest retention is the longest that a table's property is understood with.
	shortestRetention, longestRetention = time.Second, 36500 * day
)

// UpkeepScope says which tables are looked after.
type UpkeepScope int

// The scopes. A rejected table counts as Lakeward's own.
const (
	UpkeepOff UpkeepScope = iota
	UpkeepOwn
	UpkeepAll
)

// Upkeep says how a topic's tables are looked after.
type Upkeep struct {
	Scope UpkeepScope
	// FileSizeBytes is what compaction aims for.
	FileSizeBytes int64
	// FileRetention and LogRetention become properties of a new table, unless zero.
	FileRetention, LogRetention time.Duration
	// RejectedRetention is zero if rejected records are kept for ever.
	RejectedRetention time.Duration
}

const deletingWithheld = "clients cannot choose what the server deletes; set it for the topic in the server's file"

var upkeepSettings = []setting{
	{
		name: "upkeep", fallback: "own", usage: "which `TABLES` to compact, clean up and vacuum: own, all or off",
		topic: func(t *Topic, v string) (err error) {
			t.Upkeep.Scope, err = parseChoice(v, map[string]UpkeepScope{"own": UpkeepOwn, "all": UpkeepAll, "off": UpkeepOff})
			return err
		},
		withheld: deletingWithheld,
	},
	{
		name: "file-size", fallback: "128MiB", usage: "the `SIZE` of the files that compaction makes",
		topic: func(t *Topic, v string) (err error) {
			if t.Upkeep.FileSizeBytes, err = parseSize(v, minFileSizeBytes); t.Upkeep.FileSizeBytes > maxFileSizeBytes {
				return errors.New("too large; give at most " + showSize(maxFileSizeBytes))
			}
			return err
		},
		withheld: "a rewrite costs the server; set file_size for the topic in the server's file",
	},
	{
		name: "file-retention", fallback: "12h", usage: "the `DURATION` for which a new table keeps the files that have left it",
		topic:    func(t *Topic, v string) (err error) { t.Upkeep.FileRetention, err = parseRetention(v); return err },
		withheld: deletingWithheld,
	},
	{
		name: "log-retention", fallback: "1d", usage: "the `DURATION` for which a new table keeps its history",
		topic:    func(t *Topic, v string) (err error) { t.Upkeep.LogRetention, err = parseRetention(v); return err },
		withheld: deletingWithheld,
	},
	{
		name: "rejected-retention", fallback: "forever", usage: "the `DURATION` for which rejected records are kept, or forever",
		topic: func(t *Topic, v string) (err error) {
			if t.Upkeep.RejectedRetention = 0; !strings.EqualFold(v, "forever") {
				t.Upkeep.RejectedRetention, err = parseRetention(v)
			}
			return err
		},
		withheld: deletingWithheld,
	},
}

var daysOrWeeks = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*(days?|d|weeks?|w)\s*(.*)$`)

// parseRetention reads a duration that may start with days or weeks, or be
// written as a table's property is.
func parseRetention(text string) (time.Duration, error) {
	text = strings.TrimSpace(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	var total time.Duration
	if match := daysOrWeeks.FindStringSubmatch(text); match != nil {
		days, _ := strconv.ParseFloat(match[1], 64) // too many digits give infinity
		if match[2][0] == 'w' {
			days *= 7
		}
		total, text = time.Duration(min(days*float64(day), float64(longestRetention+day))), match[3]
	}
	if text != "" {
		rest, err := parseDuration(text)
		if err != nil {
			return 0, errors.New("not a retention; write one with its unit, like 90m, 12h or 7d")
		}
		total += min(rest, longestRetention+day)
	}
	if total < shortestRetention || total > longestRetention {
		return 0, errors.New("out of range; give a retention from 1s to 36500d")
	}
	return total.Truncate(time.Second), nil
}

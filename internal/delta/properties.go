package delta

import (
	"strconv"
	"strings"
	"time"
)

const (
	checkpointIntervalProperty = "delta.checkpointInterval"
	defaultCheckpointInterval  = 100
	defaultTombstoneRetention  = 7 * 24 * time.Hour
)

// intProperty returns a property's value, or fallback if it is absent, not a
// number or below least.
func intProperty(properties map[string]string, name string, least, fallback int) int {
	text, _ := property(properties, name)
	value, err := strconv.Atoi(text)
	if err != nil || value < least {
		return fallback
	}
	return value
}

// tombstoneCutoff returns the time, in milliseconds, before which a remove has
// expired. With a retention that we cannot read, none has.
func tombstoneCutoff(properties map[string]string, now time.Time) int64 {
	retention, ok := DeletedFileRetention(properties)
	if !ok {
		return 0
	}
	return now.Add(-retention).UnixMilli()
}

// DeletedFileRetention returns how long vacuum spares a file that the log does
// not name, and false if the table's setting cannot be read.
func DeletedFileRetention(properties map[string]string) (time.Duration, bool) {
	if text, set := property(properties, "delta.deletedFileRetentionDuration"); set {
		return parseInterval(text)
	}
	return defaultTombstoneRetention, true
}

// UncommittedAgeMax is the age beyond which a data file is written again rather
// than committed: only its age keeps another engine's vacuum from taking it.
func UncommittedAgeMax(properties map[string]string) time.Duration {
	retention, ok := DeletedFileRetention(properties)
	if !ok {
		retention = defaultTombstoneRetention
	}
	// Below the floor nothing is safe, and nothing large could ever be committed.
	return max(retention/4, time.Minute)
}

// TxnsExpire reports whether other engines' checkpoints may drop a txn for its age.
func TxnsExpire(properties map[string]string) bool {
	_, set := property(properties, "delta.setTransactionRetentionDuration")
	return set
}

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// parseInterval reads Spark's "interval 1 week 2 days", up to a century.
func parseInterval(text string) (time.Duration, bool) {
	const century = 100 * 365 * 24 * time.Hour
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return 0, false
	}
	var total time.Duration
	for ; len(words) > 0; words = words[2:] {
		count, err := strconv.ParseInt(words[0], 10, 64)
		unit, known := intervalUnits[strings.TrimSuffix(words[1], "s")]
		if err != nil || !known || count < 0 || count > int64((century-total)/unit) {
			return 0, false
		}
		total += time.Duration(count) * unit
	}
	return total, true
}

// parseColumnList reads "a, b.c, `d.e`" into paths.
func parseColumnList(list string) [][]string {
	var (
		paths  [][]string
		path   []string
		name   []byte
		quoted bool
	)
	list += ","
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '`' && quoted && list[i+1] == '`':
			name = append(name, c)
			i++
		case c == '`':
			quoted = !quoted
		case quoted:
			name = append(name, c)
		case c == '.':
			path, name = append(path, string(name)), nil
		case c == ',':
			paths, path, name = append(paths, append(path, string(name))), nil, nil
		case c > ' ':
			name = append(name, c)
		}
	}
	return paths
}

package delta

import (
	"fmt"
	"strings"
	"time"
)

const (
	fileRetentionKey, logRetentionKey = "delta.deletedFileRetentionDuration", "delta.logRetentionDuration"
	defaultLogRetention               = 30 * 24 * time.Hour

	// Forever is the retention of what must not be deleted.
	Forever = 200 * 365 * 24 * time.Hour
)

// Retention is how long a table keeps the files that have left it, and its commits.
type Retention struct{ Files, Log time.Duration }

// Properties leaves out what is zero.
func (r Retention) Properties() map[string]string {
	properties := map[string]string{}
	for name, retention := range map[string]time.Duration{fileRetentionKey: r.Files, logRetentionKey: r.Log} {
		// Every engine reads one count with one unit.
		for _, unit := range []string{"day", "hour", "minute", "second"} {
			if retention > 0 && retention%intervalUnits[unit] == 0 {
				properties[name] = fmt.Sprintf("interval %d %ss", retention/intervalUnits[unit], unit)
				break
			}
		}
	}
	return properties
}

// Retention returns the table's. One that cannot be read is Forever, and so is that
// of a log that must not be cleaned up.
func (t *Table) Retention() Retention {
	r := Retention{t.now.retention(fileRetentionKey, defaultTombstoneRetention), t.now.retention(logRetentionKey, defaultLogRetention)}
	for name, value := range t.now.properties {
		if strings.EqualFold(name, "delta.enableExpiredLogCleanup") && !strings.EqualFold(strings.TrimSpace(value), "true") {
			r.Log = Forever
		}
	}
	if t.now.version < 0 || t.now.protocol.has("checkpointProtection") {
		r.Log = Forever
	}
	return r
}

// retention is the longest that any engine would find: only some ignore a key's case.
func (s *snapshot) retention(key string, fallback time.Duration) (longest time.Duration) {
	if _, exact := s.properties[key]; !exact {
		longest = fallback
	}
	for name, text := range s.properties {
		if strings.EqualFold(name, key) {
			retention, ok := parseInterval(text)
			if !ok {
				return Forever
			}
			longest = max(longest, retention)
		}
	}
	return longest
}

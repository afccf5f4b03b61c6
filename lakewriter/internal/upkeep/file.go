package upkeep

import (
	"cmp"
	"fmt"
	"time"
)

// mergedTag holds a merged file's level and the span of its commits, in milliseconds.
const mergedTag = "lakeward.merged"

// File is what planning knows of a live file.
type File struct {
	// Index is the caller's.
	Index int
	// Partition is the same for files that may be merged.
	Partition string
	SizeBytes int64
	History
}

// History is where a file's rows come from.
type History struct {
	// Level is the most that any of them has been merged.
	Level int
	// Oldest and Newest are when the first and the last of them were committed.
	Oldest, Newest time.Time
}

// HistoryOf reads a file's tags. One without ours is taken as committed when it was added.
func HistoryOf(tags map[string]string, added time.Time) History {
	if text, merged := tags[mergedTag]; merged {
		var level int
		var oldest, newest int64
		if _, err := fmt.Sscan(text, &level, &oldest, &newest); err == nil && level > 0 && level <= levelMax && oldest <= newest {
			return History{level, time.UnixMilli(oldest), time.UnixMilli(newest)}
		}
	}
	return History{0, added, added}
}

// Tags are what HistoryOf reads.
func (h History) Tags() map[string]string {
	return map[string]string{mergedTag: fmt.Sprint(h.Level, h.Oldest.UnixMilli(), h.Newest.UnixMilli())}
}

// Group is files of one partition that become one, in the order of their rows.
type Group []File

// Merged is the history of the file that the group becomes.
func (g Group) Merged() History {
	h := g[0].History
	for _, f := range g[1:] {
		if h.Level = max(h.Level, f.Level); f.Newest.After(h.Newest) {
			h.Newest = f.Newest
		}
	}
	h.Level = min(h.Level+1, levelMax)
	return h
}

// SizeBytes is the sum of the files' sizes.
func (g Group) SizeBytes() (sum int64) {
	for _, f := range g {
		sum += f.SizeBytes
	}
	return sum
}

// byRows orders files as their rows came. The log's order does not: it has a merged
// file behind those that were committed during the merge.
func byRows(a, b File) int { return cmp.Or(a.Oldest.Compare(b.Oldest), cmp.Compare(b.Level, a.Level)) }

package lakewriter

import (
	"slices"
	"testing"

	"lakeward/internal/delta"
)

func TestARewriteStopsChasingIngestThatIsFaster(t *testing.T) {
	files := func(count int, sizeBytes int64) []delta.LiveFile {
		var f delta.LiveFile
		f.Size = sizeBytes
		return slices.Repeat([]delta.LiveFile{f}, count)
	}
	for name, c := range map[string]struct {
		rewritten, left []delta.LiveFile
		want            bool
	}{
		"little is left":               {files(100, 1<<20), files(16, 1<<10), false},
		"fewer files":                  {files(100, 1<<10), files(50, 1<<20), true},
		"more files, of far less size": {files(2, 128<<20), files(50, 1<<10), true},
		"as much again":                {files(100, 1<<10), files(100, 1<<10), false},
		"more of both":                 {files(100, 1<<10), files(300, 1<<10), false},
	} {
		if got := worthAnotherRound(c.rewritten, c.left); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

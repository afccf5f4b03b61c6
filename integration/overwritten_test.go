package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAnOverwrittenCommitIsWrittenAgain(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "20ms")
	s.produce("t", `{"n":0}`)
	s.awaitRows("t", 1)
	// While rejected records have nowhere to go, no commit that has some is confirmed.
	must(t, os.WriteFile(s.table("t~rejected"), nil, 0o600))
	for n := 1; n <= 3; n++ {
		s.produce("t", fmt.Sprint("{bad", n), fmt.Sprintf(`{"n":%d}`, n))
		s.awaitRows("t", n+1)
	}

	commits := s.logFiles("t", "*.json")
	theirs := filepath.Join(s.dir, "theirs")
	must(t, os.WriteFile(theirs, []byte(`{"commitInfo":{"operation":"WRITE"}}`+"\n"), 0o600))
	must(t, os.Rename(theirs, commits[len(commits)/2]))
	s.await("the overwrite to be noticed", func() bool { return strings.Contains(s.stderr.String(), "overwrote a commit") })
	must(t, os.Remove(s.table("t~rejected")))
	s.produce("t", `{"n":4}`)
	s.stop()

	var numbers []int
	for _, row := range read[struct{ N int }](s, "n", "t")[0] {
		numbers = append(numbers, row.N)
	}
	if rejected := read[struct{}](s, "reason", "t~rejected")[0]; !slices.Equal(numbers, []int{0, 1, 2, 3, 4}) || len(rejected) != 3 {
		t.Errorf("the table has %v, and %d records are rejected", numbers, len(rejected))
	}
}

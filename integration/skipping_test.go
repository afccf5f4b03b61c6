package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/readers"
)

// awkwardTables are copies of one table of the values in testdata/skipping_cases.py.
type awkwardTables struct {
	// plan is the path of what the cases printed.
	plan string
	// sound has the table as its commits, its checkpoint and its compaction leave it.
	sound []string
	// falsified has the statistics of falsifications.
	falsified string
}

// falsifications are other writers' faults: what the log says, what they would
// write in its place, and how a filter starts that then loses a row.
var falsifications = []struct{ right, wrong, filter string }{
	{`\"n\":9007199254740993`, `\"n\":9007199254740992`, "n = "},
	{strings.Repeat("a", 32) + "\x7f" + `\"`, strings.Repeat("a", 32) + `\"`, "s = "},
	{`\"whole\":999999999999999999`, `\"whole\":999999999999999872`, "whole = "},
}

func writeAwkwardTables(t *testing.T) awkwardTables {
	t.Helper()
	dir := t.TempDir()
	table := filepath.Join(dir, "lake", "t")
	plan := readers.Run(t, "testdata/skipping_cases.py", table)
	files := decodeAll[struct{ Files [][]string }](t, plan)[0].Files
	s := serve(t, dir, "--commit-interval", "1ms", "--evolve", "--upkeep", "off")
	rows := 0
	for _, records := range files {
		s.produceBatch("t", records...)
		rows += len(records)
		s.awaitRows("t", rows)
	}
	s.await("a checkpoint", func() bool { return newestCheckpoint(t, table) >= 0 })
	s.stop()

	commits, checkpointed := copyTable(t, table, "commits"), copyTable(t, table, "checkpointed")
	for _, name := range s.logFiles("t", "*checkpoint*") {
		must(t, os.Remove(filepath.Join(commits, "_delta_log", filepath.Base(name))))
	}
	leaveOnlyCheckpoint(t, checkpointed)
	falsified := copyTable(t, commits, "falsified")
	for _, name := range s.logFiles("t", "*.json") {
		commit, err := os.ReadFile(name)
		must(t, err)
		text := string(commit)
		for _, f := range falsifications {
			text = strings.ReplaceAll(text, f.right, f.wrong)
		}
		must(t, os.WriteFile(filepath.Join(falsified, "_delta_log", filepath.Base(name)), []byte(text), 0o600))
	}

	// Commits of nothing but rejected records wake upkeep, and add no rows.
	s = serve(t, dir, "--commit-interval", "1ms", "--upkeep", "all")
	s.await("a compaction", func() bool {
		s.produceBatch("t", "{")
		s.awaitDrained()
		return listedTable(t, dir, "t").Files < len(files)
	})
	s.stop()
	return awkwardTables{writeFile(t, "plan.json", string(plan)), []string{commits, checkpointed, copyTable(t, table, "compacted")}, falsified}
}

func TestSkippingLosesNoRows(t *testing.T) {
	t.Parallel()
	tables := writeAwkwardTables(t)
	wrong := decodeAll[[]string](t, readers.Run(t, "testdata/skipping.py", append(tables.sound, tables.falsified)...))
	for i, table := range tables.sound {
		if len(wrong[i]) > 0 {
			t.Errorf("%s:\n%s", filepath.Base(table), strings.Join(wrong[i], "\n"))
		}
	}
	// An engine that passes the falsified table did not skip, and has shown nothing.
	for _, engine := range []string{"duckdb", "delta_rs_sql", "delta_rs_arrow"} {
		for _, f := range falsifications {
			lost := func(line string) bool { return strings.HasPrefix(line, engine+" with skipping: "+f.filter) }
			if !slices.ContainsFunc(wrong[len(tables.sound)], lost) {
				t.Errorf("%s lost no row to %s", engine, f.wrong)
			}
		}
	}
}

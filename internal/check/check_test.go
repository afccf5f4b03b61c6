package check

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/lakereader"
	"lakeward/internal/store"
	"lakeward/internal/store/lakes"
	"lakeward/lakewriter"
	"lakeward/wal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newConfig(t *testing.T) *config.Config {
	c, err := config.FromArgs("--data", t.TempDir(), "--lake", t.TempDir())
	must(t, err)
	return c
}

func wantReport(t *testing.T, pattern string, run func(report func(Finding))) {
	t.Helper()
	text := ""
	run(func(f Finding) { text += f.Status + " " + f.Message + "\n" })
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("want %q in:\n%s", pattern, text)
	}
}

type overwritingStore struct{ store.Store }

func (s overwritingStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return s.Put(ctx, name, data)
}

func TestProbeFindsAStoreThatOverwrites(t *testing.T) {
	dir := t.TempDir()
	err := probe(t.Context(), overwritingStore{lakes.Open(dir)})
	if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "replaced an object") || len(left) > 0 {
		t.Fatalf("got %v, and left %v", err, left)
	}
}

func TestTableDamage(t *testing.T) {
	const commit = "_delta_log/00000000000000000000.json"
	replace := func(pattern, with string) func(string) string {
		return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
	}
	for name, c := range map[string]struct {
		file   string
		damage func(string) string
		want   string
	}{
		"sound":        {commit, strings.Clone, `^ok .*can append to it\nok .*\n$`},
		"missing file": {commit, replace(`part-`, "other-"), `problem .*it is missing(.|\n)*note data files .*: 1`},
		"cut file":     {"part-*", replace(`PAR1$`, ""), `problem .*bytes, and the log says`},
		"footer":       {"part-*", replace(`PAR1$`, "XXXX"), `problem file part-.*restore`},
		"row count":    {commit, replace(`numRecords\\":2`, `numRecords\":3`), `problem .*2 rows, and the log says 3`},
		"type":         {commit, replace(`\\"long`, `\"boolean`), `problem .*column "n": reading boolean`},
		"minimum":      {commit, replace(`n\\":11`, `n\":12`), `problem .*"n" has values below`},
		"maximum":      {commit, replace(`n\\":22`, `n\":21`), `problem .*"n" has values above`},
		"double":       {commit, replace(`1\.5`, `1.25`), `problem .*"d" has values above`},
		"string":       {commit, replace(`abc`, `abd`), `problem .*"s" has values below`},
		"timestamp":    {commit, replace(`2024-`, `2025-`), `problem .*"at" has values below`},
		"null count":   {commit, replace(`s\\":1`, `s\":0`), `problem .*"s" has 1 nulls`},
		"stored twice": {commit, replace(`(?m)^(\{"add".*"path":")(.*)$`, "$0\n${1}copy-$2"), `problem the record at offset 0.*twice`},
		"constraint":   {commit, replace(`"configuration":\{`, `${0}"delta.constraints.c":"hash(n) > 0",`), `^ok .*its log\nproblem .*CHECK constraint "c".*cannot be enforced`},
		"generated":    {commit, replace(`("n\\",[^}]*metadata\\":\{)`, `${1}\"delta.generationExpression\":\"hash(s)\"`), `^ok .*its log\nproblem .*generated column "n".*cannot be enforced`},
		"no appends":   {commit, replace(`"minWriterVersion":2`, `"minWriterVersion":7,"writerFeatures":["icebergCompatV2"]`), `^ok .*its log\nproblem .*another table`},
	} {
		t.Run(name, func(t *testing.T) {
			conf := newConfig(t)
			lake, dir := lakes.Open(conf.Defaults.Lake), filepath.Join(conf.Defaults.Lake, "t")
			absent, err := delta.Open(t.Context(), lake, "t")
			must(t, err)
			must(t, lakewriter.Preview(t.Context(), absent, "t", conf.Defaults, [][]byte{[]byte(`{"n":11,"s":"abc","d":1.5,"at":"2024-01-31T10:00:00Z"}`), []byte(`{"n":22}`)}, lake))
			paths, _ := filepath.Glob(filepath.Join(dir, c.file))
			data, err := os.ReadFile(paths[0])
			must(t, err)
			must(t, os.WriteFile(paths[0], []byte(c.damage(string(data))), 0o600))
			if name == "stored twice" {
				parts, _ := filepath.Glob(filepath.Join(dir, "part-*"))
				must(t, os.Link(parts[0], filepath.Join(dir, "copy-"+filepath.Base(parts[0]))))
			}
			wantReport(t, c.want, func(report func(Finding)) { Table(t.Context(), conf, "t", report) })
		})
	}
}

// withLog runs work on a data directory, then commits what it holds if asked.
func withLog(t *testing.T, c *config.Config, dir string, commit bool, work func(*wal.Tx)) (id string) {
	log, err := wal.Open(dir, wal.Options{MemoryBytes: 1})
	must(t, err)
	must(t, log.Append(work).Wait(t.Context()))
	if commit {
		writer := lakewriter.New(lakewriter.Options{Store: lakes.Open, Settings: c.Topic})
		must(t, writer.Attach(log, 0))
		must(t, writer.Detach(t.Context(), log))
	}
	must(t, log.Close())
	return log.ID()
}

// adding adds an entry for each number. A negative one fails its batch's checksum.
func adding(numbers ...int) func(*wal.Tx) {
	return func(tx *wal.Tx) {
		for _, n := range numbers {
			var b entry.Builder
			b.Add(-1, nil, fmt.Appendf(nil, `{"n":%d}`, n))
			data := b.Entry(entry.Header{})
			if n < 0 {
				data[len(data)-3] ^= 1
			}
			tx.Add("t", 1, data)
		}
	}
}

func TestSalvageCommitsSurvivorsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		damage       func(*testing.T, *config.Config)
		report, rows string
	}{
		"an entry fails its checksum": {
			func(t *testing.T, c *config.Config) { withLog(t, c, c.Data, false, adding(2, -3, 4)) },
			`3 records pending.*\nproblem offsets 3 to 3 `, "0@0 1@1 2@2 4@4 9@5 ",
		},
		"the progress is lost, after a commit that was not trimmed": {
			func(t *testing.T, c *config.Config) {
				withLog(t, c, c.Data, false, adding(2))
				ahead := t.TempDir()
				must(t, os.CopyFS(ahead, os.DirFS(c.Data)))
				withLog(t, c, ahead, true, adding())
				withLog(t, c, c.Data, false, func(tx *wal.Tx) { adding(3)(tx); tx.Delete([]byte("w/t")) })
			},
			`1 record pending, offsets 3 to 3`, "0@0 1@1 2@2 3@3 9@4 ",
		},
		"what is damaged or gone is committed": {
			func(t *testing.T, c *config.Config) {
				ahead := t.TempDir()
				must(t, os.CopyFS(ahead, os.DirFS(c.Data)))
				withLog(t, c, ahead, true, adding(2, 3))
				withLog(t, c, c.Data, false, adding(-2))
			},
			`ok nothing is pending\nnote .*none is lost.*\nok holds .* 0 lost offsets`, "0@0 1@1 2@2 3@3 9@4 ",
		},
		"a retained entry is damaged": {
			func(t *testing.T, c *config.Config) {
				withLog(t, c, c.Data, true, adding(23456789))
				withLog(t, c, c.Data, false, adding(3))
				files, _ := filepath.Glob(filepath.Join(c.Data, "wal", "0*"))
				for _, name := range files {
					data, err := os.ReadFile(name)
					must(t, err)
					must(t, os.WriteFile(name, bytes.ReplaceAll(data, []byte("23456789"), []byte("00000000")), 0o600))
				}
			},
			`no record is lost\n(.|\n)*ok 1 record pending.*\nnote .* 3 offsets later\nok holds .* 0 lost offsets`, "0@0 1@1 23456789@2 3@3 9@4 ",
		},
		"FORMAT is lost": {
			func(t *testing.T, c *config.Config) { must(t, os.Remove(filepath.Join(c.Data, "FORMAT"))) },
			`problem FORMAT`, "0@0 1@1 9@2 ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			conf, target := newConfig(t), t.TempDir()
			id := withLog(t, conf, conf.Data, true, adding(0, 1))
			c.damage(t, conf)
			wantReport(t, c.report, func(report func(Finding)) { WAL(t.Context(), conf, target, report) })
			if got := withLog(t, conf, target, true, adding(9)); got != id {
				t.Errorf("the id is %s, want %s", got, id)
			}
			table, err := lakereader.Open(t.Context(), lakes.Open(conf.Defaults.Lake), "t")
			must(t, err)
			rows, fields := "", regexp.MustCompile(`.*"n":(\d+).*"offset":(\d+).*`)
			must(t, table.Rows(t.Context(), lakereader.Options{}, func(row []byte) error {
				rows += fields.ReplaceAllString(string(row), "$1@$2 ")
				return nil
			}))
			if rows != c.rows {
				t.Errorf("the rows are %q, want %q", rows, c.rows)
			}
		})
	}
}

func TestSalvageWaitsForAnUnreadableTable(t *testing.T) {
	c := newConfig(t)
	withLog(t, c, c.Data, true, adding(0))
	must(t, os.WriteFile(filepath.Join(c.Defaults.Lake, "t/_delta_log/00000000000000000000.json"), nil, 0o600))
	wantReport(t, `problem without its table`, func(report func(Finding)) { WAL(t.Context(), c, t.TempDir(), report) })
}

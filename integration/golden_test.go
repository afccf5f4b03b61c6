//go:build interop

package integration

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/delta"
	"lakeward/internal/golden"
	"lakeward/internal/spark"
	"lakeward/internal/store"
)

// goldenTable is a copy of a table that Spark wrote, and what was sent to it.
type goldenTable struct {
	name    string
	oldRows int
	schema  *delta.Type
	// version is the last that is expected, and original the last that Lakeward did not write.
	version, original int64
	sent              []string
}

// copyGoldenTables copies all but those to be refused.
func copyGoldenTables(t *testing.T, lake string) (tables []*goldenTable, paths []string) {
	t.Helper()
	folder := golden.Folder(t)
	for _, table := range golden.Tables {
		if table.Refusal != "" {
			continue
		}
		name := table.Name
		must(t, os.CopyFS(filepath.Join(lake, name), os.DirFS(filepath.Join(folder, name))))
		log, err := delta.Open(t.Context(), store.Local(vfs.Default, lake), name)
		must(t, err)
		// Commits that change nothing bring the checkpoint nearer, and spare Spark as many files.
		version := log.Version()
		for range 90 {
			version++
			commit := filepath.Join(lake, name, "_delta_log", fmt.Sprintf("%020d.json", version))
			must(t, os.WriteFile(commit, []byte(`{"commitInfo":{"operation":"VACUUM START"}}`+"\n"), 0o600))
		}
		tables = append(tables, &goldenTable{name: name, oldRows: table.Rows, schema: log.Schema(), version: version, original: version})
		// Spark would remember the files of a table that it has read at the same path.
		paths = append(paths, copyTable(t, filepath.Join(folder, name), name))
	}
	return tables, paths
}

func TestInteropGoldenTables(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tables, paths := copyGoldenTables(t, filepath.Join(dir, "lake"))
	s := serve(t, dir, "--commit-interval", "1ms")
	for waiting := slices.Clone(tables); len(waiting) > 0; {
		for _, g := range waiting {
			record := filledValue(g.schema, len(g.sent))
			if len(g.sent) == 1 {
				record = objectOf(g.schema, func(*delta.Type) string { return "null" })
			}
			s.produceBatch(g.name, record)
			g.sent, g.version = append(g.sent, record), g.version+1
		}
		waiting = slices.DeleteFunc(waiting, func(g *goldenTable) bool {
			if reason := s.awaitVersion(g.name, g.version); reason != "" || len(g.sent) == 1000 {
				t.Errorf("%s: no checkpoint after %d records: %s", g.name, len(g.sent), reason)
				return true
			}
			return len(g.sent) > 5 && newestCheckpoint(t, s.table(g.name)) > g.original
		})
	}
	s.stop()

	for _, g := range tables {
		leaveOnlyCheckpoint(t, s.table(g.name))
		paths = append(paths, s.table(g.name))
	}
	read := readWithSpark(t, paths...)
	for i, g := range tables {
		t.Run(g.name, func(t *testing.T) {
			before, after := read[i], read[len(tables)+i]
			if len(before.Rows) != g.oldRows || before.Error+after.Error != "" {
				t.Fatalf("Spark read %d of %d old rows: %s%s", len(before.Rows), g.oldRows, before.Error, after.Error)
			}
			if _, err := os.Stat(s.table(g.name + "~rejected")); err == nil {
				t.Fatalf("records were rejected, such as %.2000s", commandLines(t, dir, "cat", "--no-meta", g.name+"~rejected")[0])
			}
			expectSameValues(t, "Spark", after.Rows, slices.Concat(before.Rows, g.sent))
			expectOurReaderAgrees(t, dir, g.name, after.Rows)
		})
	}
}

// expectOurReaderAgrees holds cat, tables and check against the rows that Spark read.
func expectOurReaderAgrees(t *testing.T, dir, table string, rows []string) {
	t.Helper()
	expectSameValues(t, "cat", commandLines(t, dir, "cat", table), rows)
	commandLines(t, dir, "check", table)
	// Some of the tables have files without statistics, and so no count.
	if count := listedTable(t, dir, table).Rows; count != nil && *count != len(rows) {
		t.Errorf("tables counts %d rows, and Spark %d", *count, len(rows))
	}
}

func TestInteropOurReaderOnSparksFeatures(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "lake", "t")
	table := spark.Path(path)
	spark.Shared(t).SQL(t,
		"SET spark.sql.parquet.outputTimestampType = INT96",
		`CREATE TABLE `+table+` USING delta PARTITIONED BY (part, bytes)
		TBLPROPERTIES ('delta.columnMapping.mode' = 'id', 'delta.enableDeletionVectors' = true) AS
		SELECT id, id % 2 AS part, CAST('é' AS binary) AS bytes, named_struct('old name', id, 'gone', 1) AS s,
			timestamp_micros(id * 1000000007 - 5000000000000) AS at,
			to_variant_object(named_struct('day', date'1969-12-31', 'exact', 1234567890123456789012.50, 'bytes', X'ff00')) AS v
		FROM range(0, 10000, 1, 1)`,
		"DELETE FROM "+table+" WHERE id > 20 AND id % 997 != 0 AND (part = 0 OR id % 200 != 1)",
		"ALTER TABLE "+table+" RENAME COLUMN s.`old name` TO `new name`")
	if !strings.Contains(fmt.Sprint(slices.Collect(maps.Keys(folderContents(t, path)))), "deletion_vector_") {
		t.Fatal("Spark wrote no deletion vector")
	}
	read := readWithSpark(t, path)[0]
	if len(read.Rows) < 20 {
		t.Fatalf("Spark read %d rows: %s", len(read.Rows), read.Error)
	}
	expectOurReaderAgrees(t, dir, "t", read.Rows)
}

func TestInteropGoldenTablesThatAreRefused(t *testing.T) {
	t.Parallel()
	folder := golden.Folder(t)
	s := serve(t, t.TempDir())
	refused := slices.DeleteFunc(slices.Clone(golden.Tables), func(table golden.Table) bool { return table.Refusal == "" })
	for _, table := range refused {
		name, cause := table.Name, table.Refusal
		must(t, os.CopyFS(s.table(name), os.DirFS(filepath.Join(folder, name))))
		s.produceBatch(name, `{"id":1}`)
		if reason := s.awaitVersion(name, 1000); !strings.Contains(reason, cause) {
			t.Errorf("%s: the reason is %q, want %q", name, reason, cause)
		}
		if out, err := command(patient(t), s.dir, binary, "cat", name).CombinedOutput(); err == nil || !strings.Contains(string(out), cause) {
			t.Errorf("cat %s: %v, %s", name, err, out)
		}
	}
	s.stop()
	for _, table := range refused {
		if name := table.Name; !maps.Equal(folderContents(t, s.table(name)), folderContents(t, filepath.Join(folder, name))) {
			t.Errorf("%s was changed", name)
		}
	}
}

// awaitVersion returns "" once a table has a version, or the reason why the server cannot write it.
func (s *server) awaitVersion(table string, version int64) (reason string) {
	s.t.Helper()
	s.await(fmt.Sprintf("version %d of %s", version, table), func() bool {
		if _, err := os.Stat(filepath.Join(s.table(table), "_delta_log", fmt.Sprintf("%020d.json", version))); err == nil {
			return true
		}
		reason = s.troubleWith(table)
		return reason != ""
	})
	return reason
}

func (s *server) troubleWith(table string) string {
	s.t.Helper()
	for _, status := range decodeAll[struct {
		Tables []struct{ Name, Reason string }
	}](s.t, []byte(s.get("/v1/tables")))[0].Tables {
		if status.Name == table {
			return status.Reason
		}
	}
	return ""
}

// folderContents returns each file below dir by its name there. Files may come and go meanwhile.
func folderContents(t *testing.T, dir string) map[string]string {
	t.Helper()
	contents := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			contents[name] = string(data)
		}
		if os.IsNotExist(err) && name != "." {
			return nil
		}
		return err
	}))
	return contents
}

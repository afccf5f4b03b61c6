//go:build interop

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakeward/internal/spark"
)

// sharedTable is a table that Spark made, and that both Spark and a server write to.
type sharedTable struct {
	*server
	spark *spark.Spark
}

func shareTable(t *testing.T, definition string) sharedTable {
	s := sharedTable{serve(t, t.TempDir(), "--commit-interval", "10ms"), spark.Shared(t)}
	s.sql("CREATE TABLE $t " + definition)
	return s
}

// sql runs statements in which $t is the table, and returns the rows of the last.
func (s sharedTable) sql(statements ...string) string {
	s.t.Helper()
	for i, statement := range statements {
		statements[i] = strings.ReplaceAll(statement, "$t", spark.Path(s.table("t")))
	}
	return strings.Join(s.spark.SQL(s.t, statements...), " ")
}

func (s sharedTable) expect(want string, statements ...string) {
	s.t.Helper()
	if got := s.sql(statements...); got != want {
		s.t.Errorf("%q:\n got %s\nwant %s", statements, got, want)
	}
}

// commit sends one record and waits for the next version.
func (s sharedTable) commit(value string) {
	s.t.Helper()
	const commits = "????????????????????.json"
	before := len(s.logFiles("t", commits))
	s.produce("t", value)
	s.await("a commit", func() bool { return len(s.logFiles("t", commits)) > before })
}

// keepOnlyOurCheckpoint commits a record that must bring a checkpoint, and deletes all that is older.
func (s sharedTable) keepOnlyOurCheckpoint(value string) {
	s.t.Helper()
	s.commit(value)
	commits := s.logFiles("t", "????????????????????.json")
	last := strings.TrimSuffix(commits[len(commits)-1], ".json")
	s.await("our checkpoint", func() bool {
		pointer, _ := os.ReadFile(filepath.Join(filepath.Dir(last), "_last_checkpoint"))
		return strings.HasPrefix(string(pointer), fmt.Sprintf(`{"version":%s,`, strings.TrimLeft(filepath.Base(last), "0")))
	})
	for _, name := range s.logFiles("t", "0*") {
		if name < last {
			must(s.t, os.Remove(name))
		}
	}
	must(s.t, os.RemoveAll(filepath.Join(filepath.Dir(last), "_sidecars")))
	// Under another path, Spark has nothing of the table in its caches.
	must(s.t, os.CopyFS(s.table("copy"), os.DirFS(s.table("t"))))
}

func (s sharedTable) copied() string { return spark.Path(s.table("copy")) }

func TestInteropRowIDsTimestampsAndChangeFeed(t *testing.T) {
	s := shareTable(t, `(n LONG) USING delta TBLPROPERTIES (delta.enableRowTracking = true,
		delta.enableInCommitTimestamps = true, delta.enableChangeDataFeed = true, delta.checkpointInterval = 4)`)
	s.commit(`{"n":1}`)
	s.sql("INSERT INTO $t VALUES (2)")
	s.commit(`{"n":3}`)
	s.expect(`{"changes":["1insert1","2insert2","3insert3"],"times":3}`,
		"SELECT sort_array(collect_list(concat(n, _change_type, _commit_version))) changes, count(DISTINCT _commit_timestamp) times FROM table_changes('$t', 1)")
	// Time travel must go by the commit's own timestamp, and not by its file's.
	name := s.logFiles("t", "*3.json")[0]
	must(t, os.Chtimes(name, time.Time{}, time.Now().Add(-time.Hour)))
	commit, err := os.ReadFile(name)
	must(t, err)
	millis := decodeAll[struct {
		CommitInfo struct{ InCommitTimestamp int64 }
	}](t, commit)[0].CommitInfo.InCommitTimestamp
	s.expect(`{"rows":2}`, "SELECT count(n) rows FROM $t TIMESTAMP AS OF '"+time.UnixMilli(millis-1).UTC().Format(time.RFC3339Nano)+"'")

	s.keepOnlyOurCheckpoint(`{"n":4}`)
	s.expect(`{"ids":["1:0:1","2:1:2","3:2:3","4:3:4","5:4:5"]}`, "INSERT INTO "+s.copied()+" VALUES (5)",
		"SELECT sort_array(collect_list(concat_ws(':', n, _metadata.row_id, _metadata.row_commit_version))) ids FROM "+s.copied())
}

// Spark's own checkpoint is v2 and has its statistics only as a struct.
func TestInteropDeletionVectorsAndStatisticsSurviveOurCheckpoint(t *testing.T) {
	for _, format := range []string{"json", "parquet"} {
		t.Run(format, func(t *testing.T) {
			s := shareTable(t, `(n LONG, at TIMESTAMP, price DECIMAL(30,2), day DATE) USING delta PARTITIONED BY (day) TBLPROPERTIES (
				delta.enableDeletionVectors = true, delta.checkpointPolicy = 'v2', delta.checkpointInterval = 2,
				delta.checkpoint.writeStatsAsStruct = true, delta.checkpoint.writeStatsAsJson = false)`)
			s.sql("SET spark.databricks.delta.checkpointV2.topLevelFileFormat = "+format,
				"INSERT INTO $t SELECT id, timestamp_micros(id * 1000500), -id * 1.25, DATE'2024-01-31' FROM range(1, 5, 1, 1)",
				"DELETE FROM $t WHERE n = 1", "RESET spark.databricks.delta.checkpointV2.topLevelFileFormat")
			if len(s.logFiles("t", "*2.checkpoint.*."+format)) != 1 {
				t.Fatalf("Spark wrote no v2 checkpoint: %v", s.logFiles("t", "*"))
			}
			for _, name := range s.logFiles("t", "0000000000000000000[01].json") {
				must(t, os.Remove(name))
			}
			s.commit(`{"n":5,"day":"2024-02-01"}`)
			s.keepOnlyOurCheckpoint(`{"n":6}`)
			from := " FROM " + s.copied()
			s.expect(`{"rows":5,"least":2,"late":4,"cheap":4,"february":5}`, "SELECT (SELECT count(*)"+from+") rows, (SELECT min(n)"+from+") least, "+
				"(SELECT n"+from+" WHERE at = timestamp_micros(4002000)) late, (SELECT n"+from+" WHERE price = -5) cheap, "+
				"(SELECT n"+from+" WHERE day = '2024-02-01') february")
			s.expect(`{"stats":"4 -5.00 4002000 false 2024-01-31"}`, "SELECT concat_ws(' ', add.stats_parsed.numRecords, add.stats_parsed.minValues.price, "+
				"unix_micros(add.stats_parsed.maxValues.at), add.stats_parsed.tightBounds, add.partitionValues_parsed.day) stats "+
				"FROM parquet.`"+s.logFiles("copy", "*.checkpoint.parquet")[0]+"` WHERE add.deletionVector IS NOT NULL")
			if format == "json" {
				s.expect(`{"n":[3,4,5,6]}`, "DELETE"+from+" WHERE n = 2", "SELECT sort_array(collect_list(n)) n"+from)
			}
		})
	}
}

func TestInteropSparkClustersWhatWeAppended(t *testing.T) {
	s := shareTable(t, `(a LONG, n LONG) USING delta CLUSTER BY (n) TBLPROPERTIES (delta.checkpointInterval = 3, delta.columnMapping.mode = 'name')`)
	s.commit(`{"n":1}`)
	s.commit(`{"n":2}`)
	s.keepOnlyOurCheckpoint(`{"n":3}`)
	s.expect(`{"n":[1,2,3],"files":1}`, "OPTIMIZE "+s.copied(),
		"SELECT sort_array(collect_list(n)) n, count(DISTINCT _metadata.file_name) files FROM "+s.copied())
	if detail := s.sql("DESCRIBE DETAIL " + s.copied()); !strings.Contains(detail, `"clusteringColumns":["n"]`) {
		t.Errorf("the table is no longer clustered: %s", detail)
	}
}

func TestInteropAlterTableDuringIngest(t *testing.T) {
	s := shareTable(t, `(n INT, old STRING, again STRING) USING delta TBLPROPERTIES (delta.columnMapping.mode = 'name', delta.enableTypeWidening = true)`)
	s.commit(`{"n":1,"old":"a","again":"dropped"}`)
	s.sql("ALTER TABLE $t ADD COLUMN added LONG")
	s.commit(`{"n":2,"added":2}`)
	s.sql("ALTER TABLE $t DROP COLUMN again", "ALTER TABLE $t ADD COLUMN again STRING AFTER old")
	s.commit(`{"n":3,"again":"kept"}`)
	s.sql("ALTER TABLE $t RENAME COLUMN old TO new", "ALTER TABLE $t ALTER COLUMN n TYPE LONG")
	s.commit(`{"n":4000000000,"new":"b"}`)
	s.sql("ALTER TABLE $t ADD CONSTRAINT positive CHECK (n > 0)")
	s.commit(`{"n":-5}`)
	s.expect(`{"row":"1 a - -"} {"row":"2 - - 2"} {"row":"3 - kept -"} {"row":"4000000000 b - -"}`,
		"SELECT concat_ws(' ', n, nvl(new, '-'), nvl(again, '-'), nvl(string(added), '-')) row FROM $t ORDER BY n")

	s.spark.Script(t, "testdata/repartition.py", s.table("t"))
	s.commit(`{"n":7,"new":"d"}`)
	s.stop()
	s.expect(`{"n":6,"new":"c"} {"n":7,"new":"d"}`, "SELECT * FROM $t ORDER BY n")
	if rejected := read[struct{}](s.server, "reason", "t~rejected")[0]; len(rejected) != 1 {
		t.Errorf("%d records were rejected", len(rejected))
	}
}

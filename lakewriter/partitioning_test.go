package lakewriter

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/repair"
)

func TestLateAndTimelessRecordsHaveTheirOwnPartitions(t *testing.T) {
	r := partitionedRig(t, "date(at), Region").start()
	r.land("t", `{"n":0}`)
	r.land("t", `{"n":1,"at":1706745599,"region":"eu"}`, `{"n":2,"at":1706745600000,"region":"eu"}`,
		`{"n":3,"at":"2024-02-01T00:30:00+01:00","region":"eu"}`, `{"n":4,"at":"soon","region":7}`, `{"n":5,"at_date":"mine","region":""}`)
	r.expectPartitions("t", "Region is null at_date is null:[0 5] Region=7 at_date is null:[4] "+
		"Region=eu at_date=2024-01-31:[1 3] Region=eu at_date=2024-02-01:[2]")
	if got := r.column("t", "at_date_2"); !slices.Contains(got, "mine") {
		t.Errorf("a field with the made column's name has %v", got)
	}
}

func TestSettingsThatContradictEachOtherLoseNothing(t *testing.T) {
	r := partitionedRig(t, "date(at)")
	r.settings.Columns = "at long"
	r.start().send("t", `{"n":1,"at":1706745599}`)
	r.awaitState("t", stateParked, `partition_by date(at): "at" is declared as long; declare it as a timestamp`)
	r.kill()
	r.settings.Columns = "at epoch_unit s rename sent"
	r.start().land("t")
	r.expectPartitions("t", "sent_date=2024-01-31:[1]")
}

func TestAFoldMovesARowToItsPartition(t *testing.T) {
	r := partitionedRig(t, "date(at)").start()
	// These times are too early for their unit to be told by their size.
	r.land("t", `{"n":1,"at":86400}`, `{"n":2}`, `{"n":3,"at":0}`, `{"n":4,"at":"1970-01-02T10:00:00Z"}`)
	r.expectPartitions("t", "at_date is null:[1 2 3] at_date=1970-01-02:[4]")
	if notices := r.writer.Tables()[0].Rescuing; len(notices) > 0 {
		t.Errorf("a change of type that would be refused is suggested: %v", notices)
	}
	r.must(r.drain())
	r.settings.Columns = "at epoch_unit s"
	if report := r.start().repair(repair.Request{}); report.Folded != 2 {
		t.Errorf("%+v", report)
	}
	r.expectPartitions("t", "at_date is null:[2] at_date=1970-01-01:[3] at_date=1970-01-02:[4 1]")
}

func TestAPartitionedTableIsWidened(t *testing.T) {
	r := partitionedRig(t, "p")
	r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
	r.start().land("t", `{"n":1,"p":1}`, `{"n":2,"p":2}`, `{"n":3}`)
	r.land("t", `{"n":4,"p":1}`)
	r.land("t", `{"n":5.5,"p":2}`, `{"n":6,"p":2.5}`)
	r.expectPartitions("t", "p is null:[3 6] p=1:[1 4] p=2:[2 5]")
	if schema := r.table("t").Schema().String(); !strings.HasPrefix(schema, "struct<n:double,p:long,") {
		t.Error(schema)
	}
	// Many files make a table large, whatever their size.
	r.land("t", unique(10, 30)...)
	r.land("t", `{"n":30,"m":1}`)
	r.land("t", `{"n":31,"m":1.5}`)
	if schema := r.table("t").Schema().String(); !strings.Contains(schema, "m:long") {
		t.Error(schema)
	}
}

func TestColumnsThatRulesDependOnKeepTheirTypes(t *testing.T) {
	r := partitionedRig(t, "p, hour(sent.at)").start()
	r.land("t", `{"n":1,"p":1,"hour":1,"sent":{"at":1706745599,"by":1}}`)
	for column, want := range map[string]string{
		"p": "the table is partitioned by it", "sent_at_hour": "the table is partitioned by it",
		"sent": "column sent_at_hour is computed from it", "sent.at": "column sent_at_hour is computed from it",
	} {
		for _, dry := range []bool{true, false} {
			_, err := r.writer.Repair(t.Context(), "t", repair.Request{DryRun: dry, Changes: []repair.Change{{Column: column, Type: "string"}}}, nil)
			if !errors.Is(err, repair.ErrRefused) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", column, err)
			}
		}
	}
	r.repair(repair.Request{Changes: []repair.Change{{Column: "sent.by", Type: "string"}, {Column: "hour", Type: "string"}}})
	r.expectPartitions("t", "p=1 sent_at_hour=2024-01-31T23:00:00.000000Z:[1]")
}

func TestRecordsAreSentAgainToAnyNumberOfPartitions(t *testing.T) {
	r := partitionedRig(t, "p")
	r.settings.Format = config.FormatAvro
	r.start().land("t", unique(0, 1500)...)
	r.must(r.drain())
	r.settings.Format = config.FormatJSON
	report := r.start().repair(repair.Request{Rejected: true})
	if rows, files := r.partitions("t"); report.Resent != 1500 || len(rows) != 1500 || files != 1500 || len(r.column("t"+rejectedSuffix, "value")) > 0 {
		t.Errorf("%d partitions in %d files after %+v", len(rows), files, report)
	}
}

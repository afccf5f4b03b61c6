package lakewriter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
)

func TestLateAndTimelessRecordsHaveTheirOwnPartitions(t *testing.T) {
	r := partitionedRig(t, "date(at), Region").start()
	r.land("t", `{"n":0}`)
	r.land("t", `{"n":1,"at":1706745599,"region":"eu"}`, `{"n":2,"at":1706745600000,"region":"eu"}`,
		`{"n":3,"at":"2024-02-01T00:30:00+01:00","region":"eu"}`, `{"n":4,"at":"soon","region":7}`, `{"n":5,"at_date":"mine","region":""}`)
	r.expectPartitions("Region is null at_date is null:[0 5] Region=7 at_date is null:[4] " +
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
	r.expectPartitions("sent_date=2024-01-31:[1]")
}

func TestAFoldMovesARowToItsPartition(t *testing.T) {
	r := partitionedRig(t, "date(at)").start()
	// These times are too early for their unit to be told by their size.
	r.land("t", `{"n":1,"at":86400}`, `{"n":2}`, `{"n":3,"at":0}`, `{"n":4,"at":"1970-01-02T10:00:00Z"}`)
	r.expectPartitions("at_date is null:[1 2 3] at_date=1970-01-02:[4]")
	if notices := r.writer.Tables()[0].Rescuing; len(notices) > 0 {
		t.Errorf("a change of type that would be refused is suggested: %v", notices)
	}
	r.must(r.drain())
	r.settings.Columns = "at epoch_unit s"
	if report := r.start().repair(repair.Request{}); report.Folded != 2 {
		t.Errorf("%+v", report)
	}
	r.expectPartitions("at_date is null:[2] at_date=1970-01-01:[3] at_date=1970-01-02:[4 1]")
}

func TestAPartitionedTableIsWidened(t *testing.T) {
	r := partitionedRig(t, "p")
	r.settings.Widen, r.settings.WidenLimitBytes = true, 1<<20
	r.start().land("t", `{"n":1,"p":1}`, `{"n":2,"p":2}`, `{"n":3}`)
	r.land("t", `{"n":4,"p":1}`)
	r.land("t", `{"n":5.5,"p":2}`, `{"n":6,"p":2.5}`)
	r.expectPartitions("p is null:[3 6] p=1:[1 4] p=2:[2 5]")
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
	r.expectPartitions("p=1 sent_at_hour=2024-01-31T23:00:00.000000Z:[1]")
}

func TestRecordsAreSentAgainToAnyNumberOfPartitions(t *testing.T) {
	r := partitionedRig(t, "p")
	r.settings.Format = config.FormatAvro
	r.start().land("t", unique(0, 1500)...)
	r.must(r.drain())
	r.settings.Format = config.FormatJSON
	report := r.start().repair(repair.Request{Rejected: true})
	if rows, files := r.partitions(); report.Resent != 1500 || len(rows) != 1500 || files != 1500 || len(r.column("t"+rejectedSuffix, "value")) > 0 {
		t.Errorf("%d partitions in %d files after %+v", len(rows), files, report)
	}
}

// createForeign writes the first commit of a table with a long n and a timestamp p.
func (r *rig) createForeign(partitions, properties string) {
	schema := `{"type":"struct","fields":[{"name":"n","type":"long","nullable":true,"metadata":{}},{"name":"p","type":"timestamp","nullable":true,"metadata":{}}]}`
	r.must(r.store().PutIfAbsent(r.Context(), "t/_delta_log/00000000000000000000.json", fmt.Appendf(nil,
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":3}}`+"\n"+
			`{"metaData":{"id":"theirs","format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":[%s],"configuration":{%s}}}`,
		schema, partitions, properties)))
	r.settings.Evolve = true
}

func TestRepairsKeepAConstraint(t *testing.T) {
	r := newRig(t)
	r.createForeign(`"p"`, `"delta.constraints.late":"p IS NULL OR p > TIMESTAMP'1970-01-01 12:00:00'"`)
	r.start().land("t", `{"n":1,"p":86400}`)
	refused := func(request repair.Request, want string) {
		t.Helper()
		if _, err := r.writer.Repair(t.Context(), "t", request, nil); !errors.Is(err, repair.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", request, err)
		}
	}
	r.must(r.drain())
	r.settings.Columns = "p epoch_unit ms"
	r.start().land("t", `{"n":2,"p":86400}`)
	refused(repair.Request{}, `a row breaks the CHECK constraint "late"`)
	r.expectPartitions("p is null:[1]")

	r.must(r.drain())
	r.settings.Columns = "p epoch_unit s"
	r.start().repair(toDouble)
	r.repair(repair.Request{Rejected: true})
	r.expectPartitions("p=1970-01-02T00:00:00.000000Z:[1 2]")

	r = newRig(t)
	r.createForeign("", `"delta.constraints.small":"N < 5"`)
	r.start().land("t", `{"n":1}`)
	refused(toDouble, `the CHECK constraint "small" reads it`)
}

func TestARepairKeepsATimestampWithoutAZoneAsItIsSpelled(t *testing.T) {
	r := newRig(t)
	r.createForeign(`"p"`, "")
	r.start().land("t", `{"n":1,"p":"2024-01-31T10:00:00Z"}`)
	r.must(r.drain())
	table := r.table("t")
	files, err := table.Files(t.Context())
	r.must(err)
	data, err := r.store().Get(t.Context(), "t/"+files[0].Path)
	r.must(errors.Join(err, r.store().Put(t.Context(), "t/theirs.parquet", data)))
	_, err = table.Replace(t.Context(), delta.Replacement{
		TableID: table.ID(), Base: table.Schema(), Schema: table.Schema(), Remove: pathsOf(files),
		Add: []delta.File{{Path: "theirs.parquet", Size: files[0].Size, PartitionValues: map[string]*string{"p": new("2024-01-31 11:00:00")}}},
	})
	r.must(err)
	r.start().land("t", `{"n":2,"p":"2024-01-31T11:00:00Z"}`)
	r.repair(toDouble)
	r.expectPartitions("p=2024-01-31 11:00:00:[1] p=2024-01-31T11:00:00.000000Z:[2]")
}

func TestADamagedSpillIsNoticed(t *testing.T) {
	for at := range 2 * (spillHeaderBytes + 1) {
		r := newRig(t)
		s := newSpill(r.store(), "t")
		r.must(errors.Join(s.write(t.Context(), 0, []byte("a")), s.write(t.Context(), 1, []byte("b")), s.writer.Finish()))
		s.endRun()
		data, err := r.store().Get(t.Context(), s.name)
		r.must(err)
		data[at] ^= 1
		s.writer, err = r.store().Create(t.Context(), s.name)
		r.must(err)
		_, err = s.writer.Write(data)
		r.must(errors.Join(err, s.rewind(t.Context(), 0)))
		ignore := func([]byte) error { return nil }
		if errors.Join(s.read(0, ignore), s.read(1, ignore), s.drained()) == nil {
			t.Errorf("a flipped bit in byte %d passed", at)
		}
		s.remove(t.Context())
	}
}

func TestResentRecordsGetNewColumnsOfAMappedTable(t *testing.T) {
	r := newRig(t)
	const mapped = `{"name":%q,"type":"long","nullable":true,"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"col-%[2]d"}}`
	r.must(r.store().PutIfAbsent(t.Context(), "t/_delta_log/00000000000000000000.json", fmt.Appendf(nil,
		`{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}`+"\n"+`{"metaData":{"id":"theirs","format":{"provider":"parquet"},"schemaString":%q,`+
			`"partitionColumns":["p"],"configuration":{"delta.columnMapping.mode":"id","delta.columnMapping.maxColumnId":"2"}}}`,
		`{"type":"struct","fields":[`+fmt.Sprintf(mapped, "p", 1)+","+fmt.Sprintf(mapped, "n", 2)+"]}")))
	r.start().land("t", `{"n":1,"p":7,"more":"x"}`)
	r.must(r.drain())
	r.settings.Evolve = true
	if report := r.start().repair(repair.Request{Rejected: true}); report.Resent != 1 || len(report.Added) != 3 {
		t.Errorf("%+v", report)
	}
	r.expectPartitions("col-1=7:[1]")
}

func TestAPreviewHasTheMadeColumns(t *testing.T) {
	r := partitionedRig(t, "date(at)")
	r.must(Preview(t.Context(), r.table("t"), "t", r.settings, [][]byte{[]byte(`{"at":1706745599}`)}, r.store()))
	r.expect("t", "at_date", "19753")
}

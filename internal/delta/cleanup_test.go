package delta

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lakeward/internal/store"
)

// aging is a lake with a calendar. An object was written on the day on which it was first seen.
type aging struct {
	*lake
	now  time.Time
	born map[string]time.Time
	// skew is how far the table's clock is ahead of the store's.
	skew     time.Duration
	vacuumed int64
	needed   int64
}

const (
	day      = 24 * time.Hour
	shortLog = `"delta.logRetentionDuration":"interval 2 days","delta.deletedFileRetentionDuration":"interval 1 day"`
)

func newAging(t *testing.T, protocol, configuration string) *aging {
	a := &aging{lake: newLake(t), now: time.Unix(1_700_000_000, 0), born: map[string]time.Time{}, needed: latest}
	a.write(commitName(0), protocol, metadataLine(idField, configuration))
	return a
}

func (a *aging) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	return a.lake.Walk(ctx, dir, func(o store.Object) error {
		if a.born[o.Name].IsZero() {
			a.born[o.Name] = a.now
		}
		o.Modified = a.born[o.Name]
		return visit(o)
	})
}

func (a *aging) pass(d time.Duration) {
	a.objects()
	a.now = a.now.Add(d)
}

// objects returns the names within the table's folder.
func (a *aging) objects() (names []string) {
	must(a.t, a.Walk(a.t.Context(), testDir, func(o store.Object) error {
		names = append(names, strings.TrimPrefix(o.Name, testDir+"/"))
		return nil
	}))
	slices.Sort(names)
	return names
}

func (a *aging) table() *Table {
	table, err := OpenWith(a.t.Context(), a, testDir, Options{Now: func() time.Time { return a.now.Add(a.skew) }})
	must(a.t, err)
	return table
}

func (a *aging) commit(lines ...string) {
	a.write(commitName(a.table().Version()+1), append(lines, `{"commitInfo":{}}`)...)
}

func (a *aging) commits(count int) {
	for range count {
		a.commit()
	}
}

func (a *aging) checkpointHead() {
	table := a.table()
	must(a.t, table.Checkpoint(a.t.Context(), table.Version()))
}

func (a *aging) begin() (*Cleaning, error) {
	return a.table().BeginCleaning(a.t.Context(), CleaningOptions{StoreNow: a.now, Vacuumed: a.vacuumed, Needed: a.needed})
}

// clean returns what it has deleted, with versions in short.
func (a *aging) clean() (string, error) {
	before := a.objects()
	c, err := a.begin()
	if err == nil {
		_, err = c.Vacuum(a.t.Context())
		a.vacuumed = c.Vacuumed()
	}
	if err == nil {
		_, err = c.CleanLog(a.t.Context())
	}
	after := a.objects()
	gone := strings.Join(slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) }), " ")
	return strings.NewReplacer(logFolder+"/", "", strings.Repeat("0", versionDigits-1), "").Replace(gone), err
}

func (a *aging) expectDeleted(want string) {
	a.t.Helper()
	got, err := a.clean()
	must(a.t, err)
	equal(a.t, "deleted", got, want)
}

// https://github.com/delta-io/delta-rs/issues/2174 and https://github.com/delta-io/delta-rs/issues/3692
func TestCleanUpKeepsWhatKeptVersionsNeed(t *testing.T) {
	a := newAging(t, plainProtocol, shortLog)
	a.commits(5)
	a.pass(3 * day)
	a.commits(4)
	a.checkpointHead()
	a.expectDeleted("")
	a.pass(3 * day)
	a.expectDeleted("0.json 1.json 2.json 3.json 4.json 5.json 6.json 7.json 8.json")
	must(t, a.table().Verify(t.Context()))
}

func TestCleanUpKnowsTheLogsFiles(t *testing.T) {
	a := newAging(t, plainProtocol, shortLog)
	a.commit()
	a.checkpointHead()
	a.commit()
	a.checkpointHead()
	a.commit()
	v := versionPrefix
	for _, name := range []string{
		v(1) + ".crc", "." + v(1) + ".json.crc", v(2) + "." + v(3) + ".compacted.json", v(1) + ".checkpoint.0000000001.0000000002.parquet",
		v(2) + ".crc", v(3) + ".checkpoint.0000000001.0000000002.parquet", v(1) + ".json.bak", "notes", "_staged_commits/" + v(1) + ".json",
	} {
		a.write(name, "x")
	}
	a.pass(3 * day)
	a.expectDeleted(".1.json.crc 0.json 1.checkpoint.0000000001.0000000002.parquet 1.checkpoint.parquet 1.crc 1.json 2.3.compacted.json")
}

func TestCleanUpDeletesNothingInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		protocol, configuration string
		change                  func(*aging)
		fails                   bool
	}{
		"switched off":         {configuration: `,"delta.enableExpiredLogCleanup":"False"`},
		"unreadable retention": {configuration: `,"delta.LogRetentionDuration":"a while"`},
		"protected":            {protocol: `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["checkpointProtection"]}}`},
		"unconfirmed":          {change: func(a *aging) { a.needed = 2 }},
		"no pointer":           {change: func(a *aging) { must(t, a.Delete(t.Context(), a.log().path(pointerName))) }},
		"our clock has jumped": {change: func(a *aging) { a.now, a.skew = a.now.Add(-3*day), 100*day }},
		"damaged checkpoint":   {change: func(a *aging) { a.write(checkpointName(3), "PAR1") }, fails: true},
		"unknown feature": {fails: true, change: func(a *aging) {
			a.commit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["future"]}}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.protocol == "" {
				c.protocol = plainProtocol
			}
			a := newAging(t, c.protocol, shortLog+c.configuration)
			a.commits(3)
			a.checkpointHead()
			if a.pass(3 * day); c.change != nil {
				c.change(a)
			}
			if gone, err := a.clean(); gone != "" || (err != nil) != c.fails {
				t.Errorf("deleted %q, with the error %v", gone, err)
			}
		})
	}
}

func TestTablesWithoutRetentionHaveDeltasDefaults(t *testing.T) {
	a := newAging(t, plainProtocol, "")
	a.add("f")
	a.remove("f")
	a.checkpointHead()
	a.pass(6 * day)
	a.expectDeleted("")
	a.pass(23 * day)
	a.expectDeleted("f")
	a.pass(2 * day)
	a.expectDeleted("0.json 1.json")
}

func TestSidecarsGoWithTheirLastCheckpoint(t *testing.T) {
	protocol := `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["v2Checkpoint"],"writerFeatures":["v2Checkpoint"]}}`
	a := newAging(t, protocol, shortLog)
	a.add("f")
	a.checkpointHead()
	// A classic checkpoint has a sidecar's columns.
	files := a.read(checkpointName(1))
	must(t, a.Delete(t.Context(), a.log().path(checkpointName(1))))
	for version, sidecars := range [][]string{1: {"old", "shared"}, 2: {"shared"}}[1:] {
		lines := []string{fmt.Sprintf(`{"checkpointMetadata":{"version":%d}}`, version+1), protocol, metadataLine(idField, shortLog)}
		for _, name := range sidecars {
			a.write("_sidecars/"+name+".parquet", files)
			lines = append(lines, `{"sidecar":{"path":"`+name+`.parquet","sizeInBytes":1,"modificationTime":1}}`)
		}
		a.write(commitName(int64(version+2)), `{"commitInfo":{}}`)
		a.write(versionPrefix(int64(version+1))+".checkpoint."+testID+".json", lines...)
	}
	a.write(pointerName, `{"version":2,"size":3}`)
	a.pass(3 * day)
	a.write("_sidecars/being-written.parquet", files)
	a.expectDeleted("0.json 1.checkpoint." + testID + ".json 1.json _sidecars/old.parquet")
	equal(t, "files", a.paths(), []string{"f"})
}

func TestRetentionIsWrittenAsEnginesReadIt(t *testing.T) {
	want := Retention{Files: 90 * time.Minute, Log: 2 * day}
	equal(t, "properties", want.Properties(), map[string]string{fileRetentionKey: "interval 90 minutes", logRetentionKey: "interval 2 days"})
	equal(t, "none", Retention{}.Properties(), nil)
}

func FuzzLogFileName(f *testing.F) {
	f.Add("." + commitName(7) + ".crc")
	f.Fuzz(func(t *testing.T, name string) {
		if version, known := versionOfLogFile(name); known && (!strings.HasPrefix(strings.TrimPrefix(name, "."), versionPrefix(version)+".") || strings.Contains(name, "/")) {
			t.Errorf("%q is of version %d", name, version)
		}
	})
}

package delta

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"lakeward/internal/store"
)

func (a *aging) create(names ...string) {
	for _, name := range names {
		must(a.t, a.Put(a.t.Context(), testDir+"/"+name, []byte("x")))
	}
}

func (a *aging) add(uri string) {
	a.create(decodePath(uri))
	a.commit(addLine(uri))
}

func removeLineAt(uri string, at time.Time) string {
	return fmt.Sprintf(`{"remove":{"path":%q,"deletionTimestamp":%d,"dataChange":true}}`, uri, at.UnixMilli())
}

func (a *aging) remove(uri string) { a.commit(removeLineAt(uri, a.now)) }

const shortFiles = `"delta.deletedFileRetentionDuration":"interval 1 day"`

func TestVacuumFindsFilesWhoseTombstonesHaveLeftTheCheckpoint(t *testing.T) {
	a := newAging(t, plainProtocol, shortFiles)
	for _, uri := range []string{"old", "x=a%2520b+c/old", "_p=1/old", "young", "live"} {
		a.add(uri)
	}
	a.commit(removeLineAt("old", a.now), removeLineAt("x=a%2520b+c/old", a.now), removeLineAt("_p=1/old", a.now))
	a.pass(20 * time.Hour)
	a.remove("young")
	a.expectDeleted("")
	a.pass(5 * time.Hour)
	a.checkpointHead()
	a.expectDeleted("_p=1/old old x=a%20b+c/old")
	a.pass(day)
	a.expectDeleted("young")
}

func TestTheLogOutlastsTheFilesThatItRemoved(t *testing.T) {
	a := newAging(t, plainProtocol, `"delta.logRetentionDuration":"interval 1 hour",`+shortFiles)
	a.add("f")
	a.remove("f")
	a.commit()
	a.checkpointHead()
	a.pass(2 * time.Hour)
	a.expectDeleted("")
	a.pass(day)
	a.expectDeleted("0.json 1.json 2.json f")
}

func TestVacuumKeepsAFileInDoubt(t *testing.T) {
	const vector = `,"deletionVector":{"storageType":"i","pathOrInlineDv":"wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L","sizeInBytes":40,"cardinality":6}}}`
	for name, c := range map[string]struct {
		uri   string
		later func(*aging)
		fails bool
	}{
		"restored":               {uri: "f", later: func(a *aging) { a.commit(addLine("f")) }},
		"spelt otherwise":        {uri: "a%20b", later: func(a *aging) { a.commit(addLine("%61 b")) }},
		"in another case":        {uri: "f", later: func(a *aging) { a.commit(addLine("F")) }},
		"not encoded":            {uri: "a%2520b", later: func(a *aging) { a.commit(addLine("a%20b")) }},
		"live by its URL":        {uri: "p=1/f", later: func(a *aging) { a.commit(addLine("file:///orders/p=1/f")) }},
		"live by a detour":       {uri: "f", later: func(a *aging) { a.commit(addLine("../orders/./f")) }},
		"live with a vector":     {uri: "f", later: func(a *aging) { a.commit(strings.TrimSuffix(addLine("f"), "}}") + vector) }},
		"removed again":          {uri: "f", later: func(a *aging) { a.commit(addLine("f")); a.remove("f") }},
		"change data":            {uri: "_change_data/f"},
		"a deletion vector":      {uri: "ab/deletion_vector_1.bin"},
		"in the log":             {uri: "_delta_log/notes"},
		"in a nested table":      {uri: "inner/p=1/f", later: func(a *aging) { a.create("inner/_delta_log/" + commitName(0)) }},
		"our clock has jumped":   {uri: "f", later: func(a *aging) { a.now, a.skew = a.now.Add(-2*day), 100*day }},
		"our clock is behind":    {uri: "f", later: func(a *aging) { a.skew = -36 * time.Hour }},
		"the retention is wrong": {uri: "f", later: func(a *aging) { a.commit(metadataLine(idField, `"delta.deletedFileRetentionDuration":"1 moon"`)) }},
		"a commit cannot be read": {uri: "f", fails: true, later: func(a *aging) {
			a.commits(2)
			reads := 0
			a.onGet = func(name string) error {
				if strings.HasSuffix(name, commitName(3)) {
					if reads++; reads > 1 {
						return fs.ErrNotExist
					}
				}
				return nil
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAging(t, plainProtocol, shortFiles)
			a.add(c.uri)
			a.remove(c.uri)
			if a.pass(2 * day); c.later != nil {
				c.later(a)
			}
			if gone, err := a.clean(); gone != "" || (err != nil) != c.fails {
				t.Errorf("deleted %q, with the error %v", gone, err)
			}
		})
	}
}

func TestVacuumOfAShallowCloneLeavesItsSource(t *testing.T) {
	a := newAging(t, plainProtocol, shortFiles)
	must(t, a.Put(t.Context(), "source/f", []byte("x")))
	a.create("f")
	for _, uri := range []string{"file:/source/f", "/source/f", "../source/f", "%2E%2E/source/f", "s3://bucket/orders/f"} {
		a.commit(addLine(uri))
		a.remove(uri)
	}
	a.pass(2 * day)
	a.expectDeleted("")
	_, err := a.Get(t.Context(), "source/f")
	must(t, err)
}

func TestVacuumMissesNothingWhenClocksDisagree(t *testing.T) {
	a := newAging(t, plainProtocol, shortFiles)
	a.add("future")
	a.add("f")
	a.commit(removeLineAt("future", a.now.Add(1000*day)))
	a.commit(removeLineAt("f", a.now.Add(time.Hour)))
	a.pass(day + time.Minute)
	a.expectDeleted("")
	a.pass(time.Hour)
	a.expectDeleted("f")
}

func TestOrphansAreWhatNoLogNamesAndNoPutCan(t *testing.T) {
	a := newAging(t, plainProtocol, shortFiles)
	a.add("live.parquet")
	a.add("removed.parquet")
	a.remove("removed.parquet")
	a.commit(addLine("file:///orders/absolute.parquet"))
	a.create("absolute.parquet", "orphan.parquet", "landed.parquet", "p=1/inner.parquet", "p=1/_delta_log/"+commitName(0))
	table := a.table()
	orphans, err := table.FindOrphans(t.Context(), func(o store.Object) bool { return strings.HasSuffix(o.Name, ".parquet") })
	must(t, err)
	equal(t, "orphans", len(orphans), 2)

	a.commit(addLine("landed.parquet"))
	deleted, err := table.DeleteOrphans(t.Context(), orphans)
	must(t, err)
	equal(t, "deleted", deleted, Deleted{1, 1, "orders/orphan.parquet", "orders/orphan.parquet"})
	// A commit of it that was still on its way.
	wantError(t, a.PutIfAbsent(t.Context(), a.log().path(commitName(6)), []byte(addLine("orphan.parquet"))), fs.ErrExist, "")
}

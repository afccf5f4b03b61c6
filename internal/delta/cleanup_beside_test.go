package delta

import (
	"fmt"
	"os"
	"path"
	"testing"

	"lakeward/internal/store"
)

func TestOrphansAreNotLookedForThroughLinks(t *testing.T) {
	l := diskLake(t)
	l.grow(l.open(), 1)
	for _, name := range []string{"other/p=1/live", "logs/" + commitName(0), testDir + "/p=2/nested", testDir + "/p=3/orphan"} {
		must(t, l.Put(t.Context(), name, nil))
	}
	for link, target := range map[string]string{"p=1": "other/p=1", "p=2/" + logFolder: "logs", "loop": testDir} {
		must(t, os.Symlink(l.Location(target), l.Location(testDir+"/"+link)))
	}
	orphans, err := l.open().FindOrphans(t.Context(), func(o store.Object) bool { return path.Ext(o.Name) == "" })
	must(t, err)
	if len(orphans) != 1 || orphans[0].Name != testDir+"/p=3/orphan" {
		t.Errorf("found %v", orphans)
	}
}

// A data directory from last week's backup has a week of versions to look through.
func TestCommitsThatWereCleanedUpAreNotAskedForOneByOne(t *testing.T) {
	l := newLake(t)
	for _, version := range []int64{1, 5000, 5002, 5003, 9000} {
		l.write(commitName(version), `{"commitInfo":{}}`)
	}
	var gets int
	l.onGet = func(string) error { gets++; return nil }
	var seen []string
	must(t, ScanCommits(t.Context(), l, testDir, 1, 6000, func(version int64, record *CommitRecord) {
		seen = append(seen, fmt.Sprint(version, record != nil))
	}))
	equal(t, "versions", seen, []string{"1 true", "4999 false", "5000 true", "5001 false", "5002 true", "5003 true", "6000 false"})
	if gets > 20 {
		t.Errorf("it took %d requests", gets)
	}
}

func TestVerifyTakesNoCleanUpForDamage(t *testing.T) {
	l := newLake(t)
	l.grow(l.open(), 5)
	l.checkpoint(3)
	table := l.open()
	l.onGet = func(string) error {
		for version := range int64(3) {
			if err := l.Delete(t.Context(), l.log().path(commitName(version))); err != nil {
				return err
			}
		}
		return nil
	}
	must(t, table.Verify(t.Context()))
}

package delta

import (
	"strings"
	"testing"
	"time"
)

// replacing starts with the files "a b" and c, and returns a replacement of the first.
func replacing(t *testing.T) (*lake, *Table, Replacement) {
	l := newLake(t)
	table := l.open()
	l.land(table, next(table, "a b", "c"))
	return l, table, Replacement{TableID: table.ID(), Base: table.Schema(), Schema: table.Schema(), Remove: []string{"a b"}, Add: []File{{Path: "new", Size: 1}}}
}

func wantOutcome(t *testing.T, table *Table, r Replacement, want Outcome, text string) {
	t.Helper()
	if got, err := table.Replace(t.Context(), r); got != want || (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, %v; want %v, %q", got, err, want, text)
	}
}

func TestReplaceOutlivesAnAppendAndLeavesATombstone(t *testing.T) {
	l, table, r := replacing(t)
	txn := table.Txn(testSource)
	l.beforeNextPut(func() { l.write(commitName(1), addLine("theirs")) })
	wantOutcome(t, table, r, Landed, "")
	equal(t, "txn", table.Txn(testSource), txn)
	l.checkpoint(2)
	l.deleteCommits(0, 1)
	equal(t, "files", l.paths(), []string{"c", "theirs", "new"})
	var removed []string
	_, err := l.log().scanCheckpoint(t.Context(), checkpoint{2, []string{checkpointName(2)}}, fileColumns, func(a action) error {
		if a.Remove != nil {
			removed = append(removed, a.Remove.Path)
		}
		return nil
	})
	must(t, err)
	equal(t, "tombstones", removed, []string{"a%20b"})
}

func TestReplaceRefusesAFileThatIsGone(t *testing.T) {
	l, table, r := replacing(t)
	l.beforeNextPut(func() { l.write(commitName(1), `{"remove":{"path":"a%20b","dataChange":true}}`) })
	wantOutcome(t, table, r, Conflict, "no longer in the table")
}

func TestATypeChangeNeedsEveryFile(t *testing.T) {
	l, table, r := replacing(t)
	r.Schema, r.Remove = structOf(nullable("id", &Type{Kind: String})), []string{"a b", "c"}
	l.beforeNextPut(func() { l.write(commitName(1), addLine("theirs")) })
	wantOutcome(t, table, r, Conflict, "1 files would keep the old types")
	stale := next(table, "late")
	r.Remove = append(r.Remove, "theirs")
	wantOutcome(t, table, r, Landed, "")
	equal(t, "schema", l.open().Schema().String(), "struct<id:string>")
	_ = l.fail(table, Conflict, stale)
}

func TestReplaceMovesItsOwnTxnOnce(t *testing.T) {
	_, table, r := replacing(t)
	r.Source, r.From, r.To = "repair", NoTxn, 7
	wantOutcome(t, table, r, Landed, "")
	r.Remove, r.Add = []string{"c"}, nil
	wantOutcome(t, table, r, Conflict, "txn is 7")
}

func TestTablesWhoseRowsMayNotChange(t *testing.T) {
	for property, feature := range map[string]string{"delta.appendOnly": "appendOnly", "delta.enableChangeDataFeed": "changeDataFeed"} {
		l, table, r := replacing(t)
		l.write(commitName(1), metadataLine(idField, `"`+property+`":"TRUE"`))
		wantOutcome(t, table, r, Conflict, feature)
		wantError(t, table.Rewritable(nil), ErrUnsupported, feature)
		r.SameRows = true
		wantOutcome(t, table, r, Landed, "")
		if commit := l.read(commitName(2)); strings.Contains(commit, `"dataChange":true`) {
			t.Errorf("compaction changes data: %s", commit)
		}
	}
	_, table, _ := replacing(t)
	wantError(t, table.Rewritable([]LiveFile{{Path: "a", HasDeletionVector: true}}), ErrUnsupported, "deletionVectors")
	wantError(t, table.Rewritable([]LiveFile{{Path: "file:/elsewhere/a"}}), ErrUnsupported, "outside the table")
}

func TestANewAliasIsCommitted(t *testing.T) {
	l, table, _ := replacing(t)
	r := next(table)
	var err error
	r.Schema, err = ParseSchema(`{"type":"struct","fields":[` + strings.Replace(idField, `"metadata":{}`, `"metadata":{"lakeward.aliases":["key"]}`, 1) + `]}`)
	must(t, err)
	l.land(table, r)
	equal(t, "aliases", string(l.open().Schema().Fields[0].Metadata["lakeward.aliases"]), `["key"]`)
}

// https://github.com/trinodb/trino/issues/31253
func TestARemoveRepeatsItsAdd(t *testing.T) {
	const kept = `"deletionVector":{"storageType":"u","pathOrInlineDv":"ab","offset":1,"sizeInBytes":4,"cardinality":1},"baseRowId":7,"defaultRowCommitVersion":3`
	l := newLake(t)
	l.write(commitName(0), plainProtocol, strings.Replace(metadataLine(idField, ""), "[]", `["id"]`, 1),
		`{"add":{"path":"a%2fb","partitionValues":{"id":"1"},"size":5,`+kept+`}}`)
	table, err := OpenWith(t.Context(), l, testDir, Options{Now: func() time.Time { return time.UnixMilli(9) }})
	must(t, err)
	files, err := table.Files(t.Context())
	must(t, err)
	wantOutcome(t, table, Replacement{
		TableID: testID, Base: table.Schema(), Schema: table.Schema(), SameRows: true,
		Remove: []string{"a/b"}, Vectors: map[string]*DeletionVector{"a/b": files[0].DeletionVector},
		Add: []File{{Path: "new", Size: 1, PartitionValues: files[0].PartitionValues}},
	}, Landed, "")
	equal(t, "remove", strings.Split(l.read(commitName(1)), "\n")[1],
		`{"remove":{"path":"a%2fb","deletionTimestamp":9,"dataChange":false,"extendedFileMetadata":true,"partitionValues":{"id":"1"},"size":5,`+kept+`}}`)
	equal(t, "files", l.paths(), []string{"new"})

	must(t, table.Checkpoint(t.Context(), 1))
	equal(t, "actions, with a tombstone that is young by the table's clock", len(l.checkpointActions(1)), 4)
}

func TestCompactionYieldsToWhatChangedItsInputs(t *testing.T) {
	for text, winner := range map[string][]string{
		"another deletion vector": {
			`{"add":{"path":"a%20b","size":1,"deletionVector":{"storageType":"u","pathOrInlineDv":"ab"}}}`, `{"remove":{"path":"a%20b"}}`,
		},
		"no longer fit":        {metadataLine(strings.Replace(idField, "long", "decimal(20,0)", 1), "")},
		"has partition values": {strings.Replace(metadataLine(idField, ""), "[]", `["id"]`, 1)},
		"rowTracking":          {writerFeatures("rowTracking"), metadataLine(idField, `"delta.enableRowTracking":"true"`)},
		"icebergCompatV2":      {writerFeatures("icebergCompatV2")},
	} {
		l, table, r := replacing(t)
		r.SameRows = true
		l.beforeNextPut(func() { l.write(commitName(1), winner...) })
		wantOutcome(t, table, r, Conflict, text)
	}
}

package delta

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lakeward/internal/store"
)

func (l *lake) checkpointActions(version int64) []string {
	l.t.Helper()
	var lines []string
	_, err := l.log().scanCheckpoint(l.t.Context(), checkpoint{version, []string{checkpointName(version)}}, allColumns,
		func(a action) error {
			line, err := json.Marshal(a)
			lines = append(lines, string(line))
			return err
		})
	must(l.t, err)
	return lines
}

// othersActions has every field that a checkpoint must keep, in a checkpoint's order.
func othersActions() []string {
	const vector = `"deletionVector":{"storageType":"u","pathOrInlineDv":"ab","offset":0,"sizeInBytes":4,"cardinality":1}`
	return []string{
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["domainMetadata","rowTracking"]}}`,
		`{"metaData":{"id":"i","name":"","description":"d","format":{"provider":"parquet","options":{}},"schemaString":` +
			quote(`{"type":"struct","fields":[`+idField+`]}`) + `,"partitionColumns":["p","q"],"configuration":{"a":"","b":"c"},"createdTime":0}}`,
		`{"txn":{"appId":"a","version":0}}`,
		`{"txn":{"appId":"b","version":1,"lastUpdated":2}}`,
		`{"domainMetadata":{"domain":"kept","configuration":"","removed":false}}`,
		fmt.Sprintf(`{"remove":{"path":"a%%2Bb","deletionTimestamp":%d,"dataChange":false,"extendedFileMetadata":false,`+
			`"partitionValues":{},"size":0,"baseRowId":0,"defaultRowCommitVersion":0}}`, time.Now().UnixMilli()),
		`{"add":{"path":"a%2Bb","partitionValues":{"p":null,"q":""},"size":1,"modificationTime":2,"dataChange":false,"tags":{"t":"u"},` +
			vector + `,"baseRowId":0,"defaultRowCommitVersion":0,"clusteringProvider":"liquid","stats":"{}"}}`,
		`{"add":{"path":"plain","partitionValues":{},"size":0,"modificationTime":0,"dataChange":false}}`,
	}
}

// A file is known by its path and deletion vector: https://github.com/trinodb/trino/issues/31252
// A single file has no "parts": https://github.com/trinodb/trino/issues/26148
func TestCheckpointKeepsOthersFields(t *testing.T) {
	want := othersActions()
	l := newLake(t)
	l.write(commitName(0), addLine("a+b"), addLine("old"), `{"txn":{"appId":"a","version":7}}`,
		`{"domainMetadata":{"domain":"gone","configuration":"","removed":false}}`)
	// The add with a deletion vector comes before the remove of the same path.
	lines := slices.Clone(want)
	lines[5], lines[6] = strings.Replace(lines[6], `"dataChange":false`, `"dataChange":true`, 1), lines[5]
	l.write(commitName(1), append(lines,
		`{"remove":{"path":"old","deletionTimestamp":1,"dataChange":true}}`, `{"cdc":{"path":"c"}}`,
		`{"domainMetadata":{"domain":"gone","configuration":"","removed":true}}`)...)
	l.checkpoint(1)
	equal(t, "from commits", l.checkpointActions(1), want)

	l.deleteCommits(0, 1)
	l.write(commitName(2), `{"commitInfo":{}}`)
	l.checkpoint(2)
	equal(t, "from a checkpoint", l.checkpointActions(2), want)
	equal(t, "pointer", l.read(pointerName),
		fmt.Sprintf(`{"version":2,"size":8,"sizeInBytes":%d,"numOfAddFiles":2}`+"\n", len(l.read(checkpointName(2)))))

	files, err := l.open().Files(t.Context())
	must(t, err)
	equal(t, "file", files[0], LiveFile{
		Path: "a+b", Size: 1, Rows: -1, HasDeletionVector: true, DeletionVector: &DeletionVector{"u", "ab", new(int32(0)), 4, 1, nil},
		PartitionValues: stringMap{"p": nil, "q": new("")}, Stats: "{}", Tags: map[string]string{"t": "u"}, ClusteringProvider: "liquid",
		Modified: time.UnixMilli(2), Version: 2,
	})
}

func TestFilesMatchAModel(t *testing.T) {
	history := rapid.SliceOfN(rapid.IntRange(0, 23), 20, 40)
	for seed := range 10 {
		l := newLake(t)
		l.write(commitName(0), plainProtocol, metadataLine(idField, ""))
		var live []string
		for i, step := range history.Example(seed) {
			version, path := int64(i+1), fmt.Sprint("f", step%8)
			if at := slices.Index(live, path); at >= 0 {
				live = slices.Delete(live, at, at+1)
				l.write(commitName(version), fmt.Sprintf(`{"remove":{"path":%q,"deletionTimestamp":%d}}`, path, time.Now().UnixMilli()))
			} else {
				live = append(live, path)
				l.write(commitName(version), addLine(path))
			}
			if step > 19 {
				must(t, l.log().checkpointAt(t.Context(), version, 500, time.Now()))
				l.deleteCommits(0, version)
			}
			equal(t, fmt.Sprintf("seed %d, version %d", seed, version), l.paths(), live)
		}
	}
}

func TestLongRunGetsCheckpointsAlongTheWay(t *testing.T) {
	l := newLake(t)
	l.grow(l.open(), 3)
	must(t, l.log().checkpointAt(t.Context(), 2, 1, time.Now()))
	equal(t, "checkpoints", len(parseListing(l.names(), latest).checkpoints), 3)
}

// watchedStore lets a test see and spoil what is read from and written to checkpoints.
type watchedStore struct {
	store.Store
	onRead  func(bytes int) error
	onWrite func(p []byte)
}

type watchedReader struct {
	store.Reader
	onRead func(bytes int) error
}

type watchedWriter struct {
	store.Writer
	onWrite func(p []byte)
}

func (s watchedStore) Open(ctx context.Context, name string) (store.Reader, error) {
	r, err := s.Store.Open(ctx, name)
	if err != nil || s.onRead == nil {
		return r, err
	}
	return watchedReader{r, s.onRead}, nil
}

func (s watchedStore) Create(ctx context.Context, name string) (store.Writer, error) {
	w, err := s.Store.Create(ctx, name)
	return watchedWriter{w, s.onWrite}, err
}

func (r watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.onRead(len(p)); err != nil {
		return 0, err
	}
	return r.Reader.ReadAt(p, offset)
}

func (w watchedWriter) Write(p []byte) (int, error) {
	p = slices.Clone(p)
	w.onWrite(p)
	return w.Writer.Write(p)
}

func TestOpenAndCommitDoNotGrowWithTheTable(t *testing.T) {
	cost := func(files int) (reads, gets int) {
		l := newLake(t)
		table := l.open()
		var paths []string
		for i := range files {
			paths = append(paths, fmt.Sprint(i))
		}
		l.land(table, next(table, paths...))
		l.checkpoint(0)
		equal(t, "files", l.paths(), paths)

		table, err := Open(t.Context(), watchedStore{Store: l, onRead: func(int) error { reads++; return nil }}, testDir)
		must(t, err)
		l.onGet = func(string) error { gets++; return nil }
		l.grow(table, 1)
		return reads, gets
	}
	fewReads, _ := cost(0)
	manyReads, gets := cost(3000)
	equal(t, "reads of the checkpoint", manyReads, fewReads)
	equal(t, "reads for a commit", gets, 4)
}

func TestPointerIsOnlyAHint(t *testing.T) {
	for _, pointer := range []string{"", "{", `{"version":1}`, `{"version":2}`, `{"version":99}`, `{"version":-5}`, `{"version":"3"}`} {
		t.Run(pointer, func(t *testing.T) {
			l := newLake(t)
			l.grow(l.open(), 5)
			l.checkpoint(1)
			l.checkpoint(3)
			l.deleteCommits(0, 2)
			l.write(pointerName, pointer)
			l.grow(l.open(), 1)
			equal(t, "files", l.paths(), []string{"f0", "f1", "f2", "f3", "f4", "f5"})
			l.checkpoint(5)
			l.checkpoint(4)
			equal(t, "pointer", parsePointer([]byte(l.read(pointerName))), 5)
		})
	}
}

func TestBadCheckpoints(t *testing.T) {
	l := newLake(t)
	l.grow(l.open(), 4)
	l.checkpoint(1)
	l.checkpoint(3)
	l.deleteCommits(0, 0)
	good, want := l.read(checkpointName(3)), l.paths()

	l.write(versionPrefix(9)+".checkpoint.0000000001.0000000002.parquet", "one part of two")
	l.write(versionPrefix(2)+"."+versionPrefix(3)+".compacted.json", "ignored")
	for at := 0; at < len(good); at += len(good) / 40 {
		l.write(checkpointName(3), good[:at])
		equal(t, fmt.Sprint("cut at ", at), l.paths(), want)
	}
	l.write(checkpointName(3), strings.Replace(good, "\x03txn", "\x03tXn", 1))
	equal(t, "txn with a changed name in the footer", l.open().Txn(testSource), 39)
	l.write(checkpointName(3), strings.Replace(good, "f0", "fX", 1))
	equal(t, "a changed page", l.paths(), want)
	l.checkpoint(3)
	equal(t, "written again", l.read(checkpointName(3)), good)

	_, err := Open(t.Context(), watchedStore{Store: l, onRead: func(int) error { return errStore }}, testDir)
	wantError(t, err, errStore, checkpointName(3))
	equal(t, "a failing store is damage", lasting(err), false)

	l.write(checkpointName(1), "junk")
	l.write(checkpointName(3), "junk")
	_, err = Open(t.Context(), l, testDir)
	wantError(t, err, ErrDamaged, checkpointName(3)+" is unreadable")
}

func TestCheckpointThatGoesWrong(t *testing.T) {
	l := newLake(t)
	l.grow(l.open(), 2)
	before := l.names()
	wantError(t, writeCheckpoint(t.Context(), l, 2), nil, "ends at version 1")
	spoiling := watchedStore{Store: l, onWrite: func(p []byte) { clear(p[len(p)/2:]) }}
	wantError(t, writeCheckpoint(t.Context(), spoiling, 1), nil, "check the store")
	rollingBack := watchedStore{Store: l, onWrite: func([]byte) { l.write(commitName(1), addLine("other")) }}
	wantError(t, writeCheckpoint(t.Context(), rollingBack, 1), ErrChanged, "version 1")
	equal(t, "log", l.names(), before)

	l.writeUnsynced(commitName(2), addLine("unsynced"))
	l.checkpoint(2)
	equal(t, "commit under a checkpoint", l.afterPowerLoss().read(commitName(2)), addLine("unsynced"))

	l.write(commitName(3), `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["checkpointProtection"]}}`,
		metadataLine(idField, `"delta.requireCheckpointProtectionBeforeVersion":"4","delta.checkpointInterval":"1"`))
	wantError(t, writeCheckpoint(t.Context(), l, 3), ErrUnsupported, "checkpointProtection")
	equal(t, "due", l.open().CheckpointDue(), false)
}

func TestCheckpointDue(t *testing.T) {
	l := newLake(t)
	table := l.open()
	equal(t, "due when absent", table.CheckpointDue(), false)
	r := next(table)
	r.Properties = map[string]string{checkpointIntervalProperty: "3"}
	l.land(table, r)
	var due []int64
	for range 12 {
		l.grow(table, 1)
		for table.CheckpointDue() {
			due = append(due, table.Version())
		}
		if table.Version() == 7 {
			l.checkpoint(7)
		}
	}
	equal(t, "versions", due, []int64{3, 6, 10})
}

func TestTombstoneRetention(t *testing.T) {
	now := time.Unix(1e9, 0)
	for text, want := range map[string]time.Duration{
		"interval 1 week 2 days": 9 * 24 * time.Hour,
		"INTERVAL 0 HOURS":       0,
		"90 seconds":             90 * time.Second,
		"1 month":                1e9 * time.Second,
		"interval -1 day":        1e9 * time.Second,
		"99999999999 weeks":      1e9 * time.Second,
	} {
		cutoff := tombstoneCutoff(map[string]string{"delta.deletedFileRetentionDuration": text}, now)
		equal(t, text, now.Sub(time.UnixMilli(cutoff)), want)
	}
}

func FuzzPointer(f *testing.F) {
	f.Add([]byte(`{"version":1,"size":3,"parts":2}`))
	f.Add([]byte(`{"version":9223372036854775807}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		l := newLake(t)
		l.grow(l.open(), 2)
		l.write(pointerName, string(data))
		equal(t, "version", l.grow(l.open(), 1).Version(), 2)
	})
}

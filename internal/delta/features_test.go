package delta

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

func writerFeatures(names ...string) string {
	list, _ := json.Marshal(names)
	return `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":` + string(list) + `}}`
}

func domainLine(name, configuration string) string {
	return `{"domainMetadata":{"domain":"` + name + `","configuration":` + quote(configuration) + `,"removed":false}}`
}

func mappedField(name string, id int) string {
	return fmt.Sprintf(`{"name":%q,"type":"long","nullable":true,"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"col-%d"}}`, name, id, id)
}

func mappedMetadata(highest int, fields ...string) string {
	return metadataLine(strings.Join(fields, ","), fmt.Sprintf(`"delta.columnMapping.mode":"name","delta.columnMapping.maxColumnId":"%d"`, highest))
}

const mappedProtocol = `{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}`

func (l *lake) commitAt(version int64) *commit {
	l.t.Helper()
	c, err := l.log().readCommit(l.t.Context(), version)
	must(l.t, err)
	return c
}

func TestNewTypesUpgradeTheProtocol(t *testing.T) {
	ntz, variant := arrayOf(&Type{Kind: TimestampNTZ}), structOf(nullable("v", &Type{Kind: Variant}))
	listed := func(readers, writers string) *protocol {
		return &protocol{3, 7, strings.Fields(readers), strings.Fields(writers)}
	}
	for _, test := range []struct {
		before string
		added  *Type
		want   *protocol
	}{
		{plainProtocol, longType, &protocol{MinReaderVersion: 1, MinWriterVersion: 2}},
		{"", ntz, listed("timestampNtz", "appendOnly invariants timestampNtz")},
		{plainProtocol, variant, listed("variantType", "appendOnly invariants variantType")},
		{mappedProtocol, ntz, listed("columnMapping timestampNtz", "appendOnly invariants checkConstraints changeDataFeed generatedColumns columnMapping timestampNtz")},
		{writerFeatures("domainMetadata"), ntz, listed("timestampNtz", "domainMetadata timestampNtz")},
		{
			`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["variantType-preview"],"writerFeatures":["variantType-preview"]}}`,
			variant, listed("variantType-preview", "variantType-preview"),
		},
	} {
		l := newLake(t)
		if test.before != "" {
			l.write(commitName(0), test.before, metadataLine(idField, ""))
		}
		table := l.open()
		r := next(table, "f")
		r.Schema = structOf(nullable("id", longType), nullable("new", test.added))
		l.land(table, r)
		equal(t, test.before, l.open().now.protocol, test.want)
	}
}

func TestMappedColumns(t *testing.T) {
	id := mappedField("id", 1)
	for name, test := range map[string]struct{ added, winner, conflict string }{
		"new column":              {added: mappedField("x", 4)},
		"id of a dropped column":  {added: mappedField("x", 3), conflict: "unused id above 3"},
		"id of another column":    {added: mappedField("x", 1), conflict: "unused id above 3"},
		"no id":                   {added: strings.Replace(idField, "id", "x", 1), conflict: "needs a physical name"},
		"id taken meanwhile":      {added: mappedField("x", 4), winner: mappedMetadata(4, id), conflict: "unused id above 4"},
		"dropped and added again": {winner: mappedMetadata(4, mappedField("id", 4)), conflict: "replaced by another"},
		"renamed":                 {winner: mappedMetadata(3, mappedField("key", 1)), conflict: `"id" is gone`},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.write(commitName(0), mappedProtocol, mappedMetadata(3, id))
			table := l.open()
			r := next(table, "f")
			if test.added != "" {
				var err error
				r.Schema, err = ParseSchema(`{"type":"struct","fields":[` + id + "," + test.added + `]}`)
				must(t, err)
			}
			if test.winner != "" {
				l.beforeNextPut(func() { l.write(commitName(1), test.winner) })
			}
			if test.conflict != "" {
				wantError(t, l.fail(table, Conflict, r), nil, test.conflict)
				return
			}
			l.land(table, r)
			layout := l.open().Layout()
			equal(t, "layout", []any{layout.Mapped, layout.MaxColumnID}, []any{true, int64(4)})
		})
	}
}

// https://github.com/delta-io/kafka-delta-ingest/issues/52
func TestPartitionValuesMustBeTheTables(t *testing.T) {
	partitioned := strings.Replace(mappedMetadata(2, mappedField("id", 1), mappedField("Day", 2)), "[]", `["day"]`, 1)
	l := newLake(t)
	l.write(commitName(0), mappedProtocol, partitioned)
	table := l.open()
	equal(t, "partitions", table.Layout().Partitions, []string{"Day"})
	r := next(table, "f")
	wantError(t, l.fail(table, Conflict, r), nil, `partitioned by [], but the table by ["Day"]`)
	r.PartitionColumns = []string{"Day"}
	for _, values := range []stringMap{nil, {"Day": nil}, {"col-2": nil, "col-1": nil}} {
		r.Files[0].PartitionValues = values
		wantError(t, l.fail(table, Conflict, r), nil, "has partition values for")
	}
	r.Files[0].PartitionValues, r.Files[0].Tags = stringMap{"col-2": nil}, map[string]string{"a": "b"}
	l.land(table, r)
	l.checkpoint(1)
	for _, text := range []string{l.read(commitName(1)), strings.Join(l.checkpointActions(1), "")} {
		if !strings.Contains(text, `"partitionValues":{"col-2":null}`) || !strings.Contains(text, `"tags":{"a":"b"}`) {
			t.Errorf("no null partition value, or no tag: %s", text)
		}
	}

	r.From, r.To = r.To, r.To+1
	l.beforeNextPut(func() { l.write(commitName(2), strings.Replace(partitioned, `["day"]`, `["id"]`, 1)) })
	wantError(t, l.fail(table, Conflict, r), nil, `but the table by ["id"]`)
}

func TestRowIDsFollowTheHighWaterMark(t *testing.T) {
	l := newLake(t)
	l.write(commitName(0), writerFeatures("rowTracking", "domainMetadata"), metadataLine(idField, ""))
	table := l.open()
	r := next(table, "a", "b")
	r.Files[0].Stats, r.Files[1].Stats = `{"numRecords":3}`, `{"numRecords":2}`
	l.beforeNextPut(func() {
		l.write(commitName(1), domainLine(rowTrackingDomain, `{"domainName":"d","rowIdHighWaterMark":9}`))
	})
	l.land(table, r)
	c := l.commitAt(2)
	a, b := c.actions[1].Add, c.actions[2].Add
	equal(t, "ids and versions", []int64{*a.BaseRowID, *b.BaseRowID, *a.DefaultRowCommitVersion}, []int64{10, 13, 2})
	equal(t, "domain", c.actions[3].Domain.Configuration, `{"domainName":"d","rowIdHighWaterMark":14}`)
	equal(t, "tags", c.info.Tags, map[string]string{"delta.rowTracking.preserved": "true"})

	l.checkpoint(2)
	l.deleteCommits(0, 1)
	table = l.grow(l.open(), 1)
	equal(t, "after a checkpoint", *l.commitAt(3).actions[1].Add.BaseRowID, 15)
	r = next(table, "uncounted")
	r.Files[0].Stats = ""
	wantError(t, l.fail(table, Conflict, r), nil, "needs numRecords")

	l.write(commitName(4), metadataLine(idField, `"delta.rowTrackingSuspended":"true"`))
	l.grow(table, 1)
	equal(t, "suspended", l.commitAt(5).actions[1].Add.BaseRowID, nil)
}

func TestInCommitTimestampsOnlyRise(t *testing.T) {
	l, now := newLake(t), int64(100)
	stamped := func(at int) string { return fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, at) }
	l.write(commitName(0), stamped(500), writerFeatures("inCommitTimestamp"), metadataLine(idField, `"delta.enableInCommitTimestamps":"true"`))
	l.checkpoint(0)
	table, err := OpenWith(t.Context(), l, testDir, Options{Now: func() time.Time { return time.UnixMilli(now) }})
	must(t, err)
	l.grow(table, 1)
	l.beforeNextPut(func() { l.write(commitName(2), stamped(700)) })
	l.grow(table, 1)
	now = 900
	l.grow(table, 1)
	for version, want := range map[int64]int{1: 501, 3: 701, 4: 900} {
		if commit := l.read(commitName(version)); !strings.HasPrefix(commit, fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d,`, want)) {
			t.Errorf("version %d should be of %d: %s", version, want, commit)
		}
	}
}

func TestClusteringColumns(t *testing.T) {
	for _, columns := range []string{`[["a","b"],["c"]]`, `["a.b","c"]`, `7`} {
		l := newLake(t)
		l.write(commitName(0), writerFeatures("clustering", "domainMetadata"), metadataLine(idField, ""),
			domainLine("delta.clustering", `{"clusteringColumns":`+columns+`}`))
		table := l.open()
		if columns == `7` {
			wantError(t, table.Writable(), ErrUnsupported, "clustering")
			continue
		}
		equal(t, columns, table.Layout().Clustering, [][]string{{"a", "b"}, {"c"}})
		must(t, table.Writable())
		wantError(t, table.Compactable(), ErrUnsupported, "clustering")
	}
}

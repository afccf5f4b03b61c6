package delta

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

const (
	v2Protocol = `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["v2Checkpoint"],"writerFeatures":["v2Checkpoint"]}}`
	v2Name     = "00000000000000000005.checkpoint.6374b053-df23-479b-b2cf-c9c550132b49.json"
)

func TestV2Checkpoint(t *testing.T) {
	l := newLake(t)
	var data bytes.Buffer
	must(t, parquet.Write(&data, []action{{Add: &add{Path: "beside", Size: 1}}}))
	l.write(sidecarFolder+"/a b.parquet", data.String())
	l.write(v2Name, `{"checkpointMetadata":{"version":5}}`, `{"sidecar":{"path":"s3://elsewhere/_sidecars/a%20b.parquet"}}`,
		v2Protocol, metadataLine(idField, ""), `{"txn":{"appId":"theirs","version":3}}`, addLine("inline"))
	const theirPointer = `{"version":5,"size":6,"v2Checkpoint":{}}`
	l.write(pointerName, theirPointer)
	l.checkpoint(5)
	equal(t, "pointer", l.read(pointerName), theirPointer)
	sidecars, err := l.log().sidecarsOf(t.Context(), checkpoint{5, []string{v2Name}})
	must(t, err)
	equal(t, "sidecars", sidecars, []string{"_sidecars/a b.parquet"})

	table := l.grow(l.open(), 1)
	must(t, table.Verify(t.Context()))
	must(t, l.Delete(t.Context(), l.log().path(sidecars[0])))
	wantError(t, writeCheckpoint(t.Context(), l, 6), ErrDamaged, "a b.parquet is unreadable")
	l.write(sidecars[0], data.String())
	l.checkpoint(6)
	must(t, l.Delete(t.Context(), l.log().path(v2Name)))
	equal(t, "files", l.paths(), []string{"inline", "beside", "f6"})
	equal(t, "their txn", l.open().Txn("theirs"), 3)
}

func FuzzV2Checkpoint(f *testing.F) {
	f.Add(v2Protocol + metadataLine(idField, "") + addLine("a") + `{"sidecar":{"path":".."}}`)
	f.Fuzz(func(t *testing.T, text string) {
		l := newLake(t)
		l.write(v2Name, text)
		if table, err := Open(t.Context(), l, testDir); err == nil {
			_, _ = table.Files(t.Context())
		} else if !lasting(err) {
			t.Fatal(err)
		}
	})
}

// withStats is a table that has a column of each type with bounds, and one file.
func withStats(t *testing.T, configuration, stats string) *lake {
	var fields []string
	for _, column := range strings.Fields("p:date b:byte l:long f:float d:double s:string day:date ts:timestamp ntz:timestamp_ntz " +
		"small:decimal(4,2) mid:decimal(18,0) big:decimal(38,10) flag:boolean") {
		name, kind, _ := strings.Cut(column, ":")
		fields = append(fields, `{"name":"`+name+`","type":"`+kind+`","nullable":true}`)
	}
	fields = append(fields, `{"name":"o","nullable":true,"type":{"type":"struct","fields":[`+idField+`]}}`)
	l := diskLake(t)
	l.write(commitName(0), `{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors"]}}`,
		strings.Replace(metadataLine(strings.Join(fields, ","), configuration), "[]", `["p"]`, 1), `{"txn":{"appId":"a","version":1}}`,
		`{"add":{"path":"f","partitionValues":{"p":"1969-12-31"},"size":1,"tags":{"a":"b","c":"d"},"stats":`+quote(stats)+`}}`)
	return l
}

const (
	structOnly = `"delta.checkpoint.writeStatsAsStruct":"true","delta.checkpoint.writeStatsAsJson":"false"`
	everyBound = `{"b":-128,"l":9007199254740993,"f":0.5,"d":-1e+300,"s":"é\"","day":"0001-01-01","ts":"1969-12-31T23:59:59.999Z",` +
		`"ntz":"2021-11-18T02:30:00.123","small":-0.05,"mid":999999999999999999,"big":-1234567890123456789012345678.0000000001,"o":{"id":7}}`
	everyStat = `{"numRecords":3,"minValues":` + everyBound + `,"maxValues":` + everyBound + `,"nullCount":{"l":0,"flag":2,"o":{"id":1}},"tightBounds":false}`
)

func TestStatisticsSurviveEveryFormOfCheckpoint(t *testing.T) {
	for configuration, want := range map[string]struct{ columns, stats string }{
		"":         {"stats", everyStat},
		structOnly: {"partitionValues_parsed stats_parsed", everyStat},
		`"delta.checkpoint.writeStatsAsStruct":"TRUE"`:                                              {"stats partitionValues_parsed stats_parsed", everyStat},
		`"delta.checkpoint.writeStatsAsStruct":"false","delta.checkpoint.writeStatsAsJson":"false"`: {"stats", `{"numRecords":3,"tightBounds":false}`},
	} {
		l := withStats(t, configuration, everyStat)
		l.checkpoint(0)
		l.deleteCommits(0, 0)
		l.write(commitName(1), `{"commitInfo":{}}`)
		l.checkpoint(1)
		files, err := l.open().Files(t.Context())
		must(t, err)
		equal(t, configuration, files[0].Stats, want.stats)
		equal(t, "tags", files[0].Tags, map[string]string{"a": "b", "c": "d"})
		equal(t, "txn", l.open().Txn("a"), 1)

		data := l.read(checkpointName(1))
		file, err := parquet.OpenFile(strings.NewReader(data), int64(len(data)))
		must(t, err)
		var columns []string
		for _, column := range file.Root().Column("add").Columns()[10:] {
			columns = append(columns, column.Name())
		}
		equal(t, "columns", strings.Join(columns, " "), want.columns)
	}
}

func TestABoundThatDoesNotFitItsColumnIsLeftOut(t *testing.T) {
	l := withStats(t, structOnly, `{"numRecords":1,"minValues":{"b":128,"l":1.5,"s":7,"d":"NaN","day":"x","small":100,"mid":0.5,"o":3,"gone":1}}`)
	l.checkpoint(0)
	files, err := l.open().Files(t.Context())
	must(t, err)
	equal(t, "stats", files[0].Stats, `{"numRecords":1}`)

	l.write(commitName(1), `{"add":{"path":"g","partitionValues":{"p":"someday"},"size":1}}`)
	wantError(t, writeCheckpoint(t.Context(), l, 1), nil, `"someday", which is no date`)
}

func FuzzTypedStatistics(f *testing.F) {
	f.Add(everyStat)
	f.Fuzz(func(t *testing.T, stats string) {
		l := withStats(t, structOnly, stats)
		l.checkpoint(0)
		files, err := l.open().Files(t.Context())
		must(t, err)
		if files[0].Stats != "" && !json.Valid([]byte(files[0].Stats)) {
			t.Fatal(files[0].Stats)
		}
	})
}

func TestHadoopsChecksumGoesWithTheOldPointer(t *testing.T) {
	l := newLake(t)
	l.grow(l.open(), 1)
	l.write("._last_checkpoint.crc", "of the old pointer")
	l.checkpoint(0)
	equal(t, "log", l.names(), []string{checkpointName(0), commitName(0), pointerName})
}

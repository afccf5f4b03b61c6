package importer

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const sparkSettings = `{"batchWatermarkMs":0,"batchTimestampMs":1709251200000,"conf":{"spark.sql.shuffle.partitions":"200"}}`

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func file(t *testing.T, text string) string {
	return filepath.Join(folder(t, map[string]string{"file": text}), "file")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want an error with %q and no secret", err, text)
	}
}

func TestReadOffsets(t *testing.T) {
	const json = `{"a":{"1":-2,"0":9007199254740993},"b":{"0":-1}}`
	want := Offsets{"a": {0: 9007199254740993, 1: earliest}, "b": {0: latest}}
	for name, given := range map[string]string{
		"JSON":            " " + json + "\n",
		"a saved file":    file(t, "\uFEFF"+strings.ReplaceAll(json, ",", ",\r\n")+"\r\n"),
		"v1":              file(t, "v1\n"+sparkSettings+"\n"+json),
		"no settings":     file(t, "v1\r\n\r\n"+json+"\r\n"),
		"v2":              file(t, "v2\n"+sparkSettings+"\norders:"+json+"\nidle:-"),
		"initial offsets": file(t, "\x00v1\n"+json),
		"several sources": file(t, "v1\n"+sparkSettings+"\n-\n{\"logOffset\":3}\n"+strings.Replace(json, "},", "}}\n17\n{", 1)),
		"a checkpoint": folder(t, map[string]string{
			"offsets/9": "v1\n\n{\"a\":{\"0\":1}}", "offsets/10": "v1\n\n" + json, "offsets/11": "v1\n\n{\"a\":{\"0\":2}}",
			"commits/9": "v1", "commits/10": "v1", "commits/.11.crc": "", "commits/.11.0f3a.tmp": "",
		}),
	} {
		if got, _, err := ReadOffsets(given); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for given, text := range map[string]string{
		`{"a":{"1":5}}`:                        "partition 0 has no offset",
		`{"a":{}}`:                             "partition 0 has no offset",
		`{"a":{"0":-3}}`:                       "is not an offset",
		`{"a":{"0":null}}`:                     "is not an offset",
		`{"a":{"0":1.5}}`:                      "is not an offset",
		`{a:{0:1}}`:                            "JSON is broken",
		`{}`:                                   "no Kafka offsets",
		"s3://bucket/checkpoint":               "on this machine",
		filepath.Join(t.TempDir(), "missing"):  "no such file",
		t.TempDir():                            "no batches under offsets/",
		file(t, "v3\n\n"+json):                 "version v1 or v2",
		file(t, "v1\n\n"+json+"\n{\"c\":{\"0"): "JSON is broken",
		file(t, "v1\n\n"+json+"\n"+json):       "two of the query's sources",
		file(t, "\xff\xfe{\x00"):               "UTF-16",
		file(t, strings.Repeat(" ", 16<<20+1)): "right file",
		folder(t, map[string]string{"offsets/0": "v1\n\n" + json}): "finished none",
	} {
		_, _, err := ReadOffsets(given)
		wantError(t, err, text)
	}
}

func TestParseTime(t *testing.T) {
	want := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	now := want.Add(time.Hour)
	for _, text := range []string{"2024-03-01", " 2024-03-01 00:00\n", "2024-03-01t00:00:00z", "2024-03-01 00:00:00.000", "2024-03-01T01:00+01:00", "2024-02-29T19:00:00-05:00"} {
		if got, err := ParseTime(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, refusal := range map[string]string{"": "write it like", "01/03/2024": "write it like", "1969-12-31": "since 1970", "2024-03-02": "future", "1h": "2024-03-01T00:00:00Z"} {
		_, err := ParseTime(text, now)
		wantError(t, err, refusal)
	}
}

func FuzzParseOffsets(f *testing.F) {
	f.Add("v1\n" + sparkSettings + "\n" + `{"a":{"0":1,"1":-2}}`)
	f.Fuzz(func(t *testing.T, text string) {
		offsets, _ := parseOffsets(text)
		for topic, partitions := range offsets {
			for number, offset := range partitions {
				if offset < earliest || number < 0 || int(number) >= len(partitions) {
					t.Errorf("accepted %q, partition %d, offset %d", topic, number, offset)
				}
			}
		}
	})
}

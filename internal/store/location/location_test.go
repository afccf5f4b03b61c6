package location

import (
	"strings"
	"testing"
)

var spellings = map[string]string{
	"s3://bucket":                       "s3://bucket",
	"S3A://bucket/":                     "s3://bucket",
	"s3n://my.bucket/Lake/raw//":        "s3://my.bucket/Lake/raw",
	"s3://bucket/50%25 é+x@y":           "s3://bucket/50%25 é+x@y",
	"gs://under_score/lake/":            "gs://under_score/lake",
	"gcs://bucket/lake":                 "gs://bucket/lake",
	"az://container/lake":               "azblob://container/lake",
	"abfs://container/lake":             "azblob://container/lake",
	"abfss://c@a1.dfs.core.windows.net": "abfss://c@a1.dfs.core.windows.net",

	"wasbs://c@A1.blob.core.windows.net/lake/":        "abfss://c@a1.dfs.core.windows.net/lake",
	"https://a1.blob.core.usgovcloudapi.net/c/lake/x": "abfss://c@a1.dfs.core.usgovcloudapi.net/lake/x",
}

var refusals = map[string]string{
	"/srv/lake":                       "not a URL",
	"hdfs://host/lake":                "hdfs:// lakes are not supported",
	"http://127.0.0.1:9000/bucket":    "AWS_ENDPOINT_URL",
	"s3://":                           "no bucket",
	"s3:///lake":                      "no bucket",
	"s3://key:SECRET@bucket/lake":     "no credentials",
	"s3://key:SEC/RET@bucket/lake":    "no credentials",
	"s3://127.0.0.1:9000/bucket":      "no credentials or port",
	"azblob://c/lake?sig=SECRET":      "takes no options",
	"s3://bucket/a//b":                "empty",
	"s3://bucket/a/../b":              "empty",
	"s3://bucket/.":                   "empty",
	"s3://bucket/a\nb":                "control character",
	"abfss://c@a.dfs.example.invalid": "no Azure storage account",

	"abfss://c:SECRET@a.dfs.core.windows.net":  "no credentials",
	"https://a.blob.core.windows.net":          "no bucket",
	"s3://bucket/" + strings.Repeat("x", 1000): "over 700 bytes",
}

func TestEachPlaceHasOneSpelling(t *testing.T) {
	for text, want := range spellings {
		if got, err := Parse(text); err != nil || got.String() != want {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestRefusalsKeepSecrets(t *testing.T) {
	for text, want := range refusals {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SEC") {
			t.Errorf("%.60s gives %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, texts := range []map[string]string{spellings, refusals} {
		for text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(first.String()); err != nil || again != first {
			t.Fatalf("%q gives %#v, whose spelling gives %#v, %v", text, first, again, err)
		}
	})
}

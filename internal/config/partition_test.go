package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestParsePartitionBy(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "[]",
		"\ufeff Region ,DATE ( sent.at ),\r\n":  "[Region date(sent.at)]",
		"date, days(date), hour(`a b`.\"c.d\")": "[date date(date) hour(`a b`.`c.d`)]",
		"hour(_meta.ingested_at), date(_META.timestamp), date(@timestamp)": "[hour(_meta.ingested_at) date(_META.timestamp) date(@timestamp)]",

		"month(at)":               `unknown function "month"; there are date(field) and hour(field)`,
		"date(at":                 `expected ")" at the end`,
		"date()":                  `expected a name at ")"`,
		"a b":                     `expected a comma at "b"`,
		"a, A":                    "A: it is given twice",
		"user.country":            "user.country: Delta partitions only by top-level columns",
		"_meta.partition":         "_meta.partition: of Lakeward's own columns",
		"date(_meta.offset)":      "date(_meta.offset): of Lakeward's own columns",
		"_key":                    "_key: this is Lakeward's own column",
		"a,b,c,d,e,f,g,h,i":       "more than 8 columns",
		strings.Repeat("a", 5000): "longer than 4 KiB",
	} {
		terms, err := ParsePartitionBy(text)
		got := fmt.Sprint(terms)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%.50q gives %s, want %s", text, got, want)
		}
	}
}

func FuzzParsePartitionBy(f *testing.F) {
	f.Add("region, date(a.`b c`), hour(_meta.timestamp)")
	f.Fuzz(func(t *testing.T, text string) {
		terms, err := ParsePartitionBy(text)
		for i := 0; err == nil && i < len(terms) && len(text) < maxPartitionByBytes/4; i++ {
			if again, err := ParsePartitionBy(terms[i].String()); err != nil || !reflect.DeepEqual(again, terms[i:i+1]) {
				t.Fatalf("%s reads back as %v, %v", terms[i], again, err)
			}
		}
	})
}

func TestPartitionByAsAListAndAsATopicConfig(t *testing.T) {
	topic := mustLoad(t, "topics:\n  - match: t\n    partition_by: [region, hour(device.at)]\n", nil).Topic("t")
	changed, err := topic.With(map[string]string{"lakeward.partition.by": "date(at)"})
	if topic.PartitionBy != "region, hour(device.at)" || changed.PartitionBy != "date(at)" || err != nil {
		t.Errorf("%q, and then %q, %v", topic.PartitionBy, changed.PartitionBy, err)
	}
}

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
)

// sample is a record as a client sends it, and as it is rebuilt from a row.
type sample struct {
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

type payload struct {
	ID   *int64  `json:"id"`
	Text *string `json:"text"`
}

// samples compress well, and mix in tombstones and records without a key.
func samples() []sample {
	records := make([]sample, 100)
	for i := range records {
		r := &records[i]
		r.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("a")}, {Key: "trace", Value: []byte("b")}, {Key: "flag"}}
		if i%7 != 3 {
			r.Key = fmt.Appendf(nil, "key-%d", i)
		}
		if i%10 != 9 {
			r.Value = fmt.Appendf(nil, `{"id":%d,"text":"%s"}`, 1<<53+i, strings.Repeat("naïve 日本 ", 100))
		}
	}
	return records
}

// variant is one client configuration, which writes the samples to a topic of its own.
type variant[Settings any] struct {
	settings   Settings
	compressed bool
}

func checkSamples[Settings any](s *server, variants map[string]variant[Settings]) {
	t := s.t
	t.Helper()
	want, plainBytes := samples(), 0
	for _, r := range want {
		plainBytes += len(r.Value)
	}
	topics := slices.Sorted(maps.Keys(variants))
	for _, topic := range topics {
		s.awaitRows(topic, len(want))
		// A client that misses a feature in the server's versions falls back to no compression without a word.
		got := s.metric(`lakeward_acknowledged_bytes_total{table="` + topic + `"}`)
		if compressed := got < float64(plainBytes)/2; got == 0 || compressed != variants[topic].compressed {
			t.Errorf("%s: %d bytes of values arrived as %.0f", topic, plainBytes, got)
		}
	}
	s.stop()

	type row struct {
		payload
		Rescued *string `json:"_rescued"`
		Meta    struct {
			sample
			Stream    string
			Offset    int
			Timestamp time.Time
			Tombstone bool
		} `json:"_meta"`
	}
	for i, rows := range read[row](s, "", topics...) {
		var got []sample
		for offset, r := range rows {
			if r.payload != (payload{}) {
				r.Meta.Value, _ = json.Marshal(r.payload)
			}
			if r.Meta.Offset != offset || r.Meta.Stream == "" || r.Meta.Timestamp.Year() < 2020 ||
				r.Meta.Tombstone != (r.Meta.Value == nil) || r.Rescued != nil {
				t.Errorf("%s: row %d is %+v", topics[i], offset, r)
			}
			got = append(got, r.Meta.sample)
		}
		// Comparing as JSON tells null from empty, and is far quicker than by reflection.
		if a, b := asJSON(t, want), asJSON(t, got); a != b {
			t.Errorf("%s (-sent +read):\n%s", topics[i], cmp.Diff(a, b))
		}
	}
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

func (s *server) metric(series string) float64 {
	s.t.Helper()
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(s.get("/metrics"))
	if match == nil {
		s.t.Fatalf("there is no metric %s", series)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	must(s.t, err)
	return value
}

func TestFranzGo(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	variants := map[string]variant[[]kgo.Opt]{
		"default": {nil, true},
		"none":    {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}, false},
		"gzip":    {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.GzipCompression())}, true},
		"snappy":  {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.SnappyCompression())}, true},
		"lz4":     {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.Lz4Compression())}, true},
		"zstd":    {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.ZstdCompression())}, true},
		"acks-0":  {[]kgo.Opt{kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()}, true},
		"acks-1":  {[]kgo.Opt{kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()}, true},
	}
	for topic, v := range variants {
		var records []*kgo.Record
		for _, r := range samples() {
			records = append(records, &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
		}
		if err := s.client(v.settings...).ProduceSync(patient(t), records...).FirstErr(); err != nil {
			t.Fatalf("%s: %v", topic, err)
		}
		if last := records[len(records)-1].Offset; topic != "acks-0" && last != int64(len(records)-1) {
			t.Errorf("%s: the last record was acknowledged at offset %d", topic, last)
		}
	}
	checkSamples(s, variants)
}

func TestConfluentKafka(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	variants := map[string]variant[map[string]string]{
		"default":    {nil, false},
		"idempotent": {map[string]string{"enable.idempotence": "true"}, false},
		"gzip":       {map[string]string{"compression.codec": "gzip"}, true},
		"snappy":     {map[string]string{"compression.codec": "snappy"}, true},
		"lz4":        {map[string]string{"compression.codec": "lz4"}, true},
		"zstd":       {map[string]string{"compression.codec": "zstd"}, true},
		"acks-0":     {map[string]string{"acks": "0"}, false},
		"acks-1":     {map[string]string{"acks": "1"}, false},
	}
	settings := map[string]map[string]string{}
	for topic, v := range variants {
		settings[topic] = v.settings
	}
	readers.Run(t, "testdata/produce.py", s.localhost(), writeFile(t, "records.json", asJSON(t, samples())), asJSON(t, settings))
	checkSamples(s, variants)
}

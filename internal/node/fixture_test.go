package node_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/node"
	"lakeward/internal/readers"
)

// fixturesDir has a folder for each format. Each holds what a server left when it was killed,
// once for each durability. They stand for users' data: never change or regenerate one.
const fixturesDir = "testdata/fixtures"

var durabilities = []string{"disk", "lake"}

// facts is what a fixture's clients sent and were told.
type facts struct {
	Killed time.Time
	// Rows has each table's acknowledged rows, as testdata/fixture_rows.py shows them.
	Rows map[string][]string
	// Producer's last batch to orders was Batch, which got Offset.
	Producer producer
	Batch    []byte
	Offset   int64
	// Open has a transaction that holds OpenRows for payments, and an offset of the group copiers.
	Open     producer
	OpenRows []string
	// Keyed was posted to events with an idempotency key.
	Keyed string
	// Stream is a persistent one of Avro records, which has had its first message.
	Stream   string
	SchemaID int
	// Unreleased is an MQTT message at QoS 2 that has been received, and no more.
	Unreleased string
}

// unpack copies a fixture into dir, and returns its facts.
func unpack(t *testing.T, fixture, dir string) (f facts) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o700))
	if out, err := exec.CommandContext(t.Context(), "tar", "-xzmf", fixture, "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("unpacking %s: %v\n%s", fixture, err, out)
	}
	data, err := os.ReadFile(filepath.Join(dir, "facts.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &f))
	return f
}

func durabilityOf(fixture string) string {
	return strings.TrimSuffix(filepath.Base(fixture), ".tar.gz")
}

func TestEveryFixtureOpens(t *testing.T) {
	fixtures, err := filepath.Glob(fixturesDir + "/*/*.tar.gz")
	if err != nil || len(fixtures) < len(durabilities) {
		t.Fatalf("found %v, %v", fixtures, err)
	}
	root := t.TempDir()
	var lakes []string
	var want []map[string][]string
	for _, fixture := range fixtures {
		for _, age := range []time.Duration{time.Minute, 10 * 365 * 24 * time.Hour} {
			name := fmt.Sprint(filepath.Base(filepath.Dir(fixture)), " ", durabilityOf(fixture), " after ", age)
			t.Run(name, func(t *testing.T) {
				dir := filepath.Join(root, name)
				f := unpack(t, fixture, dir)
				s := serve(t, dir, durabilityOf(fixture), node.Options{Now: clockFrom(f.Killed.Add(age))}, &f)
				if age < time.Hour {
					s.expectWhatExpires()
				}
				s.expectWhatLasts()
				must(t, s.stop())
				lakes, want = append(lakes, filepath.Join(dir, "lake")), append(want, f.Rows)
			})
		}
	}
	found := json.NewDecoder(bytes.NewReader(readers.Run(t, "testdata/fixture_rows.py", lakes...)))
	for i, lake := range lakes {
		var rows map[string][]string
		must(t, found.Decode(&rows))
		for _, expected := range want[i] {
			slices.Sort(expected)
		}
		same(t, "the rows in "+lake, rows, want[i])
	}
}

func (s *server) expectWhatExpires() {
	f := s.facts
	same(s.T, "the offset of a repeated batch", s.produceAs("", "orders", f.Batch), f.Offset)
	s.produce(&f.Producer, "orders", uncompressed, s.json("orders"))
	if answer := s.postKeyed(f.Keyed); !strings.Contains(answer, `"replayed":true`) {
		s.Errorf("a repeated request got %s", answer)
	}
	same(s.T, "the group's offset", s.committed("readers"), "1 kept")

	fetch := kmsg.NewPtrFetchRequest()
	fetch.Version, fetch.Topics = 4, []kmsg.FetchRequestTopic{{Topic: "orders", Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 20}}}}
	if got := s.call(fetch).(*kmsg.FetchResponse).Topics[0].Partitions[0]; !bytes.Contains(got.RecordBatches, []byte(`"row 1"`)) {
		s.Errorf("the first record of orders is not retained: error %d", got.ErrorCode)
	}
}

func (s *server) expectWhatLasts() {
	f := s.facts
	describe := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "notes", ConfigNames: []string{"lakeward.format"}},
	}}
	same(s.T, "the format of notes", *s.call(describe).(*kmsg.DescribeConfigsResponse).Resources[0].Configs[0].Value, "text")
	if answer := s.request("GET", "/subjects/visits-value/versions/1", ""); !strings.Contains(answer, fmt.Sprintf(`"id":%d`, f.SchemaID)) {
		s.Errorf("the registry answers %s", answer)
	}

	same(s.T, "an offset in an open transaction", s.committed("copiers"), "-1 ")
	s.endTransaction(f.Open, true)
	f.Rows["payments"] = append(f.Rows["payments"], f.OpenRows...)
	same(s.T, "that offset after the commit", s.committed("copiers"), "2 staged")

	stream := s.openStream()
	const resume, resumed = 2, 2
	same(s.T, "the stream's last offset", stream(bytesField(resume, bytesField(1, []byte(f.Stream)))), bytesField(resumed, varintField(1, 0)))
	stream(streamRecord(1, avroRecord, s.avro("main.shop.clicks")))

	same(s.T, "whether the MQTT session is kept", s.publishUnreleased(f.Unreleased), true)

	if held := s.table("held"); held.State != "paused" || held.PendingRecords == 0 {
		s.Errorf("the paused table is %+v", held)
	}
	s.request("POST", "/v1/tables/held/resume", "")
}

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/go-cmp/cmp"
)

// legacyCodecs are in the order of their numbers.
var legacyCodecs = []string{"none", "gzip", "snappy", "lz4"}

// legacyMillis is the timestamp of the first sample. Each next one is a millisecond earlier.
const legacyMillis = 1_500_000_000_000

// legacySamples have no headers, and a key that is empty but not null.
func legacySamples() []sample {
	records := samples()
	for i := range records {
		records[i].Headers = records[i].Headers[:0]
	}
	records[1].Key = []byte{}
	records[59].Key = []byte("key") // kafka-python refuses a record with neither key nor value.
	return records
}

// legacyRun is what one client was told to send to one topic.
type legacyRun struct {
	legacyFormat
	records []sample
}

func checkLegacyRuns(s *server, tap *legacyTap, runs map[string]legacyRun) {
	t := s.t
	t.Helper()
	topics := slices.Sorted(maps.Keys(runs))
	for _, topic := range topics {
		s.awaitRows(topic, len(runs[topic].records))
		plainBytes := 0
		for _, r := range runs[topic].records {
			plainBytes += len(r.Value)
		}
		stored := s.metric(`lakeward_acknowledged_bytes_total{table="` + topic + `"}`)
		if compressed := stored < float64(plainBytes)/2; compressed != (runs[topic].Codec != 0) {
			t.Errorf("%s: %d bytes of values were stored as %.0f", topic, plainBytes, stored)
		}
	}
	s.stop()

	type row struct {
		payload
		Meta struct {
			sample
			Offset    int
			Timestamp *time.Time
			Tombstone bool
		} `json:"_meta"`
	}
	tap.mu.Lock()
	defer tap.mu.Unlock()
	for i, rows := range read[row](s, "", topics...) {
		topic, run := topics[i], runs[topics[i]]
		// librdkafka leaves a set uncompressed if that is smaller.
		seen := maps.Clone(tap.formats[topic])
		if run.Codec != 0 {
			delete(seen, legacyFormat{Magic: run.Magic})
		}
		if len(seen) != 1 || !seen[run.legacyFormat] {
			t.Errorf("%s: the wire carried %+v", topic, tap.formats[topic])
		}
		var got []sample
		for offset, r := range rows {
			if r.payload != (payload{}) {
				r.Meta.Value, _ = json.Marshal(r.payload)
			}
			stamp := r.Meta.Timestamp
			timely := stamp == nil
			if run.Magic == 1 {
				timely = stamp != nil && stamp.UnixMilli() == legacyMillis-int64(offset)
			}
			if !timely || r.Meta.Offset != offset || r.Meta.Tombstone != (r.Meta.Value == nil) {
				t.Fatalf("%s: row %d has offset %d, timestamp %v and tombstone %v", topic, offset, r.Meta.Offset, stamp, r.Meta.Tombstone)
			}
			got = append(got, r.Meta.sample)
		}
		if a, b := asJSON(t, run.records), asJSON(t, got); a != b {
			t.Errorf("%s (-sent +read):\n%.2000s", topic, cmp.Diff(a, b))
		}
	}
}

func legacyTopic(client string, magic, codec int) (string, legacyRun) {
	return fmt.Sprintf("%s-v%d-%s", client, magic, legacyCodecs[codec]), legacyRun{legacyFormat: legacyFormat{byte(magic), byte(codec)}, records: legacySamples()}
}

func TestLegacySarama(t *testing.T) {
	t.Parallel()
	s, tap := serveBehindLegacyTap(t)
	runs := map[string]legacyRun{}
	for magic, version := range []sarama.KafkaVersion{sarama.V0_8_2_0, sarama.V0_10_2_0} {
		for codec := range legacyCodecs {
			if magic == 0 && legacyCodecs[codec] == "lz4" {
				continue // sarama refuses it.
			}
			topic, run := legacyTopic("sarama", magic, codec)
			runs[topic] = run
			config := sarama.NewConfig()
			config.Version, config.Producer.Compression, config.Producer.Return.Successes = version, sarama.CompressionCodec(codec), true
			producer, err := sarama.NewSyncProducer([]string{tap.address}, config)
			must(t, err)
			var messages []*sarama.ProducerMessage
			for i, r := range run.records {
				messages = append(messages, &sarama.ProducerMessage{
					Topic: topic, Key: sarama.ByteEncoder(r.Key), Value: sarama.ByteEncoder(r.Value), Timestamp: time.UnixMilli(legacyMillis - int64(i)),
				})
			}
			must(t, producer.SendMessages(messages))
			must(t, producer.Close())
			if last := messages[len(messages)-1].Offset; last != int64(len(messages)-1) {
				t.Errorf("%s: the last record was acknowledged at offset %d", topic, last)
			}
		}
	}
	checkLegacyRuns(s, tap, runs)
}

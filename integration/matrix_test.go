//go:build interop

package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// TestInteropMatrix puts each client through the same plan, against a server of
// its own, and holds docs/clients.md to what it saw.
func TestInteropMatrix(t *testing.T) {
	t.Parallel()
	results := make([]*matrixResult, len(matrixClients))
	t.Cleanup(func() { checkMatrixPage(t, results) })
	for i, client := range matrixClients {
		t.Run(client.id, func(t *testing.T) {
			t.Parallel()
			r := newMatrixRun(t, client)
			result := matrixResult{client: client, version: r.driver.version}
			result.createsTopics = r.newTopic()
			result.defaults = r.plain("defaults", matrixSettings{})
			result.codecs = r.codecs()
			r.nullHeader()
			r.explicitPartitions()
			result.safest = r.restarts()
			if client.transactionSetting != "" {
				r.transactions()
			}
			r.readBack()
			results[i] = &result
		})
	}
}

// Other servers have answered this load with OUT_OF_ORDER_SEQUENCE_NUMBER.
func TestInteropIdempotentSaramaOverManyPartitions(t *testing.T) {
	t.Parallel()
	const topic = "many" + matrixSpread
	r := newMatrixRun(t, matrixSaramaClient)
	records := matrixRecords(0, 30_000)
	for i := range records {
		records[i].Headers = records[i].Headers[:1]
	}
	r.create(topic)
	r.deliver(matrixStep{Topic: topic, Settings: r.client.safest, Records: records})
	if !r.manner(topic).idempotent {
		t.Error("the batches carry no producer id")
	}
	partitions := map[int32]bool{}
	for _, b := range r.tap.seen(topic) {
		partitions[b.partition] = true
		if b.code != 0 || b.epoch != 0 {
			t.Fatalf("a batch was refused: %+v", b)
		}
	}
	if len(partitions) != matrixPartitions {
		t.Errorf("batches went only to the partitions %v", partitions)
	}
	r.expect(topic, matrixClaim{sent: records, once: true})
	r.readBack()
}

// newTopic says whether the client's defaults write to a topic that is not there yet.
func (r *matrixRun) newTopic() bool {
	step := matrixStep{Topic: "new", Settings: matrixSettings{}, Records: matrixRecords(0, 100)}
	failure := matrixFailure(r.send(step))
	if failure != "" {
		if r.client.creating == nil {
			r.t.Fatalf("writing to a new topic: %s", failure)
		}
		step.Topic, step.Settings = "new-on-request", r.client.creating
		r.deliver(step)
	}
	r.expectExactly(step.Topic, step.Records)
	return failure == ""
}

// plain sends records of every shape to a topic of one partition.
func (r *matrixRun) plain(topic string, settings matrixSettings) matrixManner {
	records := matrixRecords(0, 100)
	records[10].Key = nil
	records[20].Key = []byte{}
	records[30].Key = []byte{0xff, 0x00, 0xfe}
	// Framed codecs cut this one into several blocks.
	records[40].Value = matrixValue(40, strings.Repeat("naïve 日本 ", 20_000))
	records[99].Value = nil
	r.create(topic)
	r.deliver(matrixStep{Topic: topic, Settings: settings, Records: records})
	r.expectExactly(topic, records)
	return r.manner(topic)
}

func (r *matrixRun) codecs() (compressed []string) {
	for _, codec := range matrixCodecs {
		value, ok := r.client.codecs[codec]
		if !ok {
			if !strings.Contains(r.client.codecNote, codec) {
				r.t.Errorf("%s is neither tried nor accounted for", codec)
			}
			continue
		}
		if got := r.plain("codec-"+codec, matrixSettings{r.client.codecSetting: value}).codec; got != codec {
			r.t.Errorf("asked for the codec %s, the client used %s", codec, got)
		} else if codec != "none" {
			compressed = append(compressed, codec)
		}
	}
	return compressed
}

func (r *matrixRun) nullHeader() {
	step := matrixStep{Topic: "null-header", Settings: matrixSettings{}, Records: matrixRecords(0, 100)}
	for i := range step.Records {
		step.Records[i].Headers = append(step.Records[i].Headers, matrixHeader{Key: "null"})
	}
	r.create(step.Topic)
	if !r.client.refusesNullHeaders {
		r.deliver(step)
		r.expectExactly(step.Topic, step.Records)
	} else if slices.Contains(r.send(step), "") || len(r.tap.seen(step.Topic)) > 0 {
		r.t.Error("the client is listed as refusing a null header, but sent one")
	}
}

func (r *matrixRun) explicitPartitions() {
	step := matrixStep{Topic: "explicit" + matrixSpread, Settings: matrixSettings{}, Records: matrixRecords(0, 100*matrixPartitions)}
	for i := range step.Records {
		step.Records[i].Partition = new(int32(matrixPartitions - 1 - i/100))
	}
	r.create(step.Topic)
	r.deliver(step)
	r.expectExactly(step.Topic, step.Records)
}

// transactions aborts one between two that commit.
func (r *matrixRun) transactions() {
	const topic, count = "transactions" + matrixSpread, 200
	settings := matrixSettings{r.client.transactionSetting: "matrix"}
	maps.Copy(settings, r.client.safest)
	r.create(topic)
	var committed []matrixRecord
	for i, end := range []string{"commit", "abort", "commit"} {
		before, records := r.tap.acknowledged(topic), matrixRecords(i*count, count)
		r.deliver(matrixStep{Topic: topic, Settings: settings, Records: records, End: end})
		if stored := r.tap.acknowledged(topic) - before; stored < count {
			r.t.Errorf("transaction %d: the server stored only %d of %d records before the %s", i, stored, count, end)
		}
		if end == "commit" {
			committed = append(committed, records...)
		}
	}
	if manner := r.manner(topic); !manner.transactional {
		r.t.Errorf("with a transactional id the client sent %+v", manner)
	}
	r.expect(topic, matrixClaim{sent: committed, once: true})
}

// matrixRecords each compress well alone, since some clients send a batch
// uncompressed if the codec does not shrink it.
func matrixRecords(firstID, count int) []matrixRecord {
	records := make([]matrixRecord, count)
	for i := range records {
		records[i] = matrixRecord{
			Key: fmt.Appendf(nil, "key-%d", firstID+i), Value: matrixValue(firstID+i, "naïve 日本"),
			Headers: []matrixHeader{
				{"trace", []byte("b")}, {"trace", []byte("a\xff")}, {"empty", []byte{}},
				{"größe", []byte(strings.Repeat("long ", 100))},
			},
		}
	}
	return records
}

func matrixValue(id int, text string) []byte {
	return fmt.Appendf(nil, `{"id":%d,"text":"%s"}`, id, text)
}

//go:build interop

package integration

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/entry"
	"lakeward/internal/jvm"
)

func importNoise(sizeBytes int) []byte {
	noise := make([]byte, sizeBytes)
	_, _ = rand.Read(noise)
	return noise
}

func importMistakes(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "mistakes", 2)
	r.produce(10, 0, 1)
	r.exits(2, "name the cluster to copy from", "--source", "")
	r.fails(`the source has no topic "mistyped"`, "mistyped")
	r.fails("offset 11 is beyond its end, 10", "--from-offsets", `{"mistakes":{"0":0,"1":11}}`)
	r.fails("name 3 partitions .* has 2", "--from-offsets", `{"mistakes":{"0":0,"1":0,"2":0}}`)
	r.fails(`none for topic "mistakes"`, "--from-offsets", `{"other":{"0":0}}`)
	r.exits(2, "--from-offsets", "--from-offsets", "")
	r.exits(2, "not both", "--from-offsets", "{}", "--from-time", "2024-01-01")
	r.exits(2, "--table takes one topic", "--table", "a", "second")
	r.fails("_lakeward", "--table", "_lakeward")
	r.fails("knows of no import", "--forget")
	if cursors := r.server.get("/v1/topics/mistakes/cursors"); !strings.Contains(cursors, `"cursors":[]`) {
		t.Errorf("a refused import has begun: %s", cursors)
	}
	if topics, err := r.admin.ListTopics(patient(t)); err != nil || topics.Has("mistyped") {
		t.Errorf("the import has created a topic at the source: %v", err)
	}
	r.server.stop()
	r.exits(3, "no answer from ")
}

func importAfterRetention(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "retained", 1)
	r.produce(10, 0)
	r.removeBefore(4)
	r.fails("removed offsets 2 to 3, which were not copied", "--from-offsets", `{"retained":{"0":2}}`)
	r.transact(r.producer(kgo.TransactionalID("retained")), 4, 0)(kgo.TryAbort)
	await(t, "the marker", func() bool {
		ends, err := r.admin.ListCommittedOffsets(patient(t), r.topic)
		return err == nil && ends[r.topic][0].Offset == 15
	})
	r.succeeds()
	// Nothing is lost here, though the offsets after the last record are gone.
	r.removeBefore(15)
	r.ends(r.start(r.topic), 0, `retained +0 +4 +15 +0 +6 +6 no longer at the source`)
	r.produce(10, 0)
	r.removeBefore(20)
	r.fails("removed offsets 15 to 19, which were not copied")
	r.ends(r.start(r.topic, "--skip-lost"), 0, "Skipping: the source has removed offsets 15 to 19")
	r.keep(func(record *kgo.Record) bool { return record.Offset >= 20 || record.Offset >= 4 && record.Offset < 10 })
	r.verify()
}

func importRecreated(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "again", 1)
	r.produce(10, 0)
	following := r.start(r.topic, "--follow")
	r.server.awaitRows(r.topic, 10)
	deleted, err := r.admin.DeleteTopic(patient(t), r.topic)
	must(t, cmp.Or(err, deleted.Err))
	r.create(1)
	r.produce(30, 0)
	r.ends(following, 1, "was deleted and created again")
	r.fails("was deleted and created again.*lakeward import --forget again")
	r.ends(r.start("--forget", r.topic), 0, "Forgot")
	r.succeeds()
	if rows := read[importedRow](r.server, "n", r.topic)[0]; len(rows) != 40 {
		t.Errorf("got %d rows, want those of both topics", len(rows))
	}
}

func importOversized(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "oversized", 1, "max.message.bytes=90000000")
	records := r.records(7, 0)
	records[1].Headers = []kgo.RecordHeader{{Key: "fits", Value: importNoise(3 << 20)}}
	records[2].Value = importNoise(17 << 20)
	records[5].Value = bytes.Repeat([]byte("a"), 65<<20)
	r.committed = r.send(r.producer(kgo.ProducerBatchMaxBytes(80<<20)), records)
	r.fails("the record at offset 2 .* beyond the server's limits .*--skip-oversized")
	r.ends(r.start(r.topic, "--skip-oversized"), 5, "offset 2 has", "offset 5 has", `7 +5 +DIFFERENT`)
	r.exits(5, "the counts differ in 1 of 1 partitions")
	r.keep(func(record *kgo.Record) bool { return record.Offset != 2 && record.Offset != 5 })
	r.verify()
}

// The server gets too few records for one partition and too many for another,
// while the import believes that all went well.
func importMiscounted(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "miscounted", 3)
	r.produce(1, 0, 1, 2)
	r.produce(1, 0, 1, 2)
	gate := newImportGate(t, r.server)
	gate.set(r.server, func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		var builder entry.Builder
		for range request.URL.Query().Get("partition")[0] - '0' + 1 {
			builder.Add(-1, nil, []byte("{}"))
		}
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(builder.Batch())), int64(len(builder.Batch()))
		forward.ServeHTTP(w, request)
	})
	r.ends(r.start(r.topic, "--server", gate.url), 5, `0 +0 +2 +2 +1 +DIFFERENT`, `1 +0 +2 +2 +2 +equal`, `2 +0 +2 +2 +3 +DIFFERENT`, "differ in 2 of 3")
}

// The broker loses the end of a log, as after an unclean election, while
// another import goes on across the outage.
func importTruncated(t *testing.T, kafka *jvm.Broker) {
	bystander := newImportRig(t, kafka, "bystander", 1)
	bystander.produce(10, 0)
	following := bystander.start(bystander.topic, "--follow")
	bystander.server.awaitRows(bystander.topic, 10)

	r := newImportRig(t, kafka, "truncated", 1)
	r.produce(10, 0)
	segment := filepath.Join(kafka.Data, "truncated-0", "00000000000000000000")
	before, err := os.Stat(segment + ".log")
	must(t, err)
	r.produce(10, 0)
	r.succeeds()
	kafka.Stop()
	must(t, os.Truncate(segment+".log", before.Size()))
	must(t, os.Remove(segment+".index"))
	kafka.Start()
	r.awaitPartitions(1)
	r.fails("truncated to offset 10 after the import had reached 20")
	// Now only the leader epoch tells.
	r.produce(30, 0)
	r.fails("truncated to offset 10 after the import had reached 20")
	if r.stored() != 20 {
		t.Errorf("%d records are stored, want 20", r.stored())
	}

	bystander.produce(10, 0)
	bystander.server.awaitRows(bystander.topic, 20)
	must(t, following.cmd.Process.Signal(os.Interrupt))
	bystander.ends(following, 0, "Waiting and trying again", "20 records .* equal")
}

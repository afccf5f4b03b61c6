//go:build interop

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
	"lakeward/internal/readers"
)

// The subtests share one broker and take turns, since one of them restarts it.
func TestInteropImport(t *testing.T) {
	certificates := newImportCertificates(t)
	settings := certificates.brokerSettings()
	settings["log.cleaner.backoff.ms"] = "100"
	kafka := jvm.StartBroker(t, settings, "SSL", "SASL_SSL", "SASL_PLAINTEXT")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *jvm.Broker)
	}{
		{"killed", importKilled},
		{"two at once", importTwice},
		{"from a time", importFromTime},
		{"from a checkpoint", importFromCheckpoint},
		{"follow", importFollowing},
		{"open transaction", importOpenTransaction},
		{"compacted", importCompacted},
		{"paused", importPaused},
		{"existing tables", importIntoExistingTables},
		{"security", certificates.importSecurely},
		{"secured server", importIntoSecuredServer},
		{"mistakes", importMistakes},
		{"retention", importAfterRetention},
		{"created again", importRecreated},
		{"oversized", importOversized},
		{"miscounted", importMiscounted},
		{"truncated", importTruncated},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, kafka) })
	}
}

func importKilled(t *testing.T, kafka *jvm.Broker) {
	// Partition 3 stays empty, and partition 4 gets only aborted records.
	r := newImportRig(t, kafka, "killed", 5)
	first, second := r.producer(kgo.TransactionalID("first")), r.producer(kgo.TransactionalID("second"))
	for _, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		endFirst, endSecond := r.transact(first, 100, 0, 1, 2), r.transact(second, 100, 0, 1, 2, 4)
		r.committed = append(r.committed, r.send(r.producer(kgo.ProducerBatchCompression(codec)), r.records(2000, 0, 1, 2))...)
		endFirst(kgo.TryCommit)
		endSecond(kgo.TryAbort)
		r.transact(second, 10, 0, 1)(kgo.TryCommit)
	}
	r.transact(first, 10, 0)(kgo.TryAbort)

	gate, stored := newImportGate(t, r.server), 0
	midCopy := func(what string) {
		t.Helper()
		now := r.stored()
		if t.Logf("%s with %d of %d records stored", what, now, len(r.committed)); now <= stored || now >= len(r.committed) {
			t.Fatalf("that is not in mid-copy: %d were stored before", stored)
		}
		stored = now
	}
	for kill := range 5 {
		reached, release := gate.hold(r.server, kill%2 == 0)
		process := r.start(r.topic, "--server", gate.url)
		process.await("a batch to be held", reached)
		process.kill()
		release()
		midCopy("killed the import")
	}
	reached, release := gate.hold(r.server, true)
	process := r.start(r.topic, "--server", gate.url)
	process.await("a batch to be held", reached)
	r.server.kill()
	release()
	process.awaitImportNotice("Waiting and trying again")
	r.server = serve(t, r.server.dir)
	midCopy("killed the server")
	gate.set(r.server, nil)
	t.Log(r.ends(process, 0, "31,600 records are imported and committed. The counts are equal", `killed +3 +0 +0 +0 +0 +equal`, `killed +4 +0 +505 +0 +0 +equal`))
	r.succeeds()
	r.verify()
}

func importTwice(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "twice", 2)
	r.produce(3000, 0, 1)
	gate := newImportGate(t, r.server)
	reached, release := gate.delay(r.server)
	slow := r.start(r.topic, "--server", gate.url)
	slow.await("a batch to be delayed", reached)
	r.succeeds()
	release()
	r.ends(slow, 0, "another import may be running", "6,000 records .* equal")
	r.verify()
}

func importFromTime(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "timed", 3)
	r.produce(5, 2) // All of these are too early.
	r.produce(50, 0, 1)
	from := importEpoch.Add(40 * time.Second)
	r.keep(func(record *kgo.Record) bool { return !record.Timestamp.Before(from) })
	r.succeeds("--from-time", "2024-03-01T01:00:40+01:00")
	r.produce(5, 0, 2)
	r.succeeds("--from-time", "2024-03-01 00:00:40")
	r.fails("began at time 2024-03-01T00:00:40Z .* cannot begin at time 2024-03-01T00:00:00Z", "--from-time", "2024-03-01")
	r.fails("cannot begin at the earliest offset", "--from-offsets", `{"timed":{"0":-2,"1":-2,"2":-2}}`)
	r.produce(5, 1)
	r.succeeds()
	r.verify()
}

func importFromCheckpoint(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "spark", 3)
	r.produce(30, 0, 1, 2)
	dir := t.TempDir()
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	// The query has never seen partition 2, and did not finish batch 11.
	for batch := 9; batch <= 11; batch++ {
		write(fmt.Sprint("offsets/", batch), fmt.Sprintf("v1\n{\"batchWatermarkMs\":0,\"batchTimestampMs\":1,\"conf\":{}}\n{\"spark\":{\"1\":%d,\"0\":%d}}", 2*batch, batch))
	}
	write("commits/9", "v1\n{}")
	write("commits/10", "v1\n{}")
	r.ends(r.start("--from-offsets", dir), 0, "after batch 10", "began batch 11", "new partition, 2", "The counts are equal")
	r.succeeds("--from-offsets", filepath.Join(dir, "offsets/10"))
	write("commits/11", "v1\n{}")
	r.fails("began at offset 10 .* cannot begin at offset 11", "--from-offsets", dir)
	r.keep(func(record *kgo.Record) bool { return record.Offset >= []int64{10, 20, 0}[record.Partition] })
	r.verify()

	json := `{"spark":{"0":25,"1":-1,"2":-2}}`
	r.ends(r.start("--from-offsets", json, "--table", "other"), 0, `spark +0 +25 +30 +5 +5`, `spark +1 +30 +30 +0 +0`, `spark +2 +0 +30 +30 +30`)
	r.produce(1, 1)
	r.ends(r.start("--from-offsets", json, "--table", "other"), 0, `spark +1 +30 +31 +1 +1`)
	r.server.awaitRows("other", 36)
}

func importFollowing(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "followed", 1)
	r.produce(10, 0)
	process := r.start(r.topic, "--follow")
	r.server.awaitRows(r.topic, 10)
	grown, err := r.admin.UpdatePartitions(patient(t), 3, r.topic)
	must(t, err)
	must(t, grown.Error())
	r.awaitPartitions(3)
	r.produce(10, 0, 2)
	r.server.awaitRows(r.topic, 30)
	r.produce(10, 0, 1, 2)
	must(t, process.cmd.Process.Signal(os.Interrupt))
	r.ends(process, 0, "new partition, 2", "60 records .* The counts are equal")
	r.verify()
}

// The last stable offset comes to rest after aborted records whose marker lies beyond it.
func importOpenTransaction(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "open", 1)
	r.produce(10, 0)
	abort := r.transact(r.producer(kgo.TransactionalID("aborted")), 5, 0)
	end := r.transact(r.producer(kgo.TransactionalID("open")), 5, 0)
	abort(kgo.TryAbort)
	r.produce(10, 0)
	process := r.start(r.topic)
	process.awaitImportNotice("open transaction at offset 15")
	must(t, process.cmd.Process.Signal(os.Interrupt))
	r.ends(process, 130, "interrupted; run the same command again")
	if process = r.start(r.topic); r.stored() != 10 {
		t.Errorf("%d records are stored, want those before the transaction", r.stored())
	}
	process.awaitImportNotice("open transaction at offset 15")
	end(kgo.TryCommit)
	r.ends(process, 0, "25 records .* equal")
	r.verify()
}

func importCompacted(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "compacted", 1, "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0")
	client := r.producer()
	// Each batch is more than segment.ms after the last, so it starts a segment.
	write := func(keys string) {
		records := r.records(len(keys), 0)
		r.made += 7
		for i, record := range records {
			record.Key, record.Value = []byte{keys[i]}, fmt.Appendf(nil, `{"n":%d}`, i)
		}
		r.committed = append(r.committed, r.send(client, records)...)
	}
	awaitOffsets := func(want string) {
		await(t, "the cleaner to leave offsets "+want, func() bool {
			consumer := r.producer(kgo.ConsumeTopics(r.topic), kgo.FetchMaxWait(10*time.Millisecond))
			defer consumer.Close()
			var offsets []string
			for last := int64(-1); last < r.committed[len(r.committed)-1].Offset; {
				fetches := consumer.PollFetches(patient(t))
				must(t, fetches.Err())
				fetches.EachRecord(func(record *kgo.Record) { offsets, last = append(offsets, fmt.Sprint(record.Offset)), record.Offset })
			}
			return strings.Join(offsets, " ") == want
		})
	}
	write("abcdef")
	write("bdf")
	write("y")
	awaitOffsets("0 2 4 6 7 8 9")
	r.ends(r.start("--from-offsets", `{"compacted":{"0":1}}`), 0, `compacted +0 +1 +10 +6 +6 +equal`)
	write("ce")
	write("z")
	awaitOffsets("0 6 7 8 9 10 11 12")
	r.ends(r.start(r.topic), 0, `compacted +0 +1 +13 +7 +9 +2 no longer at the source`, "could not be compared")
	r.keep(func(record *kgo.Record) bool { return record.Offset > 5 || record.Offset == 2 || record.Offset == 4 })
	r.verify()
}

func importPaused(t *testing.T, kafka *jvm.Broker) {
	r := newImportRig(t, kafka, "paused", 1)
	r.server.stop()
	r.server = serve(t, r.server.dir, "--quota", "1MiB", "--commit-interval", "100ms")
	r.produce(10, 0)
	r.succeeds()
	r.server.shell(`"$LAKEWARD" pause paused`)
	r.produce(10, 0)
	process := r.start(r.topic)
	process.awaitImportNotice(`table "paused" is paused`)
	must(t, process.cmd.Process.Signal(os.Interrupt))
	if output := r.ends(process, 130, `20 +20 +equal`); strings.Contains(output, "committed") {
		t.Errorf("it claims too much:\n%s", output)
	}

	// These fill the topic's quota.
	records := r.records(8, 0)
	for _, record := range records {
		record.Headers = []kgo.RecordHeader{{Key: "noise", Value: importNoise(600 << 10)}}
	}
	r.committed = append(r.committed, r.send(r.producer(), records)...)
	process = r.start(r.topic)
	process.awaitImportNotice("quota")
	r.server.shell(`"$LAKEWARD" resume paused`)
	r.ends(process, 0, "28 records .* equal")
	r.verify()
}

// One run has two topics. Another program made their tables, and Lakeward can append to only one.
func importIntoExistingTables(t *testing.T, kafka *jvm.Broker) {
	r, refused := newImportRig(t, kafka, "existing", 2), newImportRig(t, kafka, "refused", 1)
	r.produce(10, 0, 1)
	refused.produce(3, 0)
	r.server.stop()
	const create = `import sys, deltalake, pyarrow
schema = pyarrow.schema([("n", pyarrow.int64()), ("padding", pyarrow.string())])
deltalake.DeltaTable.create(sys.argv[1], schema)
deltalake.DeltaTable.create(sys.argv[2], schema).alter.add_constraint({"even": "n % 2 = 0"})`
	readers.Run(t, writeFile(t, "create.py", create), r.server.table(r.topic), r.server.table(refused.topic))
	r.server = serve(t, r.server.dir, "--evolve")
	process := r.start("existing,refused")
	process.awaitImportNotice(`table "refused" is parked`)
	must(t, process.cmd.Process.Signal(os.Interrupt))
	r.ends(process, 130, `existing +1 +0 +10 +10 +10 +equal`, `refused +0 +0 +3 +3 +3 +equal`, `parked: .*"even"`)
	r.verify()
}

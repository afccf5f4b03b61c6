package integration

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// loadDuration is how long a load goes on that has no natural end.
	loadDuration = 8 * time.Second
	memorySlack  = 1.25
)

// trial is one load on one budget, which may take several processes.
type trial struct {
	*traffic
	*server
	b       *testing.B
	flags   []string
	peakMiB float64
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func (s *server) peakMiB() float64 {
	s.t.Helper()
	return peakResidentMiB(s.t, s.cmd.Process.Pid)
}

func peakResidentMiB(tb testing.TB, pid int) float64 {
	tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(tb, err)
	kiB, err := strconv.ParseFloat(string(highWater.FindSubmatch(status)[1]), 64)
	must(tb, err)
	return kiB / 1024
}

// restart kills the server, and returns how long the next takes to acknowledge.
func (r *trial) restart(topic string) time.Duration {
	r.peakMiB = max(r.peakMiB, r.server.peakMiB())
	r.kill()
	started := time.Now()
	r.server = serve(r.b, r.dir, r.flags...)
	r.send(r.connect(r.server), topic, events(1))
	return time.Since(started)
}

func BenchmarkMemory(b *testing.B) {
	for _, load := range []struct {
		name string
		run  func(*trial)
	}{
		{"connections", manyConnections},
		{"topics", manyTopics},
		{"stalled", stalledRequests},
		{"compressible-small", compressibleRecords},
		{"compressible-huge", compressibleRecord},
		{"backlog", largeBacklog},
	} {
		b.Run(load.name, func(b *testing.B) {
			for _, budgetMiB := range []int{512, 1024} {
				b.Run(fmt.Sprintf("%dMiB", budgetMiB), func(b *testing.B) {
					r := &trial{traffic: newTraffic(b), b: b, flags: []string{fmt.Sprintf("--memory=%dMiB", budgetMiB)}}
					r.server = serve(b, b.TempDir(), r.flags...)
					load.run(r)
					r.wait()
					r.awaitDrained()
					r.peakMiB = max(r.peakMiB, r.server.peakMiB())
					r.stop()
					r.check(r.server)
					report(b, "peak memory", r.peakMiB, memorySlack*float64(budgetMiB), "MiB")
				})
			}
		})
	}
}

func manyConnections(r *trial) {
	wires := make([]*wire, 2048)
	for i := range wires {
		wires[i] = r.connect(r.server)
	}
	batches, topics := make([]batch, 127), topicNames(4)
	for i := range batches {
		batches[i] = events(500)
	}
	for i, w := range wires {
		r.run(w, batches[i%len(batches)], 1, 0, topics[i%len(topics)])
	}
}

// manyTopics has all tables commit, write checkpoints and be opened at the same time.
func manyTopics(r *trial) {
	topics, b := topicNames(1000), events(100)
	for _, topic := range topics {
		r.createTable(topic, 1)
	}
	for some := range slices.Chunk(topics, 20) {
		r.start(r.server, b, 2, 0, some...)
	}
	r.wait()
	r.awaitDrained()
	r.await("the checkpoints", func() bool {
		topics = slices.DeleteFunc(topics, func(topic string) bool { return len(r.logFiles(topic, "_last_checkpoint")) > 0 })
		return len(topics) == 0
	})
	r.restart("topic-0")
	r.await("the tables to be opened", func() bool {
		time.Sleep(100 * time.Millisecond) // Asking costs the server time.
		return !slices.ContainsFunc(slices.Collect(maps.Values(r.states())), func(s tableState) bool { return s.Version < 0 })
	})
}

// createTable makes a table like the server's own, but with frequent checkpoints.
func (s *server) createTable(name string, checkpointInterval int) {
	s.t.Helper()
	const schema = `{"type":"struct","fields":[{"name":"id","type":"long","nullable":true,"metadata":{}}]}`
	commit := fmt.Sprintf(`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":%q,"format":{"provider":"parquet","options":{}},"schemaString":%q,"partitionColumns":[],`+
		`"configuration":{"lakeward.evolve":"true","delta.checkpointInterval":"%d"}}}
`, uuid.NewString(), schema, checkpointInterval)
	log := filepath.Join(s.table(name), "_delta_log")
	must(s.t, os.MkdirAll(log, 0o750))
	must(s.t, os.WriteFile(filepath.Join(log, fmt.Sprintf("%020d.json", 0)), []byte(commit), 0o600))
}

// stalledRequests keeps 200 connections one byte short of a request, and replaces
// each that the server drops.
func stalledRequests(r *trial) {
	large := events(15_000)
	request := append((&wire{timeout: 30 * time.Second}).frame("stalled", large), large.records[:len(large.records)-1]...)
	ctx, cancel := context.WithTimeout(r.ctx, loadDuration+5*time.Second) // past the first refusals
	defer cancel()
	var stallers sync.WaitGroup
	for range 200 {
		stallers.Go(func() {
			for ctx.Err() == nil {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.kafka)
				if err != nil {
					continue
				}
				stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
				_, _ = conn.Write(request)
				_, _ = conn.Read(make([]byte, 1)) // until the server or the time ends it
				stop()
				_ = conn.Close()
			}
		})
	}
	var slowest time.Duration
	for w, b := r.connect(r.server), events(500); ctx.Err() == nil; {
		started := time.Now()
		if !r.send(w, "ordinary", b) {
			break
		}
		slowest = max(slowest, time.Since(started))
	}
	stallers.Wait()
	report(r.b, "slowest ordinary request", slowest.Seconds(), 1, "s")
}

// inflatedBytesMax is the server's limit for a batch.
const inflatedBytesMax = 64 << 20

var codecs = map[string]kgo.CompressionCodec{
	"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func compressibleRecords(r *trial) {
	value := fmt.Appendf(nil, `{"id":1,"text":"%s"}`, bytes.Repeat([]byte("a"), 39))
	sendCompressed(r, newBatch(1_000_000, func(int) []byte { return value }), "small", 2)
	r.startOrdinary()
}

// compressibleRecord sends a value that fits a column, one that is rescued and one
// that is rejected, since each is copied in its own way.
func compressibleRecord(r *trial) {
	text := bytes.Repeat([]byte("a"), inflatedBytesMax-100)
	r.startOrdinary()
	for name, format := range map[string]string{"column": `{"text":"%s"}`, "rescued": `{"id":"%s"}`, "rejected": `{"id":"%s`} {
		for codec := range codecs {
			r.createTable(name+"-"+codec, 100)
		}
		sendCompressed(r, newBatch(1, func(int) []byte { return fmt.Appendf(nil, format, text) }), name, 1)
	}
	r.wait()
	for codec := range codecs {
		topic := "rejected-" + codec
		r.acknowledged[topic+"~rejected"] = r.acknowledged[topic]
		delete(r.acknowledged, topic)
	}
}

// startOrdinary keeps the WAL's and the workers' memory in use beside another load.
func (r *trial) startOrdinary() {
	r.start(r.server, events(500), 1000, loadDuration/1000, "ordinary")
}

func sendCompressed(r *trial, b batch, prefix string, rounds int) {
	if size := len(b.records); size > inflatedBytesMax || size < inflatedBytesMax*95/100 {
		r.b.Fatalf("the batch has %d bytes, which is not just below the limit", size)
	}
	for name, codec := range codecs {
		compressed := b.compressed(codec)
		for range 2 {
			r.start(r.server, compressed, rounds, 0, prefix+"-"+name)
		}
	}
}

func largeBacklog(r *trial) {
	const backlogBytes, connections = 5e9, 32
	b, topics := events(1000), topicNames(2)
	act := func(verb string) {
		for _, topic := range topics {
			r.shell(`"$LAKEWARD" ` + verb + " " + topic)
		}
	}
	r.start(r.server, b, 1, 0, topics...)
	r.wait()
	r.awaitDrained()
	act("pause")
	for range connections {
		r.start(r.server, events(1000), int(math.Ceil(backlogBytes/float64(connections*len(topics)*len(b.records)))), 0, topics...)
	}
	r.wait()
	restart := r.restart(topics[0])
	var pendingBytes int64
	for _, state := range r.states() {
		pendingBytes += state.PendingBytes
	}
	if pendingBytes < backlogBytes {
		r.b.Errorf("the backlog has only %d bytes", pendingBytes)
	}
	report(r.b, "restart to first acknowledgement", restart.Seconds(), 3, "s")
	act("resume")
}

//go:build interop && linux

package peers

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/bench"
	"lakeward/internal/jvm"
	"lakeward/internal/spark"
)

// sparkDriver is the JVM in which all of Spark runs. The Python beside it only
// starts and stops queries, so it is not counted.
type sparkDriver struct {
	*spark.Spark
	pid int
}

var streamScript = filepath.Join("testdata", "stream.py")

func (s *sitting) spark() *sparkDriver {
	if s.driver == nil {
		jars := []string{spark.DeltaJar}
		for _, name := range []string{"sql-kafka-0-10", "avro", "protobuf"} {
			jars = append(jars, "org.apache.spark:spark-"+name+"_2.13:"+spark.Version)
		}
		settings := valuesOf(sparkSession)
		settings["spark.driver.extraClassPath"] = jvm.Classpath(s, jars...)
		session := spark.Start(s.lasting(), settings)
		pid, err := strconv.Atoi(session.Script(s, streamScript, "pid"))
		must(s, err)
		s.driver = &sparkDriver{session, pid}
		// Planning and committing run once a batch, so only many batches warm them.
		s.warm(s.onSpark(kafkaSpark, s.newJob(events).at(lightRate, s.duration(25)), pace{}))
	}
	return s.driver
}

// pace is when Spark starts a batch: at once, unless a field is set.
type pace struct {
	every time.Duration
	// whole waits for all of the job's rows, as a trigger of that length would.
	whole bool
	async bool
}

// query is a running Spark job, with its topic and its folders.
type query struct {
	topic
	dir string
}

const sparkTable = "table"

// startQuery returns once the first rows are in the table, or with Spark's reason for refusing.
func (s *sitting) startQuery(j job, p pace) (q query, refusal string) {
	broker, driver := s.kafka(), s.spark()
	q = query{s.createTopic(broker.Address, j.Partitions, nil), s.TempDir()}
	j.Topic = q.name
	producer, err := bench.Connect(s.Context(), broker.Address, j.first())
	must(s, err)
	defer producer.Close()
	_, err = producer.Send(s.Context())
	must(s, err)

	source, sink := valuesOf(sparkSource), map[string]string{"checkpointLocation": filepath.Join(q.dir, "progress")}
	maps.Copy(source, map[string]string{"kafka.bootstrap.servers": broker.Address, "subscribe": q.name, "startingOffsets": "earliest"})
	if p.whole {
		source["minOffsetsPerTrigger"] = strconv.Itoa(j.Count)
		p.every = wholeBatchPoll
	}
	if p.async {
		// The watcher needs every batch's offsets.
		maps.Copy(sink, map[string]string{"asyncProgressTrackingEnabled": "true", "asyncProgressTrackingCheckpointIntervalMs": "0"})
	}
	schemas, err := j.data.Schemas(s.Context())
	must(s, err)
	text, err := json.Marshal(map[string]any{
		"Source": source, "Sink": sink, "Table": filepath.Join(q.dir, sparkTable),
		"Trigger": strconv.FormatInt(p.every.Milliseconds(), 10) + " milliseconds",
		"Format":  j.data.Format, "HeaderBytes": j.data.Format.HeaderBytes(), "Schemas": schemas,
	})
	must(s, err)
	must(s, json.Unmarshal([]byte(driver.Script(s, streamScript, "start", string(text))), &refusal))
	return q, refusal
}

// wholeBatchPoll is how often a query that waits for all rows asks Kafka for its offsets.
const wholeBatchPoll = 200 * time.Millisecond

// asyncRefusal returns what Spark says to asynchronous progress tracking, or nothing if it accepts.
func (s *sitting) asyncRefusal(j job) string {
	q, refusal := s.startQuery(j, pace{async: true})
	if refusal == "" {
		s.spark().Script(s, streamScript, "stop")
	}
	s.deleteKafkaTopic(q.topic)
	return strings.ReplaceAll(refusal, q.dir, "...")
}

// onSpark measures Kafka, which does not sync, and Spark together, from the first send to the last commit.
func (s *sitting) onSpark(name string, j job, p pace) contender {
	return contender{name, func() run {
		q, refusal := s.startQuery(j, p)
		if refusal != "" {
			s.Fatalf("Spark refuses the query: %s", refusal)
		}
		r := s.feed(q, j)
		r.LiveBytes = s.weigh(filepath.Join(q.dir, sparkTable), firstRows+r.Rows)
		s.deleteKafkaTopic(q.topic)
		must(s, os.RemoveAll(q.dir))
		return r
	}}
}

func (s *sitting) feed(q query, j job) run {
	driver := s.spark()
	// If the query has failed, this gives its reason.
	defer driver.Script(s, streamScript, "stop")
	j.Topic = q.name
	producer, err := bench.Connect(s.Context(), s.kafka().Address, j.Load)
	must(s, err)
	defer producer.Close()
	watcher, err := bench.WatchTable(s.Context(), q.dir, sparkTable)
	must(s, err)
	defer watcher.Close()

	m := s.startMeter(s.kafka().PID(), driver.pid)
	sent, err := producer.Send(s.Context())
	must(s, err)
	ends := map[int64][]int64{}
	commits, err := watcher.Wait(s.Context(), func(c bench.Commit) bool {
		ends[c.Txn] = s.endOffsets(q, c.Txn)
		return slices.Equal(ends[c.Txn], sent.EndOffsets)
	})
	must(s, err)
	r := m.stop()

	r.describe(sent)
	r.Commits, r.Seconds = len(commits), commits[len(commits)-1].Seen.Sub(sent.Start).Seconds()
	r.CommittedMillis = percentilesOf(bench.LatencyOf(sent.Samples, func(row bench.Sample) time.Time {
		return commits[slices.IndexFunc(commits, func(c bench.Commit) bool { return ends[c.Txn][row.Partition] > row.Offset })].Seen
	}))
	return r
}

// endOffsets reads, by partition, where a batch ends. Spark notes that before it runs the batch.
func (s *sitting) endOffsets(q query, batch int64) []int64 {
	text, err := os.ReadFile(filepath.Join(q.dir, "progress", "offsets", strconv.FormatInt(batch, 10)))
	must(s, err)
	var topics map[string]map[int]int64
	must(s, json.Unmarshal(text[bytes.LastIndexByte(text, '\n')+1:], &topics))
	ends := make([]int64, len(topics[q.name]))
	for partition, end := range topics[q.name] {
		ends[partition] = end
	}
	return ends
}

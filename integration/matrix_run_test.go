//go:build interop

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topics whose names end in matrixSpread have matrixPartitions partitions. The others have one.
const (
	matrixSpread     = ".spread"
	matrixPartitions = 4
)

// matrixRun is one client, a tap and a server, and what the tables must hold in the end.
type matrixRun struct {
	t       *testing.T
	client  matrixClient
	driver  matrixDriver
	tap     *matrixTap
	server  *server
	flags   []string
	started time.Time
	claims  map[string]matrixClaim
}

func newMatrixRun(t *testing.T, client matrixClient) *matrixRun {
	r := &matrixRun{t: t, client: client, tap: newMatrixTap(t), started: time.Now(), claims: map[string]matrixClaim{}}
	config := fmt.Sprintf("topics:\n  - match: \"*%s\"\n    partitions: %d\n", matrixSpread, matrixPartitions)
	r.flags = []string{"--advertise", r.tap.address, "--config", writeFile(t, "lakeward.yaml", config)}
	r.server = serve(t, t.TempDir(), r.flags...)
	r.tap.forward(r.server.kafka)
	r.driver = client.start(t, r.tap)
	return r
}

func (r *matrixRun) killAndServe() {
	r.server.kill()
	r.tap.close()
	r.server = serve(r.t, r.server.dir, append(r.flags, "--kafka", r.server.kafka)...)
	r.tap.listen()
	r.tap.forward(r.server.kafka)
}

// create makes a topic, as a team that moves from Kafka has its topics already.
func (r *matrixRun) create(topic string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.server.kafka))
	must(r.t, err)
	defer client.Close()
	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}, AllowAutoTopicCreation: true}
	response, err := request.RequestWith(patient(r.t), client)
	must(r.t, err)
	must(r.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

// sendDuring has the client follow a step while the test does something else.
func (r *matrixRun) sendDuring(step matrixStep, meanwhile func()) (reports []string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	var err error
	sending.Go(func() { reports, err = r.driver.send(ctx, step) })
	meanwhile()
	sending.Wait()
	if err != nil || len(reports) != len(step.Records) {
		r.t.Fatalf("%s: %d reports on %d records: %v", step.Topic, len(reports), len(step.Records), err)
	}
	return reports
}

func (r *matrixRun) send(step matrixStep) []string {
	r.t.Helper()
	return r.sendDuring(step, func() {})
}

func (r *matrixRun) deliver(step matrixStep) {
	r.t.Helper()
	if failure := matrixFailure(r.send(step)); failure != "" {
		r.t.Fatalf("%s: %s", step.Topic, failure)
	}
}

// matrixFailure returns the first report of a failure, or "".
func matrixFailure(reports []string) string {
	if i := slices.IndexFunc(reports, func(report string) bool { return report != "" }); i >= 0 {
		return reports[i]
	}
	return ""
}

// matrixManner is how a producer's batches looked on the wire.
type matrixManner struct {
	acks                      int16
	codec                     string
	idempotent, transactional bool
}

// manner fails unless all of a topic's batches look alike.
func (r *matrixRun) manner(topic string) matrixManner {
	r.t.Helper()
	r.server.await("a batch of "+topic, func() bool { return len(r.tap.seen(topic)) > 0 })
	counts := map[matrixManner]int{}
	for _, b := range r.tap.seen(topic) {
		counts[matrixManner{b.acks, b.codec, b.producer >= 0 && b.sequence >= 0, b.transactional}]++
	}
	if len(counts) != 1 {
		r.t.Fatalf("%s: the batches differ: %+v", topic, counts)
	}
	return slices.Collect(maps.Keys(counts))[0]
}

// matrixClaim says that every row of a table is one of the records sent, whole.
type matrixClaim struct {
	sent []matrixRecord
	// mayLack has the indexes of the records that need not be there.
	mayLack map[int]bool
	// once says that no record is there twice, and that each partition's are in order.
	once bool
}

func (r *matrixRun) expect(topic string, claim matrixClaim) { r.claims[topic] = claim }

func (r *matrixRun) expectExactly(topic string, records []matrixRecord) {
	if r.manner(topic).acks == 0 {
		// Nothing else says that these are safe from the next kill.
		r.server.awaitRows(topic, len(records))
	}
	r.expect(topic, matrixClaim{sent: records, once: true})
}

type matrixRow struct {
	payload
	Rescued *string `json:"_rescued"`
	Meta    struct {
		matrixRecord
		Timestamp time.Time
		Tombstone bool
	} `json:"_meta"`
}

// readBack stops the server, and has the outside readers check every claim.
func (r *matrixRun) readBack() {
	r.server.stop()
	topics := slices.Sorted(maps.Keys(r.claims))
	tables := read[matrixRow](r.server, "", topics...)
	if len(tables) != len(topics) {
		r.t.Fatalf("read %d of %d tables", len(tables), len(topics))
	}
	for i, topic := range topics {
		if err := r.judge(r.claims[topic], tables[i]); err != nil {
			r.t.Errorf("%s: %v", topic, err)
		}
		if len(r.server.logFiles(topic+"~rejected", "*")) > 0 {
			r.t.Errorf("%s has rejected records", topic)
		}
	}
}

func (r *matrixRun) judge(claim matrixClaim, rows []matrixRow) error {
	// JSON tells null from empty.
	content := func(record matrixRecord) string {
		record.Partition = nil
		return asJSON(r.t, record)
	}
	indexes := map[string]int{}
	for i, record := range claim.sent {
		indexes[content(record)] = i
	}
	stored, latest := map[int]bool{}, map[int32]int{}
	for n, row := range rows {
		got, partition := row.Meta.matrixRecord, *row.Meta.Partition
		if !row.Meta.Tombstone {
			got.Value, _ = json.Marshal(row.payload)
		}
		i, ok := indexes[content(got)]
		switch {
		case !ok || row.Rescued != nil:
			return fmt.Errorf("row %d is none of the records that belong in the table: %.300s", n, fmt.Sprintf("%s %s", got.Value, content(got)))
		case claim.sent[i].Partition != nil && *claim.sent[i].Partition != partition:
			return fmt.Errorf("record %d was sent to partition %d and has %d", i, *claim.sent[i].Partition, partition)
		case row.Meta.Timestamp.Before(r.started.Add(-time.Minute)) || row.Meta.Timestamp.After(time.Now().Add(time.Minute)):
			return fmt.Errorf("record %d has the timestamp %v", i, row.Meta.Timestamp)
		case claim.once && stored[i]:
			return fmt.Errorf("record %d is there twice", i)
		case claim.once && i < latest[partition]:
			return fmt.Errorf("record %d comes after record %d in partition %d", i, latest[partition], partition)
		}
		stored[i], latest[partition] = true, i
	}
	for i := range claim.sent {
		if !stored[i] && !claim.mayLack[i] {
			return fmt.Errorf("record %d was reported as delivered and is not there (%d of %d are)", i, len(stored), len(claim.sent))
		}
	}
	return nil
}

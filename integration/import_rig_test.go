//go:build interop

package integration

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	compare "github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
)

// importRig is one topic on a real Kafka broker, and a server of its own.
type importRig struct {
	t      *testing.T
	kafka  *jvm.Broker
	admin  *kadm.Client
	server *server
	topic  string
	// committed holds the records that producers were told are stored, and did not abort.
	committed []*kgo.Record
	made      int
}

// importEpoch is the time of each topic's first record. The others follow a second apart.
var importEpoch = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)

func newImportRig(t *testing.T, kafka *jvm.Broker, topic string, partitions int32, configs ...string) *importRig {
	r := &importRig{t: t, kafka: kafka, topic: topic, server: serve(t, t.TempDir(), "--commit-interval", "100ms")}
	r.admin = kadm.NewClient(r.producer())
	r.create(partitions, configs...)
	return r
}

func (r *importRig) create(partitions int32, configs ...string) {
	settings := map[string]*string{"retention.ms": new("-1")}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		settings[key] = &value
	}
	_, err := r.admin.CreateTopic(patient(r.t), partitions, 1, settings, r.topic)
	must(r.t, err)
	r.awaitPartitions(int(partitions))
}

func (r *importRig) awaitPartitions(count int) {
	await(r.t, "the source's partitions", func() bool {
		ends, err := r.admin.ListEndOffsets(patient(r.t), r.topic)
		return err == nil && ends.Error() == nil && len(ends[r.topic]) == count
	})
}

func (r *importRig) producer(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.kafka.Address), kgo.DefaultProduceTopic(r.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.TransactionTimeout(10 * time.Minute),
	}, options...)...)
	must(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

// records makes count records for each partition, with every kind of key, header and tombstone.
func (r *importRig) records(count int, partitions ...int32) (records []*kgo.Record) {
	for range count {
		for _, partition := range partitions {
			n := r.made
			r.made++
			record := &kgo.Record{
				Partition: partition, Timestamp: importEpoch.Add(time.Duration(n) * time.Second),
				Key: fmt.Appendf(nil, "\xff%d", n), Value: fmt.Appendf(nil, `{"n":%d,"padding":"%s"}`, n, strings.Repeat("x", 1000)),
			}
			switch n % 7 {
			case 1:
				record.Key = nil
			case 2:
				record.Key = []byte{}
			case 3:
				record.Value = nil
			case 4:
				record.Headers = []kgo.RecordHeader{{Key: "a", Value: []byte{0, 1}}, {Key: "a"}, {Key: "", Value: []byte{}}}
			}
			records = append(records, record)
		}
	}
	return records
}

func (r *importRig) send(client *kgo.Client, records []*kgo.Record) []*kgo.Record {
	r.t.Helper()
	must(r.t, client.ProduceSync(patient(r.t), records...).FirstErr())
	return records
}

func (r *importRig) produce(count int, partitions ...int32) {
	r.committed = append(r.committed, r.send(r.producer(), r.records(count, partitions...))...)
}

// transact leaves a transaction open, and returns what ends it.
func (r *importRig) transact(client *kgo.Client, count int, partitions ...int32) func(kgo.TransactionEndTry) {
	must(r.t, client.BeginTransaction())
	records := r.send(client, r.records(count, partitions...))
	return func(commit kgo.TransactionEndTry) {
		must(r.t, client.EndTransaction(patient(r.t), commit))
		if commit {
			r.committed = append(r.committed, records...)
		}
	}
}

func (r *importRig) keep(wanted func(*kgo.Record) bool) {
	r.committed = slices.DeleteFunc(r.committed, func(record *kgo.Record) bool { return !wanted(record) })
}

func (r *importRig) removeBefore(offset int64) {
	deleted, err := r.admin.DeleteRecords(patient(r.t), kadm.Offsets{r.topic: {0: {Topic: r.topic, At: offset}}})
	must(r.t, cmp.Or(err, deleted.Error()))
}

// start runs an import. Later flags override the addresses.
func (r *importRig) start(args ...string) *server {
	return launch(r.t, r.server.dir, binary, append([]string{"import", "--source", r.kafka.Address, "--server", r.server.http}, args...)...)
}

// ends checks an import's exit code and that its output matches each pattern.
func (r *importRig) ends(process *server, code int, patterns ...string) string {
	r.t.Helper()
	got := process.exitCode()
	output := process.stdout.String() + process.stderr.String()
	if got != code || strings.ContainsAny(output, "\r\x1b") {
		r.t.Fatalf("import exited with %d, want %d and plain text:\n%s", got, code, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			r.t.Fatalf("the output lacks %q:\n%s", pattern, output)
		}
	}
	return output
}

func (r *importRig) succeeds(args ...string) {
	r.t.Helper()
	r.ends(r.start(append(args, r.topic)...), 0, "The counts are equal")
}

func (r *importRig) fails(pattern string, args ...string) {
	r.t.Helper()
	r.exits(1, pattern, args...)
}

func (r *importRig) exits(code int, pattern string, args ...string) {
	r.t.Helper()
	r.ends(r.start(append(args, r.topic)...), code, pattern)
}

func (s *server) awaitImportNotice(text string) {
	s.t.Helper()
	s.await(text, func() bool { return strings.Contains(s.stderr.String(), text) })
}

type importedHeader struct {
	Key   string
	Value []byte
}

type importedRow struct {
	N         *int
	Partition int32
	Timestamp time.Time
	Key       []byte
	Headers   []importedHeader
	Tombstone bool
}

// verify holds the table, as outside readers see it while the server runs,
// against what was produced: every field, and the order within each partition.
func (r *importRig) verify() {
	r.t.Helper()
	slices.SortFunc(r.committed, func(a, b *kgo.Record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	got := read[importedRow](r.server, "n,_meta.partition,_meta.timestamp,_meta.key,_meta.headers,_meta.tombstone", r.topic)[0]
	slices.SortStableFunc(got, func(a, b importedRow) int { return cmp.Compare(a.Partition, b.Partition) })
	if len(got) != len(r.committed) || len(got) == 0 {
		r.t.Fatalf("the table has %d rows, want %d", len(got), len(r.committed))
	}
	for i, record := range r.committed {
		var want importedRow
		if record.Value != nil {
			want = decodeAll[importedRow](r.t, record.Value)[0]
		}
		want.Partition, want.Timestamp, want.Key, want.Tombstone = record.Partition, record.Timestamp, record.Key, record.Value == nil
		for _, h := range record.Headers {
			want.Headers = append(want.Headers, importedHeader(h))
		}
		want.Headers = append(want.Headers, importedHeader{"lakeward.source.offset", strconv.AppendInt(nil, record.Offset, 10)})
		if difference := compare.Diff(want, got[i]); difference != "" {
			r.t.Fatalf("partition %d, offset %d (-want +got):\n%s", record.Partition, record.Offset, difference)
		}
	}
}

// importGate stands between an import and the server, so that a test can act
// at a known point of the copy.
type importGate struct {
	url string

	mu     sync.Mutex
	target *url.URL
	// before sees each batch, and may answer it in the server's place.
	before func(w http.ResponseWriter, r *http.Request, forward http.Handler)
}

func newImportGate(t *testing.T, s *server) *importGate {
	g := new(importGate)
	g.set(s, nil)
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			g.mu.Lock()
			defer g.mu.Unlock()
			r.SetURL(g.target)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		before := g.before
		g.mu.Unlock()
		if before != nil && strings.HasSuffix(r.URL.Path, "/batches") && r.ContentLength > 0 {
			before(w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listener.Close)
	g.url = listener.URL
	return g
}

func (g *importGate) set(s *server, before func(http.ResponseWriter, *http.Request, http.Handler)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.target, _ = url.Parse(s.http)
	g.before = before
}

// hold lets one batch through, and leaves all later ones without an answer until
// release. With deliver, the server still stores those.
func (g *importGate) hold(s *server, deliver bool) (reached func() bool, release func()) {
	held, arrived := context.WithCancel(s.t.Context())
	released, release := context.WithCancel(s.t.Context())
	var first sync.Once
	g.set(s, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		passed := false
		first.Do(func() { forward.ServeHTTP(w, r); passed = true })
		if passed {
			return
		}
		if deliver {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		arrived()
		<-released.Done()
		w.WriteHeader(http.StatusBadGateway)
	})
	return func() bool { return held.Err() != nil }, release
}

// stored is what the server says that it durably holds from the source.
func (r *importRig) stored() (records int) {
	for _, c := range decodeAll[struct{ Cursors []struct{ Records int } }](r.t, []byte(r.server.get("/v1/topics/"+r.topic+"/cursors")))[0].Cursors {
		records += c.Records
	}
	return records
}

// delay keeps batches from the server until release.
func (g *importGate) delay(s *server) (reached func() bool, release func()) {
	held, arrived := context.WithCancel(s.t.Context())
	released, release := context.WithCancel(s.t.Context())
	g.set(s, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		arrived()
		<-released.Done()
		forward.ServeHTTP(w, r)
	})
	return func() bool { return held.Err() != nil }, release
}

package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"lakeward/broker"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 20 * time.Second

// node is a WAL, a broker and a door on loopback, over a disk whose syncs can
// be held up or failed.
type node struct {
	t        testing.TB
	disk     *vfs.MemFS
	broker   broker.Options
	door     Options
	etcd     *simulated.Server // makes it a pool of one
	log      *wal.Log
	server   *Server
	address  string
	registry *prometheus.Registry
	syncGate sync.RWMutex
	failSync atomic.Bool
	stopDoor func()
}

func start(t testing.TB, n *node) *node {
	n.t, n.registry = t, prometheus.NewRegistry()
	if n.disk == nil {
		n.disk = vfs.NewCrashableMem()
	}
	if n.broker.Lake == nil {
		n.broker.Lake = store.Local(vfs.NewMem(), "/lake")
	}
	n.broker.Registerer, n.door.Registerer = n.registry, n.registry
	var err error
	n.log, err = wal.Open("data", wal.Options{MemoryBytes: 24 << 20, FS: errorfs.Wrap(n.disk, errorfs.InjectorFunc(n.inject))})
	must(t, err)
	if n.etcd != nil {
		n.broker.Homes, err = homes.New(homes.Options{
			Pool: "pool", Log: n.log, Directory: n.etcd.Connect(), Lease: time.Second,
			Lanes: func(context.Context) ([]int, error) { return nil, nil },
		})
		must(t, err)
	}
	b, err := broker.New(n.log, n.broker)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	n.address, n.server = listener.Addr().String(), NewServer(b, n.door)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- n.server.Serve(ctx, listener) }()
	n.stopDoor = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		n.stopDoor()
		n.await("all memory is back", func() bool { return n.metric("lakeward_request_memory_bytes") == 0 })
		must(t, b.Close())
		_ = n.log.Close()
	})
	return n
}

func (n *node) inject(op errorfs.Op) error {
	if op.Kind != errorfs.OpFileSyncData || !strings.HasSuffix(op.Path, ".log") {
		return nil
	}
	n.syncGate.RLock()
	defer n.syncGate.RUnlock()
	if n.failSync.Load() {
		return errorfs.ErrInjected
	}
	return nil
}

func (n *node) holdSyncs() (release func()) {
	n.syncGate.Lock()
	release = sync.OnceFunc(n.syncGate.Unlock)
	n.t.Cleanup(release)
	return release
}

// afterPowerLoss starts a node on what has been synced.
func (n *node) afterPowerLoss() *node {
	return start(n.t, &node{disk: n.disk.CrashClone(vfs.CrashCloneCfg{}), broker: n.broker, door: n.door})
}

// metric sums the series that have all the given label values.
func (n *node) metric(name string, labels ...string) (sum float64) {
	families, err := n.registry.Gather()
	must(n.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			matches := 0
			for _, label := range m.GetLabel() {
				if slices.Contains(labels, label.GetValue()) {
					matches++
				}
			}
			if family.GetName() == name && matches == len(labels) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func (n *node) await(what string, condition func() bool) {
	n.t.Helper()
	for deadline, tick := time.Now().Add(patience), time.Tick(2*time.Millisecond); !condition(); <-tick {
		if time.Now().After(deadline) {
			n.t.Fatal("timed out waiting until " + what)
		}
	}
}

func (n *node) awaitProduces(count int) {
	n.t.Helper()
	n.await("the requests are read", func() bool { return n.metric("lakeward_kafka_requests_total", "Produce") >= float64(count) })
}

func (n *node) visit(topic string, visit func(entry.Entry, *entry.Record)) {
	var reader entry.Reader
	must(n.t, n.log.Read(topic, n.log.Extent(topic).Start, math.MaxInt64, func(stored wal.Entry) bool {
		e, err := entry.Parse(stored.Data)
		must(n.t, errors.Join(err, reader.Reset(e)))
		for record := (entry.Record{}); reader.Next(&record); {
			visit(e, &record)
		}
		return true
	}))
}

// values returns the durable values of topic "a", joined by spaces.
func (n *node) values() string {
	var values []string
	n.visit("a", func(_ entry.Entry, r *entry.Record) { values = append(values, string(r.Value)) })
	return strings.Join(values, " ")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// client speaks the protocol with kmsg, and checks that answers come in order.
type client struct {
	t testing.TB
	net.Conn
	sent    int32
	waiting []sentRequest
}

type sentRequest struct {
	kmsg.Request
	correlation int32
}

func (n *node) dial() *client {
	conn, err := net.Dial("tcp", n.address)
	must(n.t, err)
	must(n.t, conn.SetDeadline(time.Now().Add(patience)))
	n.t.Cleanup(func() { _ = conn.Close() })
	return &client{t: n.t, Conn: conn}
}

func frame(request kmsg.Request, correlation int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, correlation)
}

func (c *client) send(requests ...kmsg.Request) {
	c.t.Helper()
	var frames []byte
	for _, request := range requests {
		c.sent++
		frames = append(frames, frame(request, c.sent)...)
		if produce, ok := request.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
			c.waiting = append(c.waiting, sentRequest{request, c.sent})
		}
	}
	_, err := c.Write(frames)
	must(c.t, err)
}

func (c *client) receiveBody() (kmsg.Request, []byte) {
	c.t.Helper()
	request := c.waiting[0]
	c.waiting = c.waiting[1:]
	var size uint32
	must(c.t, binary.Read(c, binary.BigEndian, &size))
	body := make([]byte, size)
	_, err := io.ReadFull(c, body)
	must(c.t, err)
	equal(c.t, int32(binary.BigEndian.Uint32(body)), request.correlation)
	if body = body[4:]; request.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	return request.Request, body
}

func (c *client) receive() kmsg.Response {
	c.t.Helper()
	request, body := c.receiveBody()
	response := request.ResponseKind()
	must(c.t, response.ReadFrom(body))
	equal(c.t, len(response.AppendTo(nil)), len(body))
	return response
}

func (c *client) call(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.send(request)
	return c.receive()
}

type outcome struct {
	code   int16
	offset int64
}

func stored(offset int64) outcome { return outcome{0, offset} }
func refused(code int16) outcome  { return outcome{code, -1} }

// expect receives a Produce response.
func (c *client) expect(want ...outcome) *kmsg.ProduceResponse {
	c.t.Helper()
	response := c.receive().(*kmsg.ProduceResponse)
	var got []outcome
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			got = append(got, outcome{p.ErrorCode, p.BaseOffset})
		}
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("got %+v, want %+v", got, want)
	}
	return response
}

func (c *client) produce(request *kmsg.ProduceRequest, want ...outcome) *kmsg.ProduceResponse {
	c.t.Helper()
	c.send(request)
	return c.expect(want...)
}

func (c *client) expectClosed() {
	c.t.Helper()
	rest, err := io.ReadAll(c)
	if timeout, ok := errors.AsType[net.Error](err); len(rest) > 0 || ok && timeout.Timeout() {
		c.t.Fatalf("got %d bytes and %v, want a closed connection", len(rest), err)
	}
}

func (c *client) expectSilence() {
	c.t.Helper()
	must(c.t, c.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if n, _ := c.Read(make([]byte, 1)); n > 0 {
		c.t.Fatal("got an answer too early")
	}
	must(c.t, c.SetReadDeadline(time.Now().Add(patience)))
}

// part is one partition of a Produce request. An id of 0 is no producer id.
type part struct {
	topic     string
	partition int32
	id        int64
	epoch     int16
	sequence  int32
	values    string // separated by spaces
	change    func(*kmsg.RecordBatch)
}

func (p part) batch() []byte {
	var builder entry.Builder
	for value := range strings.SplitSeq(p.values, " ") {
		builder.Add(1234, nil, []byte(value))
	}
	var b kmsg.RecordBatch
	_ = b.ReadFrom(builder.Batch())
	if p.id != 0 {
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, p.sequence
	}
	if p.change != nil {
		p.change(&b)
	}
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func produceOf(parts ...part) *kmsg.ProduceRequest {
	request := &kmsg.ProduceRequest{Version: 11, Acks: -1, TimeoutMillis: 10_000}
	for _, p := range parts {
		request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{
			Topic:      cmp.Or(p.topic, "a"),
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.partition, Records: p.batch()}},
		})
	}
	return request
}

func impatient(request *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	request.TimeoutMillis = 200
	return request
}

func metadataOf(version int16, names ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Version: version, AllowAutoTopicCreation: true}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func (c *client) metadata(version int16, names ...string) *kmsg.MetadataResponse {
	c.t.Helper()
	return c.call(metadataOf(version, names...)).(*kmsg.MetadataResponse)
}

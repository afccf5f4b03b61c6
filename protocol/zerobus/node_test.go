package zerobus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"lakeward/broker"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 60 * time.Second

// node is a WAL, a broker and a door on loopback, over a disk whose syncs can be held up.
type node struct {
	t        testing.TB
	disk     *vfs.MemFS
	broker   broker.Options
	door     Options
	join     func(*wal.Log) *homes.Homes // makes it one of a pool
	log      *wal.Log
	server   *Server
	address  string
	registry *prometheus.Registry
	syncGate sync.RWMutex
	// stop begins a shutdown, and stopped waits for its end.
	stop, stopped func()
}

func start(t testing.TB, n *node) *node {
	n.t, n.registry = t, prometheus.NewRegistry()
	if n.disk == nil {
		n.disk, n.broker.Lake = vfs.NewCrashableMem(), store.Local(vfs.NewMem(), "/lake")
	}
	n.broker.Registerer, n.door.Registerer = n.registry, n.registry
	var err error
	n.log, err = wal.Open("data", wal.Options{MemoryBytes: 24 << 20, FS: errorfs.Wrap(n.disk, errorfs.InjectorFunc(n.inject))})
	must(t, err)
	if n.join != nil {
		n.broker.Homes = n.join(n.log)
	}
	b, err := broker.New(n.log, n.broker)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	n.address, n.stop, n.stopped = listener.Addr().String(), cancel, serving.Wait
	n.server = NewServer(b, n.door)
	serving.Go(func() {
		if err := n.server.Serve(ctx, listener); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		n.stop()
		n.stopped()
		n.awaitMetric(0, "lakeward_request_memory_bytes")
		n.awaitMetric(0, "lakeward_grpc_connections")
		must(t, errors.Join(b.Close(), n.log.Close()))
	})
	return n
}

// hurry shortens the stall time-out for the steps that are meant to run into it.
func (n *node) hurry() (relax func()) {
	n.server.hurried.Store(int64(time.Second))
	return func() { n.server.hurried.Store(0) }
}

func (n *node) inject(op errorfs.Op) error {
	if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
		n.syncGate.RLock()
		defer n.syncGate.RUnlock()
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

// metric sums the series that have the given label value, or all of them.
func (n *node) metric(name string, label ...string) (sum float64) {
	families, err := n.registry.Gather()
	must(n.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			matches := len(label) == 0
			for _, pair := range m.GetLabel() {
				matches = matches || slices.Contains(label, pair.GetValue())
			}
			if family.GetName() == name && matches {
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

func (n *node) awaitMetric(want float64, name string, label ...string) {
	n.t.Helper()
	n.await(fmt.Sprint(name, label, " is ", want), func() bool { return n.metric(name, label...) == want })
}

// entries returns what is durable of table "a".
func (n *node) entries() (headers []entry.Header, values []string) {
	var reader entry.Reader
	must(n.t, n.log.Read("a", 0, math.MaxInt64, func(stored wal.Entry) bool {
		e, err := entry.Parse(stored.Data)
		must(n.t, errors.Join(err, reader.Reset(e)))
		headers = append(headers, e.Header)
		for record := (entry.Record{}); reader.Next(&record); {
			if values = append(values, string(record.Value)); record.Value == nil {
				n.t.Error("a record became a tombstone")
			}
		}
		return true
	}))
	return headers, values
}

func (n *node) expectValues(want ...string) {
	n.t.Helper()
	if _, got := n.entries(); !slices.Equal(got, want) {
		n.t.Fatalf("the WAL has %d values, %.200s; want %d, %.200s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectStatus(t testing.TB, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(status.Convert(err).Message(), text) {
		t.Fatalf("got %v, want %v with %q", err, code, text)
	}
}

// client is a connection. Its calls have its headers.
type client struct {
	t testing.TB
	*grpc.ClientConn
	ctx context.Context
}

func (n *node) dial(options ...grpc.DialOption) *client {
	conn, err := grpc.NewClient("passthrough:///"+n.address, append([]grpc.DialOption{grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials())}, options...)...)
	must(n.t, err)
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	n.t.Cleanup(func() { cancel(); _ = conn.Close() })
	return &client{n.t, conn, ctx}
}

func (c *client) with(header, value string) *client {
	return &client{c.t, c.ClientConn, metadata.AppendToOutgoingContext(c.ctx, header, value)}
}

func parseText(t testing.TB, name, text string) proto.Message {
	t.Helper()
	m := newMessage(name).Interface()
	must(t, prototext.Unmarshal([]byte(text), m))
	return m
}

func (c *client) retire(table, id string) error {
	request := parseText(c.t, "RetireStreamRequest", fmt.Sprintf("table_name:%q stream_id:%q", table, id))
	return c.Invoke(c.ctx, "/"+serviceName+"/RetireStream", request, new(emptypb.Empty))
}

// stream is a call, whose requests are written in Protobuf's text format.
type stream struct {
	grpc.ClientStream
	t      testing.TB
	method method
	id     string
}

const createJSON = `create_stream{table_name:"a" record_type:JSON}`

func (c *client) call(m method, requests ...string) *stream {
	c.t.Helper()
	call, err := c.NewStream(c.ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+serviceName+"/"+m.name)
	must(c.t, err)
	// As the SDKs do, it sends nothing before it has the headers.
	_, _ = call.Header()
	s := &stream{ClientStream: call, t: c.t, method: m}
	s.send(requests...)
	return s
}

func (c *client) create(m method, request string) *stream {
	c.t.Helper()
	if m.persistent {
		request = "create_stream{" + request + "}"
	}
	s := c.call(m, request)
	if s.id = s.receive("create_stream_response").get("stream_id").String(); s.id == "" {
		c.t.Fatal("the stream has no id")
	}
	return s
}

func resumption(id string) string { return fmt.Sprintf("resume_stream{stream_id:%q}", id) }

// resume takes -1 for a stream that has stored nothing.
func (c *client) resume(id string, want int64) *stream {
	c.t.Helper()
	s := c.call(persistent, resumption(id))
	response := s.receive("resume_stream_response")
	if got := response.get("last_committed_offset").Int(); response.has("last_committed_offset") != (want >= 0) || got != max(want, 0) {
		c.t.Fatalf("resumed with {%v}, want offset %d", response.Interface(), want)
	}
	return s
}

func record(offset int, value string) string {
	return fmt.Sprintf("ingest_record{offset_id:%d json_record:%q}", offset, value)
}

func batch(offset int, values ...string) string {
	var records strings.Builder
	for _, value := range values {
		fmt.Fprintf(&records, "records:%q ", value)
	}
	return fmt.Sprintf("ingest_record_batch{offset_id:%d json_batch{%s}}", offset, &records)
}

// send leaves a failure for receiving to explain.
func (s *stream) send(requests ...string) *stream {
	s.t.Helper()
	for _, text := range requests {
		_ = s.SendMsg(parseText(s.t, s.method.name+"Request", text))
	}
	return s
}

func (s *stream) sendBytes(data []byte) *stream {
	request := new(emptypb.Empty)
	request.ProtoReflect().SetUnknown(data)
	_ = s.SendMsg(request)
	return s
}

func (s *stream) next() (message, error) {
	response := newMessage(s.method.name + "Response")
	return response, s.RecvMsg(response.Interface())
}

func (s *stream) receive(field string) message {
	s.t.Helper()
	response, err := s.next()
	if err != nil || !response.has(field) {
		s.t.Fatalf("got {%v} and %v, want %s", response.Interface(), err, field)
	}
	return response.child(field)
}

// expectAck receives acknowledgements until one has the offset.
func (s *stream) expectAck(want int64) *stream {
	s.t.Helper()
	for last := int64(-1); last != want; {
		got := s.receive("ingest_record_response").get("durability_ack_up_to_offset").Int()
		if got <= last || got > want {
			s.t.Fatalf("offset %d was acknowledged after %d, on the way to %d", got, last, want)
		}
		last = got
	}
	return s
}

func (s *stream) expectEnd(code codes.Code, text string) {
	s.t.Helper()
	response, err := s.next()
	if err == nil {
		s.t.Fatalf("got {%v}, want %v", response.Interface(), code)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	expectStatus(s.t, err, code, text)
}

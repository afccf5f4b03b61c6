package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/eclipse/paho.golang/paho"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/cluster/load"
	"lakeward/internal/lakereader"
	"lakeward/internal/store"
)

func askAgent(t *testing.T, n *Node) string {
	t.Helper()
	conn, err := net.Dial("tcp", n.routing.agents[0].Addr().String())
	must(t, err)
	defer func() { _ = conn.Close() }()
	line, err := io.ReadAll(conn)
	must(t, err)
	return string(line)
}

// moving is two nodes that share nothing, behind a dialer that prefers the first while it is ready.
type moving struct {
	*testing.T
	nodes [2]*Node
	disks [2]vfs.FS
	// authority is nil without TLS.
	authority *authtest.Authority
	// over is set when the first node has gone.
	over atomic.Bool
}

func (m *moving) dial(address func(*Node) string) (net.Conn, error) {
	n := m.nodes[0]
	if n.Ready() != nil {
		n = m.nodes[1]
	}
	conn, err := net.Dial("tcp", address(n))
	if err != nil || m.authority == nil {
		return conn, err
	}
	secured := m.authority.Client()
	if address(n) == n.GRPCAddress() {
		secured.NextProtos = []string{"h2"}
	}
	return tls.Client(conn, secured), nil
}

func (m *moving) check(err error) bool {
	m.Helper()
	if err != nil {
		m.Error(err)
	}
	return err == nil
}

// Write reads the nodes' log.
func (m *moving) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "have not moved") {
		m.Errorf("%s", line)
	}
	return len(line), nil
}

// get asks the first node.
func (m *moving) get(route string) string {
	transport := &http.Transport{DisableKeepAlives: true}
	if m.authority != nil {
		transport.TLSClientConfig = m.authority.Client()
	}
	response, err := (&http.Client{Transport: transport}).Get(m.nodes[0].HTTPURL() + route)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body) // The caller expects all of it.
	return response.Status[:4] + strings.TrimSpace(string(body))
}

// reached reports whether a node has stored any record of a table.
func (m *moving) reached(node int, table string) bool {
	return m.nodes[node].term.Load().log.Extent(table).End > 0
}

// going lets a client send until it has been seen on the second node.
func (m *moving) going(table string) bool {
	return !m.Failed() && (!m.over.Load() || !m.reached(1, table))
}

func numbered(n int) []byte { return fmt.Appendf(nil, `{"n":%d}`, n) }

// A mover sends numbered records to a table, fails the test if a send fails, and returns their count.
type mover func(m *moving, table string) int

func withFranz(pause time.Duration, options ...kgo.Opt) mover {
	return func(m *moving, table string) (sent int) {
		dial := func(context.Context, string, string) (net.Conn, error) {
			conn, err := m.dial((*Node).KafkaAddress)
			return lagging{conn}, err
		}
		// Later versions name a topic by its id, which these nodes do not share.
		c, err := kgo.NewClient(append(options, kgo.MaxVersions(kversion.V2_7_0()), kgo.Dialer(dial), kgo.DefaultProduceTopic(table), kgo.ProducerLinger(0), kgo.MetadataMinAge(50*time.Millisecond))...)
		if !m.check(err) {
			return 0
		}
		defer c.Close()
		for ; m.going(table); sent++ {
			c.Produce(m.Context(), kgo.SliceRecord(numbered(sent)), func(_ *kgo.Record, err error) { m.check(err) })
			time.Sleep(pause)
		}
		m.check(c.Flush(m.Context()))
		return sent
	}
}

type saramaDialer struct{ *moving }

func (d saramaDialer) Dial(string, string) (net.Conn, error) { return d.dial((*Node).KafkaAddress) }

// withSarama keeps the default of three retries, 100 ms apart.
func withSarama(m *moving, table string) (sent int) {
	c := sarama.NewConfig()
	c.Producer.Return.Successes, c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, true, saramaDialer{m}
	producer, err := sarama.NewSyncProducer([]string{m.nodes[0].KafkaAddress()}, c)
	if !m.check(err) {
		return 0
	}
	defer func() { m.check(producer.Close()) }()
	for ; m.going(table); sent++ {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: table, Value: sarama.ByteEncoder(numbered(sent))})
		m.check(err)
		time.Sleep(5 * time.Millisecond)
	}
	return sent
}

// withHTTP never tries again, and net/http does not either for a POST.
func withHTTP(m *moving, table string) (sent int) {
	dial := func(context.Context, string, string) (net.Conn, error) { return m.dial((*Node).HTTPAddress) }
	c := http.Client{Transport: &http.Transport{DialContext: dial}}
	defer c.CloseIdleConnections()
	for ; m.going(table); sent++ {
		response, err := c.Post("http://localhost/v1/tables/"+table, "application/json", strings.NewReader(string(numbered(sent))))
		if !m.check(err) {
			break
		}
		body, err := io.ReadAll(response.Body)
		if m.check(errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusOK {
			m.Errorf("%s: %s", response.Status, body)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return sent
}

// lagging makes a client hear late, as over a long way, so that it sends on after the server's goodbye.
type lagging struct{ net.Conn }

func (l lagging) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	time.Sleep(5 * time.Millisecond)
	return n, err
}

// withPaho sends again what failed, as a client with a session would.
func withPaho(qos byte) mover {
	return func(m *moving, table string) (sent int) {
		for round := 0; round < 2; round++ {
			conn, err := m.dial((*Node).MQTTAddress)
			if !m.check(err) {
				break
			}
			goodbye := make(chan byte, 1)
			if qos == 0 {
				conn = lagging{conn}
			}
			c := paho.NewClient(paho.ClientConfig{Conn: conn, OnServerDisconnect: func(d *paho.Disconnect) { goodbye <- d.ReasonCode }})
			if _, err := c.Connect(m.Context(), &paho.Connect{ClientID: table, CleanStart: true}); !m.check(err) {
				break
			}
			connected, cancel := context.WithCancel(m.Context())
			go func() { <-c.Done(); cancel() }()
			for ; m.going(table); sent++ {
				if _, err = c.Publish(connected, &paho.Publish{Topic: table, QoS: qos, Payload: numbered(sent)}); err != nil {
					break
				}
				time.Sleep(2 * time.Millisecond)
			}
			if round == 1 || err == nil {
				m.check(errors.Join(err, c.Disconnect(&paho.Disconnect{})))
				break
			}
			select {
			case code := <-goodbye:
				if code != 0x9C {
					m.Errorf("the DISCONNECT has code %#x", code)
				}
			case <-time.After(10 * time.Second):
				m.Errorf("%v, and no DISCONNECT", err)
			}
		}
		return sent
	}
}

func field(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

func numberField(number protowire.Number, value int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value))
}

func message(data []byte) proto.Message {
	m := new(emptypb.Empty)
	m.ProtoReflect().SetUnknown(data)
	return m
}

// withGRPC does as Zerobus's SDKs do: at the close signal it opens a stream on the same channel, at once.
// That has to reach the other node, so only one signal may come.
func withGRPC(m *moving, table string) (sent int) {
	dial := func(context.Context, string) (net.Conn, error) { return m.dial((*Node).GRPCAddress) }
	channel, err := grpc.NewClient("passthrough:///localhost", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if !m.check(err) {
		return 0
	}
	defer func() { m.check(channel.Close()) }()
	const closeSignal, jsonRecords = 3, 2
	for streams := 1; m.going(table); streams++ {
		if streams > 2 {
			m.Error("the second stream was closed too")
		}
		ctx, cancel := context.WithCancel(m.Context())
		stream, err := channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/databricks.zerobus.Zerobus/EphemeralStream")
		exchange := func(request []byte) (goesOn bool) {
			response := new(emptypb.Empty)
			if !m.check(stream.SendMsg(message(request))) || !m.check(stream.RecvMsg(response)) {
				return false
			}
			kind, _, _ := protowire.ConsumeTag(response.ProtoReflect().GetUnknown())
			return kind != closeSignal
		}
		if m.check(err) && exchange(field(1, append(field(1, []byte(table)), numberField(4, jsonRecords)...))) {
			for offset := 0; m.going(table) && exchange(field(2, append(numberField(1, offset), field(3, numbered(sent))...))); offset++ {
				sent++
				time.Sleep(5 * time.Millisecond)
			}
		}
		cancel()
	}
	return sent
}

// expectOnce reads both nodes' tables.
func (m *moving) expectOnce(table string, sent int) {
	counts := [2]map[int]int{{}, {}}
	for node, disk := range m.disks {
		opened, err := lakereader.Open(m.Context(), store.Local(disk, "/lake"), table)
		must(m.T, err)
		must(m.T, opened.Rows(m.Context(), lakereader.Options{OmitMeta: true}, func(row []byte) error {
			var record struct{ N int }
			err := json.Unmarshal(row, &record)
			counts[node][record.N]++
			return err
		}))
	}
	for n := range sent {
		first, second := counts[0][n], counts[1][n]
		if table == "pipelining" && second > 1 {
			// Without idempotence, franz-go repeats what it sent on the new connection behind a request that failed.
			m.Logf("the client sent record %d to the second node %d times", n, second)
			second = 1
		}
		if first+second != 1 {
			m.Errorf("%s: record %d of %d is on the first node %d times, and on the second %d", table, n, sent, first, second)
			return
		}
	}
}

// The nodes know nothing of each other's producers, so a record is there once only if
// all that the first node stored was answered, and all that it left unanswered was not stored.
func TestADrainMovesEveryDoorsClientsWithNoFailedSend(t *testing.T) {
	t.Parallel()
	t.Run("plaintext", func(t *testing.T) { moveClients(&moving{T: t}) })
	t.Run("TLS", func(t *testing.T) { moveClients(&moving{T: t, authority: authtest.NewAuthority(t)}) })
}

func moveClients(m *moving) {
	t, shared := m.T, []string{"--advertise=pool.invalid:9092", "--grpc=localhost:0", "--mqtt=localhost:0", "--commit-interval=1h"}
	t.Parallel()
	if m.authority != nil {
		own := m.authority.Issue("node", time.Hour)
		shared = append(shared, "--tls-cert", own.File, "--tls-key", own.KeyFile)
	}
	var stops [2]func() error
	for i, flags := range [][]string{{"--drain-timeout=20s", "--agent-check=localhost:0"}, nil} {
		m.disks[i] = vfs.NewMem()
		o := on(m.disks[i])
		o.Logger = slog.New(slog.NewTextHandler(m, nil))
		m.nodes[i], _, stops[i] = run(t, settings(t, append(flags, shared...)...), o)
	}
	plain := kgo.DisableIdempotentWrite()
	movers := map[string]mover{
		"pipelining": withFranz(time.Millisecond, plain, kgo.MaxProduceRequestsInflightPerBroker(5)),
		"pausing":    withFranz(200*time.Millisecond, plain),
		"acks0":      withFranz(time.Millisecond, plain, kgo.RequiredAcks(kgo.NoAck())),
		"sarama":     withSarama,
		"http":       withHTTP,
		"qos0":       withPaho(0),
		"qos1":       withPaho(1),
		"grpc":       withGRPC,
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	counts := map[string]*int{}
	for table, move := range movers {
		sent := new(int)
		counts[table] = sent
		clients.Go(func() { *sent = move(m, table) })
	}
	for table := range movers {
		await(t, "a record in "+table, func() bool { return m.reached(0, table) || t.Failed() })
	}
	first := m.nodes[0]
	if line := askAgent(t, first); !strings.HasPrefix(line, "ready up ") {
		t.Errorf("the agent says %q", line)
	}
	await(t, "the load to show", func() bool {
		var report load.Report
		body, ok := strings.CutPrefix(m.get("/v1/load"), "200 ")
		return t.Failed() || ok && json.Unmarshal([]byte(body), &report) == nil && report.BytesPerSecond > 0 && report.Connections >= len(movers)
	})

	for _, door := range []string{"Kafka", "HTTP", "MQTT", "gRPC"} {
		await(t, door+" on the status page", func() bool { return t.Failed() || strings.Contains(m.get("/status/data"), `"door":"`+door+`"`) })
	}

	go func() { _ = stops[0]() }()
	await(t, "the drain", func() bool { return first.Ready() != nil })
	got := [3]string{askAgent(t, first), m.get("/readyz"), m.get("/healthz")}
	if got != [3]string{"drain\n", "503 draining", "200 ok"} {
		t.Errorf("the agent, /readyz and /healthz say %q", got)
	}
	m.check(stops[0]())
	m.over.Store(true)
	clients.Wait()
	must(t, stops[1]())
	for table, sent := range counts {
		m.expectOnce(table, *sent)
	}
}

// hanging is a lake whose puts come to wait for as long as they are let.
type hanging struct {
	store.Store
	hangs, waiting *atomic.Bool
}

func (h hanging) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if h.hangs.Load() {
		h.waiting.Store(true)
		<-ctx.Done()
		return ctx.Err()
	}
	return h.Store.PutIfAbsent(ctx, name, data)
}

func TestADrainEndsThoughTheLakeHangs(t *testing.T) {
	t.Parallel()
	for _, durability := range []string{"disk", "lake"} {
		t.Run(durability, func(t *testing.T) {
			t.Parallel()
			o := on(vfs.NewMem())
			var hangs, waiting atomic.Bool
			o.Store = func(lake string) store.Store { return hanging{store.Local(o.FS, lake), &hangs, &waiting} }
			n, _, stop := run(t, settings(t, "--drain-timeout=1s", "--durability", durability), o)
			producer := client(t, n.KafkaAddress())
			must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("{}")).FirstErr())
			hangs.Store(true)
			producer.Produce(t.Context(), kgo.StringRecord("{}"), nil)
			await(t, "a put to hang", waiting.Load)
			began := time.Now()
			// Without its time-out, the node would wait 10 s for the request's sync, and for the commit without end.
			if err := stop(); !errors.Is(err, ErrUncommitted) || time.Since(began) > 8*time.Second {
				t.Errorf("after %v, Run returned %v", time.Since(began), err)
			}
		})
	}
}

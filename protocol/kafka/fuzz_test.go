package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"lakeward/broker"
	"lakeward/internal/entry"
)

func TestDecoderAgreesWithKmsg(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := &kmsg.ProduceRequest{
			Version: rapid.Int16Range(0, 11).Draw(t, "version"), Acks: rapid.Int16().Draw(t, "acks"),
			TransactionID: rapid.Ptr(rapid.String(), true).Draw(t, "transaction"),
		}
		var want []broker.Batch
		for range rapid.IntRange(0, 3).Draw(t, "topics") {
			topic := kmsg.ProduceRequestTopic{Topic: rapid.String().Draw(t, "name")}
			topic.UnknownTags.Set(300, make([]byte, 200))
			for range rapid.IntRange(0, 3).Draw(t, "partitions") {
				p := kmsg.ProduceRequestTopicPartition{Partition: rapid.Int32().Draw(t, "index"), Records: rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "records")}
				topic.Partitions = append(topic.Partitions, p)
				want = append(want, broker.Batch{Topic: topic.Topic, Partition: p.Partition, Data: p.Records})
			}
			sent.Topics = append(sent.Topics, topic)
		}
		data := frame(sent, 5)[4:]
		skimming := decoder{skimming: bufio.NewReaderSize(bytes.NewReader(data), 16), left: len(data)}
		for keptBytes, d := range map[int]decoder{len(data) + skimmedBatchBytes: decodeBytes(data), skimmedBatchBytes: skimming} {
			var got produceRequest
			if err := got.decode(&d); err != nil || got.acks != sent.Acks || got.correlation != 5 || string(got.client) != "test" || len(got.batches) != len(want) {
				t.Fatalf("got %+v, %v", got, err)
			}
			for i, w := range want {
				if g := got.batches[i]; g.Topic != w.Topic || g.Partition != w.Partition || !bytes.Equal(g.Data, w.Data[:min(len(w.Data), keptBytes)]) {
					t.Fatalf("batch %d: got %+v, want %+v", i, g, w)
				}
			}
		}
	})
}

// replayed is a connection whose client sent some bytes and hung up.
type replayed struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (r *replayed) Read(p []byte) (int, error)  { return r.in.Read(p) }
func (r *replayed) Write(p []byte) (int, error) { return r.out.Write(p) }

// Any request gets a well-formed answer or none, and stores only what can be read.
func FuzzRequest(f *testing.F) {
	for _, request := range []kmsg.Request{
		produceOf(part{id: 7, values: "x y"}), produceOf(part{values: string(make([]byte, 600))}), metadataOf(1, "a"), metadataOf(12, "b"),
		&kmsg.ApiVersionsRequest{Version: 3}, &kmsg.InitProducerIDRequest{Version: 4}, &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: []string{"g"}},
		&kmsg.FetchRequest{Version: 12, Topics: make([]kmsg.FetchRequestTopic, 1)}, &kmsg.ListOffsetsRequest{Version: 6, Topics: make([]kmsg.ListOffsetsRequestTopic, 1)},
	} {
		f.Add(frame(request, 1)[4:])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		n := start(t, &node{broker: broker.Options{InflatedBytesMax: 1 << 20}, door: Options{Advertise: "host:1", requestBytesMax: 512}})
		pipe, _ := net.Pipe()
		conn := &replayed{Conn: pipe, in: bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))}
		n.server.port.ServeConn(t.Context(), conn, n.server.serveConnection)
		if out := conn.out.Bytes(); len(out) > 0 && (int(binary.BigEndian.Uint32(out)) != len(out)-4 || !bytes.Equal(out[4:8], data[4:8])) {
			t.Errorf("answer % x", out)
		}
		for _, topic := range n.log.Topics() {
			end, records := n.log.Extent(topic).End, int64(0)
			n.visit(topic, func(entry.Entry, *entry.Record) { records++ })
			if records < end {
				t.Errorf("read %d records of %d", records, end)
			}
		}
	})
}

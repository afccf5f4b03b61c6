//go:build interop

package integration

import (
	bytesorder "encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// matrixBatch is a record batch as it crossed the wire.
type matrixBatch struct {
	topic         string
	partition     int32
	acks          int16
	codec         string
	transactional bool
	producer      int64
	epoch         int16
	sequence      int32
	records       int32

	// answered says that the server answered with code, and withheld that the client never heard.
	answered, withheld bool
	code               int16
}

// matrixTap stands at the address that the server advertises. It passes every
// byte on unchanged and notes the batches, since a client that cannot use a
// setting tends to drop it without a word.
type matrixTap struct {
	t       *testing.T
	address string
	running sync.WaitGroup

	mu       sync.Mutex
	listener net.Listener
	conns    []net.Conn
	batches  []*matrixBatch
	// Once the server has stored a batch of the topic trap, the tap is sprung and passes no more answers.
	trap   string
	sprung bool
}

func newMatrixTap(t *testing.T) *matrixTap {
	tap := &matrixTap{t: t, address: "127.0.0.1:0"}
	tap.listen()
	t.Cleanup(tap.close)
	return tap
}

func (tap *matrixTap) listen() {
	listener, err := net.Listen("tcp", tap.address)
	must(tap.t, err)
	tap.mu.Lock()
	defer tap.mu.Unlock()
	tap.listener, tap.trap, tap.sprung = listener, "", false
	if address := listener.Addr().String(); address != tap.address {
		tap.address = address
	}
}

func (tap *matrixTap) forward(server string) {
	listener := tap.listener
	tap.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			tap.running.Go(func() { tap.relay(client, server) })
		}
	})
}

// close drops all connections and refuses new ones, as a dead server does.
func (tap *matrixTap) close() {
	tap.mu.Lock()
	if tap.listener != nil {
		_ = tap.listener.Close()
	}
	for _, conn := range tap.conns {
		_ = conn.Close()
	}
	tap.listener, tap.conns = nil, nil
	tap.mu.Unlock()
	tap.running.Wait()
}

// matrixCall is a Produce request that awaits its answer.
type matrixCall struct {
	version int16
	batches []*matrixBatch
}

func (tap *matrixTap) relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	tap.mu.Lock()
	open := tap.listener != nil
	tap.conns = append(tap.conns, client, server)
	tap.mu.Unlock()
	if !open {
		return
	}
	calls := map[int32]matrixCall{}
	tap.running.Go(func() {
		tap.pass(server, client, func(frame []byte) bool { tap.request(calls, frame); return true })
		// The server still reads what a client without acknowledgements sent before it left.
		_ = server.(*net.TCPConn).CloseWrite()
	})
	tap.pass(client, server, func(frame []byte) bool { return tap.answer(calls, frame) })
}

// pass copies the frames that note lets through. Note runs under the lock.
func (tap *matrixTap) pass(to, from net.Conn, note func(frame []byte) bool) {
	for {
		var size [4]byte
		if _, err := io.ReadFull(from, size[:]); err != nil {
			return
		}
		frame := make([]byte, bytesorder.BigEndian.Uint32(size[:]))
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		tap.mu.Lock()
		through := note(frame)
		tap.mu.Unlock()
		if through {
			if _, err := (&net.Buffers{size[:], frame}).WriteTo(to); err != nil {
				return
			}
		}
	}
}

var matrixCodecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

func (tap *matrixTap) request(calls map[int32]matrixCall, frame []byte) {
	const codecBits, transactionalBit = 0x07, 0x10
	header := kbin.Reader{Src: frame}
	key, version, correlation := header.Int16(), header.Int16(), header.Int32()
	if key != kmsg.Produce.Int16() {
		return
	}
	header.NullableString()
	request := kmsg.ProduceRequest{Version: version}
	if request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := request.ReadFrom(header.Src); err != nil {
		tap.t.Errorf("reading a Produce request of version %d: %v", version, err)
	}
	call := matrixCall{version: version}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			var b kmsg.RecordBatch
			if err := b.ReadFrom(partition.Records); err != nil || b.Magic != 2 {
				tap.t.Errorf("%s: the client fell back to a legacy message set (magic %d, %v)", topic.Topic, b.Magic, err)
				continue
			}
			call.batches = append(call.batches, &matrixBatch{
				topic: topic.Topic, partition: partition.Partition, acks: request.Acks,
				codec: matrixCodecs[b.Attributes&codecBits], transactional: b.Attributes&transactionalBit != 0,
				producer: b.ProducerID, epoch: b.ProducerEpoch, sequence: b.FirstSequence, records: b.NumRecords,
			})
		}
		tap.sprung = tap.sprung || request.Acks == 0 && topic.Topic == tap.trap
	}
	calls[correlation] = call
	tap.batches = append(tap.batches, call.batches...)
}

func (tap *matrixTap) answer(calls map[int32]matrixCall, frame []byte) bool {
	header := kbin.Reader{Src: frame}
	correlation := header.Int32()
	call, ok := calls[correlation]
	if !ok {
		return !tap.sprung
	}
	delete(calls, correlation)
	response := kmsg.ProduceResponse{Version: call.version}
	if response.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := response.ReadFrom(header.Src); err != nil {
		tap.t.Errorf("reading a Produce response of version %d: %v", call.version, err)
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			tap.sprung = tap.sprung || partition.ErrorCode == 0 && topic.Topic == tap.trap
			for _, b := range call.batches {
				if b.topic == topic.Topic && b.partition == partition.Partition {
					b.answered, b.code, b.withheld = true, partition.ErrorCode, tap.sprung
				}
			}
		}
	}
	return !tap.sprung
}

func (tap *matrixTap) setTrap(topic string) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	tap.trap = topic
}

func (tap *matrixTap) isSprung() bool {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return tap.sprung
}

// seen returns a topic's batches so far, retries included.
func (tap *matrixTap) seen(topic string) (batches []matrixBatch) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	for _, b := range tap.batches {
		if b.topic == topic {
			batches = append(batches, *b)
		}
	}
	return batches
}

// acknowledged counts the topic's records that the server has said it stored.
func (tap *matrixTap) acknowledged(topic string) (records int) {
	for _, b := range slices.DeleteFunc(tap.seen(topic), func(b matrixBatch) bool { return !b.answered || b.code != 0 }) {
		records += int(b.records)
	}
	return records
}

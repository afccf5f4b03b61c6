package integration

import (
	"bytes"
	bytesorder "encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batch is records that are encoded once and sent many times, so that the load
// leaves the cores to the server.
type batch struct {
	records []byte
	count   int32
	codec   kgo.CompressionCodecType
}

func newBatch(count int, value func(i int) []byte) batch {
	b := batch{count: int32(count)}
	var body []byte
	for i := range count {
		r := kmsg.Record{OffsetDelta: int32(i), Value: value(i)}
		body = r.AppendTo(body[:0])[1:] // without its length of zero
		b.records = append(bytesorder.AppendVarint(b.records, int64(len(body))), body...)
	}
	return b
}

var batchesMade atomic.Uint64

// events is a batch of JSON records of about 1 KB, which compress by half. Each
// call makes other ones, since Parquet's dictionaries make light of repeats.
func events(count int) batch {
	var seed [32]byte
	bytesorder.BigEndian.PutUint64(seed[:], batchesMade.Add(1))
	random, noise := rand.NewChaCha8(seed), make([]byte, 470)
	return newBatch(count, func(i int) []byte {
		_, _ = random.Read(noise)
		return fmt.Appendf(nil, `{"id":%d,"price":%d.25,"kind":"click","text":"%x"}`, i, i%97, noise)
	})
}

func (b batch) compressed(codec kgo.CompressionCodec) batch {
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		panic(err)
	}
	b.records, b.codec = compressor.Compress(new(bytes.Buffer), b.records)
	return b
}

// wire is one connection of an idempotent producer. Unlike a client library, it
// shows every error code and never opens a second connection.
type wire struct {
	net.Conn
	id        int64
	sequences map[string]int32
	// timeout is the request's. The server waits for room for half of it, up to 5 s.
	timeout time.Duration
}

func dial(address string) (*wire, error) {
	conn, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return nil, err
	}
	w := &wire{Conn: conn, sequences: map[string]int32{}, timeout: time.Second}
	var response kmsg.InitProducerIDResponse
	err = w.call(&response, new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.InitProducerIDRequest{}, 0))
	if err == nil && response.ErrorCode != 0 {
		err = fmt.Errorf("InitProducerId got error %d", response.ErrorCode)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	w.id = response.ProducerID
	return w, nil
}

func (w *wire) call(response kmsg.Response, request ...[]byte) error {
	if err := w.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := (*net.Buffers)(&request).WriteTo(w.Conn); err != nil {
		return err
	}
	var size [4]byte
	if _, err := io.ReadFull(w, size[:]); err != nil {
		return err
	}
	body := make([]byte, bytesorder.BigEndian.Uint32(size[:]))
	if _, err := io.ReadFull(w, body); err != nil {
		return err
	}
	return response.ReadFrom(body[4:])
}

const produceVersion = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// frame returns all of a Produce request but the batch's records, which end it.
func (w *wire) frame(topic string, b batch) []byte {
	const lengthEnd, checksumAt, checksumEnd = 12, 17, 21
	order := bytesorder.BigEndian
	head := (&kmsg.RecordBatch{
		Magic: 2, Attributes: int16(b.codec), LastOffsetDelta: b.count - 1, FirstTimestamp: time.Now().UnixMilli(),
		ProducerID: w.id, FirstSequence: w.sequences[topic], NumRecords: b.count,
	}).AppendTo(nil)
	order.PutUint32(head[lengthEnd-4:], uint32(len(head)-lengthEnd+len(b.records)))
	order.PutUint32(head[checksumAt:], crc32.Update(crc32.Checksum(head[checksumEnd:], castagnoli), castagnoli, b.records))

	frame := new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.ProduceRequest{
		Version: produceVersion, Acks: -1, TimeoutMillis: int32(w.timeout.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: head}}}},
	}, 0)
	order.PutUint32(frame, uint32(len(frame)-4+len(b.records)))
	order.PutUint32(frame[len(frame)-len(head)-4:], uint32(len(head)+len(b.records)))
	return frame
}

// produce sends a batch once. After an error code, the next call is its retry.
func (w *wire) produce(topic string, b batch) (kmsg.ProduceResponseTopicPartition, error) {
	response := kmsg.ProduceResponse{Version: produceVersion}
	if err := w.call(&response, w.frame(topic, b), b.records); err != nil {
		return kmsg.ProduceResponseTopicPartition{}, err
	}
	answer := response.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 {
		w.sequences[topic] += b.count
	}
	return answer, nil
}

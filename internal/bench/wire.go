package bench

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Every request is of the last version without tagged fields, in which a length
// has a fixed size and nothing follows a Produce request's last batch.
const (
	produceVersion        = 8
	initProducerIDVersion = 1
	createTopicsVersion   = 4
	listOffsetsVersion    = 5
	fetchVersion          = 11

	answerBytesMax = 16 << 20
	// A batch's length counts from lengthEnd, and its checksum from checksumEnd.
	batchHeaderBytes, lengthEnd, checksumEnd = 61, 12, 21
)

var (
	formatter  = kmsg.NewRequestFormatter(kmsg.FormatterClientID("lakeward-bench"))
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// wire speaks the Kafka protocol on one socket. A client library would cost as
// much as the server that it measures, for it handles every record. One goroutine
// may call writeProduce while another calls readProduce.
type wire struct {
	socket net.Conn
	topic  string

	request       kmsg.ProduceRequest
	header        kmsg.RecordBatch
	correlationID int32
	output        []byte
	parts         [2][]byte
	unwritten     net.Buffers

	input    *bufio.Reader
	answerID int32
	frame    []byte
	response kmsg.ProduceResponse
}

func dial(ctx context.Context, address, topic string) (*wire, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &wire{
		socket: socket, topic: topic, input: bufio.NewReaderSize(socket, 1024),
		request: kmsg.ProduceRequest{
			Version: produceVersion, Acks: -1, TimeoutMillis: 30_000,
			Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: make([]kmsg.ProduceRequestTopicPartition, 1)}},
		},
		header:   kmsg.RecordBatch{Magic: 2, PartitionLeaderEpoch: -1},
		response: kmsg.ProduceResponse{Version: produceVersion},
	}, nil
}

// writeProduce sends the records from where they lie, after a fresh header.
func (w *wire) writeProduce(f *flight, created time.Time) (written int64, err error) {
	h, partition := &w.header, &w.request.Topics[0].Partitions[0]
	h.Length, h.Attributes = int32(batchHeaderBytes-lengthEnd+len(f.records)), int16(f.codec)
	h.NumRecords, h.LastOffsetDelta, h.FirstSequence = f.rows, f.rows-1, f.sequence
	h.FirstTimestamp, h.MaxTimestamp = created.UnixMilli(), created.UnixMilli()
	partition.Partition, partition.Records = f.partition, h.AppendTo(partition.Records[:0])
	checksum := crc32.Update(crc32.Checksum(partition.Records[checksumEnd:], castagnoli), castagnoli, f.records)
	binary.BigEndian.PutUint32(partition.Records[checksumEnd-4:], checksum)

	w.format(&w.request)
	binary.BigEndian.PutUint32(w.output, uint32(len(w.output)-4+len(f.records)))
	binary.BigEndian.PutUint32(w.output[len(w.output)-batchHeaderBytes-4:], uint32(batchHeaderBytes+len(f.records)))
	w.parts = [2][]byte{w.output, f.records}
	w.unwritten = w.parts[:]
	return w.unwritten.WriteTo(w.socket)
}

func (w *wire) format(request kmsg.Request) {
	w.correlationID++
	w.output = formatter.AppendRequest(w.output[:0], request, w.correlationID)
}

// readProduce returns an answer that is valid until the next.
func (w *wire) readProduce() (*kmsg.ProduceResponseTopicPartition, error) {
	body, err := w.readAnswer()
	if err != nil {
		return nil, err
	}
	if err := w.response.UnsafeReadFrom(body); err != nil || len(w.response.Topics) != 1 || len(w.response.Topics[0].Partitions) != 1 {
		return nil, errors.New("the server's answer is not one for a single partition")
	}
	return &w.response.Topics[0].Partitions[0], nil
}

func (w *wire) readAnswer() ([]byte, error) {
	start, err := w.input.Peek(8)
	if err != nil {
		return nil, fmt.Errorf("reading an answer: %w; see the server's log, and its limits on connections and open files", err)
	}
	w.answerID++
	size := int(binary.BigEndian.Uint32(start))
	if size < 4 || size > answerBytesMax || int32(binary.BigEndian.Uint32(start[4:])) != w.answerID {
		return nil, fmt.Errorf("an answer that starts with %x is not Kafka's to request %d; check the address", start, w.answerID)
	}
	w.frame = slices.Grow(w.frame[:0], 4+size)[:4+size]
	if _, err := io.ReadFull(w.input, w.frame); err != nil {
		return nil, fmt.Errorf("reading an answer: %w", err)
	}
	return w.frame[8:], nil
}

func refusalOf(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}

// ask repeats a request for as long as judge finds a refusal that will pass.
func (w *wire) ask(ctx context.Context, request kmsg.Request, response kmsg.Response, judge func() error) error {
	response.SetVersion(request.GetVersion())
	for {
		w.format(request)
		if _, err := w.socket.Write(w.output); err != nil {
			return err
		}
		body, err := w.readAnswer()
		if err == nil {
			err = response.ReadFrom(body)
		}
		if err == nil {
			err = judge()
		}
		if !kerr.IsRetriable(err) || pause(ctx, retryPause) != nil {
			return err
		}
	}
}

func (w *wire) getProducerID(ctx context.Context) error {
	var response kmsg.InitProducerIDResponse
	return w.ask(ctx, &kmsg.InitProducerIDRequest{Version: initProducerIDVersion}, &response, func() error {
		w.header.ProducerID, w.header.ProducerEpoch = response.ProducerID, response.ProducerEpoch
		return refusalOf(response.ErrorCode, nil)
	})
}

// createTopic returns when the topic exists and can take a batch on each partition.
func (w *wire) createTopic(ctx context.Context, partitions int, opensAtOnce bool) error {
	var created kmsg.CreateTopicsResponse
	err := w.ask(ctx, &kmsg.CreateTopicsRequest{
		Version: createTopicsVersion, TimeoutMillis: 30_000,
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: w.topic, NumPartitions: int32(partitions), ReplicationFactor: 1}},
	}, &created, func() error {
		for _, t := range created.Topics {
			if t.ErrorCode != kerr.TopicAlreadyExists.Code {
				return refusalOf(t.ErrorCode, t.ErrorMessage)
			}
		}
		return nil
	})
	if err == nil && !opensAtOnce {
		_, err = w.listEnds(ctx, partitions)
	}
	if err != nil {
		return fmt.Errorf("creating topic %q with %d partitions: %w", w.topic, partitions, err)
	}
	return nil
}

// listEnds returns each partition's end, which Kafka gives once it has opened the
// partition. It is -1 if the server refuses for good.
func (w *wire) listEnds(ctx context.Context, partitions int) ([]int64, error) {
	topic := kmsg.ListOffsetsRequestTopic{Topic: w.topic}
	for i := range int32(partitions) {
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: i, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	var listed kmsg.ListOffsetsResponse
	request := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{topic}}
	ends := make([]int64, partitions)
	return ends, w.ask(ctx, request, &listed, func() error {
		for _, t := range listed.Topics {
			for _, p := range t.Partitions {
				if err := refusalOf(p.ErrorCode, nil); kerr.IsRetriable(err) {
					return err
				}
				if uint(p.Partition) < uint(len(ends)) {
					ends[p.Partition] = p.Offset
				}
			}
		}
		return nil
	})
}

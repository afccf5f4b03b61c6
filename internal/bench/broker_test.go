package bench

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// broker stands in for a server that refuses or stalls on cue. It checks
// sequences, and leaves checksums and codecs to franz-go's consumer.
type broker struct {
	address string
	// judge is called with the number of each Produce request, from 0.
	judge func(request int) *kerr.Error

	mutex               sync.Mutex
	requests, producers int
	wireBytes           int64
	sequences           map[[2]int64]int32
	partitions          map[int32][]*kgo.Record
}

func startBroker(t *testing.T, judge func(request int) *kerr.Error) *broker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	b := &broker{address: listener.Addr().String(), judge: judge, sequences: map[[2]int64]int32{}, partitions: map[int32][]*kgo.Record{}}
	var group sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		group.Wait()
	})
	group.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			group.Go(func() { b.serve(t, socket) })
		}
	})
	return b
}

func (b *broker) serve(t *testing.T, socket net.Conn) {
	defer func() { _ = socket.Close() }()
	for {
		var size uint32
		if binary.Read(socket, binary.BigEndian, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(socket, frame); err != nil {
			return
		}
		request := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
		request.SetVersion(int16(binary.BigEndian.Uint16(frame[2:])))
		if err := request.ReadFrom(frame[10+binary.BigEndian.Uint16(frame[8:]):]); err != nil {
			t.Error(err)
			return
		}
		answer := b.answer(t, request, 4+size).AppendTo(append(make([]byte, 4), frame[4:8]...))
		binary.BigEndian.PutUint32(answer, uint32(len(answer)-4))
		_, _ = socket.Write(answer)
	}
}

func (b *broker) answer(t *testing.T, request kmsg.Request, sizeBytes uint32) kmsg.Response {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	response := request.ResponseKind()
	switch r := response.(type) {
	case *kmsg.InitProducerIDResponse:
		b.producers++
		r.ProducerID = int64(b.producers)
	case *kmsg.ProduceResponse:
		b.wireBytes += int64(sizeBytes)
		produce := request.(*kmsg.ProduceRequest)
		if produce.Acks != -1 {
			t.Errorf("acks is %d", produce.Acks)
		}
		r.Topics = []kmsg.ProduceResponseTopic{{Partitions: []kmsg.ProduceResponseTopicPartition{b.store(t, produce.Topics[0].Partitions[0])}}}
	}
	return response
}

func (b *broker) store(t *testing.T, p kmsg.ProduceRequestTopicPartition) (answer kmsg.ProduceResponseTopicPartition) {
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(p.Records); err != nil {
		t.Error(err)
	}
	b.requests++
	key := [2]int64{batch.ProducerID, int64(p.Partition)}
	if refusal := b.judge(b.requests - 1); refusal != nil {
		answer.ErrorCode = refusal.Code
	} else if batch.FirstSequence != b.sequences[key] {
		answer.ErrorCode = kerr.OutOfOrderSequenceNumber.Code
	} else {
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: p.Records}, kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil {
			t.Error(fetched.Err)
		}
		b.sequences[key] += batch.NumRecords
		answer.BaseOffset = int64(len(b.partitions[p.Partition]))
		b.partitions[p.Partition] = append(b.partitions[p.Partition], fetched.Records...)
	}
	return answer
}

package bench

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func answerOf(correlationID byte, partitions int) []byte {
	topics := []kmsg.ProduceResponseTopic{{Partitions: slices.Repeat([]kmsg.ProduceResponseTopicPartition{{BaseOffset: 7}}, partitions)}}
	frame := (&kmsg.ProduceResponse{Version: produceVersion, Topics: topics}).AppendTo([]byte{0, 0, 0, 0, 0, 0, 0, correlationID})
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func readProduceFrom(input []byte) (*kmsg.ProduceResponseTopicPartition, error) {
	w := wire{input: bufio.NewReader(bytes.NewReader(input)), response: kmsg.ProduceResponse{Version: produceVersion}}
	return w.readProduce()
}

func TestOnlyTheAwaitedAnswerIsTaken(t *testing.T) {
	if answer, err := readProduceFrom(answerOf(1, 1)); err != nil || answer.BaseOffset != 7 {
		t.Errorf("got %v, %v", answer, err)
	}
	for input, want := range map[string]string{
		"":                                 "limits on connections",
		"HTTP/1.1 400 Bad Request":         "check the address",
		"\x7f\x00\x00\x00\x00\x00\x00\x01": "check the address",
		"\x00\x00\x00\x03\x00\x00\x00\x01": "check the address",
		string(answerOf(2, 1)):             "not Kafka's to request 1",
		string(answerOf(1, 1)[:20]):        "unexpected EOF",
		string(answerOf(1, 0)):             "not one for a single partition",
	} {
		_, err := readProduceFrom([]byte(input))
		wantError(t, err, want)
	}
}

func FuzzReadProduce(f *testing.F) {
	f.Add(answerOf(1, 1))
	f.Fuzz(func(t *testing.T, input []byte) {
		if answer, err := readProduceFrom(input); (answer == nil) == (err == nil) {
			t.Errorf("got %v, %v", answer, err)
		}
	})
}

package importer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"lakeward/internal/entry"
)

func TestMain(m *testing.M) {
	// A default only: -rapid.seed on the command line explores other cases.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	m.Run()
}

// sourceBatch has a record at each of the deltas, and takes span offsets.
func sourceBatch(first int64, span int32, deltas []int32, attributes int16, producer int64, key []byte) []byte {
	b := kmsg.RecordBatch{
		FirstOffset: first, Magic: 2, Attributes: attributes, LastOffsetDelta: span - 1, ProducerID: producer,
		NumRecords: int32(len(deltas)), PartitionLeaderEpoch: int32(first),
	}
	for _, delta := range deltas {
		record := kmsg.Record{OffsetDelta: delta, Key: key}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		b.Records = record.AppendTo(b.Records)
	}
	b.Length = int32(len(b.AppendTo(nil)) - batchPrefixBytes)
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

// The logs have interleaved transactions and compacted gaps, and are cut anywhere.
func TestCountAgreesWithTheLogThatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := new(fetched)
		var end int64
		var committed []int64
		open, firsts := map[int64][]int64{}, map[int64]int64{}
		finish := func(producer int64, commit bool) {
			key := []byte{0, 0, 0, 0}
			if commit {
				committed, key[3] = append(committed, open[producer]...), 1
			} else {
				f.AbortedTransactions = append(f.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: producer, FirstOffset: firsts[producer]})
			}
			f.RecordBatches = append(f.RecordBatches, sourceBatch(end, 1, []int32{0}, transactionalBit|controlBit, producer, key)...)
			end++
			delete(open, producer)
		}
		for _, producer := range rapid.SliceOfN(rapid.Int64Range(-1, 2), 1, 30).Draw(t, "producers") {
			_, inTransaction := open[producer]
			if inTransaction && rapid.Bool().Draw(t, "ends") {
				finish(producer, rapid.Bool().Draw(t, "commits"))
				continue
			}
			end += rapid.Int64Range(0, 1).Draw(t, "gap")
			span := rapid.Int32Range(1, 4).Draw(t, "span")
			var deltas []int32
			var offsets []int64
			for delta := range span {
				if rapid.IntRange(0, 3).Draw(t, "compacted") < 3 {
					deltas, offsets = append(deltas, delta), append(offsets, end+int64(delta))
				}
			}
			attributes := int16(0)
			if producer < 0 {
				committed = append(committed, offsets...)
			} else if attributes, open[producer] = transactionalBit, append(open[producer], offsets...); !inTransaction {
				firsts[producer] = end
			}
			f.RecordBatches = append(f.RecordBatches, sourceBatch(end, span, deltas, attributes, producer, nil)...)
			end += int64(span)
		}
		for producer := range int64(3) {
			if _, inTransaction := open[producer]; inTransaction {
				finish(producer, false)
			}
		}
		f.RecordBatches = append(f.RecordBatches, sourceBatch(end, 1, []int32{0}, 0, -1, nil)[:40]...)

		from := rapid.Int64Range(0, end).Draw(t, "from")
		to := rapid.Int64Range(from, end+1).Draw(t, "to")
		var want int64
		for _, offset := range committed {
			if from <= offset && offset < to {
				want++
			}
		}
		if got, next, err := countCommitted(f, from, to, kgo.DefaultDecompressor()); err != nil || got.records != want || next != min(to, end) {
			t.Fatalf("got %+v up to %d, %v; want %d", got, next, err, want)
		}
	})
}

func TestOldMessagesAreCountedAndHaveNoTime(t *testing.T) {
	message := kmsg.MessageV0{Offset: 3, Value: []byte("v")}
	message.MessageSize = int32(len(message.AppendTo(nil)) - batchPrefixBytes)
	message.CRC = int32(crc32.ChecksumIEEE(message.AppendTo(nil)[atMagic:]))
	f := &fetched{RecordBatches: message.AppendTo(nil)}
	got, next, err := countCommitted(f, 2, 9, kgo.DefaultDecompressor())
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, f, kgo.DefaultDecompressor(), nil)
	if err != nil || got != (stretch{1, 1}) || next != 4 || timestampMillis(decoded.Records[0]) != -1 {
		t.Errorf("got %+v up to %d, %v", got, next, err)
	}
}

func TestTimestampsSurviveTheClient(t *testing.T) {
	for _, want := range []int64{-1, 0, 1709251200123, 1709251200123456, -62135596800000} {
		var builder entry.Builder
		builder.Add(want, nil, nil)
		decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &fetched{RecordBatches: builder.Batch()}, kgo.DefaultDecompressor(), nil)
		if got := timestampMillis(decoded.Records[0]); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestInflatingIsRationed(t *testing.T) {
	var builder entry.Builder
	builder.Add(0, nil, bytes.Repeat([]byte("a"), inflatedBytesTarget/2))
	f := new(fetched)
	for offset := range uint64(10) {
		f.RecordBatches = append(binary.BigEndian.AppendUint64(f.RecordBatches, offset), builder.Compressed()[8:]...)
	}
	decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, f, &rationed{Decompressor: kgo.DefaultDecompressor()}, nil)
	if len(decoded.Records) != 2 || next != 2 || decoded.Err != nil && !errors.Is(decoded.Err, errRationed) {
		t.Errorf("got %d records up to %d, %v", len(decoded.Records), next, decoded.Err)
	}
}

func TestCompare(t *testing.T) {
	// The server held 10 records when the run began, and holds 15.
	for _, test := range []struct {
		earlier, current stretch
		differs          bool
	}{
		{stretch{10, 0}, stretch{5, 0}, false},
		{stretch{7, 3}, stretch{5, 0}, false},
		{stretch{7, 2}, stretch{5, 0}, true},
		{stretch{11, 9}, stretch{5, 0}, true},
		{stretch{7, 99}, stretch{4, 0}, true},
		{stretch{7, 99}, stretch{8, 0}, true},
		{stretch{9, 0}, stretch{6, 0}, true},
	} {
		p := partition{topic: new(topic), cursor: cursor{Records: 15}, tally: tally{resumed: cursor{Records: 10}, earlier: test.earlier, current: test.current}}
		if got := p.compare(); got.Differs() != test.differs {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func FuzzCountCommitted(f *testing.F) {
	f.Add(sourceBatch(0, 4, []int32{1, 3}, transactionalBit, 1, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		markBefore(data, 2)
		if _, next, _ := countCommitted(&fetched{RecordBatches: data}, 1, 100, kgo.DefaultDecompressor()); next < 1 || next > 100 {
			t.Errorf("it has left its range, for %d", next)
		}
	})
}

package kafka

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/internal/entry"
)

// strictJudge finds the value "bad" bad, in all topics but "lax".
type strictJudge struct {
	calls        atomic.Int64
	severe, away atomic.Bool
}

func (j *strictJudge) options() broker.Options {
	return broker.Options{
		Settings: func(topic string) config.Topic {
			return config.Topic{Partitions: 1, QuotaBytes: 1 << 30, RefuseBadRecords: topic != "lax"}
		},
		Judge: func(_ context.Context, _ string, e entry.Entry, report func(int, string)) (bad int, err error) {
			if j.calls.Add(1); j.away.Load() {
				return 0, errors.New("the lake is away")
			}
			var reader entry.Reader
			var record entry.Record
			err = reader.Reset(e)
			for i := 0; reader.Next(&record); i++ {
				if string(record.Value) == "bad" || j.severe.Load() {
					bad++
					report(i, "it is "+string(record.Value))
				}
			}
			return bad, err
		},
	}
}

func TestBadRecordsRefuseTheirBatch(t *testing.T) {
	var judge strictJudge
	n := start(t, &node{broker: judge.options()})
	c := n.dial()
	c.produce(produceOf(part{topic: "lax", values: "bad"}), stored(0))
	equal(t, judge.calls.Load(), 0)

	for version := int16(3); version <= 11; version++ {
		request := produceOf(part{values: "x bad y bad"}, part{topic: "b", values: "z"})
		request.Version = version
		p := c.produce(request, refused(kerr.InvalidRecord.Code), refused(kerr.NotEnoughReplicas.Code)).Topics[0].Partitions[0]
		if version >= 8 {
			equal(t, len(p.ErrorRecords), 2)
			equal(t, [2]int32{p.ErrorRecords[0].RelativeOffset, p.ErrorRecords[1].RelativeOffset}, [2]int32{1, 3})
			equal(t, *p.ErrorRecords[1].ErrorMessage, "it is bad")
			equal(t, strings.HasSuffix(*p.ErrorMessage, "2 of the batch's 4 records would be rescued or rejected, so none was stored; record 1: it is bad; record 3: it is bad"), true)
		}
	}
	equal(t, n.metric("lakeward_batches_refused_total", "a", "bad_record"), 9)
	c.produce(produceOf(part{values: "good"}), stored(0))
	equal(t, n.values(), "good")
}

func TestAnAnswerNamesABoundedNumberOfRecords(t *testing.T) {
	many := strings.TrimSpace(strings.Repeat("bad ", 1500))
	invalid := refused(kerr.InvalidRecord.Code)
	c := start(t, &node{broker: new(strictJudge).options()}).dial()
	topics := c.produce(produceOf(part{values: many}, part{topic: "b", values: many}), invalid, invalid).Topics
	equal(t, [2]int{len(topics[0].Partitions[0].ErrorRecords), len(topics[1].Partitions[0].ErrorRecords)}, [2]int{1000, 1})
}

func TestAStoredBatchIsNeverRefusedLater(t *testing.T) {
	var judge strictJudge
	n := start(t, &node{broker: judge.options()})
	c := n.dial()
	id := c.call(&kmsg.InitProducerIDRequest{}).(*kmsg.InitProducerIDResponse).ProducerID
	first := part{id: id, values: "first"}
	c.produce(produceOf(first), stored(0))
	judge.severe.Store(true)
	c.produce(produceOf(first), stored(0))
	c.produce(produceOf(part{id: id, sequence: 1, values: "second"}), refused(kerr.InvalidRecord.Code))
	judge.severe.Store(false)
	c.produce(produceOf(part{id: id, sequence: 2, values: "overtaking"}), refused(kerr.OutOfOrderSequenceNumber.Code))

	judge.away.Store(true)
	c.produce(impatient(produceOf(first)), stored(0))
	p := c.produce(impatient(produceOf(part{id: id, sequence: 1, values: "third"})), refused(kerr.NotEnoughReplicas.Code)).Topics[0].Partitions[0]
	equal(t, strings.Contains(*p.ErrorMessage, "the lake is away"), true)

	// With time to wait, a request outlasts the trouble.
	calls := judge.calls.Load()
	c.send(produceOf(part{id: id, sequence: 1, values: "third"}))
	n.await("it has been tried", func() bool { return judge.calls.Load() > calls })
	judge.away.Store(false)
	c.expect(stored(1))
	equal(t, n.values(), "first third")
}

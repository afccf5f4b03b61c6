package kafka

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/config"
)

// transactor is a transactional producer that makes each call by hand.
type transactor struct {
	*client
	name     string
	id       int64
	epoch    int16
	sequence map[string]int32
}

func (c *client) initTransactions(name string, timeoutMillis int32, id int64, epoch int16) *kmsg.InitProducerIDResponse {
	request := &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &name, TransactionTimeoutMillis: timeoutMillis, ProducerID: id, ProducerEpoch: epoch}
	return c.call(request).(*kmsg.InitProducerIDResponse)
}

func (n *node) transactor(name string) *transactor {
	n.t.Helper()
	c := n.dial()
	c.metadata(1, "a", "b")
	response := c.initTransactions(name, 3_600_000, -1, -1)
	equal(n.t, response.ErrorCode, 0)
	return &transactor{c, name, response.ProducerID, response.ProducerEpoch, map[string]int32{}}
}

// on is the same producer on another connection.
func (p *transactor) on(n *node) *transactor {
	moved := *p
	moved.client = n.dial()
	return &moved
}

func (p *transactor) add(version int16, topics ...string) string {
	request := &kmsg.AddPartitionsToTxnRequest{Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	var codes []int16
	for _, topic := range p.call(request).(*kmsg.AddPartitionsToTxnResponse).Topics {
		codes = append(codes, topic.Partitions[0].ErrorCode)
	}
	return fmt.Sprint(codes)
}

func (p *transactor) part(topic, value string) *kmsg.ProduceRequest {
	return produceOf(part{topic: topic, id: p.id, epoch: p.epoch, sequence: p.sequence[topic], values: value, change: func(b *kmsg.RecordBatch) { b.Attributes = 0x10 }})
}

func (p *transactor) write(topic, value string, offset int64) {
	p.t.Helper()
	equal(p.t, p.add(3, topic), "[0]")
	p.produce(p.part(topic, value), stored(offset))
	p.sequence[topic]++
}

func (p *transactor) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (p *transactor) end(commit bool) int16 {
	return p.call(p.endRequest(commit)).(*kmsg.EndTxnResponse).ErrorCode
}

const commit, abort = true, false

func TestOnlyCommittedBatchesAreRead(t *testing.T) {
	n := start(t, &node{})
	p := n.transactor("x")
	equal(t, p.epoch, 0)
	equal(t, p.end(commit), 48)
	p.produce(p.part("a", "early"), refused(48))
	equal(t, p.add(3, "a", "missing"), "[55 3]")
	p.produce(p.part("a", "early"), refused(48))

	p.write("a", "one", 0)
	p.produce(p.part("b", "elsewhere"), refused(48))
	p.produce(produceOf(part{id: p.id, sequence: 1, values: "unmarked"}), refused(48))
	p.write("b", "two", 0)
	p.produce(produceOf(part{values: "plain"}), stored(1))
	equal(t, n.values(), "plain")
	equal(t, n.log.Extent("b").End, 0)
	equal(t, p.end(commit), 0)
	equal(t, p.end(commit), 0)
	equal(t, p.end(abort), 48)
	equal(t, n.values(), "plain one")
	equal(t, n.log.Extent("b").End, 2)
	p.produce(p.part("a", "late"), refused(48))

	p.write("a", "aborted", 3)
	equal(t, p.end(abort), 0)
	equal(t, p.end(abort), 0)
	equal(t, p.end(commit), 48)
	p.write("a", "three", 4)
	p.sequence["a"]--
	p.write("a", "three", 4)
	equal(t, p.end(commit), 0)
	equal(t, n.values(), "plain one three")
	equal(t, n.metric("lakeward_transactions_ended_total", "committed"), 2)
	equal(t, n.metric("lakeward_transactions_ended_total", "aborted"), 1)

	stranger := &transactor{p.client, "y", 99, 0, nil}
	equal(t, stranger.end(commit), 49)
	stranger.name = "x"
	equal(t, stranger.add(3, "a"), "[49]")
	stranger.produce(stranger.part("a", "foreign"), refused(48))
}

func TestANewProducerFencesTheOld(t *testing.T) {
	n := start(t, &node{})
	old := n.transactor("x")
	old.write("a", "zombie", 0)
	p := n.transactor("x")
	equal(t, [2]int64{p.id, int64(p.epoch)}, [2]int64{old.id, 1})
	old.produce(old.part("a", "zombie"), refused(47))
	equal(t, old.add(3, "a")+old.add(1, "a"), "[90][47]")
	equal(t, [2]int16{old.end(commit), old.end(abort)}, [2]int16{90, 90})
	equal(t, old.initTransactions("x", 1000, old.id, old.epoch).ErrorCode, 90)
	p.write("a", "new", 1)
	old.produce(old.part("a", "zombie"), refused(47))
	equal(t, p.end(commit), 0)
	equal(t, n.values(), "new")
	equal(t, n.metric("lakeward_transactions_ended_total", "fenced"), 1)

	// A producer's own request for an epoch may be repeated, until it has used the epoch.
	for range 2 {
		equal(t, p.initTransactions("x", 1000, p.id, 1).ProducerEpoch, 2)
	}
	p.epoch = 2
	equal(t, p.add(3, "a"), "[0]")
	equal(t, p.initTransactions("x", 1000, p.id, 1).ErrorCode, 90)
}

// Flink commits from a new connection, without InitProducerId, and perhaps twice.
func TestATransactionSurvivesPowerLossAndCommitsFromAnotherConnection(t *testing.T) {
	n := start(t, &node{})
	p := n.transactor("x")
	p.write("a", "one", 0)
	must(t, p.Close())

	n = n.afterPowerLoss()
	p = p.on(n)
	equal(t, n.values(), "")
	release := n.holdSyncs()
	p.send(p.endRequest(commit))
	p.expectSilence()
	release()
	equal(t, p.receive().(*kmsg.EndTxnResponse).ErrorCode, 0)

	n = n.afterPowerLoss()
	equal(t, p.on(n).end(commit), 0)
	equal(t, n.values(), "one")
}

func TestTimeOutsAbortButDowntimeDoesNotCount(t *testing.T) {
	var minutes atomic.Int64
	began := time.Now()
	n := start(t, &node{broker: broker.Options{Now: func() time.Time { return began.Add(time.Duration(minutes.Load()) * time.Minute) }}})
	kept, slow := n.transactor("kept"), n.transactor("slow")
	kept.write("a", "kept", 0)
	slow.write("a", "slow", 1)
	n.stopDoor()
	crashed := n.disk.CrashClone(vfs.CrashCloneCfg{})

	minutes.Store(600)
	n = start(t, &node{disk: crashed, broker: n.broker})
	kept, slow = kept.on(n), slow.on(n)
	brief := n.dial().initTransactions("brief", 1, -1, -1)
	equal(t, (&transactor{kept.client, "brief", brief.ProducerID, 0, nil}).add(3, "a"), "[0]")
	minutes.Store(659)
	n.await("the first time-out", func() bool { return n.metric("lakeward_transactions_open") < 3 })
	equal(t, kept.end(commit), 0)
	minutes.Store(661)
	n.await("the second time-out", func() bool { return n.metric("lakeward_transactions_ended_total", "timed_out") == 2 })

	slow.produce(slow.part("a", "rest"), refused(47))
	equal(t, slow.add(3, "a"), "[90]")
	equal(t, slow.end(commit), 90)
	equal(t, slow.end(abort), 0)
	slow.epoch, slow.sequence = slow.initTransactions("slow", 3_600_000, slow.id, slow.epoch).ProducerEpoch, map[string]int32{}
	slow.write("a", "again", 3)
	equal(t, slow.end(commit), 0)
	equal(t, n.values(), "kept again")
}

func TestALateEndDoesNotEndTheNextTransaction(t *testing.T) {
	n := start(t, &node{})
	abandoned := n.transactor("x")
	abandoned.write("a", "one", 0)
	p := abandoned.on(n)
	equal(t, p.end(commit), 0)
	p.write("a", "half", 2)
	equal(t, abandoned.end(commit), 14)
	equal(t, n.values(), "one")
	// A client with a pool of connections asks again.
	equal(t, abandoned.end(commit), 0)
	equal(t, n.values(), "one half")
}

func TestTransactionLimits(t *testing.T) {
	settings := func(string) config.Topic { return config.Topic{QuotaBytes: 5000} }
	n := start(t, &node{broker: broker.Options{ProducersMax: 2, Settings: settings}})
	p, other := n.transactor("x"), n.transactor("y")
	equal(t, p.initTransactions("z", 1000, -1, -1).ErrorCode, 14)
	equal(t, p.initTransactions(strings.Repeat("z", 513), 1000, -1, -1).ErrorCode, 42)
	equal(t, p.initTransactions("x", 0, -1, -1).ErrorCode, 50)
	equal(t, p.initTransactions("x", 8*24*3_600_000, -1, -1).ErrorCode, 50)

	large := strings.Repeat("v", 2000)
	p.write("a", large, 0)
	equal(t, other.add(3, "a", "b"), "[14 14]")
	equal(t, other.add(3, "a"), "[0]")
	other.produce(impatient(other.part("a", large)), refused(19))
	p.produce(impatient(p.part("a", large)), refused(44))
	p.sequence["a"]--
	p.produce(impatient(p.part("a", large)), stored(0))
	equal(t, p.end(abort), 0)
	other.write("a", large, 1)
	equal(t, other.add(3, "b"), "[0]")
	other.produce(impatient(produceOf(part{values: large})), stored(2))
}

func TestTransactionsAreListedAndDescribed(t *testing.T) {
	n := start(t, &node{})
	open, done := n.transactor("open"), n.transactor("done")
	open.write("a", "one", 0)
	done.write("a", "two", 1)
	equal(t, done.end(commit), 0)

	list := func(r kmsg.ListTransactionsRequest) (listed string) {
		for _, s := range open.call(&r).(*kmsg.ListTransactionsResponse).TransactionStates {
			listed += s.TransactionalID + ":" + s.TransactionState + " "
		}
		return listed
	}
	equal(t, list(kmsg.ListTransactionsRequest{}), "done:CompleteCommit open:Ongoing ")
	equal(t, list(kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing"}}), "open:Ongoing ")
	equal(t, list(kmsg.ListTransactionsRequest{ProducerIDFilters: []int64{done.id}}), "done:CompleteCommit ")
	equal(t, list(kmsg.ListTransactionsRequest{Version: 1, DurationFilterMillis: 3_600_000}), "")

	described := open.call(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"open", "other"}}).(*kmsg.DescribeTransactionsResponse).TransactionStates
	equal(t, fmt.Sprint(described[0].ProducerID, described[0].Topics[0].Topic, described[1].ErrorCode), fmt.Sprint(open.id, "a", 105))

	topics := []kmsg.DescribeProducersRequestTopic{{Topic: "a", Partitions: []int32{0, 1}}}
	partitions := open.call(&kmsg.DescribeProducersRequest{Topics: topics}).(*kmsg.DescribeProducersResponse).Topics[0].Partitions
	equal(t, fmt.Sprint(len(partitions[0].ActiveProducers), partitions[0].ActiveProducers[0].ProducerID, partitions[1].ErrorCode), fmt.Sprint(1, open.id, 3))
}

func TestOpenTransactionsLeaveRoomOnTheDisk(t *testing.T) {
	n := start(t, &node{broker: broker.Options{DiskBytes: 7000}})
	p, other, large := n.transactor("x"), n.transactor("y"), strings.Repeat("v", 2000)
	p.write("a", large, 0)
	other.write("a", large, 1)
	equal(t, p.add(3, "b"), "[0]")
	p.produce(impatient(p.part("b", large)), refused(44))
	p.produce(impatient(produceOf(part{topic: "b", values: large})), stored(0))
	equal(t, p.deleteTopic("a"), 44)
	equal(t, [2]int16{p.end(abort), other.end(abort)}, [2]int16{0, 0})
	equal(t, [2]int16{p.deleteTopic("a"), p.deleteTopic("b")}, [2]int16{0, 0})
}

func TestEndedTransactionsMakeRoomForProducers(t *testing.T) {
	n := start(t, &node{broker: broker.Options{ProducersMax: 2}})
	p := n.transactor("x")
	p.write("a", "one", 0)
	p.write("b", "two", 0)
	p.produce(produceOf(part{id: 7, values: "plain"}), refused(19))
	equal(t, p.end(commit), 0)
	p.produce(produceOf(part{id: 7, values: "plain"}), stored(2))
	p.write("a", "three", 3)
	equal(t, p.end(commit), 0)
	p.write("b", "four", 2)
	equal(t, n.values(), "one plain three")
}

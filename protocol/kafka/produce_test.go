package kafka

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/internal/entry"
)

func TestFranzGo(t *testing.T) {
	n := start(t, &node{})
	for name, c := range map[string]struct {
		codec   entry.Codec
		options []kgo.Opt
	}{
		"default": {entry.Snappy, nil},
		"none":    {entry.Uncompressed, []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}},
		"gzip":    {entry.Gzip, []kgo.Opt{kgo.ProducerBatchCompression(kgo.GzipCompression())}},
		"lz4":     {entry.LZ4, []kgo.Opt{kgo.ProducerBatchCompression(kgo.Lz4Compression())}},
		"zstd":    {entry.Zstd, []kgo.Opt{kgo.ProducerBatchCompression(kgo.ZstdCompression())}},
		"acks-1":  {entry.Snappy, []kgo.Opt{kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck())}},
	} {
		producer, err := kgo.NewClient(append(c.options, kgo.SeedBrokers(n.address), kgo.ClientID(name))...)
		must(t, err)
		var records []*kgo.Record
		for i := range 1500 {
			records = append(records, &kgo.Record{Topic: name, Value: fmt.Append(nil, i, strings.Repeat("x", 1000)), Timestamp: time.UnixMilli(int64(5000 - i))})
		}
		must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
		producer.Close()
		i := 0
		n.visit(name, func(e entry.Entry, r *entry.Record) {
			batch, _ := entry.Describe(e.Batch)
			if batch.Codec != c.codec || e.Client != name || records[i].Offset != int64(i) || string(r.Value) != string(records[i].Value) || r.TimestampMillis != int64(5000-i) {
				t.Fatalf("%s: record %d: %+v, %+v", name, i, e.Header, batch)
			}
			i++
		})
		equal(t, i, len(records))
		equal(t, n.metric("lakeward_records_acknowledged_total", name), 1500)
		equal(t, n.metric("lakeward_wal_backlog_bytes", name), float64(n.log.Extent(name).EndPosition))
	}
}

func TestEveryProduceVersion(t *testing.T) {
	c := start(t, &node{}).dial()
	for version := range int16(12) {
		request := produceOf(part{values: "x", change: func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch, b.MaxTimestamp = int32(version-1), -1 }})
		request.Version = version
		request.UnknownTags.Set(77, []byte("tag"))
		request.Topics[0].Partitions[0].UnknownTags.Set(78, nil)
		p := c.produce(request, stored(int64(version))).Topics[0].Partitions[0]
		if p.LogAppendTime != -1 || version >= 5 && p.LogStartOffset != 0 || p.CurrentLeader.LeaderID != -1 {
			t.Errorf("version %d: %+v", version, p)
		}
	}
}

func TestAnswersFollowTheSyncInOrder(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	c.metadata(12, "a")
	release := n.holdSyncs()
	for i := range int32(5) {
		c.send(produceOf(part{id: 7, sequence: i, values: fmt.Sprint(i)}))
	}
	c.send(metadataOf(12), produceOf(part{partition: 9, values: "x"}))
	n.awaitProduces(6) // All are read while the first is unsynced.
	retry := n.dial()
	retry.send(produceOf(part{id: 7, sequence: 4, values: "4"}))
	n.awaitProduces(7)
	c.expectSilence()
	retry.expectSilence()
	equal(t, n.values(), "")
	equal(t, n.afterPowerLoss().values(), "")

	release()
	for i := range int64(5) {
		c.expect(stored(i))
	}
	c.receive()
	c.expect(refused(3))
	retry.expect(stored(4))
	equal(t, n.afterPowerLoss().values(), "0 1 2 3 4")
}

func TestRetryAfterPowerLossIsStoredOnce(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	id := c.call(&kmsg.InitProducerIDRequest{Version: 4}).(*kmsg.InitProducerIDResponse).ProducerID
	c.produce(produceOf(part{id: id, sequence: 2, values: "early"}), refused(45))
	c.produce(produceOf(part{id: id, values: "x y"}), stored(0))

	n = n.afterPowerLoss()
	c = n.dial()
	rebuilt := func(b *kmsg.RecordBatch) { b.MaxTimestamp++ }
	c.produce(produceOf(part{id: id, values: "x y", change: rebuilt}), stored(0))
	c.produce(produceOf(part{id: id, sequence: 1, values: "y"}), refused(46))
	c.produce(produceOf(part{id: id, epoch: 1, values: "z"}), stored(2))
	c.produce(produceOf(part{id: id, sequence: 2, values: "stale"}), refused(47))
	equal(t, n.values(), "x y z")
	if next := c.call(&kmsg.InitProducerIDRequest{}).(*kmsg.InitProducerIDResponse); next.ProducerID <= id || next.ProducerEpoch != 0 {
		t.Errorf("got %+v after id %d", next, id)
	}
}

func TestExpiredProducerGoesOn(t *testing.T) {
	var hours atomic.Int64
	c := start(t, &node{broker: broker.Options{Now: func() time.Time { return time.Unix(3600*hours.Load(), 0) }}}).dial()
	id := c.call(&kmsg.InitProducerIDRequest{}).(*kmsg.InitProducerIDResponse).ProducerID
	c.produce(produceOf(part{id: id, values: "x"}), stored(0))
	c.produce(produceOf(part{id: id, sequence: 7, values: "y"}), refused(45))
	hours.Store(25)
	c.produce(produceOf(part{id: id, sequence: 7, values: "y"}), stored(1))
}

func TestSuccessorCannotOvertakeARefusedBatch(t *testing.T) {
	n := start(t, &node{door: Options{requestBytesMax: 1000}})
	c := n.dial()
	c.produce(produceOf(part{id: 7, sequence: 10, values: strings.Repeat("x", 2000) + " y"}), refused(10))
	c.produce(produceOf(part{id: 7, sequence: 12, values: "z"}), refused(45))
	c.produce(produceOf(part{id: 7, sequence: 10, values: "x y"}), stored(0))
	c.produce(produceOf(part{id: 7, sequence: 12, values: "z"}), stored(2))
}

func TestRefusalsAreAllOrNothing(t *testing.T) {
	n := start(t, &node{broker: broker.Options{BatchBytesMax: 1000, BatchRecordsMax: 3, InflatedBytesMax: 500, TopicsMax: 2}})
	c := n.dial()
	c.metadata(12, "a", "good")
	with := func(change func(*kmsg.RecordBatch)) part { return part{values: "x", change: change} }
	for name, bad := range map[string]struct {
		part part
		code int16
	}{
		"name":          {part{topic: "../a"}, 17},
		"case":          {part{topic: "A"}, 17},
		"topic limit":   {part{topic: "third"}, 44},
		"partition":     {part{partition: 1}, 3},
		"negative":      {part{partition: -1}, 3},
		"twice":         {part{topic: "good", id: 7}, 87},
		"bytes":         {with(func(b *kmsg.RecordBatch) { b.Attributes, b.Records = 1, make([]byte, 1000) }), 10},
		"inflated":      {part{values: strings.Repeat("x", 600)}, 10},
		"records":       {part{values: "1 2 3 4"}, 10},
		"transactional": {with(func(b *kmsg.RecordBatch) { b.Attributes, b.ProducerID = 0x10, -1 }), 87},
		"not gzip":      {with(func(b *kmsg.RecordBatch) { b.Attributes = 1 }), 87},
		"framing":       {with(func(b *kmsg.RecordBatch) { b.Records = b.Records[1:] }), 87},
		"sequence":      {part{id: 8, sequence: -1}, 87},
	} {
		t.Log(name)
		response := c.produce(produceOf(part{topic: "good", id: 7}, bad.part), refused(19), refused(bad.code))
		if response.Topics[1].Partitions[0].ErrorMessage == nil {
			t.Error("no message")
		}
	}

	corrupt := produceOf(part{values: "x"})
	corrupt.Topics[0].Partitions[0].Records[30]++
	c.produce(corrupt, refused(2))
	acks := produceOf(part{})
	acks.Acks = 2
	c.produce(acks, refused(21))
	zstd := produceOf(with(func(b *kmsg.RecordBatch) { b.Attributes = 4 }))
	zstd.Version = 6
	c.produce(zstd, refused(76))
	equal(t, len(n.log.Topics()), 0)
	equal(t, n.metric("lakeward_batches_refused_total", "a", "too_large"), 3)
	equal(t, n.metric("lakeward_batches_refused_total", "third"), 0)
}

func TestPartitionsShareOneLog(t *testing.T) {
	n := start(t, &node{broker: broker.Options{Settings: func(string) config.Topic { return config.Topic{Partitions: 3} }}})
	n.dial().produce(produceOf(part{id: 7, partition: 2, values: "x y"}, part{id: 7, values: "z"}), stored(0), stored(2))
	var partitions []int32
	n.visit("a", func(e entry.Entry, _ *entry.Record) { partitions = append(partitions, e.Partition) })
	equal(t, fmt.Sprint(partitions), "[2 2 0]")
}

func TestAcksZero(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	silent := func(parts ...part) *kmsg.ProduceRequest {
		request := produceOf(parts...)
		request.Acks = 0
		return request
	}
	c.send(silent(part{values: "x"}))
	c.metadata(12)
	c.send(silent(part{topic: "/"}, part{values: "y"}))
	c.expectClosed()
	n.await("both are stored", func() bool { return n.values() == "x y" })
}

func TestFailedSyncIsNeverAcknowledged(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	c.produce(produceOf(part{id: 7, values: "x"}), stored(0))
	n.failSync.Store(true)
	c.produce(produceOf(part{id: 7, sequence: 1, values: "y"}), refused(7))
	n.failSync.Store(false)
	c.produce(produceOf(part{id: 7, sequence: 1, values: "y"}), refused(7))
	equal(t, c.call(&kmsg.InitProducerIDRequest{}).(*kmsg.InitProducerIDResponse).ErrorCode, 14)
	equal(t, n.afterPowerLoss().values(), "x")
}

func TestShutdownAnswersWhatItHasRead(t *testing.T) {
	n := start(t, &node{})
	c, idle := n.dial(), n.dial()
	idle.metadata(12, "a")
	release := n.holdSyncs()
	c.send(produceOf(part{values: "x"}), produceOf(part{values: "y"}))
	n.awaitProduces(2)
	go n.stopDoor()
	idle.expectClosed()
	release()
	c.expect(stored(0))
	c.expect(stored(1))
	c.expectClosed()
}

package kafka

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/wal"
)

func TestTopicOverQuotaHoldsUpOnlyItself(t *testing.T) {
	n := start(t, &node{broker: broker.Options{Settings: func(string) config.Topic { return config.Topic{QuotaBytes: 100} }}})
	c := n.dial()
	c.produce(produceOf(part{id: 7, values: "x"}), stored(0))
	began := time.Now()
	response := c.produce(impatient(produceOf(part{id: 7, sequence: 1})), refused(19))
	if message := *response.Topics[0].Partitions[0].ErrorMessage; time.Since(began) < 100*time.Millisecond || response.ThrottleMillis == 0 || !strings.Contains(message, "quota") {
		t.Errorf("after %v, with throttle %d: %s", time.Since(began), response.ThrottleMillis, message)
	}
	c.produce(impatient(produceOf(part{id: 7, values: "x"})), stored(0))

	c.send(produceOf(part{id: 7, sequence: 1, values: "y"}))
	n.awaitProduces(4)
	n.dial().produce(produceOf(part{topic: "other"}), stored(0))
	c.expectSilence()
	n.log.Append(func(tx *wal.Tx) { tx.Trim("a", 1) })
	c.expect(stored(1))
}

func TestQueuedRequestsAreRefusedWithinTheirTimeout(t *testing.T) {
	c := start(t, &node{broker: broker.Options{DiskBytes: 1}}).dial()
	c.produce(produceOf(part{}), stored(0))
	request := produceOf(part{})
	request.TimeoutMillis = 2000
	began := time.Now()
	c.send(request, request, request, request, request)
	for range 5 {
		c.expect(refused(19))
	}
	if took := time.Since(began); took > 4*time.Second {
		t.Errorf("each request waited for itself: %v in all", took)
	}
}

func TestFullDiskRefusesAndRecovers(t *testing.T) {
	disk := vfs.NewCrashableMem()
	disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 30, AvailBytes: 1 << 20})
	n := start(t, &node{disk: disk})
	c := n.dial()
	c.metadata(12, "a")
	c.produce(impatient(produceOf(part{})), refused(19))
	equal(t, n.metric("lakeward_batches_refused_total", "disk_full"), 1)
	disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 30, AvailBytes: 1 << 29})
	c.produce(produceOf(part{}), stored(0))
}

func TestUnsyncedAppendsCountAgainstMemory(t *testing.T) {
	n := start(t, &node{broker: broker.Options{MemoryBytes: 1 << 20}})
	first, second := n.dial(), n.dial()
	first.metadata(12, "a")
	value := strings.Repeat("x", 200<<10)
	release := n.holdSyncs()
	first.send(produceOf(part{values: value}))
	n.await("the first has the memory", func() bool { return n.metric("lakeward_request_memory_bytes") > 0 })
	second.produce(impatient(produceOf(part{id: 7, values: value}, part{topic: "b"})), refused(19), refused(19))
	equal(t, len(second.metadata(12).Topics), 1)
	release()
	first.expect(stored(0))
	second.produce(produceOf(part{id: 7, sequence: 1}), refused(45))
	second.produce(produceOf(part{id: 7, values: value}), stored(1))
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestStalledRequestsStarveNobody(t *testing.T) {
	const budget = 128 << 20
	n := start(t, &node{broker: broker.Options{MemoryBytes: budget}})
	stalled := frame(produceOf(part{values: strings.Repeat("x", 15_000_000)}), 1)
	before := heapBytes()
	var writers sync.WaitGroup
	var clients []*client
	for i := range 200 {
		c := n.dial()
		clients = append(clients, c)
		writers.Go(func() { _, _ = c.Write(stalled[:[]int{20, 10_000, len(stalled) - 1}[i%3]]) })
	}
	n.awaitProduces(200)
	c := n.dial()
	c.produce(produceOf(part{values: strings.Repeat("x", 1<<20)}), stored(0))
	if grown := heapBytes() - before; grown > budget {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	c.produce(produceOf(part{values: strings.Repeat("x", 15_000_000)}), stored(1))
	for _, c := range clients {
		_ = c.Close()
	}
	writers.Wait()
	runtime.KeepAlive(stalled)
}

func TestManyConnections(t *testing.T) {
	const count = 2048
	n := start(t, &node{broker: broker.Options{MemoryBytes: 1 << 20}, door: Options{ConnectionsMax: count}})
	request := produceOf(part{values: strings.Repeat("x", 1000)})
	var clients []*client
	for range count {
		c := n.dial()
		if clients = append(clients, c); len(clients) == 1 {
			c.metadata(12, "a")
		}
	}
	for _, c := range clients {
		c.send(request)
	}
	for _, c := range clients {
		equal(t, c.receive().(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, 0)
	}
	equal(t, n.log.Extent("a").End, count)
	n.dial().expectClosed()
	for _, c := range clients {
		_ = c.Close()
	}
	n.await("the connections are gone", func() bool { return n.metric("lakeward_kafka_connections") == 0 })
	n.dial().metadata(12)
}

func TestInflationLimit(t *testing.T) {
	c := start(t, &node{broker: broker.Options{InflatedBytesMax: 6 << 20}}).dial()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	must(t, err)
	inflatingTo := func(size int) *kmsg.ProduceRequest {
		return produceOf(part{values: strings.Repeat("x", size), change: func(b *kmsg.RecordBatch) {
			b.Attributes, b.Records = 4, encoder.EncodeAll(b.Records, nil)
		}})
	}
	c.produce(inflatingTo(5<<20), stored(0))
	c.produce(inflatingTo(6<<20), refused(10))
}

func TestTimeouts(t *testing.T) {
	start(t, &node{door: Options{idleTimeout: 20 * time.Millisecond}}).dial().expectClosed()

	n := start(t, &node{door: Options{stallTimeout: 50 * time.Millisecond}, broker: broker.Options{
		Settings: func(string) config.Topic { return config.Topic{Partitions: 1024} },
	}})
	whole := frame(produceOf(part{values: strings.Repeat("x", 10_000)}), 1)
	for _, size := range []int{2, 20, 5000} {
		c := n.dial()
		_, err := c.Write(whole[:size])
		must(t, err)
		c.expectClosed()
	}
	deaf := n.dial()
	_, err := deaf.Write(bytes.Repeat(frame(metadataOf(12, "a"), 1), 2000))
	must(t, err)
	n.await("the client that does not read is dropped", func() bool {
		return n.metric("lakeward_kafka_connections_dropped_total", "stalled") == 4
	})
}

func TestWhatIsNotARequestClosesTheConnection(t *testing.T) {
	n := start(t, &node{})
	crowded := produceOf(part{})
	crowded.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 10_000)
	cut := frame(produceOf(part{}), 1)
	cut = cut[:len(cut)-20]
	binary.BigEndian.PutUint32(cut, uint32(len(cut)-4))
	for name, data := range map[string][]byte{
		"HTTP":             []byte("GET / HTTP/1.1\r\n\r\n"),
		"negative length":  {0xff, 0xff, 0xff, 0xff},
		"empty":            {0, 0, 0, 0},
		"unknown key":      frame(&kmsg.ShareGroupHeartbeatRequest{}, 1),
		"unknown version":  frame(metadataOf(13), 1),
		"large fetch":      frame(&kmsg.FetchRequest{Version: 4, Topics: make([]kmsg.FetchRequestTopic, 50_000)}, 1),
		"many topics":      frame(metadataOf(1, make([]string, metadataTopicsMax+1)...), 1),
		"empty partitions": frame(crowded, 1),
		"cut short":        cut,
	} {
		t.Log(name)
		c := n.dial()
		_, _ = c.Write(data)
		c.expectClosed()
	}
}

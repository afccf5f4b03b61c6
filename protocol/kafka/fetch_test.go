package kafka

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
	"lakeward/wal"
)

// from is one partition of a Fetch request. Its topic is "a" and its limit 1 MiB unless given.
type from struct {
	topic    string
	label    int32
	offset   int64
	bytesMax int32
}

// fetchOf does not wait.
func fetchOf(version int16, places ...from) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes = version, 1
	for _, p := range places {
		name := cmp.Or(p.topic, "a")
		if len(request.Topics) == 0 || request.Topics[len(request.Topics)-1].Topic != name {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: name})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{
			Partition: p.label, FetchOffset: p.offset, PartitionMaxBytes: cmp.Or(p.bytesMax, 1<<20),
		})
	}
	return request
}

// waiting would outlast the client's patience.
func waiting(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.MaxWaitMillis = 60_000
	return request
}

func committedOnly(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.IsolationLevel = readCommitted
	return request
}

// showBatches gives each batch's offsets, after an m if it is a marker.
func showBatches(t testing.TB, data []byte) (shown []string) {
	for len(data) > 0 {
		var b kmsg.RecordBatch
		must(t, b.ReadFrom(data))
		size := 12 + b.Length
		equal(t, uint32(b.CRC), crc32.Checksum(data[21:size], crc32.MakeTable(crc32.Castagnoli)))
		equal(t, b.PartitionLeaderEpoch, 0)
		text := fmt.Sprint(b.FirstOffset)
		if b.Attributes&0x20 != 0 {
			text = "m" + text
		}
		if b.LastOffsetDelta > 0 {
			text += fmt.Sprint("-", b.FirstOffset+int64(b.LastOffsetDelta))
		}
		shown, data = append(shown, text), data[size:]
	}
	return shown
}

// expectFetched receives an answer, in which | parts the partitions and ! precedes an error's code.
func (c *client) expectFetched(want string) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	response := c.receive().(*kmsg.FetchResponse)
	var got []string
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			shown := showBatches(c.t, p.RecordBatches)
			if p.ErrorCode != 0 {
				shown = append(shown, fmt.Sprint("!", p.ErrorCode))
			}
			got = append(got, strings.Join(shown, " "))
		}
	}
	equal(c.t, strings.Join(got, "|"), want)
	return response.Topics[0].Partitions[0]
}

func (c *client) fetch(request *kmsg.FetchRequest, want string) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	c.send(request)
	return c.expectFetched(want)
}

// labelled starts a node with the empty topics a and b, of three labels each.
func labelled(t testing.TB, n *node) (*node, *client) {
	c := start(t, n).dial()
	c.call(&kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: "a", NumPartitions: 3, ReplicationFactor: 1}, {Topic: "b", NumPartitions: 3, ReplicationFactor: 1},
	}})
	return n, c
}

func (c *client) store(parts ...part) {
	c.t.Helper()
	for _, p := range parts {
		equal(c.t, c.call(produceOf(p)).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, 0)
	}
}

func TestBatchesGoOutAsTheyArrived(t *testing.T) {
	t.Parallel()
	_, c := labelled(t, &node{})
	second := part{id: 7, values: "z " + strings.Repeat("w", 20_000), change: func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = -1 }}
	c.store(part{values: "x y"}, second)
	for version := int16(4); version <= 12; version++ {
		for offset, want := range []string{"0-1 2-3", "0-1 2-3", "2-3", "2-3", "", "!1"} {
			p := c.fetch(fetchOf(version, from{offset: int64(offset)}), want)
			equal(t, [2]int64{p.HighWatermark, p.LastStableOffset}, [2]int64{4, 4})
			equal(t, p.LogStartOffset == 0, version >= 5)
			equal(t, p.PreferredReadReplica, -1)
			equal(t, p.RecordBatches != nil, true)
			if want == "2-3" && !bytes.Equal(p.RecordBatches[16:], second.batch()[16:]) {
				t.Errorf("version %d changed the batch", version)
			}
		}
	}
}

func TestFetchErrorsAreAnsweredAtOnce(t *testing.T) {
	t.Parallel()
	_, c := labelled(t, &node{})
	c.store(part{values: "x"})
	for _, bytesMin := range []int32{1, 1000} {
		request := waiting(fetchOf(12, from{label: 3}, from{label: -1}, from{offset: -1}, from{offset: 1}, from{topic: "missing"}))
		request.MinBytes = bytesMin
		equal(t, c.fetch(request, "!3|!3|!1||!3").HighWatermark, -1)
	}
	request := waiting(fetchOf(12, from{}))
	request.SessionID = 9
	equal(t, c.call(request).(*kmsg.FetchResponse).ErrorCode, 70)
}

func TestByteLimitsAreKafkas(t *testing.T) {
	t.Parallel()
	_, c := labelled(t, &node{})
	size := int32(len(part{values: "x"}.batch()))
	for i := range int32(6) {
		c.store(part{partition: i % 2, values: "x"})
	}
	c.fetch(fetchOf(12, from{bytesMax: 1}, from{label: 1, offset: 1, bytesMax: 1}), "0 m1|")
	c.fetch(fetchOf(12, from{bytesMax: 2*size + 1}, from{label: 1, bytesMax: size}), "0 2 m3|1 m2")
	request := fetchOf(12, from{}, from{label: 1})
	request.MaxBytes = 3*size + 1
	c.fetch(request, "0 2 m3|1 m2")

	// Topics take turns, whichever the client names first.
	c.store(part{topic: "b", values: "x"})
	for _, want := range []string{"|0", "0|", "|0"} {
		request := fetchOf(12, from{}, from{topic: "b"})
		request.MaxBytes = 0
		c.fetch(request, want)
	}
}

func TestALongPollEndsWithTheSync(t *testing.T) {
	t.Parallel()
	n, producer := labelled(t, &node{})
	c := n.dial()
	c.send(waiting(fetchOf(12, from{}, from{topic: "b"})))
	release := n.holdSyncs()
	producer.send(produceOf(part{topic: "b", values: "x"}))
	n.awaitProduces(1)
	c.expectSilence()
	release()
	c.expectFetched("|0")
	producer.expect(stored(0))

	request := waiting(fetchOf(12, from{}))
	request.MinBytes = int32(len(part{values: "x"}.batch())) + 1
	c.send(request)
	producer.store(part{partition: 1, values: "other"}, part{values: "x"})
	c.expectSilence()
	producer.store(part{values: "x"})
	c.expectFetched("1 2")

	request.MinBytes, request.MaxWaitMillis = 1000, 30
	began := time.Now()
	c.fetch(request, "1 2")
	equal(t, time.Since(began) >= 30*time.Millisecond, true)
}

func TestALongPollGivesWay(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{})
	c.send(waiting(fetchOf(12, from{})))
	c.send(waiting(fetchOf(12, from{})))
	c.expectSilence()
	c.send(metadataOf(12, "a"))
	c.expectFetched("")
	c.expectFetched("")
	c.receive()

	c.send(waiting(fetchOf(12, from{})))
	c.expectSilence()
	must(t, c.Close())
	n.await("the connection has ended", func() bool { return n.metric("lakeward_kafka_connections") == 0 })

	c = n.dial()
	c.send(waiting(fetchOf(12, from{})))
	n.await("the fetch is read", func() bool { return n.metric("lakeward_kafka_requests_total", "Fetch") == 4 })
	c.expectSilence()
	n.stopDoor()
	c.expectFetched("")
}

func TestGapsAreFilledAsEachClientCanTakeIt(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{})
	c.store(part{values: "x"}, part{partition: 1, values: "y y"}, part{values: "x"}, part{partition: 1, values: "y y"})
	c.fetch(fetchOf(11, from{}, from{label: 1}, from{label: 2}), "0 3 m5|1-2 4-5|m5")
	c.fetch(fetchOf(10, from{}, from{label: 1}, from{label: 2}), "0 3-5|1-2 4-5|")

	// A gap alone is worth a short wait, and no more.
	began := time.Now()
	c.fetch(waiting(fetchOf(11, from{label: 2})), "m5")
	equal(t, time.Since(began) >= gapWait, true)

	named := n.dial()
	named.call(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "sarama", ClientSoftwareVersion: "1"})
	named.fetch(fetchOf(4, from{label: 2}), "m5")
}

func TestAClientThatStandsInAGapDoesNotFallOffTheStart(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{})
	c.store(part{partition: 1, values: "y y"})
	c.fetch(fetchOf(4, from{}), "")
	n.dropBelow("a", 2)
	c.store(part{values: "x"})
	n.dial().fetch(fetchOf(4, from{}), "!1")
	c.fetch(fetchOf(4, from{}), "2")
}

func TestReadCommitted(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{})
	p := n.transactor("x")
	c.store(part{values: "plain"})
	p.write("a", "kept", 1)
	c.store(part{values: "plain"})
	c.fetch(fetchOf(12, from{}), "0 1 2")
	open := c.fetch(committedOnly(fetchOf(12, from{})), "0")
	equal(t, [2]int64{open.LastStableOffset, open.HighWatermark}, [2]int64{1, 3})
	equal(t, c.listOffset(0, latestOffset, readCommitted).Offset, 1)
	equal(t, c.listOffset(0, latestOffset, 0).Offset, 3)

	c.send(waiting(committedOnly(fetchOf(12, from{offset: 1}))))
	c.expectSilence()
	equal(t, p.end(commit), 0)
	answer := c.expectFetched("1 2 m3")
	marked, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true}, &answer, kgo.DefaultDecompressor(), nil)
	marker := marked.Records[2]
	equal(t, fmt.Sprintf("%x %d %d", marker.Key, marker.ProducerID, next), fmt.Sprintf("00000001 %d 4", p.id))

	p.write("a", "aborted", 4)
	equal(t, p.end(abort), 0)
	end := c.listOffset(0, latestOffset, readCommitted).Offset
	c.fetch(committedOnly(fetchOf(12, from{offset: 4})), fmt.Sprint("m", end-1))
	c.fetch(committedOnly(fetchOf(4, from{})), fmt.Sprint("0 1 2-", end-1))
}

func TestZstdGoesOnlyToClientsThatTakeIt(t *testing.T) {
	t.Parallel()
	_, c := labelled(t, &node{})
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	must(t, err)
	c.store(part{values: "x"}, part{values: "y", change: func(b *kmsg.RecordBatch) {
		b.Records, _ = compressor.Compress(new(bytes.Buffer), b.Records)
		b.Attributes = 4
	}})
	c.fetch(fetchOf(9, from{}), "0")
	c.fetch(waiting(fetchOf(9, from{offset: 1})), "!76")
	c.fetch(fetchOf(10, from{}), "0 1")
	c.fetch(fetchOf(4, from{}), "0 1")
}

func TestABatchWithoutTimestampsHasItsIngestTime(t *testing.T) {
	t.Parallel()
	_, c := labelled(t, &node{})
	before := time.Now().UnixMilli()
	c.store(part{values: "x y", change: func(b *kmsg.RecordBatch) { b.FirstTimestamp, b.MaxTimestamp = -1, -1 }})
	answer := c.fetch(fetchOf(12, from{}), "0-1")
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &answer, kgo.DefaultDecompressor(), nil)
	last := fetched.Records[1]
	if at := last.Timestamp.UnixMilli(); at < before || at > time.Now().UnixMilli() || last.Attrs.TimestampType() != 1 {
		t.Errorf("got %+v", last)
	}
}

func (c *client) listOffset(label int32, timestamp int64, isolation int8) kmsg.ListOffsetsResponseTopicPartition {
	return c.call(&kmsg.ListOffsetsRequest{Version: 6, IsolationLevel: isolation, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: "a", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: label, Timestamp: timestamp}}},
	}}).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
}

func TestListOffsets(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{})
	for i, label := range []int32{0, 0, 1, 0} {
		c.store(part{partition: label, values: "x", change: func(b *kmsg.RecordBatch) { b.FirstTimestamp = 100 * int64(i) }})
	}
	n.dropBelow("a", 1)
	for _, each := range []struct {
		label int32
		at    int64
		want  string // code, offset, time
	}{
		{2, earliestOffset, "0 1 -1"}, {2, latestOffset, "0 4 -1"}, {0, 0, "0 1 100"}, {0, 101, "0 3 300"}, {1, 101, "0 2 200"},
		{1, 201, "0 -1 -1"}, {3, latestOffset, "3 -1 -1"}, {-1, 0, "3 -1 -1"}, {0, -3, "35 -1 -1"},
	} {
		got := c.listOffset(each.label, each.at, 0)
		equal(t, fmt.Sprint(got.ErrorCode, got.Offset, got.Timestamp), each.want)
	}
	equal(t, c.fetch(fetchOf(12, from{}), "!1").LogStartOffset, 1)
}

func TestConsumingNeedsTheReadRight(t *testing.T) {
	t.Parallel()
	a := []string{"a"}
	users := authtest.UsersFile(t, auth.User{Name: "ada", Write: a}, auth.User{Name: "bo", Read: a})
	n := start(t, &node{door: Options{Guard: authtest.Open(t, auth.Options{UsersFile: users})}})
	writer, reader := n.dial().login("ada"), n.dial().login("bo")
	writer.store(part{values: "x"})
	equal(t, writer.fetch(waiting(fetchOf(12, from{}, from{topic: "missing"})), "!29|!29").HighWatermark, -1)
	equal(t, writer.listOffset(0, latestOffset, 0).ErrorCode, 29)
	equal(t, reader.metadata(12, "a").Topics[0].ErrorCode, 0)
	reader.fetch(fetchOf(12, from{}), "0")
}

func TestAStalledConsumerHoldsUpNobody(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{door: Options{stallTimeout: time.Hour}})
	large := part{values: strings.Repeat("x", 900_000)}
	c.store(large, large, large, large)

	// This leaves the memory of one answer, which the stalled client comes to hold.
	consumer := n.server.broker.NewStream(auth.Anonymous).Consumer()
	lease := consumer.TryReserve(63 << 20)
	defer lease.Release()
	stalled := n.dial()
	must(t, stalled.Conn.(*net.TCPConn).SetReadBuffer(4096))
	for range 30 {
		stalled.send(fetchOf(12, from{}))
	}
	var size uint32
	must(t, binary.Read(stalled, binary.BigEndian, &size))
	c.store(large)
	n.await("the stalled client has made way", func() bool {
		c.call(fetchOf(12, from{}))
		return n.metric("lakeward_kafka_connections_dropped_total", "stalled") == 1
	})
	c.fetch(fetchOf(12, from{}), "0")
	lease.Release()
	n.await("all readers' memory is back", n.readersIdle)
}

// dropBelow moves a topic's start, as a commit does where nothing is retained.
func (n *node) dropBelow(topic string, offset int64) {
	must(n.t, n.log.Append(func(tx *wal.Tx) { tx.Trim(topic, offset) }).Wait(n.t.Context()))
	_, err := n.log.Expire(topic, wal.Retention{Force: true})
	must(n.t, err)
	n.await("the start has moved", func() bool { return n.log.Bounds(topic).Kept == offset })
}

func TestLargeAnswersGoThroughTLS(t *testing.T) {
	t.Parallel()
	authority := authtest.NewAuthority(t)
	certificate := authority.Issue("server", time.Hour)
	n := start(t, &node{door: Options{Guard: authtest.Open(t, auth.Options{CertificateFile: certificate.File, KeyFile: certificate.KeyFile})}})
	c := n.dial()
	c.Conn = tls.Client(c.Conn, authority.Client())
	c.store(part{values: "x"}, part{values: strings.Repeat("y", 700_000)}, part{values: "z"})
	c.fetch(fetchOf(12, from{}), "0 1 2")
}

func TestAWideFetchIsChargedWhileItWaits(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{})
	request := waiting(fetchOf(12, slices.Repeat([]from{{label: 1}}, 1000)...))
	request.Topics[0].Partitions[0].Partition = 0
	c.send(request)
	n.await("the fetch holds memory", func() bool { return !n.readersIdle() })
	n.dial().store(part{values: "x"})
	c.expectFetched("0" + strings.Repeat("|m0", 999))
	n.await("all readers' memory is back", n.readersIdle)
}

func TestAQueuedFetchIsChargedForItsNames(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{})
	c.send(waiting(fetchOf(12, from{})), fetchOf(12, from{topic: strings.Repeat("x", 100_000)}))
	n.await("the second fetch holds memory", func() bool { return !n.readersIdle() })
}

func TestAFetchThatWaitsForMemoryHoldsUpNoProducer(t *testing.T) {
	t.Parallel()
	n, c := labelled(t, &node{broker: broker.Options{MemoryBytes: 16 << 20}, door: Options{stallTimeout: time.Hour}})
	consumer := n.server.broker.NewStream(auth.Anonymous).Consumer()
	all := consumer.TryReserve(math.MaxInt)
	defer all.Release()
	c.send(fetchOf(12, slices.Repeat([]from{{}}, 300)...))
	n.await("the fetch waits", all.Wanted)

	// Requests of this size can fill their share, the first of three eighths, only if the fetch is not in it.
	const size = 256 << 10
	for range 16 << 20 * 3 / 8 * 3 / 8 / size {
		lease, err := n.server.broker.Reserve(t.Context(), time.Now(), size)
		must(t, err)
		defer lease.Release()
	}
	all.Release()
	c.expectFetched(strings.Repeat("|", 299))
}

func TestAReadThatFailsIsLogged(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	n, c := labelled(t, &node{door: Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
	c.store(part{values: "x"})
	must(t, n.log.Close())
	c.fetch(fetchOf(12, from{}), "!-1")
	n.stopDoor()
	equal(t, strings.Contains(log.String(), wal.ErrClosed.Error()), true)
}

func (n *node) readersIdle() bool {
	consumer := n.server.broker.NewStream(auth.Anonymous).Consumer()
	all := consumer.TryReserve(math.MaxInt)
	all.Release()
	return all != nil
}

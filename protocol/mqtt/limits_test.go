package mqtt

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	five "github.com/eclipse/paho.golang/packets"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/wal"
)

func TestBadPackets(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{door: Options{packetBytesMax: 100_000}})
		largest := strings.Repeat("x", 100_000-len(v.qos1(1, ""))-2)
		// Paho's encoder for 3.1.1 refuses bad topics. In that version, the other's empty properties are payload.
		cases := []struct{ packet, code, why string }{
			{string(v.qos1(2, largest+"x")), "0x95", "has 100001 bytes and the limit is 100000"},
			{"\x30\xff\xff\xff\x7f", "0x95", "the limit is 100000"},
			{"\x82\x80\x80\x04", "0x95", "the limit is 65536"},
			{"\x30\xff\xff\xff\xff\x01", "0x81", "more than 4 bytes"},
			{"\x00\x00", "0x81", "no packet begins"},
			{"\x60\x02\x00\x01", "0x81", "no packet begins"},
			{"\x36\x06\x00\x01a\x00\x01\x00", "0x81", "QoS 3"},
			{"\x30\x03\x00\x09a", "0x81", "middle of a field"},
			{"\x62\x01\x00", "0x81", "middle of a field"},
			{"\xc0\x01\x00", "0x81", "has a body"},
			{string(v5.to("\xff", 2, "")), "0x81", "not UTF-8"},
			{string(v5.to("a\x00", 2, "")), "0x81", "U+0000"},
			{string(v5.to("a/+", 2, "")), "0x90", "wildcard"},
			{string(v5.to("a/#", 2, largest[:50_000])), "0x90", "wildcard"},
			{string(v.to(largest[:1025], 2, "")), "0x90", "more than 1,024 bytes"},
			{"\x30\x03\x00\x00\x00", "0x82", "no topic"},
			{"\x32\x06\x00\x01a\x00\x00\x00", "0x82", "packet id 0"},
			{string(v.connect(hello{})), "0x82", "CONNECT has no place"},
			{"\x40\x02\x00\x01", "0x82", "PUBACK has no place"},
			{v.pick("\x82\x02\x00\x01", "\x82\x03\x00\x01\x00"), "0x82", "no filter"},
		}
		if v == v5 {
			cases = append(cases, []struct{ packet, code, why string }{
				{"\x30\x04\x00\x01a\x09", "0x81", "middle of a field"},
				{"\x30\x06\x00\x01a\x02\x7f\x00", "0x81", "cannot have the property 0x7f"},
				{"\x30\x06\x00\x01a\x02\x0b\x01", "0x81", "cannot have the property 0x0b"},
				{"\x30\x08\x00\x01a\x04\x01\x00\x01\x00", "0x82", "twice"},
				{"\x30\x07\x00\x01a\x03\x23\x00\x00", "0x94", "alias 0"},
			}...)
		}
		for _, c := range cases {
			client := n.connect(v, hello{}).send(v.qos1(1, "p"), []byte(c.packet), v.qos1(3, "late")).expect("PUBACK 1").expectEnd(c.code)
			if must(t, client.Close()); v == v5 {
				contains(t, client.properties.ReasonString, c.why)
			}
		}
		equal(t, n.values("a"), strings.TrimSpace(strings.Repeat("p ", len(cases))))
		equal(t, n.metric("lakeward_mqtt_connections_dropped_total", "too_large"), 3)
		equal(t, n.metric("lakeward_mqtt_connections_dropped_total", "malformed"), float64(len(cases)-3))
		n.connect(v, hello{}).send(v.qos1(1, largest)).expect("PUBACK 1")
	})
}

func TestBadConnects(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	changed := func(packet []byte, at int, to byte) []byte { packet[at] = to; return packet }
	const atLevel, atFlags = 8, 9
	long := strings.Repeat("x", 40_000)
	for _, c := range []struct {
		version
		packet []byte
		want   string
	}{
		{v311, []byte("GET /mqtt HTTP/1.1\r\n"), ""},
		{v311, []byte{22, 3, 1, 0, 0}, ""},
		{v311, v311.qos1(1, "p"), ""},
		{v311, changed(v311.connect(hello{}), 4, 'X'), ""},
		{v311, []byte("\x10\x0f\x00\x06MQIsdp\x03\x02\x00\x3c\x00\x01c"), "CONNACK 0x01, "},
		{v311, changed(v311.connect(hello{}), atLevel, 6), "CONNACK 0x01, "},
		{v311, changed(v311.connect(hello{}), atFlags, 3), ""},
		{v5, changed(v5.connect(hello{}), atFlags, 3), "CONNACK 0x81, "},
		{v5, changed(v5.connect(hello{id: "c", user: "u"}), atFlags, 2), "CONNACK 0x81, "},
		{v311, v311.connect(hello{kept: true}), "CONNACK 0x02, "},
		{v311, v311.connect(hello{id: long[:1025]}), "CONNACK 0x02, "},
		{v5, v5.connect(hello{id: long[:1025]}), "CONNACK 0x85, "},
		{v311, v311.connect(hello{user: long, password: long}), ""},
		{v5, v5.connect(hello{user: long, password: long}), "CONNACK 0x95, "},
		{v5, v5.connect(hello{properties: five.Properties{AuthMethod: "SCRAM-SHA-256"}}), "CONNACK 0x8c, "},
	} {
		must(t, n.dial(c.version, nil).send(c.packet, c.qos1(1, "p")).expect(c.want+"closed").Close())
	}
	equal(t, n.values("a"), "")
	n.connect(v5, hello{id: long[:1024], user: "anyone", password: long})
}

func TestTheLargestPacketFitsABatch(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c := n.connect(v5, hello{})
	p := publish{qos: 1, id: 1, properties: five.Properties{User: slices.Repeat([]five.User{{Key: "k", Value: strings.Repeat("v", 9000)}}, userPropertiesMax)}}
	p.payload = strings.Repeat("x", int(*c.properties.MaximumPacketSize)-len(v5.publish(p)))
	c.send(v5.publish(p)).expect("PUBACK 1")
	p.payload, p.properties.User = "", make([]five.User, userPropertiesMax+1)
	c.send(v5.publish(p)).expect("PUBACK 1 0x83")
	equal(t, n.log.Extent("a").End, 1)
}

func withQuota() broker.Options {
	return broker.Options{Settings: func(string) config.Topic { return config.Topic{Partitions: 1, QuotaBytes: 100} }}
}

func TestAFullTableHoldsUpOnlyItsOwnPublishers(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{broker: withQuota()})
		c := n.connect(v, kept).send(v.qos1(1, "p")).expect("PUBACK 1")
		c.send(v.qos2(2, "q"), v.qos0("r"))
		n.awaitMetric(1, "lakeward_batches_refused_total", "topic_quota") // It is now on its second try.
		n.connect(v, hello{}).send(v.to("b", 1, "s")).expect("PUBACK 1")
		c.expectSilence()
		n.log.Append(func(tx *wal.Tx) { tx.Trim("a", 1) })
		c.expect("PUBREC 2")
		equal(t, n.values("a"), "q r")
	})
}

func TestOverloadEndsInADisconnectAndNeverInAnAnswer(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{broker: withQuota(), door: Options{stallTimeout: time.Second}})
		c := n.connect(v, kept).send(v.qos1(1, "p")).expect("PUBACK 1").send(v.qos2(2, "q"), ping).expectEnd("0x89")
		if v == v5 {
			contains(t, c.properties.ReasonString, "quota")
		}
		n.log.Append(func(tx *wal.Tx) { tx.Trim("a", 1) })
		n.resume(v, kept).send(v.qos2(2, "q")).expect("PUBREC 2")
		equal(t, n.values("a"), "q")
	})
}

func TestWithoutMemoryToWaitInOnlyCongestionIsWaitedOut(t *testing.T) {
	t.Parallel()
	options := broker.Options{MemoryBytes: 4 << 20, Settings: func(table string) config.Topic {
		return config.Topic{Partitions: 1, QuotaBytes: map[string]int64{"full": 100}[table]}
	}}
	n, large := start(t, &node{broker: options}), strings.Repeat("x", 200_000)
	began := time.Now()
	n.connect(v5, hello{}).send(v5.to("full", 1, large), v5.to("full", 2, large)).expect("PUBACK 1").expectEnd("0x89")
	if took := time.Since(began); took >= n.server.options.stallTimeout {
		t.Errorf("it held others' memory for %v", took)
	}

	c := n.connect(v5, hello{}).send(v5.qos1(1, "p")).expect("PUBACK 1")
	n.noSpace.Store(true)
	c.send(v5.qos1(2, "q"))
	n.await("congestion", func() bool { u, _ := n.log.Usage(); return u.Congested })
	n.disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 30, AvailBytes: 1 << 29})
	n.awaitMetric(1<<29, "lakeward_wal_disk_free_bytes") // The broker has looked since.
	c.send(v5.qos1(3, large))
	n.await("a second refusal", func() bool { return n.metric("lakeward_batches_refused_total", "wal_congested") >= 2 })
	n.noSpace.Store(false)
	c.expect("PUBACK 2, PUBACK 3")
}

func TestUnsyncedMessagesCountAgainstMemory(t *testing.T) {
	t.Parallel()
	n := start(t, &node{broker: broker.Options{MemoryBytes: 4 << 20}})
	c := n.connect(v311, hello{}).send(v311.qos1(1, "first")).expect("PUBACK 1")
	release := n.holdSyncs()
	const count = 4000
	sent := make(chan error)
	go func() {
		_, err := c.Write(append(bytes.Repeat(v311.qos0(strings.Repeat("x", 1000)), count), v311.qos1(2, "last")...))
		sent <- err
	}()
	n.await("the memory to be used", func() bool { return n.metric("lakeward_request_memory_bytes") > 500<<10 })
	c.expectSilence()
	if accepted := n.metric("lakeward_mqtt_messages_total", "accepted"); accepted > count/2 {
		t.Errorf("%v messages were read", accepted)
	}
	release()
	must(t, <-sent)
	c.expect("PUBACK 2")
	equal(t, n.log.Extent("a").End, count+2)
}

func TestClientsThatStallStarveNobody(t *testing.T) {
	t.Parallel()
	n := start(t, &node{broker: broker.Options{MemoryBytes: 4 << 20}})
	large := v5.qos1(1, strings.Repeat("x", 400_000))
	for _, sent := range []int{1, 100, inputBytes + 100, inputBytes + 100, inputBytes + 100} {
		n.connect(v5, hello{}).send(large[:sent])
	}
	n.await("a stalled client to have the memory", func() bool { return n.metric("lakeward_request_memory_bytes") > 400_000 })
	n.connect(v5, hello{}).send(large, v5.qos1(2, "p")).expect("PUBACK 1, PUBACK 2")
	n.awaitDrop("stalled")
}

func TestStallsEndTheConnection(t *testing.T) {
	t.Parallel()
	n := start(t, &node{door: Options{stallTimeout: 300 * time.Millisecond}})
	var clients []*client
	for _, sent := range []int{1, 2, 4} {
		clients = append(clients, n.connect(v5, hello{}).send(v5.qos1(1, "p")[:sent]))
	}
	for _, c := range clients {
		c.expectEnd("0x80")
	}
	n.awaitMetric(3, "lakeward_mqtt_connections_dropped_total", "stalled")

	deaf, conn := net.Pipe()
	go func() {
		_, err := deaf.Write(v311.connect(hello{}))
		for err == nil {
			_, err = deaf.Write(v311.qos1(1, "p"))
		}
	}()
	n.server.port.ServeConn(t.Context(), conn, n.server.serveConnection)
	equal(t, n.metric("lakeward_mqtt_connections_dropped_total", "stalled"), 4)
	if stored := len(strings.Fields(n.values("a"))); stored > pendingBytesMax/answerBytesMin+2 {
		t.Errorf("%d messages were read, and no answer", stored)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	n := start(t, &node{door: Options{ConnectionsMax: 2, authenticationTimeout: time.Second}})
	silent := n.dial(v5, nil)
	n.awaitMetric(1, "lakeward_mqtt_connections")
	n.dial(v5, nil).expect("closed")
	n.awaitDrop("stranger_limit")
	silent.expect("closed")
	n.awaitDrop("authentication_timeout")
	n.awaitMetric(0, "lakeward_mqtt_connections")

	first := n.connect(v5, hello{})
	n.connect(v311, hello{})
	n.dial(v5, nil).expect("closed")
	n.awaitDrop("connection_limit")
	first.send(ping).expect("PINGRESP")
}

func TestLargeControlPacketsCountAgainstMemory(t *testing.T) {
	t.Parallel()
	const memory = "lakeward_request_memory_bytes"
	n, long := start(t, &node{}), strings.Repeat("x", 40_000)
	subscribe := encode5(&five.Subscribe{PacketID: 2, Properties: &five.Properties{}, Subscriptions: []five.SubOptions{{Topic: long}}})
	last := len(subscribe) - 1
	c := n.connect(v5, hello{}).send(subscribe[:last])
	n.await("the SUBSCRIBE has a lease", func() bool { return n.metric(memory) >= 40_000 })
	contains(t, c.send(subscribe[last:]).receive(), "SUBACK")
	n.awaitMetric(0, memory)

	connect := v5.connect(hello{user: "u", password: long})
	last = len(connect) - 1
	clients := []*client{n.dial(v5, nil).send(connect[:last])}
	n.await("the CONNECT has a lease", func() bool { return n.metric(memory) >= 40_000 })
	each := int(n.metric(memory))
	for range strangeBodiesMax + 3 {
		clients = append(clients, n.dial(v5, nil).send(connect[:last]))
	}
	n.awaitMetric(strangeBodiesMax*each, memory)
	n.connect(v5, hello{}).send(v5.qos1(1, "p")).expect("PUBACK 1")
	n.awaitMetric(strangeBodiesMax*each, memory)
	for _, c := range clients {
		c.send(connect[last:])
	}
	for _, c := range clients {
		contains(t, c.receive(), "CONNACK")
	}
	n.awaitMetric(0, memory)
}

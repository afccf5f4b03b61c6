package mqtt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	five "github.com/eclipse/paho.golang/packets"
	three "github.com/eclipse/paho.mqtt.golang/packets"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/internal/entry"
)

func TestAcknowledgementsWaitForTheSyncAndKeepTheirOrder(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		c := n.connect(v, hello{}).send(v.qos1(1, "first")).expect("PUBACK 1")
		release := n.holdSyncs()
		for i, p := range [][]byte{v.qos1(9, "p"), v.qos0("q"), v.qos2(3, "r"), v.qos1(4, "s")} {
			c.send(p, ping)
			n.awaitMetric(i+2, "lakeward_mqtt_messages_total", "accepted") // None waits for the one before it.
		}
		c.expectSilence()
		release()
		c.expect("PUBACK 9, PINGRESP, PINGRESP, PUBREC 3, PINGRESP, PUBACK 4, PINGRESP")
		equal(t, n.afterPowerLoss(0).values("a"), "first p q r s")
	})
}

func TestAFailedSyncAcknowledgesNothing(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		c := n.connect(v, hello{}).send(v.qos1(1, "p")).expect("PUBACK 1")
		other := n.connect(v, hello{})
		n.failSync.Store(true)
		c.send(v.qos1(2, "q"), ping).expectEnd("0x89")
		other.send(v.qos2(2, "r")).expectEnd("0x89")
		n.greet(v, hello{id: "c", kept: true}).expect(v.pick("CONNACK 0x03", "CONNACK 0x88"))
	})
}

func TestWhatHasArrivedSharesABatch(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		c := n.connect(v, hello{})
		var packets [][]byte
		want := map[string][]string{}
		for id := range uint16(400) {
			table, payload := []string{"a", "b"}[id%2], fmt.Sprintf("%0100d", id)
			packets = append(packets, v.publish(publish{topic: table, qos: 2, id: id + 1, payload: payload}), v.release(id+1))
			want[table] = append(want[table], payload)
		}
		c.send(packets...)
		for id := 1; id <= 400; id++ {
			c.expect(fmt.Sprintf("PUBREC %d, PUBCOMP %[1]d", id))
		}
		for table, values := range want {
			equal(t, n.values(table), strings.Join(values, " "))
			// A batch for each filling of the input buffer would make six.
			if entries := n.visit(table, func(entry.Entry, *entry.Record) {}); entries > 4 {
				t.Errorf("%d entries in %s", entries, table)
			}
		}
	})
}

func TestMessagesOfAllSizesToManyTables(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		c := n.connect(v, hello{})
		var packets [][]byte
		want := map[string][]string{}
		add := func(table string, size int) {
			payload := strings.Repeat(string(rune('a'+len(packets)%26)), size)
			packets, want[table] = append(packets, v.to(table, uint16(len(packets)+1), payload)), append(want[table], payload)
		}
		for i := range 3 * gatheredTablesMax {
			add(fmt.Sprint("t", i%(gatheredTablesMax+3)), i)
		}
		for i := range 120 {
			add("t0", inputBytes-116+i)
		}
		add("t0", 2<<20)
		add("t0", 1)
		c.send(packets...)
		for id := range packets {
			c.expect(fmt.Sprint("PUBACK ", id+1))
		}
		for table, values := range want {
			if n.values(table) != strings.Join(values, " ") {
				t.Errorf("%s differs", table)
			}
		}
	})
}

func TestAMessageIsAnsweredWhileTheNextTricklesIn(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		c := n.connect(v, hello{})
		next := v.qos1(2, strings.Repeat("x", 200))
		for _, cut := range []int{1, 2, 3, 4, len(next) - 1} {
			c.send(v.qos1(1, "p"), next[:cut]).expect("PUBACK 1").send(next[cut:]).expect("PUBACK 2")
		}
	})
}

func TestHeaders(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c := n.connect(v5, hello{})
	assigned := c.properties.AssignedClientID
	equal(t, fmt.Sprint(*c.properties.ReceiveMaximum, *c.properties.TopicAliasMaximum, *c.properties.MaximumPacketSize), "1024 64 16000000")
	c.send(
		v5.publish(publish{topic: "x/y", payload: "p", properties: five.Properties{
			ContentType: "text/plain", ResponseTopic: "back", CorrelationData: []byte{0, 255}, MessageExpiry: new(uint32(5)), PayloadFormat: new(byte(1)),
			User: []five.User{{Key: "k", Value: "1"}, {Key: "mqtt.topic", Value: "é"}, {Key: "k"}},
		}}),
		v5.publish(publish{topic: "x_y", payload: "kept", retain: true}),
		v5.publish(publish{topic: "x/y", retain: true}),
		v5.to("x/y", 1, ""),
	).expect("PUBACK 1")
	equal(t, n.records("x_y"), "<p> mqtt.topic=x/y mqtt.content_type=text/plain mqtt.response_topic=back mqtt.correlation_data=\x00\xff k=1 mqtt.topic=é k=\n"+
		"<kept> mqtt.topic=x_y mqtt.retain=true\nnull mqtt.topic=x/y mqtt.retain=true\n<> mqtt.topic=x/y")
	n.visit("x_y", func(e entry.Entry, r *entry.Record) {
		if assigned == "" || e.Client != assigned || r.Key != nil || r.TimestampMillis != -1 {
			t.Errorf("client %q was assigned %q, and has the record %+v", e.Client, assigned, r)
		}
	})
}

func TestTopicAliases(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	aliased := func(alias uint16, topic, payload string) []byte {
		return v5.publish(publish{topic: topic, payload: payload, properties: five.Properties{TopicAlias: &alias}})
	}
	large := strings.Repeat("x", 2*inputBytes)
	c := n.connect(v5, hello{id: "c", kept: true})
	c.send(aliased(1, "x/y", "p"), aliased(64, "b", "q"), aliased(1, "", "r"), aliased(1, "x_y", "s"), aliased(1, "", "t"), aliased(64, "", large), ping).expect("PINGRESP")
	equal(t, n.records("x_y"), "<p> mqtt.topic=x/y\n<r> mqtt.topic=x/y\n<s> mqtt.topic=x_y\n<t> mqtt.topic=x_y")
	equal(t, n.values("b"), "q "+large)
	c.send(aliased(65, "b", "u")).expectEnd("0x94")
	n.resume(v5, hello{id: "c", kept: true}).send(aliased(1, "", "v")).expectEnd("0x82")
}

func TestRoutes(t *testing.T) {
	routes := []Route{{"home/+/temp", "temps"}, {"home/#", "home"}, {"+/x", "xs"}, {"exact/one", "one"}, {"+", "flat"}}
	for topic, want := range map[string]string{
		"home/hall/temp": "temps", "home//temp": "temps", "home/hall/temp/max": "home", "home/temp": "home", "home": "home", "home/": "home",
		"homes/a": "homes_a", "Home/a": "Home_a", "/x": "xs", "$SYS/x": "xs", "a/b/x": "a_b_x", "exact/one": "one", "exact/one/": "exact_one_",
		"exact": "flat", "/a/b.c": "_a_b.c",
	} {
		if got := tableOf(routes, []byte(topic)); got != want {
			t.Errorf("%s goes to %s, want %s", topic, got, want)
		}
	}
	equal(t, tableOf([]Route{{"#", "all"}}, []byte("/")), "all")
}

func TestARefusedMessageCostsNoOtherAndIsNeverAcknowledged(t *testing.T) {
	// The judge refuses values that start with "bad", and names no more than two.
	judge := func(_ context.Context, _ string, e entry.Entry, report func(int, string)) (bad int, err error) {
		var reader entry.Reader
		err = reader.Reset(e)
		for i, r := 0, (entry.Record{}); reader.Next(&r); i++ {
			if strings.HasPrefix(string(r.Value), "bad") {
				if bad++; bad <= 2 {
					report(i, "it is "+string(r.Value))
				}
			}
		}
		return bad, err
	}
	inBothVersions(t, func(t *testing.T, v version) {
		for _, c := range []struct {
			refused   publish
			code, why string
		}{
			{publish{topic: "no/such name"}, "0x90", `"no/such name" needs a route`},
			{publish{topic: "A"}, "0x90", "case"},
			{publish{topic: "second"}, "0x97", "topics"},
			{publish{payload: "bad one"}, "0x99", "it is bad one"},
		} {
			n := start(t, &node{broker: broker.Options{TopicsMax: 1, Judge: judge, Settings: func(string) config.Topic { return config.Topic{Partitions: 1, RefuseBadRecords: true} }}})
			refused := func(qos byte, id uint16) []byte {
				c.refused.qos, c.refused.id = qos, id
				return v.publish(c.refused)
			}
			client := n.connect(v, hello{}).send(v.qos1(1, "p")).expect("PUBACK 1")
			client.send(v.qos2(2, "q"), refused(1, 3), refused(1, 4), v.qos1(5, "r"), refused(2, 6), v.release(6), v.qos2(7, "s"), refused(0, 0), v.qos1(8, "late"))
			if v == v311 {
				client.expect("PUBREC 2, closed")
				equal(t, n.values("a"), "p q")
				continue
			}
			client.expect("PUBREC 2, PUBACK 3 " + c.code)
			contains(t, client.properties.ReasonString, c.why)
			client.expect(fmt.Sprintf("PUBACK 4 %s, PUBACK 5, PUBREC 6 %[1]s, PUBCOMP 6 0x92, PUBREC 7", c.code)).expectEnd(c.code)
			equal(t, n.values("a"), "p q r s")
			equal(t, n.metric("lakeward_mqtt_messages_total", "refused"), 4)
		}
	})
}

func TestWithoutAutoCreation(t *testing.T) {
	t.Parallel()
	start(t, &node{broker: broker.Options{NoAutoCreate: true}}).connect(v5, hello{}).send(v5.qos1(1, "p")).expect("PUBACK 1 0x90")
}

func TestReasonsKeepToWhatTheClientTakes(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	refused := v5.to("é é\n", 1, "p")
	terse := n.connect(v5, hello{properties: five.Properties{RequestProblemInfo: new(byte(0))}}).send(refused).expect("PUBACK 1 0x90")
	equal(t, terse.properties.ReasonString, "")
	small := n.connect(v5, hello{id: "c", properties: five.Properties{MaximumPacketSize: new(uint32(33))}}).send(refused).expect("PUBACK 1 0x90")
	equal(t, small.properties.ReasonString, `the MQTT topic "`)
}

func TestSubscribingIsRefusedAndPublishingGoesOn(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		long := strings.Repeat("f", 2*inputBytes)
		subscribe := encode3(&three.SubscribePacket{FixedHeader: three.FixedHeader{MessageType: three.Subscribe, Qos: 1}, MessageID: 2, Topics: []string{"a/#", long}, Qoss: []byte{1, 0}})
		unsubscribe := encode3(&three.UnsubscribePacket{FixedHeader: three.FixedHeader{MessageType: three.Unsubscribe, Qos: 1}, MessageID: 3, Topics: []string{"a/#"}})
		if v == v5 {
			subscribe = encode5(&five.Subscribe{PacketID: 2, Properties: &five.Properties{SubscriptionIdentifier: new(300)}, Subscriptions: []five.SubOptions{{Topic: "a/#", QoS: 1}, {Topic: long}}})
			unsubscribe = encode5(&five.Unsubscribe{PacketID: 3, Properties: &five.Properties{}, Topics: []string{"a/#"}})
		}
		start(t, &node{}).connect(v, hello{}).send(v.qos1(1, "p"), subscribe, unsubscribe, v.qos1(4, "q")).
			expect(v.pick("PUBACK 1, SUBACK 2 0x80 0x80, UNSUBACK 3, PUBACK 4", "PUBACK 1, SUBACK 2 0x83 0x83, UNSUBACK 3 0x11, PUBACK 4"))
	})
}

func TestAClientNeedNotWaitForAnything(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		c := n.dial(v, nil).send(v.connect(hello{will: &publish{payload: "will"}}), slices.Concat(slices.Repeat([][]byte{ping, v.qos0("p")}, 300)...), goodbye)
		must(t, c.Close()) // The answers meet a reset.
		n.awaitValues("a", strings.TrimSpace(strings.Repeat("p ", 300)))
		n.stopDoor()
		equal(t, n.metric("lakeward_mqtt_wills_total"), 0)
	})
}

func TestStoppingAnswersWhatHasArrived(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		idle := n.connect(v, hello{})
		c := n.connect(v, hello{will: &publish{payload: "will"}}).send(v.qos1(1, "p")).expect("PUBACK 1")
		release := n.holdSyncs()
		c.send(v.qos1(2, "q"))
		go n.stopDoor()
		idle.expectEnd("0x8b")
		c.expectSilence()
		release()
		c.expect("PUBACK 2").expectEnd("0x8b")
		n.stopDoor()
		equal(t, n.values("a"), "p q will")
	})
}

func TestKeepAlive(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{door: Options{stallTimeout: time.Second}})
		never := n.connect(v, hello{})
		began := time.Now()
		n.connect(v, hello{keepAlive: 1, will: &publish{payload: "will"}}).expectEnd("0x8d")
		if took := time.Since(began); took < 1500*time.Millisecond {
			t.Errorf("closed after %v", took)
		}
		equal(t, n.values("a"), "will")
		never.send(ping).expect("PINGRESP")
	})
}

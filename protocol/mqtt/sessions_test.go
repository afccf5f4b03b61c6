package mqtt

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	five "github.com/eclipse/paho.golang/packets"

	"lakeward/broker"
)

var kept = hello{id: "c", kept: true}

// TestGuarantees sends a message again, as a client does that has missed its acknowledgement.
func TestGuarantees(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		for _, c := range []struct {
			qos     byte
			kept    bool
			restart bool
			want    string
		}{
			{1, true, false, "p p"}, {1, true, true, "p p"},
			{2, false, false, "p p"}, {2, false, true, "p p"},
			{2, true, false, "p"}, {2, true, true, "p"},
		} {
			h, message := hello{id: "c", kept: c.kept}, v.publish(publish{qos: c.qos, id: 7, payload: "p"})
			answer := map[byte]string{1: "PUBACK 7", 2: "PUBREC 7"}[c.qos]
			n := start(t, &node{})
			first := n.connect(v, h).send(message).expect(answer)
			if c.restart {
				n = n.afterPowerLoss(time.Minute)
			} else {
				first.vanish()
			}
			n.greet(v, h).expect(map[bool]string{false: "CONNACK", true: "CONNACK present"}[c.kept]).send(message).expect(answer)
			if got := n.values("a"); got != c.want {
				t.Errorf("%+v: got %q", c, got)
			}
		}
	})
}

func TestAReleasedIDStandsForANewMessage(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		c := n.connect(v, kept).send(v.qos2(1, "p"), v.qos2(1, "p"), v.qos2(2, "q")).expect("PUBREC 1, PUBREC 1, PUBREC 2")
		equal(t, n.metric("lakeward_mqtt_messages_total", "repeated"), 1)
		release := n.holdSyncs()
		c.send(v.release(1)).expectSilence()
		release()
		c.expect("PUBCOMP 1")

		n = n.afterPowerLoss(0)
		n.resume(v, kept).send(v.release(1), v.qos2(1, "p"), v.qos2(2, "q")).expect(v.pick("PUBCOMP 1", "PUBCOMP 1 0x92") + ", PUBREC 1, PUBREC 2")
		equal(t, n.values("a"), "p q p")
	})
}

func TestARepeatIsNotAcknowledgedBeforeItsOriginalIsDurable(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		first := n.connect(v, kept).send(v.qos1(1, "first")).expect("PUBACK 1")
		release := n.holdSyncs()
		first.send(v.qos2(2, "p"))
		n.awaitMetric(2, "lakeward_mqtt_messages_total", "accepted")
		second := n.greet(v, kept).send(v.qos2(2, "p"))
		n.awaitDrop("taken_over")
		second.expectSilence()
		release()
		second.expect("CONNACK present, PUBREC 2")
		equal(t, n.values("a"), "first p")
	})
}

func TestAClientThatForgotItsSessionLosesNoMessage(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		n.connect(v, kept).send(v.qos2(1, "p")).expect("PUBREC 1").vanish()
		n.resume(v, kept).send(v.qos2(1, "q"), v.publish(publish{topic: "b", qos: 2, id: 1, payload: "q"})).expect("PUBREC 1, PUBREC 1")
		equal(t, n.values("a")+", "+n.values("b"), "p q, q")
	})
}

func TestACleanStartForgetsTheSessionForGood(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		n.connect(v, kept).send(v.qos2(1, "p")).expect("PUBREC 1").vanish()
		n.connect(v, hello{id: kept.id})
		n = n.afterPowerLoss(0)
		n.connect(v, kept).send(v.qos2(1, "p")).expect("PUBREC 1")
		equal(t, n.values("a"), "p p")
	})
}

func TestSessionExpiry(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	n.connect(v311, hello{id: "for good", kept: true}).vanish()
	n.connect(v5, hello{id: "connected", kept: true})
	n.connect(v5, hello{id: "gone", kept: true}).vanish()
	n.connect(v5, kept).send(v5.qos2(1, "p")).expect("PUBREC 1").vanish()
	n.ahead.Add(int64(59 * time.Minute))
	n.resume(v5, kept).vanish()
	n.ahead.Add(int64(61 * time.Minute))
	c := n.connect(v5, kept).send(v5.qos2(1, "p")).expect("PUBREC 1")
	equal(t, n.values("a"), "p p")

	expiring := func(seconds uint32) []byte {
		return encode5(&five.Disconnect{Properties: &five.Properties{SessionExpiryInterval: &seconds}})
	}
	c.send(expiring(0)).expect("closed")
	n.connect(v5, hello{}).send(expiring(1)).expectEnd("0x82")
	n.sync()
	n = n.afterPowerLoss(24 * time.Hour)
	n.awaitMetric(2, "lakeward_mqtt_sessions")
	n.resume(v311, hello{id: "for good", kept: true})
	n.resume(v5, hello{id: "connected", kept: true})
}

func TestIdleSessionsAreBounded(t *testing.T) {
	t.Parallel()
	n := start(t, &node{door: Options{SessionsBytesMax: 2000}})
	n.connect(v5, kept).send(v5.qos2(1, "p")).expect("PUBREC 1").vanish()
	n.connect(v5, hello{id: "willing", kept: true, will: delayedWill()}).vanish()
	equal(t, n.values("a"), "p")
	for i := range 10 {
		n.connect(v311, hello{id: fmt.Sprint(i), kept: true}).vanish()
	}
	equal(t, n.metric("lakeward_mqtt_sessions_evicted_total"), 6)
	equal(t, n.values("a"), "p will")
	n = n.afterPowerLoss(0)
	equal(t, n.metric("lakeward_mqtt_sessions"), 6)
	n.resume(v5, kept) // It is the oldest, but forgetting it could cause a duplicate.
	n.resume(v311, hello{id: "9", kept: true})
	n.connect(v311, hello{id: "0", kept: true})
}

func TestUnreleasedMessagesAreBounded(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		const shared = 1100
		n := start(t, &node{door: Options{SessionsBytesMax: shared * unreleasedBytes}})
		fill := func(c *client, count uint16) *client {
			var packets [][]byte
			for id := range count {
				packets = append(packets, v.qos2(id+1, "p"))
			}
			c.send(packets...)
			for id := range count {
				c.expect(fmt.Sprint("PUBREC ", id+1))
			}
			return c
		}
		first := fill(n.connect(v, hello{}), shared)
		fill(n.connect(v, hello{}), receiveMax).send(v.qos2(1, "p"), v.qos2(9999, "p")).expect("PUBREC 1").expectEnd("0x93")
		first.send(v.release(1), v.qos2(9998, "p"), v.qos2(9999, "p")).expect("PUBCOMP 1, PUBREC 9998").expectEnd("0x93")
		equal(t, strings.Count(n.values("a"), "p"), shared+receiveMax+1)
	})
}

func TestTakeover(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{})
		first := n.connect(v, hello{id: "c", will: &publish{payload: "will"}}).send(v.qos0("p"))
		n.connect(v, hello{id: "c"}).send(v.qos1(1, "q")).expect("PUBACK 1")
		first.expectEnd("0x8e")
		equal(t, n.values("a"), "p will q")
	})
}

func TestOfACrowdWithOneIDOneRemains(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	var crowd sync.WaitGroup
	for range 20 {
		c := n.dial(v5, nil)
		crowd.Go(func() { _, _ = c.Write(append(v5.connect(kept), v5.qos2(1, "p")...)) })
	}
	crowd.Wait()
	n.awaitMetric(19, "lakeward_mqtt_connections_dropped_total")
	n.awaitMetric(1, "lakeward_mqtt_connections")
	n.awaitValues("a", "p")
}

func TestWills(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{door: Options{Routes: []Route{{"+/status", "a"}}}})
		willing := func(payload string) *client {
			return n.connect(v, hello{will: &publish{topic: "d/status", payload: payload, retain: true, properties: five.Properties{User: []five.User{{Key: "k", Value: "v"}}}}})
		}
		willing("unused").send(goodbye).expect("closed")
		willing("gone").vanish()
		willing("").send([]byte{0, 0}).expectEnd("0x81")
		headers := " mqtt.topic=d/status mqtt.retain=true mqtt.will=true" + v.pick("", " k=v")
		equal(t, n.records("a"), "<gone>"+headers+"\nnull"+headers)

		n.greet(v, hello{will: &publish{topic: "no name"}}).expect(v.pick("CONNACK 0x05, closed", "CONNACK 0x90, closed"))
		if v == v5 {
			willing("asked").send(encode5(&five.Disconnect{ReasonCode: 4, Properties: &five.Properties{}})).expect("closed")
			equal(t, n.values("a"), "gone  asked")
		}
	})
}

func delayedWill() *publish {
	seconds := uint32(600)
	return &publish{payload: "will", properties: five.Properties{WillDelayInterval: &seconds}}
}

func TestDelayedWills(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		then func(*node)
		want string
	}{
		"back in time": {func(n *node) { n.resume(v5, kept); n.stopDoor() }, ""},
		"back too late": {func(n *node) {
			n.ahead.Add(int64(11 * time.Minute))
			n.resume(v5, kept).send(v5.qos1(1, "p")).expect("PUBACK 1")
		}, "will p"},
		"clean start": {func(n *node) { n.connect(v5, hello{id: kept.id}) }, "will"},
		"delay over":  {func(n *node) { n.ahead.Add(int64(11 * time.Minute)); n.awaitValues("a", "will"); n.stopDoor() }, "will"},
		"server stop": {func(n *node) { n.stopDoor() }, "will"},
	} {
		t.Run(name, func(t *testing.T) {
			n := start(t, &node{})
			n.connect(v5, hello{id: kept.id, kept: true, will: delayedWill()}).vanish()
			equal(t, n.values("a"), "")
			c.then(n)
			equal(t, n.values("a"), c.want)
		})
	}
	n := start(t, &node{})
	n.connect(v5, hello{will: delayedWill()}).vanish()
	equal(t, n.values("a"), "will") // Its session ended first.
}

func TestAStopWaitsOnlyOnceForTheWillsOfAFullTable(t *testing.T) {
	t.Parallel()
	const wills, atOnce = 200, 64
	n := start(t, &node{broker: withQuota()})
	n.connect(v5, hello{}).send(v5.qos1(1, "p")).expect("PUBACK 1")
	for i := range wills {
		n.connect(v5, hello{id: fmt.Sprint(i), kept: true, will: delayedWill()}).vanish()
	}
	n.stopDoor()
	equal(t, n.metric("lakeward_mqtt_wills_total", "lost"), wills)
	// A will that waits is refused twice.
	if refusals := n.metric("lakeward_batches_refused_total", "topic_quota"); refusals > wills+atOnce {
		t.Errorf("%v refusals of %d wills", refusals, wills)
	}
}

// A salvage may keep a packet id and lose its session.
func TestAPacketIDWithoutItsSessionIsForgotten(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	n.connect(v5, kept).send(v5.qos2(1, "p")).expect("PUBREC 1").vanish()
	n.sync()
	var keys []string
	must(t, n.server.broker.SessionState(func(key string, _ []byte) error { keys = append(keys, key); return nil }))
	must(t, n.server.broker.ChangeSessions([]broker.SessionChange{{Key: keys[0]}})(t.Context()))
	n = n.afterPowerLoss(0)
	n.connect(v5, kept)
	n = n.afterPowerLoss(0)
	n.resume(v5, kept).send(v5.qos2(1, "p")).expect("PUBREC 1")
	equal(t, n.values("a"), "p p")
}

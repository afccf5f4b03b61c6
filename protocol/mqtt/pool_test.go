package mqtt

import (
	"net"
	"testing"

	five "github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"lakeward/internal/cluster/load"
)

func TestASessionThatMayHaveBeenOnAnotherNodeDropsNothing(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v version) {
		n := start(t, &node{pooled: true})
		// A client that hears of no session would discard what another node has not acknowledged.
		n.resume(v, kept).send(v.qos2(1, "p"), v.qos2(1, "p")).expect("PUBREC 1, PUBREC 1").vanish()
		// It has released the id on another node, and uses it for a new message that reads the same.
		n.resume(v, kept).send(v.qos2(1, "p"), v.release(1)).expect("PUBREC 1, PUBCOMP 1").vanish()
		equal(t, n.values("a"), "p p")
		n.connect(v, hello{id: "c"})
	})
}

func TestPahoSendsToTheNextNodeWhatTheLastDidNotAcknowledge(t *testing.T) {
	session := state.NewInMemory()
	defer func() { must(t, session.Close()) }()
	connect := func(n *node) *paho.Client {
		conn, err := net.Dial("tcp", n.address)
		must(t, err)
		client := paho.NewClient(paho.ClientConfig{Conn: conn, Session: session})
		_, err = client.Connect(t.Context(), &paho.Connect{ClientID: "c", Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}})
		must(t, err)
		return client
	}
	last, next := start(t, &node{pooled: true}), start(t, &node{pooled: true})
	client := connect(last)
	release := last.holdSyncs()
	defer release()
	for qos := range byte(2) {
		_, err := client.PublishWithOptions(t.Context(), &paho.Publish{Topic: "a", QoS: qos + 1, Payload: []byte{'1' + qos}}, paho.PublishOptions{Method: paho.PublishMethod_AsyncSend})
		must(t, err)
	}
	must(t, client.Disconnect(&paho.Disconnect{}))
	client = connect(next)
	_, err := client.Publish(t.Context(), &paho.Publish{Topic: "a", QoS: 1, Payload: []byte("3")})
	must(t, err)
	must(t, client.Disconnect(&paho.Disconnect{}))
	equal(t, next.values("a"), "1 2 3")
}

// MQTT 5 has a client close the connection if it hears of a session that it cannot have.
func TestAnAssignedClientIDHasNoSessionOnAnyNode(t *testing.T) {
	start(t, &node{pooled: true}).connect(v5, hello{kept: true})
}

func TestAStragglerFollowsTheAliasOfAMessageThatWasPassedOver(t *testing.T) {
	t.Parallel()
	n := start(t, &node{door: Options{Roster: new(load.Roster)}})
	aliased := func(topic string, id uint16, payload string) []byte {
		return v5.publish(publish{topic: topic, qos: byte(min(id, 1)), id: id, payload: payload, properties: five.Properties{TopicAlias: new(uint16(1))}})
	}
	c := n.connect(v5, hello{id: "c"}).send(aliased("a", 1, "first")).expect("PUBACK 1")
	n.door.Roster.Drain()
	c.expectEnd("0x9c").send(aliased("b", 2, "again"), aliased("", 0, "once")).vanish()
	n.awaitMetric(0, "lakeward_mqtt_connections")
	equal(t, n.values("a"), "first")
	equal(t, n.values("b"), "once")
}

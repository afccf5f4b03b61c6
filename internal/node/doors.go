package node

import (
	"context"
	"log/slog"
	"net"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/config"
	"lakeward/protocol/kafka"
)

// doorServer serves a listener until ctx ends, answers what it has read, and closes
// the listener and its connections. It is called once for each of the door's listeners.
type doorServer interface {
	Serve(ctx context.Context, listener net.Listener) error
}

// doorSetup is what a door is made from, besides the node's broker and guard.
type doorSetup struct {
	config         *config.Config
	connectionsMax int
	logger         *slog.Logger
	registerer     prometheus.Registerer
}

// door is a protocol with a port of its own.
type door struct {
	flag, address string
	open          func(*term, doorSetup) doorServer
	listeners     []net.Listener
}

// bindDoors binds the ports of the doors that are on.
func (n *Node) bindDoors(c *config.Config) (err error) {
	for _, d := range []*door{
		{flag: "kafka", address: c.Kafka, open: (*term).openKafka},
		{flag: "grpc", address: c.GRPC, open: (*term).openGRPC},
		{flag: "mqtt", address: c.MQTT.Address, open: (*term).openMQTT},
	} {
		if d.address == "" {
			continue
		}
		if d.listeners, err = listen(d.flag, d.address); err != nil {
			return err
		}
		n.doors = append(n.doors, d)
	}
	return nil
}

// openDoors gives each door an equal part of the connections, so that a crowd at one locks nobody out of another.
func (t *term) openDoors() {
	for _, d := range t.doors {
		setup := doorSetup{config: t.config, connectionsMax: max(1, t.files.doors/len(t.doors)), logger: t.options.Logger, registerer: t.metrics}
		t.servers[d] = d.open(t, setup)
	}
}

func (t *term) openKafka(s doorSetup) doorServer {
	return kafka.NewServer(t.broker, kafka.Options{
		Advertise: s.config.Advertise, Guard: t.guard, Roster: &t.routing.roster, ConnectionsMax: min(s.connectionsMax, kafkaConnectionsMax), Logger: s.logger, Registerer: s.registerer,
	})
}

func (n *Node) doorAddress(flag string) string {
	for _, d := range n.doors {
		if d.flag == flag {
			return d.listeners[0].Addr().String()
		}
	}
	return ""
}

// KafkaAddress is the bound address of the Kafka door.
func (n *Node) KafkaAddress() string { return n.doorAddress("kafka") }

// GRPCAddress is the bound address of the gRPC door, or empty if that is off.
func (n *Node) GRPCAddress() string { return n.doorAddress("grpc") }

// MQTTAddress is the bound address of the MQTT door, or empty if that is off.
func (n *Node) MQTTAddress() string { return n.doorAddress("mqtt") }

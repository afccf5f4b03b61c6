package node

import "lakeward/protocol/mqtt"

// sessionsShare is the part of the memory for MQTT sessions that have no connection.
const sessionsShare = 32

func (n *Node) openMQTT(s doorSetup) doorServer {
	var routes []mqtt.Route
	for _, r := range s.config.MQTT.Routes {
		routes = append(routes, mqtt.Route(r))
	}
	return mqtt.NewServer(n.broker, mqtt.Options{
		Routes: routes, Guard: n.guard, ConnectionsMax: s.connectionsMax, SessionsBytesMax: s.config.MemoryBytes / sessionsShare,
		Logger: s.logger, Registerer: s.registerer,
	})
}

package node

import "lakeward/protocol/mqtt"

// sessionsShare is the part of the memory for MQTT sessions that have no connection.
const sessionsShare = 32

func (t *term) openMQTT(s doorSetup) doorServer {
	var routes []mqtt.Route
	for _, r := range s.config.MQTT.Routes {
		routes = append(routes, mqtt.Route(r))
	}
	return mqtt.NewServer(t.broker, mqtt.Options{
		Routes: routes, Guard: t.guard, Roster: &t.routing.roster, ConnectionsMax: s.connectionsMax, SessionsBytesMax: s.config.MemoryBytes / sessionsShare,
		Logger: s.logger, Registerer: s.registerer,
	})
}

package node

import (
	"net/http"

	"lakeward/protocol/zerobus"
)

const (
	// grpcStreamBytes is the part of the memory that earns one gRPC stream. A stream that is
	// held back, with a connection of its own, takes about an eighth of that, out of the headroom.
	grpcStreamBytes = 2 << 20
	grpcStreamsMax  = 4096
)

func (t *term) openGRPC(s doorSetup) doorServer {
	streams := int(min(s.config.MemoryBytes/grpcStreamBytes, grpcStreamsMax))
	return zerobus.NewServer(t.broker, zerobus.Options{
		StreamsMax: streams, ConnectionsMax: min(s.connectionsMax, 2*streams), Guard: t.guard, Roster: &t.routing.roster, Logger: s.logger, Registerer: s.registerer,
	})
}

func (t *term) tokenRoutes(mux *http.ServeMux) { zerobus.MountTokens(mux, t.guard) }

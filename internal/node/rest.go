package node

import (
	"net/http"

	"lakeward/broker"
	"lakeward/protocol/rest"
)

// tailsMax is the most tails on any node. They take at most a quarter of its HTTP connections.
const tailsMax = 256

func (n *Node) restRoutes(mux *http.ServeMux, setup doorSetup) {
	n.rest = rest.Mount(mux, rest.Options{
		Broker: func() (*broker.Broker, error) {
			if err := n.ready(); err != nil {
				return nil, err
			}
			return n.broker, nil
		},
		Progress:   n.progress,
		FindSchema: n.findSchema,
		Decoder:    n.writer.Decoder,
		TailsMax:   min(n.places.limit/4, tailsMax),
		Registerer: setup.registerer,
		Crowded:    n.places.crowded,
	})
}

func (n *Node) progress(topic string) rest.Progress {
	// The end is read first, so records that arrive meanwhile can only lower the result.
	end := n.log.Extent(topic).End
	for _, t := range n.writer.Tables() {
		if t.Name == topic {
			return rest.Progress{State: t.State, Reason: t.Reason, CommittedOffset: max(0, end-t.PendingRecords)}
		}
	}
	return rest.Progress{State: "ok"}
}

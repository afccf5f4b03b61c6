package node

import (
	"net/http"

	"lakeward/broker"
	"lakeward/protocol/rest"
)

// tailsMax is the most tails on any node. They take at most a quarter of its HTTP connections.
const tailsMax = 256

func (t *term) restRoutes(mux *http.ServeMux) {
	t.rest = rest.Mount(mux, rest.Options{
		Broker: func() (*broker.Broker, error) {
			if err := t.serving(); err != nil {
				return nil, err
			}
			return t.broker, nil
		},
		Progress:   t.progress,
		FindSchema: t.findSchema,
		Decoder:    t.writer.Decoder,
		TailsMax:   min(t.places.limit/4, tailsMax),
		Registerer: t.metrics,
		Crowded:    t.places.crowded,
	})
}

func (t *term) progress(topic string) rest.Progress {
	// The end is read first, so records that arrive meanwhile can only lower the result.
	end := t.log.Extent(topic).End
	for _, table := range t.writer.Tables() {
		if table.Name == topic {
			return rest.Progress{State: table.State, Reason: table.Reason, CommittedOffset: max(0, end-table.PendingRecords)}
		}
	}
	return rest.Progress{State: "ok"}
}

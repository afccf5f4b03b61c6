package rest

import (
	"context"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/registry"
	"lakeward/internal/tail"
)

// Progress is how far a topic's records have come towards their table.
type Progress struct {
	// State and Reason are those that /v1/tables reports.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// CommittedOffset is an offset below which all records are committed.
	CommittedOffset int64 `json:"committed_offset"`
}

// Options is what the door needs. Its functions are called concurrently.
type Options struct {
	// Broker returns the broker, or why it is not ready.
	Broker func() (*broker.Broker, error)
	// Registerer, if set, gets the door's metrics.
	Registerer prometheus.Registerer
	// Crowded, if set, reports that connections are scarce. Slow clients are then dropped.
	Crowded func() bool
	// Progress is called only after Broker has succeeded.
	Progress func(topic string) Progress
	// FindSchema, likewise, finds or registers a schema for a client of the REST Proxy's API.
	FindSchema func(context.Context, *auth.Principal, registry.Query) (registry.Found, error)
	// Decoder, likewise, returns a new decoder for a topic. Without it there are no tails.
	Decoder func(topic string) tail.Decoder
	// TailsMax bounds the tails that are open at once.
	TailsMax int
}

// Door serves the routes. It is safe for concurrent use.
type Door struct {
	options  Options
	refusals *prometheus.CounterVec
	tails    *tails
	stopping context.Context
	stop     context.CancelFunc

	mu    sync.Mutex // keeps a call from entering once Stop waits
	calls sync.WaitGroup
}

// Mount adds the door's routes. Their server should have ConnContext.
func Mount(mux *http.ServeMux, o Options) *Door {
	d := &Door{options: o}
	d.refusals = promauto.With(o.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "lakeward_http_refusals_total", Help: "Requests, and single records of REST Proxy v3, that the HTTP door for records refused, with the status that its own routes give.",
	}, []string{"route", "status"})
	d.stopping, d.stop = context.WithCancel(context.Background())
	d.mountProxy(mux)
	for pattern, serve := range map[string]func(*call) (any, error){
		"GET /v1/topics/{topic}/cursors":    d.listCursors,
		"POST /v1/topics/{topic}/cursors":   d.openCursors,
		"DELETE /v1/topics/{topic}/cursors": forgetCursors,
		"POST /v1/topics/{topic}/batches":   storeBatch,
		"POST /v1/tables/{topic}":           appendToTable,
	} {
		mux.Handle(pattern, route{door: d, refusal: ownRefusal, serve: serve})
	}
	mux.Handle("POST /zerobus/v1/tables/{topic}/insert", route{door: d, refusal: zerobusRefusal, serve: insertForZerobus})
	if o.Decoder != nil {
		d.tails = newTails(o)
		mux.Handle(tailPattern, tailRoute{route{door: d, refusal: ownRefusal, serve: d.serveTail}})
	}
	mux.HandleFunc("GET /v1/openapi.yaml", serveOpenAPI)
	return d
}

// Stop ends the tails, and refuses new requests and those that still read or wait for a
// budget. It returns once the others have their outcome, so the broker can then be closed.
func (d *Door) Stop() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.calls.Wait()
}

// enter admits a call, which must then leave.
func (d *Door) enter() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.stopped(); err != nil {
		return err
	}
	d.calls.Add(1)
	return nil
}

func (d *Door) stopped() error {
	if d.stopping.Err() != nil {
		return errStopping
	}
	return nil
}

func (d *Door) leave() { d.calls.Done() }

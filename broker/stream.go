package broker

import (
	"github.com/google/uuid"

	"lakeward/broker/internal/admission"
	"lakeward/broker/internal/producers"
	"lakeward/broker/internal/txn"
	"lakeward/internal/activity"
	"lakeward/internal/auth"
	"lakeward/internal/entry"
)

// Stream is one connection's ordered run of requests. One goroutine uses it.
type Stream struct {
	broker    *Broker
	principal *Principal
	number    uint64
	suspected txn.Suspicion
	header    entry.Header
	produced  bool
	// starts is used only in a pool.
	starts map[producers.Key]producers.Sequence

	// These are for the status page. noted is the last refusal that it was told of.
	door    string
	counted activity.Stream
	noted   error

	// Reused from request to request.
	reader  entry.Reader // never inflates, so it stays small
	encoded []byte
	demands []admission.Demand
}

// keptHeaderBytesMax keeps an idle stream from holding a copy of a large schema outside the budget.
const keptHeaderBytesMax = 16 << 10

// Principal is a client's name and rights.
type Principal = auth.Principal

// NewStream starts a stream with an id of its own, for whom the door has authenticated.
func (b *Broker) NewStream(principal *Principal) *Stream {
	return &Stream{broker: b, principal: principal, number: b.streams.Add(1), header: entry.Header{Stream: uuid.New(), Principal: principal.Name()}}
}

// Renew gives the stream the rights of its client's fresh credentials. The door
// makes sure that the name is the same.
func (s *Stream) Renew(principal *Principal) { s.principal = principal }

// Principal returns whose stream it is.
func (s *Stream) Principal() *Principal { return s.principal }

package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"lakeward/broker/internal/admission"
	"lakeward/internal/entry"
)

// Body is a request that is no batch yet.
type Body struct {
	// Topic and Client label its refusal.
	Topic, Client string
	// Start is what has arrived. A client earns memory by sending, not by naming a size.
	Start []byte
	// Rest returns the reader of what follows, which should drop a client that
	// stalls while the lease is wanted. It is nil if Start is all.
	Rest func(*Lease) io.Reader
	// Size is -1 if it is not known.
	Size  int
	Codec entry.Codec
	// BytesMax bounds it both as it arrives and once inflated.
	BytesMax int
	// Wait bounds each wait for a budget.
	Wait time.Duration
}

// rateRefusal is an ErrOverloaded that a door can tell from the others, as auth.ErrRateLimited.
type rateRefusal struct{ error }

func (r rateRefusal) Unwrap() []error {
	return []error{r.error, &admission.Refusal{Reason: "rate_limit", Message: r.Error()}}
}

// Receive waits for the principal's rate and for memory, and then reads and inflates
// a body. The lease has room for it and for a batch of about its size.
func (s *Stream) Receive(ctx context.Context, body Body) (_ *Lease, data []byte, err error) {
	defer func() {
		if errors.Is(err, ErrOverloaded) || errors.Is(err, ErrTooLarge) || errors.Is(err, ErrInvalid) {
			refused := item{Result: Result{Err: err}}
			if topic, exists := s.broker.topics.Topic(body.Topic); exists {
				refused.topic = topic.Name
			}
			s.broker.metrics.refused(&refused, body.Client)
		}
	}()
	if body.Size > body.BytesMax {
		return nil, nil, fmt.Errorf("%w: the body has %d bytes and the limit is %d; send smaller requests", ErrTooLarge, body.Size, body.BytesMax)
	}
	known, deadline := max(body.Size, len(body.Start)), time.Now().Add(body.Wait)
	if err := s.principal.Throttle(ctx, deadline, known); err != nil {
		return nil, nil, rateRefusal{err}
	}
	lease, err := s.broker.memory.ReserveTwice(ctx, deadline, known)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case body.Rest == nil:
		data = body.Start
	case body.Size >= 0:
		data, err = lease.FillUpTo(body.Rest(lease), body.Start, body.Size)
		if err == nil && len(data) < body.Size {
			err = io.ErrUnexpectedEOF
		}
	default:
		data, err = s.receiveUnsized(ctx, lease, body)
	}
	if err == nil && body.Codec != entry.Uncompressed {
		data, err = s.broker.inflate(ctx, lease, body, data)
	}
	if err != nil {
		lease.Release()
		return nil, nil, err
	}
	return lease, data, nil
}

func (s *Stream) receiveUnsized(ctx context.Context, lease *Lease, body Body) (data []byte, err error) {
	rest := body.Rest(lease)
	data = body.Start
	defer func() { s.principal.Charge(max(len(data)-len(body.Start), 0)) }()
	for _, size := range admission.Steps(body.BytesMax + 1) {
		if err := lease.Resize(ctx, time.Now().Add(body.Wait), size); err != nil {
			return data, err
		}
		if data, err = lease.FillUpTo(rest, data, size); err != nil {
			return nil, err
		} else if len(data) < size {
			lease.TryResize(len(data))
			return data, nil
		}
	}
	return data, fmt.Errorf("%w: the body has more than %d bytes, which is the limit; send smaller requests", ErrTooLarge, body.BytesMax)
}

// inflate borrows the memory in which compressed batches are checked. Nobody may
// wait there, so a body that finds no room at once is inflated again once it has.
func (b *Broker) inflate(ctx context.Context, lease *Lease, body Body, compressed []byte) (data []byte, err error) {
	deadline := time.Now().Add(body.Wait)
	for kept, sized := false, false; !kept && err == nil; sized = true {
		size := 0
		err = b.inflation.Inflate(ctx, deadline, lease, body.Codec, compressed, body.BytesMax, func(inflated []byte) {
			size = max(len(inflated), len(compressed))
			if kept = sized || lease.TryResize(size); kept {
				data = lease.Keep(inflated, len(inflated))
			}
		})
		if err == nil && !kept {
			err = lease.Resize(ctx, deadline, size)
		}
	}
	if errors.Is(err, ErrTooLarge) {
		err = fmt.Errorf("%w: the body inflates to more than %d bytes, which is the limit; send smaller requests", ErrTooLarge, body.BytesMax)
	}
	return data, err
}

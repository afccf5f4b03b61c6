package broker

import (
	"context"
	"errors"
	"time"

	"lakeward/wal"
)

// Result is the outcome of one batch.
type Result struct {
	// Offset is that of the batch's first record, also for a repeat. It is -1
	// if Err is set.
	Offset int64
	Err    error
}

// Ack is the outcome of a request, which may still be waiting for its sync.
type Ack struct {
	items   []item
	lease   *Lease
	receipt wal.Receipt
	started time.Time
	closing <-chan struct{}
	done    chan struct{} // nil if there is nothing to wait for
	durable bool          // set before done is closed
	// proving says that refusals too hold only if the append turns out durable.
	proving bool
}

// Refusal returns why a batch was refused, or nil if none was. It prefers an
// ErrOverloaded, and does not wait.
func (a *Ack) Refusal() (err error) {
	for i := range a.items {
		if it := &a.items[i]; !it.stored() && (err == nil || errors.Is(it.Err, ErrOverloaded)) {
			err = it.Err
		}
	}
	return err
}

// Ready reports whether Wait would return at once.
func (a *Ack) Ready() bool {
	select {
	case <-a.done:
		return true
	default:
		return a.done == nil
	}
}

// Wait waits for the sync and returns each batch's result. A batch
// succeeds only if it is durable; that goes for a repeat too, whose original
// may be unsynced. At the deadline the outcome is ErrOutcomeUnknown.
func (a *Ack) Wait(deadline time.Time) []Result {
	if !a.Ready() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		select {
		case <-a.done:
		case <-a.closing:
		case <-timer.C:
		}
	}
	durable := a.Ready() && a.durable
	results := make([]Result, len(a.items))
	for i := range a.items {
		if results[i] = a.items[i].Result; !durable && (a.items[i].stored() || a.proving && a.items[i].disproved()) {
			results[i] = Result{Offset: -1, Err: ErrOutcomeUnknown}
		}
	}
	return results
}

func (b *Broker) settle(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case ack := <-b.unsettled:
			if ack.durable = ack.receipt.Wait(ctx) == nil; ack.durable {
				b.metrics.acknowledged(ack)
			}
			ack.lease.Release()
			close(ack.done)
		}
	}
}

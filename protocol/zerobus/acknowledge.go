package zerobus

import (
	"cmp"
	"context"
)

// acknowledge returns the call's outcome, once all that was stored is acknowledged.
func (f *feed) acknowledge(ctx context.Context) error {
	for {
		var p pendingEntry
		select {
		case p = <-f.pending:
		case <-f.waiting:
			f.flushIfIdle(ctx)
			continue
		case <-ctx.Done():
			return f.acknowledgeRest(ctx)
		}
		if err := f.confirm(p); err != nil {
			return err
		}
		f.flushIfIdle(ctx)
	}
}

// flushIfIdle never waits for the reader, which may be waiting for room among the
// pending entries. If the reader has the lock, it will tell of what it leaves gathered.
func (f *feed) flushIfIdle(ctx context.Context) {
	if f.mu.TryLock() {
		defer f.mu.Unlock()
		if len(f.pending) == 0 {
			f.flush(ctx)
		}
	}
}

// acknowledgeRest also covers an entry that the reader is just storing.
func (f *feed) acknowledgeRest(ctx context.Context) error {
	f.server.workers.Go(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		close(f.pending)
	})
	for p := range f.pending {
		if err := f.confirm(p); err != nil {
			return err
		}
	}
	if isPlanned(context.Cause(ctx)) {
		return cmp.Or(f.signalClose(), context.Cause(ctx))
	}
	return context.Cause(ctx)
}

// signalClose follows the last acknowledgement, and gives no time. Given some, the SDKs
// can send one more message after they have stopped listening, and then send it again.
func (f *feed) signalClose() error {
	response := f.response()
	response.child("close_stream_signal").child("duration")
	return f.output.SendMsg(response.Interface())
}

// confirm waits for an entry's sync and acknowledges it.
func (f *feed) confirm(p pendingEntry) error {
	if p.ack != nil {
		if err := p.ack.Wait(f.deadline())[0].Err; err != nil {
			return err
		}
	}
	response := f.response()
	response.child("ingest_record_response").set("durability_ack_up_to_offset", p.offset)
	return f.output.SendMsg(response.Interface())
}

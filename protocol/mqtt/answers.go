package mqtt

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lakeward/broker"
	"lakeward/protocol/internal/tcp"
	"lakeward/protocol/mqtt/internal/packet"
)

const (
	// A connection stops reading while its unwritten answers weigh this much.
	pendingBytesMax = 16 << 10
	answerBytesMin  = 256
	outputBytes     = 4 << 10
)

// answer is packets that may be sent once an append is durable.
type answer struct {
	packets []byte
	// At most one of these is set.
	ack     *broker.Ack
	changed func(context.Context) error
}

func (a *answer) weight() int64 { return int64(min(answerBytesMin+len(a.packets), pendingBytesMax)) }

func (a *answer) ready() bool { return a.changed == nil && (a.ack == nil || a.ack.Ready()) }

func (a *answer) wait(timeout time.Duration) error {
	switch {
	case a.ack != nil:
		return a.ack.Wait(time.Now().Add(timeout))[0].Err // Its batches are stored together.
	case a.changed != nil:
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return a.changed(ctx)
	}
	return nil
}

// answers is a connection's queue of them, for one goroutine to add to and another to write.
type answers struct {
	socket      *tcp.Socket
	peer        packet.Peer
	syncWaitMax time.Duration
	pending     chan answer
	room        *semaphore.Weighted
	// close returns once all answers are written, and may be called again.
	close func()
}

// newAnswers starts the writer.
func newAnswers(socket *tcp.Socket, peer packet.Peer, syncWaitMax time.Duration) *answers {
	q := &answers{socket: socket, peer: peer, syncWaitMax: syncWaitMax, pending: make(chan answer, pendingBytesMax/answerBytesMin), room: semaphore.NewWeighted(pendingBytesMax)}
	var writer sync.WaitGroup
	writer.Go(q.write)
	q.close = sync.OnceFunc(func() {
		close(q.pending)
		writer.Wait()
	})
	return q
}

// add blocks while the client is behind with reading.
func (q *answers) add(a answer) {
	if len(a.packets) > 0 && q.room.Acquire(context.Background(), a.weight()) == nil {
		q.pending <- a
	}
}

// owed reports whether any has yet to be written.
func (q *answers) owed() bool {
	if !q.room.TryAcquire(pendingBytesMax) {
		return true
	}
	q.room.Release(pendingBytesMax)
	return false
}

// write runs until close. After a failure it ends the connection and sends nothing more.
func (q *answers) write() {
	var out []byte
	var err error
	for a := range q.pending {
		if err == nil {
			if out, err = q.send(out, &a); err != nil {
				q.socket.Dropped(err)
				q.socket.End(nil)
			}
		}
		q.room.Release(a.weight())
	}
}

// send keeps packets back in out while more are ready, so that they share a write.
func (q *answers) send(out []byte, a *answer) ([]byte, error) {
	if len(out) > 0 && !a.ready() {
		if err := q.socket.Send(out); err != nil {
			return nil, err
		}
		out = nil
	}
	if err := a.wait(q.syncWaitMax); err != nil {
		_ = q.socket.Send(q.peer.AppendDisconnect(out, &packet.Error{Code: packet.ServerBusy, Text: err.Error()})) // The connection ends either way.
		return nil, overloaded(err)
	}
	if out == nil {
		out = a.packets
	} else {
		out = append(out, a.packets...)
	}
	if len(q.pending) > 0 && len(out) < outputBytes {
		return out, nil
	}
	return nil, q.socket.Send(out)
}

package mqtt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakeward/broker"
	"lakeward/protocol/internal/tcp"
	"lakeward/protocol/mqtt/internal/packet"
	"lakeward/protocol/mqtt/internal/sessions"
)

const (
	// unparkedWaitMax bounds a wait in the memory that other publishers need.
	unparkedWaitMax = time.Second
	retryInterval   = 100 * time.Millisecond
	// reasonsBytesMax is the size of an answer beyond which refusals go without their text.
	reasonsBytesMax = 8 << 10
)

// publisher is whom messages come from.
type publisher struct {
	server  *Server
	peer    packet.Peer
	client  string
	stream  *broker.Stream
	session *sessions.Session
}

// store appends the gathered messages, and leaves in g those that were dealt with.
// Their answer is due even with an error, which ends the connection behind them.
func (p *publisher) store(ctx context.Context, g *gathering) (a answer, ending error) {
	began := time.Now()
	for wait := unparkedWaitMax; ; {
		if err := p.receive(g); err != nil {
			ending = err
		}
		a = p.append(ctx, g, time.Now().Add(min(wait, p.server.options.stallTimeout-time.Since(began))))
		if a.ack == nil || a.ack.Refusal() == nil {
			p.session.Keep()
			a.packets = p.acknowledge(g.messages)
			return a, ending
		}
		p.session.Undo()
		refusal, blamed := a.ack.Refusal(), g.blame(a.ack.Wait(time.Time{}))
		g.releaseBatches()
		var again bool
		if wait, again = p.prepareRetry(ctx, g, refusal, blamed, time.Since(began)); !again {
			g.cut(0)
			return answer{}, overloaded(refusal)
		}
	}
}

// prepareRetry covers the messages again, since a refusal frees their lease, and
// returns how long the next try may wait.
func (p *publisher) prepareRetry(ctx context.Context, g *gathering, refusal error, blamed bool, waited time.Duration) (wait time.Duration, again bool) {
	if !blamed && (errors.Is(refusal, broker.ErrOutcomeUnknown) || ctx.Err() != nil || waited >= p.server.options.stallTimeout) {
		return 0, false
	}
	var err error
	if g.lease, err = p.server.broker.Reserve(ctx, time.Now().Add(unparkedWaitMax), 2*g.chunksBytes); err != nil || blamed {
		return unparkedWaitMax, err == nil
	}
	parked := g.lease.Park()
	tcp.Pause(ctx, retryInterval)
	if parked {
		return p.server.options.stallTimeout, true
	}
	// A short wait is enough for a new topic.
	return unparkedWaitMax, waited < unparkedWaitMax || errors.Is(refusal, broker.ErrCongested)
}

// receive applies QoS 2 to the messages. At one that the client can be told of
// only by closing, it drops the rest, so that none overtakes it.
func (p *publisher) receive(g *gathering) error {
	for i := range g.messages {
		switch m := &g.messages[i]; {
		case m.refusal != nil && (m.answer == 0 || p.peer.Version != packet.V5):
			m.answer = 0
			g.cut(i + 1)
			return fault("refused", codeOf(m.refusal), m.refusal)
		case m.isRelease():
			m.repeat = !p.session.Release(m.id)
		case m.answer == packet.PUBREC && m.refusal == nil:
			if p.session.Full(m.id) {
				g.cut(i)
				return fault("overloaded", packet.ReceiveMaxExceeded, fmt.Errorf("it has more than %d QoS 2 messages in flight, and there is no room for more; lower that in the client", receiveMax))
			}
			m.repeat = p.session.Receive(m.id, m.digest())
		}
	}
	return nil
}

// append gives the lease away. A repeat needs no wait of its own: the answer to
// its original is ahead in the queue, or that was durable when the session was opened.
func (p *publisher) append(ctx context.Context, g *gathering, deadline time.Time) (a answer) {
	batches, changes := g.build(), p.session.Changes()
	if len(batches) > 0 {
		a.ack = p.stream.ProduceInSession(ctx, broker.Request{Client: p.client, Batches: batches, Lease: g.lease, Deadline: deadline}, changes)
		g.lease = nil
	} else if len(changes) > 0 {
		a.changed = p.server.broker.ChangeSessions(changes)
	}
	return a
}

// blame marks the messages that will never be stored, and reports whether there are any.
func (g *gathering) blame(results []broker.Result) (blamed bool) {
	for i, result := range results {
		if broker.Retriable(result.Err) {
			continue
		}
		batch := int32(slices.Index(g.tables, g.batches[i].Topic))
		verdict, judged := errors.AsType[*broker.BadRecordsError](result.Err)
		for j := range g.messages {
			m := &g.messages[j]
			if !m.isRecord() || m.batch != batch {
				continue
			}
			if !judged {
				m.refusal, blamed = m.advise(result.Err), true
			} else if at := slices.IndexFunc(verdict.Records, func(r broker.BadRecord) bool { return r.Index == int(m.record) }); at >= 0 {
				m.refusal, blamed = badMessage{verdict, at}, true
			}
		}
	}
	return blamed
}

// badMessage is a verdict on one record, for a client that knows of no batch.
type badMessage struct {
	verdict *broker.BadRecordsError
	index   int
}

func (b badMessage) Error() string {
	return fmt.Sprintf("topic %q has on_bad_record: refuse, and the message would be rescued or rejected: %s", b.verdict.Topic, b.verdict.Records[b.index].Reason)
}

func (b badMessage) Unwrap() error { return b.verdict }

func (p *publisher) acknowledge(messages []message) (packets []byte) {
	for i := range messages {
		switch m := &messages[i]; {
		case m.answer == 0:
		case m.isRelease() && m.repeat && p.peer.Version == packet.V5:
			// Paho releases a message that was refused, too, and shows its user only this code.
			packets = p.peer.AppendRefusal(packets, m.answer, m.id, packet.IDNotFound, "")
		case m.refusal == nil:
			packets = packet.AppendAck(slices.Grow(packets, 4*(len(messages)-i)), m.answer, m.id)
		case len(packets) < reasonsBytesMax:
			packets = p.peer.AppendRefusal(packets, m.answer, m.id, codeOf(m.refusal), m.refusal.Error())
		default:
			packets = p.peer.AppendRefusal(packets, m.answer, m.id, codeOf(m.refusal), "")
		}
	}
	return packets
}

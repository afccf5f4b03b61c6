package cluster

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	callVersion = 1
	// callHeadBytes is the version, the lane and the length of the name.
	callHeadBytes = 4
	nameBytesMax  = 255
	// BodyBytesMax bounds what Call sends, and what a Handler returns.
	BodyBytesMax = MessageBytesMax - callHeadBytes - nameBytesMax
)

// The first byte of an answer.
const (
	answerDone byte = iota
	answerFailed
	answerElsewhere
)

var errElsewhere = errors.New("the node that was asked does not hold it")

// Handler answers a call, on the node that holds the lane. It may run more than once for one
// call, and on a holder that is sealed and does not know yet: only an answer that has waited
// for an append to be durable proves anything. The caller gets its error as text.
type Handler func(ctx context.Context, held Lane, request []byte) ([]byte, error)

// Handle gives a handler a name that is not empty. It must come before Start.
func (m *Member) Handle(name string, h Handler) { m.handlers[name] = h }

// Call runs a handler on the node that holds a lane, which may be this one. If no node
// does, this one takes the lane over first. It tries until the handler has answered or ctx ends.
func (m *Member) Call(ctx context.Context, lane int, name string, request []byte) ([]byte, error) {
	if lane < 0 || lane >= LanesMax || len(name) > nameBytesMax || len(request) > BodyBytesMax {
		return nil, fmt.Errorf("calling %.64q on lane %d with %d bytes: the limits are %d lanes and %d bytes", name, lane, len(request), LanesMax, BodyBytesMax)
	}
	for wait := m.beat / 32; ; wait = min(2*wait, m.beat/2) {
		m.mu.Lock()
		changed := m.changed
		m.mu.Unlock()
		answer, err := m.deliver(ctx, lane, name, request)
		switch {
		case err != nil:
		case len(answer) > 0 && answer[0] == answerDone:
			m.options.Metrics.calls.WithLabelValues("answered").Inc()
			return answer[1:], nil
		case len(answer) > 0 && answer[0] == answerFailed:
			m.options.Metrics.calls.WithLabelValues("failed").Inc()
			return nil, fmt.Errorf("calling %q on lane %d: %s", name, lane, answer[1:])
		default:
			err = errElsewhere
		}
		if !pause(ctx, wait/4, nil) || !pause(ctx, wait, changed) || m.alive.Err() != nil || m.own.Log().Err() != nil {
			m.options.Metrics.calls.WithLabelValues("unanswered").Inc()
			return nil, fmt.Errorf("calling %q on lane %d: %w", name, lane, errors.Join(err, ctx.Err()))
		}
	}
}

// deliver makes one try.
func (m *Member) deliver(ctx context.Context, lane int, name string, request []byte) (_ []byte, err error) {
	m.mu.Lock()
	found, here := m.view.lanes[lane].holder, m.held[lane] != nil
	if !here && found.revision == 0 {
		if err = errShunned; !time.Now().Before(m.shunned[lane].called) {
			err = m.takeOver(lane, m.beat)
		}
		here = true
	}
	m.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if here {
		return m.answer(ctx, lane, name, request), nil
	}

	// A holder that is stopped never answers, so the try ends when the lane changes hands.
	ctx, cancel := context.WithCancel(ctx)
	followed := make(chan struct{})
	defer func() { cancel(); <-followed }()
	go func() {
		defer close(followed)
		defer cancel()
		for {
			m.mu.Lock()
			same, changed := m.view.lanes[lane].holder.revision == found.revision, m.changed
			m.mu.Unlock()
			if !same || m.alive.Err() != nil || !pause(ctx, m.options.Lease, changed) {
				return
			}
		}
	}()
	return m.options.Transport.Call(ctx, found.Address, encodeCall(lane, name, request))
}

// answer runs a handler on this node.
func (m *Member) answer(ctx context.Context, lane int, name string, request []byte) []byte {
	h := m.enter(ctx, lane)
	if h == nil {
		return []byte{answerElsewhere}
	}
	defer m.exit(h)
	handler := m.handlers[name]
	if handler == nil {
		return fmt.Appendf([]byte{answerFailed}, "its holder does not know that call; run the same version on all nodes")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.ctx, cancel)()
	body, err := handler(ctx, h, request)
	switch {
	case err != nil && (ctx.Err() != nil || h.Log().Err() != nil):
		return []byte{answerElsewhere}
	case err != nil:
		return fmt.Appendf([]byte{answerFailed}, "%.4096s", err)
	case len(body) > BodyBytesMax:
		return fmt.Appendf([]byte{answerFailed}, "the answer has %d bytes, and the limit is %d", len(body), BodyBytesMax)
	}
	return append([]byte{answerDone}, body...)
}

// enter waits for a lane that is being acquired, and keeps it open until exit. It returns nil if the lane is not here.
func (m *Member) enter(ctx context.Context, lane int) *holding {
	select {
	case <-m.started:
	case <-m.leaving:
		return nil
	case <-ctx.Done():
		return nil
	}
	for {
		m.mu.Lock()
		h, changed := m.held[lane], m.changed
		acquiring := h != nil && h != m.own && h.opened.IsZero()
		entered := h != nil && h.open && h.ctx.Err() == nil && h.Log().Err() == nil
		if entered {
			h.calling++
			h.calls.Add(1)
		}
		m.mu.Unlock()
		if entered {
			return h
		}
		if !acquiring || !pause(ctx, m.options.Lease, changed) {
			return nil
		}
	}
}

func (m *Member) exit(h *holding) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h.calling--
	h.used = time.Now()
	h.calls.Done()
}

// callee is a member as its transport sees it.
type callee struct{ m *Member }

// Admits asks etcd about a node that has joined since the last look.
func (c callee) Admits(ctx context.Context, address string) bool {
	c.m.mu.Lock()
	nodes := c.m.view.nodes
	c.m.mu.Unlock()
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.address == address }) {
		return true
	}
	var found presence
	record, err := c.m.get(ctx, nodesPrefix+nodeID(address))
	return err == nil && json.Unmarshal(record.Value, &found) == nil && found.Address == address
}

func (c callee) Answer(ctx context.Context, request []byte) []byte {
	lane, name, body, ok := parseCall(request)
	if !ok {
		return fmt.Appendf([]byte{answerFailed}, "its holder cannot read the call; run the same version on all nodes")
	}
	if name == recordCall {
		return c.m.answerRecord()
	}
	return c.m.answer(ctx, lane, name, body)
}

func encodeCall(lane int, name string, body []byte) []byte {
	head := binary.BigEndian.AppendUint16([]byte{callVersion}, uint16(lane))
	return slices.Concat(head, []byte{byte(len(name))}, []byte(name), body)
}

func parseCall(request []byte) (lane int, name string, body []byte, ok bool) {
	if len(request) < callHeadBytes || request[0] != callVersion {
		return 0, "", nil, false
	}
	end := callHeadBytes + int(request[3])
	if len(request) < end {
		return 0, "", nil, false
	}
	return int(binary.BigEndian.Uint16(request[1:])), string(request[callHeadBytes:end]), request[end:], true
}

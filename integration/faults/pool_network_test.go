package faults

import (
	"cmp"
	"context"
	"strings"
	"time"

	"lakeward/internal/cluster/coordination"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/peer"
)

// homesPrefix starts the keys that say where producers and streams are.
const homesPrefix = "homes/"

// farEtcd is etcd as one node reaches it.
type farEtcd struct {
	*simulated.Client
	host *host
}

func (e farEtcd) decide(ctx context.Context, call simulated.Call) simulated.Fate {
	h, d := e.host, e.host.dice
	for _, cut := range []trouble{cutFromEtcd, deceived} {
		if h.suffers(cut) {
			_ = h.outwait(ctx, cut, patience)
			return simulated.Lost
		}
	}
	if cmp.Or(sleep(ctx, d.upTo(3*time.Millisecond)), h.pass("")) != nil {
		return simulated.Lost
	}
	if !h.pool.stormy.Load() || !d.chance(h.pool.oddEtcdCalls) {
		return simulated.Served
	}
	switch {
	case call.Method == "Watch" && d.chance(50):
		h.pool.tally.add("etcd: watch that lagged")
		_ = sleep(ctx, d.upTo(lease))
		return simulated.Served
	case call.Method != "Swap" && call.Method != "Delete":
		h.pool.tally.add("etcd: failed call")
		return pick(d, simulated.Lost, simulated.Unanswered)
	case d.chance(50):
		h.pool.tally.add("etcd: write that landed but failed")
		return simulated.Unanswered
	}
	h.pool.later(d.upTo(pick(d, 100*time.Millisecond, 2*lease)), func() {
		if h.pool.etcd.Deliver() > 0 {
			h.pool.tally.add("etcd: late write")
		}
	})
	return simulated.Late
}

// Renew tells a deceived node what a paused one would still believe.
func (e farEtcd) Renew(ctx context.Context, lease coordination.Lease) error {
	if e.host.suffers(deceived) {
		return nil
	}
	return e.Client.Renew(ctx, lease)
}

func (e farEtcd) Get(ctx context.Context, key string) (coordination.Record, error) {
	record, err := e.Client.Get(ctx, key)
	if err == nil && strings.HasPrefix(key, homesPrefix) {
		err = e.host.pass("after look-up of home")
	}
	return record, err
}

func (e farEtcd) Swap(ctx context.Context, key string, revision int64, value []byte, lease coordination.Lease) (coordination.Record, bool, error) {
	step := "swap"
	if strings.HasPrefix(key, homesPrefix) && revision > 0 {
		step = "swap of home"
	}
	if err := e.host.pass("before " + step); err != nil {
		return coordination.Record{}, false, err
	}
	current, swapped, err := e.Client.Swap(ctx, key, revision, value, lease)
	e.host.trace("swap %s at %d to %.60q: %v, now %d, %v", key, revision, value, swapped, current.Revision, err)
	if err == nil && step != "swap" {
		e.host.pool.tally.add(map[bool]string{true: "move", false: "move that lost its swap"}[swapped])
	}
	if err = cmp.Or(e.host.pass("after "+step), err); err != nil {
		return coordination.Record{}, false, err
	}
	return current, swapped, nil
}

// farPeers carries one node's calls to the others, and theirs to it.
type farPeers struct {
	peer.Desk
	host *host
}

func (p *farPeers) Address() string { return p.host.name }

// receive returns a channel that gives the answer, or is closed without one.
func (p *farPeers) receive(from string, request []byte, delay time.Duration) <-chan []byte {
	answer := make(chan []byte, 1)
	s := p.Enter()
	if s == nil {
		close(answer)
		return answer
	}
	go func() {
		defer s.Leave()
		defer close(answer)
		if sleep(s.Context, delay) != nil || p.host.pass("before answer to peer") != nil || !s.Admits(s.Context, from) {
			return
		}
		if data := s.Answer(s.Context, request); p.host.pass("after answer to peer") == nil {
			answer <- data
		}
	}()
	return answer
}

func (p *farPeers) Call(ctx context.Context, address string, request []byte) ([]byte, error) {
	h, d := p.host, p.host.dice
	if err := cmp.Or(ctx.Err(), h.pass("before call to peer")); err != nil {
		return nil, err
	}
	other := h.pool.find(address)
	for _, end := range []*host{h, other} {
		if end.suffers(cutFromPeers) {
			return nil, end.outwait(ctx, cutFromPeers, patience)
		}
	}
	odd := h.pool.stormy.Load() && d.chance(h.pool.oddPeerCalls)
	delay := d.upTo(2 * time.Millisecond)
	if odd {
		delay = d.upTo(pick(d, 0, 200*time.Millisecond, 2*lease))
	}
	answer := other.peers.receive(h.name, append([]byte{}, request...), delay)
	if odd {
		h.pool.tally.add("call to a peer that failed, and arrived")
		return nil, errInjected
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case data, ok := <-answer:
		if !ok {
			return nil, errInjected
		}
		if err := cmp.Or(sleep(ctx, delay), h.pass("after call to peer")); err != nil {
			return nil, err
		}
		return data, nil
	}
}

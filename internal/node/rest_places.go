package node

import (
	"container/list"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lakeward/internal/cluster/load"
)

// idleBeforeEviction spares a connection whose next request is on its way.
const idleBeforeEviction = time.Second

// places bounds the HTTP connections. When all are taken, the one that has gone
// longest without a request makes way. If none does, the reserve still answers probes.
type places struct {
	limit  int
	roster *load.Roster

	mu    sync.Mutex
	taken map[*placedConn]struct{}
	idle  list.List // of *placedConn, the longest idle first
	// reserve has the connections that found no place, the oldest first.
	reserve []*placedConn
}

func (p *places) len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.taken)
}

// crowded reports whether slow clients should give up their places.
func (p *places) crowded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.taken)-p.idle.Len() > p.limit*3/4
}

// take returns nil if there is no place, not even in the reserve.
func (p *places) take(conn net.Conn) *placedConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.taken) == p.limit {
		oldest := p.idle.Front()
		if oldest == nil || time.Since(oldest.Value.(*placedConn).idleSince) < idleBeforeEviction {
			return p.takeReserve(conn)
		}
		_ = oldest.Value.(*placedConn).leave() // It is owed no answer.
	}
	placed := &placedConn{Conn: conn, places: p}
	p.taken[placed] = struct{}{}
	placed.listed = p.roster.Add(placed.dismiss)
	return placed
}

// clear closes every connection.
func (p *places) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.taken {
		_ = c.leave() // Its client tries again.
	}
	for len(p.reserve) > 0 {
		_ = p.reserve[0].leave()
	}
}

// track is the server's ConnState.
func (p *places) track(conn net.Conn, state http.ConnState) {
	c := placeOf(conn)
	p.mu.Lock()
	defer p.mu.Unlock()
	c.wake()
	if !c.left && !c.inReserve() && (state == http.StateNew || state == http.StateIdle) {
		c.idle, c.idleSince = p.idle.PushBack(c), time.Now()
	}
}

// placedConn's fields from idle on, and its methods leave and wake, require its places' mu.
type placedConn struct {
	net.Conn
	places    *places
	listed    *load.Connection
	dismissed atomic.Bool
	reserved  time.Time // zero unless it is in the reserve
	idle      *list.Element
	idleSince time.Time
	left      bool
	scraping  bool
}

func (c *placedConn) Close() error {
	c.places.mu.Lock()
	defer c.places.mu.Unlock()
	return c.leave()
}

func (c *placedConn) leave() error {
	if c.wake(); !c.left {
		c.left = true
		c.listed.Remove()
		delete(c.places.taken, c)
		c.places.reserve = slices.DeleteFunc(c.places.reserve, func(other *placedConn) bool { return other == c })
	}
	return c.Conn.Close()
}

func (c *placedConn) wake() {
	if c.idle != nil {
		c.places.idle.Remove(c.idle)
		c.idle = nil
	}
}

// CloseWrite lets net/http give a client that is still writing the time to read its refusal.
func (c *placedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// boundedListener waits for a place, which the reserve has within reserveGrace.
type boundedListener struct {
	net.Listener
	places *places
}

func (l boundedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for {
		if placed := l.places.take(conn); placed != nil {
			return placed, nil
		}
		time.Sleep(reservePoll)
	}
}

package node

import (
	"net"
	"net/http"
	"slices"
	"time"

	"lakeward/internal/status"
)

// The reserve keeps a balancer from taking a busy node for a dead one. Only a connection's
// request tells a probe from a client, so each that finds no place may make one.
const (
	reserveMax = 8
	// A scrape can be slow and never makes way, so scrapes get only a part.
	reserveScrapesMax = reserveMax / 2
	// Any other connection makes way after reserveGrace. With none, a crowd would push out a probe before it is read.
	reserveGrace = 250 * time.Millisecond
	reservePoll  = time.Millisecond
)

// takeReserve requires mu. It returns nil if the reserve is full for now.
func (p *places) takeReserve(conn net.Conn) *placedConn {
	if len(p.reserve) == reserveMax {
		oldest := p.reserve[slices.IndexFunc(p.reserve, func(c *placedConn) bool { return !c.scraping })]
		if time.Since(oldest.reserved) < reserveGrace {
			return nil
		}
		_ = oldest.leave() // It has had its chance.
	}
	placed := &placedConn{Conn: conn, places: p, reserved: time.Now()}
	p.reserve = append(p.reserve, placed)
	return placed
}

func (c *placedConn) inReserve() bool { return !c.reserved.IsZero() }

// admitToReserve reports whether the one request of a connection in the reserve is to be answered.
func (c *placedConn) admitToReserve(r *http.Request) bool {
	if !status.IsScrape(r) {
		return status.IsProbe(r)
	}
	c.places.mu.Lock()
	defer c.places.mu.Unlock()
	scrapes := 0
	for _, other := range c.places.reserve {
		if other.scraping {
			scrapes++
		}
	}
	c.scraping = scrapes < reserveScrapesMax
	return c.scraping
}

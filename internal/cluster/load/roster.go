package load

import (
	"sync"
	"sync/atomic"
	"time"
)

// youth is the age below which no connection is dismissed. Clients take a close
// before their first answer for a mistake in their settings.
const youth = time.Second

// Roster lists the client connections of all doors. It is safe for concurrent use,
// and the zero value is ready. A nil roster lists nothing and dismisses nobody.
type Roster struct {
	mu          sync.Mutex
	connections map[*Connection]struct{}
	draining    bool
	// departedBytes came on connections that have left since the last sample.
	departedBytes int64
	departed      meter
}

// Connection is a place on a roster. Its methods do nothing if it is nil.
type Connection struct {
	roster *Roster
	added  time.Time
	// unsampledBytes is all that a door touches while it reads.
	unsampledBytes atomic.Int64

	// These require the roster's mu.
	onDismissal func()
	dismissal   *time.Timer
	pinned      bool
	sampled     time.Time
	meter       meter
}

// Add lists a connection until its Remove. onDismissal tells it to close at a quiet
// moment. That runs at most once, on a goroutine of its own, and can overlap Remove.
func (r *Roster) Add(onDismissal func()) *Connection {
	if r == nil {
		return nil
	}
	now := time.Now()
	c := &Connection{roster: r, added: now, sampled: now, onDismissal: onDismissal}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.connections == nil {
		r.connections = map[*Connection]struct{}{}
	}
	r.connections[c] = struct{}{}
	if r.draining {
		c.dismiss()
	}
	return c
}

// Drain dismisses all connections, and those that are added later.
func (r *Roster) Drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = true
	for c := range r.connections {
		c.dismiss()
	}
}

// Len counts the connections.
func (r *Roster) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.connections)
}

// Count notes bytes that were read.
func (c *Connection) Count(bytes int) {
	if c != nil {
		c.unsampledBytes.Add(int64(bytes))
	}
}

// Pin marks a connection whose move does harm, so that only a drain dismisses it.
func (c *Connection) Pin() {
	if c != nil {
		c.roster.mu.Lock()
		defer c.roster.mu.Unlock()
		c.pinned = true
	}
}

// Remove may be called again.
func (c *Connection) Remove() {
	if c == nil {
		return
	}
	r := c.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.connections, c)
	// A dismissed connection's load is now another node's. Any other is likely to come again.
	if c.dismissal != nil {
		c.dismissal.Stop()
	} else {
		r.departedBytes += c.unsampledBytes.Swap(0)
	}
}

func (c *Connection) dismiss() {
	if c.dismissal == nil {
		c.dismissal = time.AfterFunc(youth-time.Since(c.added), c.onDismissal)
	}
}

// flow is a connection as a sample found it.
type flow struct {
	connection     *Connection
	bytesPerSecond float64
	age            time.Duration
	// movable is false if it is pinned, or already leaving.
	movable, leaving bool
}

// sample returns the rate of all connections, and of each. The first is the sum of the
// others, so that it follows a move at once, however smooth each of them is.
func (r *Roster) sample(elapsed time.Duration) (total rate, flows []flow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	total = r.departed.add(r.departedBytes, elapsed)
	r.departedBytes = 0
	flows = make([]flow, 0, len(r.connections))
	for c := range r.connections {
		own := c.meter.add(c.unsampledBytes.Swap(0), now.Sub(c.sampled))
		c.sampled = now
		total = rate{total.smooth + own.smooth, total.recent + own.recent}
		leaving := c.dismissal != nil
		flows = append(flows, flow{connection: c, bytesPerSecond: own.smooth, age: now.Sub(c.added), movable: !c.pinned && !leaving, leaving: leaving})
	}
	return total, flows
}

func (r *Roster) dismiss(flows []flow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range flows {
		if _, listed := r.connections[f.connection]; listed {
			f.connection.dismiss()
		}
	}
}

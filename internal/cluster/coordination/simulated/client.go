package simulated

import (
	"bytes"
	"context"
	"errors"
	"time"

	"lakeward/internal/cluster/coordination"
)

// ErrBroken is the error of a call whose fate was not [Served].
var ErrBroken = errors.New("the connection to the simulated etcd broke")

// Call describes a call to an interceptor.
type Call struct {
	// Method is the name of the client's method.
	Method string
	// Key is the key or the prefix, if the method takes one.
	Key string
}

// Fate is what becomes of a call.
type Fate int

const (
	// Served calls take effect and are answered.
	Served Fate = iota
	// Lost calls fail, without effect.
	Lost
	// Unanswered calls take effect, and fail.
	Unanswered
	// Late calls fail, and take effect at the server's next Deliver.
	Late
)

// Client is one node's connection. It is safe for concurrent use.
type Client struct {
	server *Server
	// These are under the server's mu.
	cut       bool
	intercept func(context.Context, Call) Fate
}

// Connect returns a new client.
func (s *Server) Connect() *Client { return &Client{server: s} }

// Cut makes the client's calls, and its watches, wait until Mend or the end of their contexts.
func (c *Client) Cut() { c.change(func() { c.cut = true }) }

// Mend ends a Cut.
func (c *Client) Mend() { c.change(func() { c.cut = false }) }

// Intercept has decide choose the fate of each call from now on, or none if it is
// nil. It may block, which delays the call. For a watch it is called once there is
// something to tell, so it can make one lag or break.
func (c *Client) Intercept(decide func(context.Context, Call) Fate) {
	c.change(func() { c.intercept = decide })
}

// Lapse ends the leases that the client was granted, before their time.
func (c *Client) Lapse() {
	c.change(func() {
		for id, l := range c.server.leases {
			if l.holder == c {
				c.server.revoke(id)
			}
		}
	})
}

func (c *Client) change(do func()) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	do()
	c.server.wake()
}

// when runs do under the server's lock, as soon as the client can reach it, until do returns true.
func (c *Client) when(ctx context.Context, do func() bool) error {
	for s := c.server; ctx.Err() == nil; {
		s.mu.Lock()
		done, changed := !c.cut && !s.stopped && do(), s.changed
		s.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// serve runs effect under the server's lock, if and when the call's fate says so.
func serve[T any](ctx context.Context, c *Client, call Call, effect func(*Server) (T, error)) (answer T, err error) {
	s, fate := c.server, Served
	s.mu.Lock()
	decide := c.intercept
	s.mu.Unlock()
	if decide != nil {
		fate = decide(ctx, call)
	}
	if fate == Lost {
		return answer, ErrBroken
	}
	unreached := c.when(ctx, func() bool {
		switch err = ErrBroken; fate {
		case Late:
			s.late = append(s.late, func() { _, _ = effect(s) })
		case Unanswered:
			_, _ = effect(s)
		default:
			answer, err = effect(s)
		}
		return true
	})
	if unreached != nil {
		return answer, unreached
	}
	return answer, err
}

// Get implements coordination.Client.
func (c *Client) Get(ctx context.Context, name string) (coordination.Record, error) {
	return serve(ctx, c, Call{"Get", name}, func(s *Server) (coordination.Record, error) { return s.get(name), nil })
}

// List implements coordination.Client.
func (c *Client) List(ctx context.Context, prefix string) ([]coordination.Record, int64, error) {
	type listing struct {
		records  []coordination.Record
		revision int64
	}
	l, err := serve(ctx, c, Call{"List", prefix}, func(s *Server) (listing, error) { return listing{s.list(prefix), s.revision}, nil })
	return l.records, l.revision, err
}

// Swap implements coordination.Client.
func (c *Client) Swap(ctx context.Context, name string, revision int64, value []byte, lease coordination.Lease) (coordination.Record, bool, error) {
	type outcome struct {
		current coordination.Record
		swapped bool
	}
	value = bytes.Clone(value)
	o, err := serve(ctx, c, Call{"Swap", name}, func(s *Server) (outcome, error) {
		if current := s.get(name); current.Revision != revision {
			return outcome{current, false}, nil
		}
		if err := s.checkLease(lease); err != nil && lease != coordination.Forever {
			return outcome{}, err
		}
		s.write(name, key{value: value, lease: lease})
		return outcome{s.get(name), true}, nil
	})
	return o.current, o.swapped, err
}

// Delete implements coordination.Client.
func (c *Client) Delete(ctx context.Context, name string, revision int64) (bool, error) {
	return serve(ctx, c, Call{"Delete", name}, func(s *Server) (bool, error) {
		if revision == 0 || s.get(name).Revision != revision {
			return false, nil
		}
		s.write(name, key{deleted: true})
		return true, nil
	})
}

// Watch implements coordination.Client.
func (c *Client) Watch(ctx context.Context, prefix string, after int64) error {
	if err := c.when(ctx, func() bool { return c.server.changedAfter(prefix, after) }); err != nil {
		return err
	}
	_, err := serve(ctx, c, Call{"Watch", prefix}, func(*Server) (struct{}, error) { return struct{}{}, nil })
	return err
}

// Grant implements coordination.Client.
func (c *Client) Grant(ctx context.Context, term time.Duration) (coordination.Lease, error) {
	return serve(ctx, c, Call{Method: "Grant"}, func(s *Server) (coordination.Lease, error) { return s.grant(c, term), nil })
}

// Renew implements coordination.Client.
func (c *Client) Renew(ctx context.Context, lease coordination.Lease) error {
	_, err := serve(ctx, c, Call{Method: "Renew"}, func(s *Server) (_ struct{}, err error) {
		if err = s.checkLease(lease); err == nil {
			s.leases[lease].renew()
		}
		return struct{}{}, err
	})
	return err
}

// Revoke implements coordination.Client.
func (c *Client) Revoke(ctx context.Context, lease coordination.Lease) error {
	_, err := serve(ctx, c, Call{Method: "Revoke"}, func(s *Server) (struct{}, error) {
		s.revoke(lease)
		return struct{}{}, nil
	})
	return err
}

package groups

import (
	"fmt"

	"lakeward/internal/auth"
	"lakeward/internal/group"
)

// Client makes calls on behalf of a principal.
//
// A group belongs to the first principal that joins it or commits to it. Only
// that one, and whoever administers all topics, may use or see it.
type Client struct {
	c         *Coordinator
	principal *auth.Principal
}

// For returns the coordinator as a principal sees it.
func (c *Coordinator) For(principal *auth.Principal) Client { return Client{c, principal} }

// owns also holds for a group from before the server had authentication.
func (cl Client) owns(g *state) bool {
	return g.Owner == cl.principal.Name() || g.Owner == "" || cl.principal.CheckAll(auth.Admin) == nil
}

// find returns nil for a group that does not exist.
func (cl Client) find(id string) (*state, error) {
	if err := cl.principal.CheckAny(auth.Read); err != nil {
		return nil, refusal(id, fmt.Errorf("%w: user %q has the read right on no topic", group.ErrForbidden, cl.principal.Name()))
	}
	if refuse := cl.c.options.Refuse; refuse != nil {
		if err := refuse(); err != nil {
			return nil, refusal(id, unserved{err})
		}
	}
	g := cl.c.groups[id]
	if g != nil && !cl.owns(g) {
		return nil, refusal(id, fmt.Errorf("%w: it belongs to another principal; choose another group.id", group.ErrForbidden))
	}
	return g, nil
}

// unserved is a group.ErrForbidden in the words of Options.Refuse.
type unserved struct{ error }

func (u unserved) Unwrap() []error { return []error{group.ErrForbidden, u.error} }

// existing is find for a call that fails with missing if there is no group.
func (cl Client) existing(id string, missing error) (*state, error) {
	g, err := cl.find(id)
	if g == nil && err == nil {
		err = refusal(id, missing)
	}
	return g, err
}

// acquire creates the group if g is nil, and gives one without an owner to the principal.
func (cl Client) acquire(id string, g *state) (*state, error) {
	c := cl.c
	if g == nil {
		if err := checkID(id); err != nil {
			return nil, err
		}
		if err := c.roomForGroup(); err != nil {
			return nil, refusal(id, err)
		}
		g = c.add(id)
	} else if g.Owner != "" || cl.principal.Name() == "" {
		return g, nil
	}
	g.Owner = cl.principal.Name()
	c.saveHeader(g)
	return g, nil
}

func (c *Coordinator) add(id string) *state {
	g := newState(id)
	c.groups[id] = g
	c.usedBytes += groupBytes + int64(len(id))
	return g
}

// Check says whether the principal may use a group, which need not exist.
func (cl Client) Check(id string) error {
	return cl.c.do(func() error {
		_, err := cl.find(id)
		return err
	})
}

package groups

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/group"
)

type member struct {
	id       string
	Instance string `json:"instance,omitempty"`
	group.Profile
	Assignment []byte `json:"assignment"`

	// expires does not count while a call is held.
	expires time.Time
	join    held[group.Joined]
	sync    held[group.Synced]
}

func profileBytes(p *group.Profile) int64 {
	size := len(p.Client) + len(p.Host)
	for _, protocol := range p.Protocols {
		size += protocolBytes + len(protocol.Name) + len(protocol.Metadata)
	}
	for _, topic := range p.Topics {
		size += topicBytes + len(topic)
	}
	return int64(size)
}

func (m *member) sizeBytes() int64 {
	return int64(memberBytes+len(m.id)+len(m.Instance)+len(m.Assignment)) + profileBytes(&m.Profile)
}

func (m *member) metadata(protocol string) ([]byte, bool) {
	for _, p := range m.Protocols {
		if p.Name == protocol {
			return p.Metadata, true
		}
	}
	return nil, false
}

// keep returns a profile that shares no memory with its request.
func keep(p group.Profile) group.Profile {
	p.Client = strings.Clone(strings.ToValidUTF8(p.Client[:min(len(p.Client), clientBytesMax)], ""))
	if p.RebalanceTimeout <= 0 {
		p.RebalanceTimeout = p.SessionTimeout
	}
	p.RebalanceTimeout = min(p.RebalanceTimeout, rebalanceTimeoutMax)
	p.Protocols = slices.Clone(p.Protocols)
	for i := range p.Protocols {
		p.Protocols[i].Metadata = bytes.Clone(p.Protocols[i].Metadata)
	}
	p.Topics = slices.Clone(p.Topics)
	slices.Sort(p.Topics)
	return p
}

// newMemberID starts with the instance id, by which Java's leader and its users recognise a static member.
func newMemberID(j *group.Join) string {
	if j.Instance != "" {
		return j.Instance + "-" + uuid.NewString()
	}
	return j.Client + "-" + uuid.NewString()
}

// member returns the member that a caller says it is.
func (g *state) member(who group.Identity) (*member, error) {
	m := g.members[who.Member]
	if who.Instance != "" {
		if m = g.instances[who.Instance]; m != nil && m.id != who.Member {
			return nil, g.fenced(who.Instance)
		}
	}
	if m == nil {
		return nil, refusal(g.id, group.ErrUnknownMember)
	}
	return m, nil
}

func (g *state) fenced(instance string) error {
	return refusal(g.id, fmt.Errorf("%w %q; give each consumer a group.instance.id of its own", group.ErrFenced, instance))
}

// current is member for a call that must be of this generation. It counts as a sign of life.
func (c *Coordinator) current(g *state, claim group.Claim) (*member, error) {
	m, err := g.member(claim.Identity)
	if err != nil {
		return nil, err
	}
	if claim.Generation != g.Generation {
		return nil, refusal(g.id, group.ErrGeneration)
	}
	c.renew(g, m)
	return m, nil
}

func (c *Coordinator) renew(g *state, m *member) {
	m.expires = time.Now().Add(m.SessionTimeout)
	c.wakeBy(g, m.expires)
}

func (c *Coordinator) enter(g *state, m *member) {
	g.members[m.id] = m
	if m.Instance != "" {
		g.instances[m.Instance] = m
	}
	c.usedBytes += m.sizeBytes()
}

// remove takes a member out, and fails its held call with err. The caller sees to the rebalance.
func (c *Coordinator) remove(g *state, m *member, reason string, err error) {
	g.answerJoin(m, group.Joined{}, err)
	m.sync.answer(group.Synced{}, err)
	delete(g.members, m.id)
	delete(g.instances, m.Instance)
	c.usedBytes -= m.sizeBytes()
	c.erase(memberKey(g, m))
	c.metrics.removed.WithLabelValues(reason).Inc()
}

func (c *Coordinator) uninvite(g *state, id string) (was bool) {
	if _, was = g.invited[id]; was {
		delete(g.invited, id)
		c.usedBytes -= invitationBytes
	}
	return was
}

// Heartbeat keeps a member's session alive, and tells it of a rebalance.
func (cl Client) Heartbeat(claim group.Claim) error {
	return cl.c.do(func() error {
		g, err := cl.existing(claim.Group, group.ErrUnknownMember)
		if err != nil {
			return err
		}
		if _, err = cl.c.current(g, claim); err == nil && g.State == group.Joining {
			return refusal(g.id, group.ErrRebalancing)
		}
		return err
	})
}

// Leave removes members, and returns an outcome for each. A static one may be named by its instance alone.
func (cl Client) Leave(ctx context.Context, id string, leavers []group.Identity) ([]error, error) {
	if len(leavers) > membersMax {
		return nil, cl.c.metrics.refused(refusal(id, fmt.Errorf("%w: it names %d members to remove, and a group has at most %d", group.ErrInvalid, len(leavers), membersMax)))
	}
	c, errs := cl.c, make([]error, len(leavers))
	return errs, c.doDurably(ctx, func() error {
		g, err := cl.find(id)
		if err != nil {
			return err
		}
		if g == nil {
			g = newState(id)
		}
		before := len(g.members)
		for i, who := range leavers {
			if m := g.instances[who.Instance]; m != nil && who.Member == "" {
				who.Member = m.id
			}
			if c.uninvite(g, who.Member) {
				continue
			}
			var m *member
			if m, errs[i] = g.member(who); m != nil {
				c.remove(g, m, "left", group.ErrUnknownMember)
			}
		}
		if len(g.members) < before {
			c.rebalance(g)
		}
		return nil
	})
}

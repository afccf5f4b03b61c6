package groups

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"lakeward/internal/group"
)

// Join enters a member for the next generation. Its result waits until that has
// begun, and uses nothing of j. With ErrMemberIDRequired it gives the id.
func (cl Client) Join(j group.Join) (wait func(context.Context) (group.Joined, error)) {
	j.Profile = keep(j.Profile)
	return hold(cl.c, func(call held[group.Joined]) error {
		g, err := cl.find(j.Group)
		if err != nil {
			return err
		}
		if err := checkJoin(&j); err != nil {
			return refusal(j.Group, err)
		}
		if g == nil && j.Member != "" {
			return refusal(j.Group, group.ErrUnknownMember)
		}
		if g, err = cl.acquire(j.Group, g); err != nil {
			return err
		}
		return cl.c.join(g, &j, call)
	})
}

func (c *Coordinator) join(g *state, j *group.Join, call held[group.Joined]) (err error) {
	known := g.instances[j.Instance]
	_, invited := g.invited[j.Member]
	if invited = invited && j.Instance == ""; j.Member != "" && !invited {
		if known, err = g.member(j.Identity); err != nil {
			return err
		}
	}
	if !g.fits(j, known) {
		return refusal(g.id, fmt.Errorf("%w: give all members a partition.assignment.strategy in common", group.ErrProtocol))
	}
	growthBytes := profileBytes(&j.Profile)
	if known != nil {
		growthBytes -= profileBytes(&known.Profile)
	} else {
		growthBytes += memberBytes + 3*nameBytesMax
	}
	if err := c.room(growthBytes); err != nil {
		return refusal(g.id, err)
	}

	switch {
	case known != nil && j.Member == "":
		c.replace(g, known, j, call)
	case known != nil:
		c.rejoin(g, known, j, call)
	case !invited && len(g.members)+len(g.invited) >= membersMax:
		return refusal(g.id, fmt.Errorf("%w: the limit is %d members", group.ErrFull, membersMax))
	case !invited && j.TakesID && j.Instance == "":
		// A client that gives up on a held Join and sends another then leaves no ghost behind.
		id, until := newMemberID(j), time.Now().Add(j.SessionTimeout)
		g.invited[id] = until
		c.usedBytes += invitationBytes
		c.wakeBy(g, until)
		call.answer(group.Joined{Member: id}, group.ErrMemberIDRequired)
	default:
		m := &member{id: j.Member, Instance: j.Instance, Profile: j.Profile}
		if !c.uninvite(g, m.id) {
			m.id = newMemberID(j)
		}
		c.enter(g, m)
		c.await(g, m, j, call)
	}
	return nil
}

// fits reports whether a joiner has a protocol in common with all members but itself.
func (g *state) fits(j *group.Join, self *member) bool {
	if len(g.members) > 0 && j.ProtocolType != g.ProtocolType {
		return false
	}
	return slices.ContainsFunc(j.Protocols, func(p group.Protocol) bool { return g.allSpeak(p.Name, self) })
}

func (g *state) allSpeak(protocol string, except *member) bool {
	for _, m := range g.members {
		if _, speaks := m.metadata(protocol); !speaks && m != except {
			return false
		}
	}
	return true
}

// rejoin repeats the answer to a member that may only have missed it. A leader
// joins a stable group when it wants to assign anew, as after a topic has grown.
func (c *Coordinator) rejoin(g *state, m *member, j *group.Join, call held[group.Joined]) {
	same := slices.EqualFunc(m.Protocols, j.Protocols, func(a, b group.Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
	c.usedBytes += profileBytes(&j.Profile) - profileBytes(&m.Profile)
	m.Profile = j.Profile
	if same && (g.State == group.Syncing || g.State == group.Stable && m.id != g.Leader) {
		c.renew(g, m)
		call.answer(g.joined(m), nil)
		return
	}
	c.await(g, m, j, call)
}

// replace gives a static member's place to its new process, and fences the old one.
// If it wants what the old one had, the others notice nothing.
func (c *Coordinator) replace(g *state, old *member, j *group.Join, call held[group.Joined]) {
	m := &member{id: newMemberID(j), Instance: j.Instance, Profile: j.Profile, Assignment: old.Assignment}
	c.remove(g, old, "replaced", g.fenced(j.Instance))
	c.enter(g, m)
	c.saveMember(g, m)
	if g.Leader == old.id {
		g.Leader = m.id
		c.saveHeader(g)
	}
	if g.State != group.Stable || !slices.Equal(m.Topics, old.Topics) || g.elect() != g.Protocol {
		c.await(g, m, j, call)
		return
	}
	c.renew(g, m)
	joined := g.joined(m)
	if joined.SkipAssignment = g.Leader == m.id; joined.SkipAssignment && !j.CanSkipAssignment {
		// A stable group would ignore its assignments, so it must not think that it leads.
		joined.Leader, joined.Members, joined.SkipAssignment = old.id, nil, false
	}
	call.answer(joined, nil)
}

// await holds a member's Join until the next generation.
func (c *Coordinator) await(g *state, m *member, j *group.Join, call held[group.Joined]) {
	g.answerJoin(m, group.Joined{}, group.ErrRebalancing)
	m.join = call
	g.joining++
	g.ProtocolType = j.ProtocolType
	if g.members[g.Leader] == nil {
		g.Leader = m.id
	}
	c.rebalance(g)
}

func (g *state) answerJoin(m *member, joined group.Joined, err error) {
	if m.join != nil {
		g.joining--
		m.join.answer(joined, err)
	}
}

func (g *state) joined(m *member) group.Joined {
	joined := group.Joined{Member: m.id, Leader: g.Leader, Generation: g.Generation, ProtocolType: g.ProtocolType, Protocol: g.Protocol}
	if m.id == g.Leader {
		joined.Members = g.roster()
	}
	return joined
}

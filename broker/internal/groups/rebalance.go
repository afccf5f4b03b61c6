package groups

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"lakeward/internal/group"
)

// rebalance asks all members to join again, and begins the next generation once they have.
func (c *Coordinator) rebalance(g *state) {
	if g.State != group.Joining {
		if g.State == group.Empty {
			g.gathered = time.Now().Add(gatherTime)
		}
		for _, m := range g.members {
			c.answerSync(g, m, group.ErrRebalancing)
		}
		c.setPhase(g, group.Joining)
	}
	switch {
	case len(g.members) == 0:
		g.State, g.Leader, g.Protocol = group.Empty, "", ""
		c.saveHeader(g)
	case time.Now().Before(g.gathered):
		c.wakeBy(g, g.gathered)
	case g.joining == len(g.members):
		c.beginGeneration(g)
	}
}

// setPhase gives the members as long for a phase as the slowest has asked for.
func (c *Coordinator) setPhase(g *state, phase group.State) {
	var timeout time.Duration
	for _, m := range g.members {
		timeout = max(timeout, m.RebalanceTimeout)
	}
	g.State, g.deadline = phase, time.Now().Add(timeout)
	c.wakeBy(g, g.deadline)
	c.saveHeader(g)
}

// beginGeneration requires a member whose Join is held.
func (c *Coordinator) beginGeneration(g *state) {
	for _, m := range g.members {
		if leader := g.members[g.Leader]; leader != nil && leader.join != nil {
			break
		}
		g.Leader = m.id
	}
	g.Generation, g.Protocol = g.Generation%math.MaxInt32+1, g.elect()
	c.setPhase(g, group.Syncing)
	for _, m := range g.members {
		if m.join != nil {
			g.answerJoin(m, g.joined(m), nil)
			c.renew(g, m)
		}
	}
	c.metrics.rebalances.Inc()
}

// elect returns the protocol that most members prefer among those that all speak. The leader breaks a tie.
func (g *state) elect() (elected string) {
	candidates, votes := g.members[g.Leader].Protocols, map[string]int{}
	for _, p := range candidates {
		if g.allSpeak(p.Name, nil) {
			votes[p.Name] = 1
		}
	}
	for _, m := range g.members {
		if i := slices.IndexFunc(m.Protocols, func(p group.Protocol) bool { return votes[p.Name] > 0 }); i >= 0 {
			votes[m.Protocols[i].Name]++
		}
	}
	for _, p := range candidates {
		if votes[p.Name] > votes[elected] {
			elected = p.Name
		}
	}
	return elected
}

// roster lists the members by id.
func (g *state) roster() []group.Member {
	all := make([]group.Member, 0, len(g.members))
	for _, m := range g.members {
		metadata, _ := m.metadata(g.Protocol)
		all = append(all, group.Member{
			Identity: group.Identity{Member: m.id, Instance: m.Instance},
			Client:   m.Client, Host: m.Host, Metadata: metadata, Assignment: m.Assignment,
		})
	}
	slices.SortFunc(all, func(a, b group.Member) int { return strings.Compare(a.Member, b.Member) })
	return all
}

// Sync asks for a member's assignment. Its result waits for the leader's Sync, and uses nothing of s.
func (cl Client) Sync(s group.Sync) (wait func(context.Context) (group.Synced, error)) {
	c := cl.c
	return hold(c, func(call held[group.Synced]) error {
		g, err := cl.existing(s.Group, group.ErrUnknownMember)
		if err != nil {
			return err
		}
		m, err := c.current(g, s.Claim)
		switch {
		case err != nil:
			return err
		case g.State == group.Joining:
			return refusal(g.id, group.ErrRebalancing)
		case s.ProtocolType != "" && s.ProtocolType != g.ProtocolType, s.Protocol != "" && s.Protocol != g.Protocol:
			return refusal(g.id, group.ErrProtocol)
		case g.State == group.Syncing && m.id == g.Leader:
			if err := c.assign(g, s.Assignments); err != nil {
				return refusal(g.id, err)
			}
		}
		c.answerSync(g, m, group.ErrRebalancing)
		if m.sync = call; g.State == group.Stable {
			c.answerSync(g, m, nil)
		}
		return nil
	})
}

func (c *Coordinator) assign(g *state, assignments map[string][]byte) error {
	var growthBytes int64
	for _, m := range g.members {
		growthBytes += int64(len(assignments[m.id]) - len(m.Assignment))
	}
	if err := c.room(growthBytes); err != nil {
		return err
	}
	c.usedBytes += growthBytes
	g.State = group.Stable
	c.saveHeader(g)
	for _, m := range g.members {
		m.Assignment = bytes.Clone(assignments[m.id])
		c.saveMember(g, m)
		c.answerSync(g, m, nil)
	}
	return nil
}

func (c *Coordinator) answerSync(g *state, m *member, err error) {
	if m.sync == nil {
		return
	}
	var synced group.Synced
	if err == nil {
		synced = group.Synced{ProtocolType: g.ProtocolType, Protocol: g.Protocol, Assignment: m.Assignment}
	}
	m.sync.answer(synced, err)
	c.renew(g, m)
}

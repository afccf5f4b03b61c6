package groups

import (
	"maps"
	"slices"
	"time"

	"lakeward/internal/group"
)

// wakeBy has the group reviewed no later than the given time.
func (c *Coordinator) wakeBy(g *state, due time.Time) {
	if c.stopped || !g.due.IsZero() && !due.Before(g.due) {
		return
	}
	g.stopTimer()
	g.due, g.timer = due, time.AfterFunc(time.Until(due), func() {
		c.mu.Lock()
		defer c.unlock()
		if !c.stopped && c.groups[g.id] == g {
			c.review(g)
		}
	})
}

func (g *state) stopTimer() {
	if g.timer != nil {
		g.timer.Stop()
	}
	g.timer, g.due = nil, time.Time{}
}

// review does what has come due in a group, and sets its timer for the rest.
func (c *Coordinator) review(g *state) {
	g.stopTimer()
	now, before := time.Now(), len(g.members)
	for id, until := range g.invited {
		if now.Before(until) {
			c.wakeBy(g, until)
		} else {
			c.uninvite(g, id)
		}
	}
	rebalancing := g.State == group.Joining || g.State == group.Syncing
	overdue := rebalancing && !now.Before(g.deadline)
	for _, m := range g.members {
		switch {
		case m.join != nil || m.sync != nil:
		case !now.Before(m.expires):
			c.evict(g, m, "session_timeout", "session.timeout.ms")
		case overdue && (m.Instance == "" || g.State == group.Syncing && m.id == g.Leader):
			// Any other static member keeps its place for as long as its session.
			c.evict(g, m, "rebalance_timeout", "max.poll.interval.ms")
		default:
			c.wakeBy(g, m.expires)
		}
	}
	if len(g.members) < before || g.State == group.Joining || overdue {
		c.rebalance(g)
	}
	switch {
	case g.State != group.Joining && g.State != group.Syncing:
	case now.Before(g.deadline):
		c.wakeBy(g, g.deadline)
	case g.joining > 0:
		c.beginGeneration(g)
	default:
		c.setPhase(g, group.Joining)
	}
}

func (c *Coordinator) evict(g *state, m *member, reason, setting string) {
	c.remove(g, m, reason, group.ErrUnknownMember)
	c.metrics.Warn(reason, "removed a group's member that timed out; if it was only slow, raise its "+setting, "group", g.id, "member", m.id)
}

// sweep forgets the offsets of deleted topics, and idle groups. It lets others in between groups.
func (c *Coordinator) sweep() {
	c.mu.Lock()
	ids := slices.Collect(maps.Keys(c.groups))
	c.mu.Unlock()
	for _, id := range ids {
		c.mu.Lock()
		if g := c.groups[id]; g != nil {
			c.sweepGroup(g)
		}
		c.unlock()
	}
}

func (c *Coordinator) sweepGroup(g *state) {
	for p, o := range g.offsets {
		if !c.live(p, o) {
			c.dropOffset(g, p)
		}
	}
	idle := c.options.Now().Sub(time.UnixMilli(g.ActiveMillis))
	if g.inUse() || len(g.invited) > 0 || idle < bareExpiry || len(g.offsets) > 0 && idle < offsetsExpiry {
		return
	}
	if len(g.offsets) > 0 {
		c.options.Logger.Info("forgot an idle group and its offsets", "group", g.id, "idle", idle.Round(time.Hour))
	}
	c.forget(g)
}

func (g *state) inUse() bool { return len(g.members) > 0 || len(g.staged) > 0 }

// forget requires that the group is not in use.
func (c *Coordinator) forget(g *state) {
	for p := range g.offsets {
		c.dropOffset(g, p)
	}
	for id := range g.invited {
		c.uninvite(g, id)
	}
	g.stopTimer()
	c.erase(key(g, headerKind))
	delete(c.groups, g.id)
	c.usedBytes -= groupBytes + int64(len(g.id))
}

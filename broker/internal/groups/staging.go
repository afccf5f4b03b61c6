package groups

import "lakeward/internal/group"

// CheckForTransaction says whether the principal may add a group to a transaction.
func (cl Client) CheckForTransaction(id string) error {
	if err := checkID(id); err != nil {
		return cl.c.metrics.refused(err)
	}
	return cl.Check(id)
}

// Stage keeps offsets apart until Settle. It is called within Append, once the
// producer's transaction is known to be open. Older clients never say which
// member they are, so here a caller from outside may commit to a group with members.
func (cl Client) Stage(producerID int64, commit Commit) error {
	return cl.c.metrics.refused(cl.stage(producerID, commit))
}

func (cl Client) stage(producerID int64, commit Commit) error {
	c := cl.c
	g, err := cl.committer(commit)
	if g == nil {
		return err
	}
	if err := c.roomForOffsets(g, g.staged[producerID], commit); err != nil {
		return err
	}
	c.serial++
	for p, o := range commit.offsets {
		o.serial = c.serial
		c.putStaged(g, producerID, p, o)
		c.set(stagedKey(g, producerID, p), o.encode())
	}
	return nil
}

func (c *Coordinator) putStaged(g *state, producerID int64, p group.Partition, o offset) {
	if g.staged[producerID] == nil {
		g.staged[producerID] = map[group.Partition]offset{}
		c.staging[producerID] = append(c.staging[producerID], g)
		c.usedBytes += stagingBytes
	}
	c.usedBytes += growth(g.staged[producerID], p, o)
	g.staged[producerID][p] = o
}

// Settle makes the offsets of a producer's transaction their groups', or drops them.
// It is called within the Append that ends the transaction. An offset that was
// sent later, and has been committed meanwhile, stays.
func (c *Coordinator) Settle(producerID int64, committed bool) {
	for _, g := range c.staging[producerID] {
		for p, o := range g.staged[producerID] {
			c.usedBytes -= o.sizeBytes(p)
			c.erase(stagedKey(g, producerID, p))
			if committed && o.serial > g.offsets[p].serial {
				o.timeMillis = c.options.Now().UnixMilli()
				c.putOffset(g, p, o)
				c.set(offsetKey(g, p), o.encode())
			}
		}
		delete(g.staged, producerID)
		c.usedBytes -= stagingBytes
		if committed {
			c.metrics.commits.Inc()
		}
	}
	delete(c.staging, producerID)
}

// DropOrphans is called within Append. It drops the offsets of transactions that
// are not open, which only a salvaged WAL can have.
func (c *Coordinator) DropOrphans(open func(producerID int64) bool) {
	for producerID := range c.staging {
		if !open(producerID) {
			c.Settle(producerID, false)
		}
	}
}

func (g *state) unstable(p group.Partition) bool {
	for _, staged := range g.staged {
		if _, ok := staged[p]; ok {
			return true
		}
	}
	return false
}

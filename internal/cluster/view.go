package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"lakeward/internal/cluster/coordination"
)

var errOvertaken = errors.New("another node has claimed it")

// view is the pool as this node last saw it. Its maps and slices are never changed.
type view struct {
	// at is when the look began.
	at    time.Time
	lanes map[int]laneKeys
	nodes []Node
}

// keepLooking looks at the pool once a beat, and as soon as a lane changes hands.
func (m *Member) keepLooking(told *presenceTold) {
	for m.alive.Err() == nil {
		revision, err := m.look(m.alive, told)
		if err != nil && m.alive.Err() == nil {
			m.warnings.Warn("look", "cannot read the pool from etcd", "cause", err)
		}
		ctx, cancel := context.WithTimeout(m.alive, m.beat)
		if err != nil || m.options.Client.Watch(ctx, lanesPrefix, revision) != nil {
			pause(ctx, m.beat/4, nil)
		} else {
			pause(ctx, m.beat/100, nil) // Changes come in bursts.
		}
		cancel()
	}
}

// look brings etcd and the node into line with each other.
func (m *Member) look(ctx context.Context, told *presenceTold) (revision int64, err error) {
	// Only what was held before the listing began must be in it.
	m.mu.Lock()
	next, held, revisions := view{at: time.Now()}, maps.Clone(m.held), map[int]int64{}
	for number, h := range held {
		revisions[number] = h.holderRevision
	}
	m.mu.Unlock()
	if next.lanes, revision, err = m.listLanes(ctx); err != nil {
		return 0, err
	}
	for number, h := range held {
		if h != m.own && revisions[number] != 0 && revisions[number] != next.lanes[number].holder.revision {
			h.drop(errOvertaken)
		}
	}
	if err := m.regain(ctx, next.lanes[m.own.number]); err != nil {
		return 0, err
	}
	if next.nodes, err = m.meet(ctx, told); err != nil {
		return 0, err
	}

	m.mu.Lock()
	m.view = next
	m.noteRoster(next.nodes)
	m.announce()
	var strays []int
	for number, keys := range next.lanes {
		// A write whose answer was lost can name this node for a lane that it does not hold.
		if keys.holder.Address == m.options.Transport.Address() && m.held[number] == nil {
			strays = append(strays, number)
		}
	}
	m.adoptOrphan()
	m.mu.Unlock()
	for _, number := range strays {
		m.free(number, next.lanes[number].holder.revision)
	}
	return revision, nil
}

// regain keeps the own lane through a lapse of the lease, if no other node has been at
// it. So producers stay where they are when a whole pool was cut off from etcd.
func (m *Member) regain(ctx context.Context, keys laneKeys) error {
	h, address := m.own, m.options.Transport.Address()
	m.mu.Lock()
	lease, settled := m.lease, m.ownLease == m.lease && keys.holder.revision == h.holderRevision
	m.mu.Unlock()
	switch {
	case isClosed(m.leaving) && settled:
		return nil
	case keys.state.revision == 0:
		m.lose(fmt.Errorf("etcd has lost its record of lane %d", h.number))
		return nil
	case keys.state.Epoch != h.claimed.Epoch(), keys.holder.revision != 0 && keys.holder.Address != address:
		m.lose(fmt.Errorf("lane %d: %w", h.number, errOvertaken))
		return nil
	case settled:
		return nil
	}
	record, swapped, err := m.swap(ctx, holderKey(h.number), keys.holder.revision, holder{Address: address, Own: true}, lease)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ownLease = coordination.Forever; swapped {
		m.ownLease, h.holderRevision, m.reticentUntil = lease, record.Revision, time.Now().Add(m.options.Lease)
	}
	return err
}

// meet lists the live nodes, and writes this node's key if that is missing or under an earlier lease.
func (m *Member) meet(ctx context.Context, told *presenceTold) ([]Node, error) {
	ctx, cancel := m.briefly(ctx)
	defer cancel()
	records, _, err := m.options.Client.List(ctx, nodesPrefix)
	if err != nil {
		return nil, err
	}
	own, others := coordination.Record{Key: nodesPrefix + m.id}, records[:0:0]
	for _, r := range records {
		if r.Key == own.Key {
			own = r
		} else {
			others = append(others, r)
		}
	}
	if lease := m.currentLease(); own.Revision != told.revision || lease != told.lease {
		m.mu.Lock()
		m.noteRoster(nil)
		m.mu.Unlock()
		var swapped bool
		value := encode(presence{Address: m.options.Transport.Address(), Lane: m.own.number})
		if own, swapped, err = m.options.Client.Swap(ctx, own.Key, own.Revision, value, lease); err != nil {
			return nil, err
		} else if swapped {
			*told = presenceTold{lease, own.Revision}
		}
	}
	return parseNodes(append(others, own), m.id), nil
}

// presenceTold is how this node last wrote its key.
type presenceTold struct {
	lease    coordination.Lease
	revision int64
}

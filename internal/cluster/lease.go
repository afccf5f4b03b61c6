package cluster

import (
	"context"
	"errors"
	"time"

	"lakeward/internal/cluster/coordination"
)

func (m *Member) currentLease() coordination.Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lease
}

func (m *Member) grant(ctx context.Context) error {
	ctx, cancel := m.briefly(ctx)
	defer cancel()
	sent := time.Now()
	lease, err := m.options.Client.Grant(ctx, m.options.Lease)
	if err == nil {
		m.confirm(lease, sent)
	}
	return err
}

// confirm counts the term from when the request was sent, which is no later than etcd does.
func (m *Member) confirm(lease coordination.Lease, sent time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease, m.sureUntil = lease, sent.Add(m.options.Lease)
}

// keepLease never gives a lease up for silence alone: an etcd that restarts extends
// every lease, so the node then goes on as if nothing had happened.
func (m *Member) keepLease() {
	for wait := m.beat; pause(m.alive, wait, nil); {
		wait = m.beat
		if err := m.renew(); err != nil && m.alive.Err() == nil {
			m.options.Metrics.renewalFailures.Inc()
			m.warnings.Warn("renew", "cannot renew the lease in etcd; once it may have lapsed, this node is not ready", "cause", err)
			wait = m.beat / 4
		}
	}
}

func (m *Member) renew() error {
	ctx, cancel := m.briefly(m.alive)
	defer cancel()
	lease, sent := m.currentLease(), time.Now()
	err := m.options.Client.Renew(ctx, lease)
	switch {
	case err == nil:
		m.confirm(lease, sent)
	case errors.Is(err, coordination.ErrLapsed):
		m.mu.Lock()
		m.sureUntil = time.Time{}
		m.noteRoster(nil) // Others have seen the pool without this node.
		m.mu.Unlock()
		// The next look at the pool regains the lane, unless another node has been at it.
		if err = m.grant(m.alive); err == nil {
			m.options.Metrics.leasesLapsed.Inc()
			m.options.Logger.Warn("the lease lapsed; took a new one")
		}
	}
	return err
}

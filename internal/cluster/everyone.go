package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Lanes asks etcd for every lane that is held, or may have records that nobody commits.
func (m *Member) Lanes(ctx context.Context) ([]int, error) {
	all, _, err := m.listLanes(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the pool's lanes in etcd: %w", err)
	}
	var lanes []int
	for number, keys := range all {
		if keys.holder.revision != 0 || keys.orphaned() {
			lanes = append(lanes, number)
		}
	}
	slices.Sort(lanes)
	return lanes, nil
}

// Leader returns the own lane of the node that leads a table, or soon will. It does not wait for etcd.
func (m *Member) Leader(table string) (lane int, ok bool) {
	m.mu.Lock()
	nodes := m.view.nodes
	m.mu.Unlock()
	if len(nodes) == 0 {
		return 0, false
	}
	return slices.MaxFunc(nodes, func(a, b Node) int { return cmp.Compare(rankOf(a.ID, table), rankOf(b.ID, table)) }).Lane, true
}

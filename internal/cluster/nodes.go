package cluster

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"lakeward/internal/cluster/coordination"
)

// freshBeats is how long a node leads tables by one look at the pool.
const freshBeats = 3

// Node is a live node of the pool.
type Node struct {
	// ID lasts as long as the node's process.
	ID   string
	Lane int
	// Record is what the node last published, or nil if it cannot be asked. It must not be changed.
	Record []byte
	Self   bool

	address string
}

// roster is the nodes that were live from one moment until the next roster's.
type roster struct {
	since time.Time
	ids   []string
}

func parseNodes(records []coordination.Record, self string) []Node {
	var nodes []Node
	for _, r := range records {
		var p presence
		if json.Unmarshal(r.Value, &p) == nil {
			id := strings.TrimPrefix(r.Key, nodesPrefix)
			nodes = append(nodes, Node{ID: id, Lane: p.Lane, Self: id == self, address: p.Address})
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(a.Lane-b.Lane, strings.Compare(a.ID, b.ID)) })
	return nodes
}

// Nodes returns the live nodes by lane, as they were at the last look. It does not wait for etcd.
func (m *Member) Nodes() []Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	nodes := slices.Clone(m.view.nodes)
	for i, n := range nodes {
		if nodes[i].Record = m.heard[n.ID].record; n.Self {
			nodes[i].Record = m.record
		}
	}
	return nodes
}

// noteRoster requires mu.
func (m *Member) noteRoster(nodes []Node) {
	var ids []string
	for _, n := range nodes {
		ids = append(ids, n.ID)
	}
	if len(m.rosters) == 0 || !slices.Equal(ids, m.rosters[len(m.rosters)-1].ids) {
		m.rosters = append(m.rosters, roster{time.Now(), ids})
	}
	for len(m.rosters) > 1 && time.Since(m.rosters[1].since) > freshBeats*m.beat {
		m.rosters = m.rosters[1:]
	}
}

// rankOf is highest for the node that leads a table.
func rankOf(id, table string) uint64 { return xxhash.Sum64String(id + table) }

// Leads reports whether this node should do a table's upkeep now. Tables are spread over the
// live nodes by a hash. A node waits to lead one until every look by which another could
// still lead it has grown stale, so it is true on at most one node at a time.
func (m *Member) Leads(table string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	fresh := freshBeats * m.beat
	if !m.sure() || time.Since(m.view.at) >= fresh || time.Since(m.rosters[0].since) < fresh {
		return false
	}
	for _, r := range m.rosters {
		if len(r.ids) == 0 || slices.MaxFunc(r.ids, func(a, b string) int { return cmp.Compare(rankOf(a, table), rankOf(b, table)) }) != m.id {
			return false
		}
	}
	return true
}
